package chat

import (
	"cmp"
	"fmt"
	"strconv"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// findUsage returns an event's usage. Some providers put it under a choice, or under a member of their own.
func findUsage(root sse.Value) sse.Value {
	if usage := root.Get("usage"); usage.IsObject() {
		return usage
	}
	for member := range root.Items() {
		if member.Key() == "choices" {
			for choice := range member.Items() {
				member = choice
			}
		}
		if usage := member.Get("usage"); usage.IsObject() {
			return usage
		}
	}
	return sse.Value{}
}

// readTotals reads the usage of a whole reply.
func (w *rewriter) readTotals(usage sse.Value) stages.Usage {
	u := stages.Usage{
		Prompt:     firstCount(usage.Get("prompt_tokens"), usage.Get("input_tokens")).Count(),
		Completion: firstCount(usage.Get("completion_tokens"), usage.Get("output_tokens")).Count(),
		Reasoning:  reasoningCount(usage).Count(),
		Cached:     cachedCount(usage),
	}
	// xAI and Gemini have the reasoning in the total, but not in the completion. Gemini does not say so.
	if rest := usage.Get("total_tokens").Count() - u.Prompt - u.Completion; rest > 0 && min(u.Prompt, u.Completion) >= 0 {
		if u.Reasoning == stages.Unknown && w.withholds && u.Cached != rest {
			u.Reasoning, u.Doubt = rest, stages.BackendInexact
		}
		u.Apart = u.Reasoning == rest
	}
	return u
}

func cachedCount(usage sse.Value) int {
	return firstCount(usage.Get("prompt_tokens_details").Get("cached_tokens"), usage.Get("cached_tokens"), usage.Get("prompt_cache_hit_tokens")).Count()
}

// reasoningCount finds the backend's own count, which SGLang keeps a level up.
func reasoningCount(usage sse.Value) sse.Value {
	return firstCount(
		usage.Get("completion_tokens_details").Get("reasoning_tokens"), usage.Get("reasoning_tokens"),
		usage.Get("output_tokens_details").Get("reasoning_tokens"),
	)
}

func firstCount(values ...sse.Value) sse.Value {
	for _, value := range values {
		if value.Count() != stages.Unknown {
			return value
		}
	}
	return sse.Value{}
}

// readRunning adds a choice's running total to d, and reports whether the
// event's usage was only that. Beside or after the only choice's finish it is the
// reply's total, unless running totals were asked for.
func (w *rewriter) readRunning(root sse.Value, d *reply.Delta) (isRunning bool) {
	state := w.choice(d.Choice)
	last := state.finished || d.Finish != stages.Open
	state.finished = last
	if usage := root.Get("usage"); usage.IsObject() && (state.running || !last) {
		d.Total, d.Counted = usage.Get("completion_tokens").Count(), reasoningCount(usage).Count()
		d.Prompt, d.Cached = max(d.Prompt, usage.Get("prompt_tokens").Count()), cachedCount(usage)
		if state.running = true; w.sumsRunning {
			d.Total, d.Counted = stages.Unknown, stages.Unknown
		}
		return !last || w.asksRunning || w.expected > 1
	}
	if timings := root.Get("timings"); timings.IsObject() && (state.running || !last) {
		d.Total, d.Cached = timings.Get("predicted_n").Count(), timings.Get("cache_n").Count()
		if fresh := timings.Get("prompt_n").Count(); fresh != stages.Unknown {
			d.Prompt = fresh + max(d.Cached, 0)
		}
		state.running = true
		if w.leftovers.timings && d.Finish == stages.Open {
			timings.Remove()
		}
	}
	return false
}

// writeTotals settles the reply's usage, which is in root or else is made, and
// reports whether the client gets it.
func (w *rewriter) writeTotals(root sse.Value, given stages.Usage) (shown bool) {
	usage := root.Get("usage")
	given.Hidden = !w.wantsUsage && (w.leftovers.usage || !usage.IsObject())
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
func (w *rewriter) patchUsage(usage sse.Value, u *stages.Usage) {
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
