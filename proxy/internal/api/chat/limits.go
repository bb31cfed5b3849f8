package chat

import (
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
)

func readLimits(body api.Object, p *stages.Params) {
	for _, stop := range body.Get("stop").Array() {
		if stop.Type != gjson.String {
			body.Fail("stop", "must be a string or a list of strings")
		}
		p.Stop = append(p.Stop, stop.Str)
	}
	p.KeepStop = body.Bool("include_stop_str_in_output", false)
	p.MaxTokens = max(body.Int("max_completion_tokens", body.Int("max_tokens", 0)), 0)
}

// writeLimits writes the stop strings and the token limit, if a stage has changed them.
func writeLimits(body api.Body, r *stages.Request) api.Body {
	body = api.WriteStops(body, r)
	if r.Send.MaxTokens == r.Asked.MaxTokens {
		return body
	}
	for _, key := range []string{"max_tokens", "max_completion_tokens"} {
		if body.Get(key).Type != gjson.Null {
			body = body.Set(key, strconv.Itoa(r.Send.MaxTokens))
		}
	}
	return body
}
