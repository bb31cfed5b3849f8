package chat

import (
	"cmp"
	"fmt"
	"strconv"

	"thinkwire/sse"
	"thinkwire/stages"
)

// writeTotals settles the reply's usage, which is in root or else is made, and
// reports whether the client gets it.
func (w *patcher) writeTotals(root sse.Value, given stages.Usage) (shown bool) {
	usage := root.Get("usage")
	given.Hidden = !w.wantsUsage && (w.unrequested.usage || !usage.IsObject())
	u := w.run.Totals(given)
	switch {
	case u.Hidden:
		usage.Remove()
		return false
	case usage.IsObject():
		w.patchUsage(usage, u)
	case u.Publish || w.run.Steered():
		if u.Prompt == stages.Unknown {
			u.Doubt = cmp.Or(u.Doubt, stages.NoUsage)
		}
		root.Set("usage", appendUsage(nil, u))
	default:
		return false
	}
	return true
}

// patchUsage writes into usage whatever u says differently.
func (w *patcher) patchUsage(usage sse.Value, u *stages.Usage) {
	changed := u.Completion != usage.Get("completion_tokens").Count() || w.run.Resumed()
	if changed && u.Completion != stages.Unknown {
		usage.SetCount("prompt_tokens", max(u.Prompt, 0))
		usage.SetCount("completion_tokens", u.Completion)
		usage.SetCount("total_tokens", totalOf(u))
	}
	if w.run.Resumed() {
		usage.Delete("prompt_tokens_details")
		if u.Cached > 0 {
			usage.Set("prompt_tokens_details", fmt.Appendf(nil, `{"cached_tokens":%d}`, u.Cached)) // the first request's
		}
		usage.Delete("reasoning_tokens")
		if !u.Publish {
			usage.Delete("completion_tokens_details")
		}
	}
	if !u.Publish || !u.Counted {
		return
	}
	details := usage.Get("completion_tokens_details")
	if !details.IsObject() {
		from := len(w.scratch)
		w.scratch = appendDetails(w.scratch, u)
		usage.Set("completion_tokens_details", w.scratch[from:])
		return
	}
	if details.Get("reasoning_tokens").Count() != u.Reasoning {
		details.SetCount("reasoning_tokens", u.Reasoning)
	}
	if u.Doubt != "" {
		details.Set("reasoning_tokens_estimated", []byte("true"))
	}
}

func appendDetails(dst []byte, u *stages.Usage) []byte {
	dst = strconv.AppendInt(append(dst, `{"reasoning_tokens":`...), int64(u.Reasoning), 10)
	if u.Doubt != "" {
		dst = append(dst, `,"reasoning_tokens_estimated":true`...)
	}
	return append(dst, '}')
}

func totalOf(u *stages.Usage) int { return max(u.Prompt, 0) + max(u.Generated(), 0) }

// appendUsage makes a usage object. Clients need numbers in it, so a count that
// is unknown reads 0.
func appendUsage(dst []byte, u *stages.Usage) []byte {
	prompt, completion := max(u.Prompt, 0), max(u.Completion, 0)
	dst = fmt.Appendf(dst, `{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d`, prompt, completion, totalOf(u))
	if u.Cached > 0 {
		dst = fmt.Appendf(dst, `,"prompt_tokens_details":{"cached_tokens":%d}`, u.Cached)
	}
	if u.Publish && u.Counted {
		dst = appendDetails(append(dst, `,"completion_tokens_details":`...), u)
	} else if u.Doubt != "" {
		dst = append(dst, `,"completion_tokens_details":{"reasoning_tokens_estimated":true}`...)
	}
	return append(dst, '}')
}
