package chat

import (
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
func (w *reader) readTotals(usage sse.Value) stages.Usage {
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
func (w *reader) readRunning(root sse.Value, d *reply.Delta) (isRunning bool) {
	state := w.choice(d.Choice)
	last := state.finished || d.Finish != stages.Open
	state.finished = last
	if usage := root.Get("usage"); usage.IsObject() && (state.running || !last) {
		d.Total, d.Counted = usage.Get("completion_tokens").Count(), reasoningCount(usage).Count()
		d.Prompt, d.Cached = max(d.Prompt, usage.Get("prompt_tokens").Count()), cachedCount(usage)
		if state.running = true; w.raw {
			d.Total = state.raw.tokens - len(state.raw.last) // the backend's runs ahead of the logprobs
		} else if w.sumsRunning {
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
		if w.unrequested.timings && d.Finish == stages.Open {
			timings.Remove()
		}
	}
	return false
}

// report gives the run an event's usage, unless that is only a running total, and reports whether it had one.
func (w *reader) report(root sse.Value, running bool) bool {
	usage := findUsage(root)
	if running || !usage.IsObject() {
		return false
	}
	given := w.readTotals(usage)
	if w.usagePerChoice {
		w.summed += max(given.Completion, 0)
		given.Completion, w.expected = w.summed, w.expected-1
	}
	w.run.Report(given)
	return true
}
