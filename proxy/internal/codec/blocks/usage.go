package blocks

import (
	"fmt"

	"thinkwire/sse"
	"thinkwire/stages"
)

// Details is the member of a usage that holds the reasoning count.
const Details = "output_tokens_details"

const estimated = "reasoning_tokens_estimated"

// Publish writes the reasoning count under key into the usage of holder, if a
// stage asks for that. If there is no usage it makes one, of the members in made.
func Publish(holder sse.Value, key string, u *stages.Usage, made func(*stages.Usage) string) {
	if !u.Publish || !u.Counted {
		return
	}
	usage := holder.Get("usage")
	switch details := usage.Get(Details); {
	case !usage.IsObject():
		holder.Set("usage", fmt.Appendf(nil, `{%s,%q:%s}`, made(u), Details, newDetails(key, u)))
	case !details.IsObject():
		usage.Set(Details, newDetails(key, u))
	default:
		MendCount(details, key, u.Reasoning)
		if u.Doubt != "" {
			details.Set(estimated, []byte("true"))
		}
	}
}

func newDetails(key string, u *stages.Usage) []byte {
	if u.Doubt != "" {
		return fmt.Appendf(nil, `{%q:%d,%q:true}`, key, u.Reasoning, estimated)
	}
	return fmt.Appendf(nil, `{%q:%d}`, key, u.Reasoning)
}
