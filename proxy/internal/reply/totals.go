package reply

import (
	"cmp"

	"thinkwire/stages"
)

// NoUsage returns a usage in which nothing is known.
func NoUsage() stages.Usage {
	return stages.Usage{Prompt: stages.Unknown, Cached: stages.Unknown, Completion: stages.Unknown, Reasoning: stages.Unknown}
}

// Totals runs the reply's usage through the filters. Counts that the backend did
// not give, or that are not the client's because a stage ended or continued the
// generation, come from the chunks.
func (r *Run) Totals(u stages.Usage) *stages.Usage {
	r.Report(u)
	seen, base, texts, tracked := 0, 0, 0, len(r.choices) > 0
	for _, c := range r.choices {
		seen += c.tokens
		base += c.base
		texts += c.texts
		tracked = tracked && (c.tracked || !c.begun)
		if c.unseenEOS {
			seen++
		}
	}
	switch {
	case r.resumed && u.Completion != stages.Unknown && tracked && !r.halted:
		u.Completion += base
	case r.Steered(), u.Completion == stages.Unknown:
		u.Completion = stages.Unknown
		if tracked {
			u.Completion = seen
		}
	}
	if r.Steered() {
		u.Reasoning = stages.Unknown
	}
	if r.resumed || u.Prompt == stages.Unknown {
		u.Prompt, u.Cached = r.prompt, r.cached
	}
	u.Doubt = cmp.Or(u.Doubt, r.doubt)

	r.Result.Usage = u
	r.borrow()
	r.chunk = stages.Chunk{Choice: stages.Totals, Usage: &r.Result.Usage}
	r.filter(&r.chunk)
	if settled := &r.Result.Usage; settled.Completion == stages.Unknown && r.Steered() {
		settled.Completion, settled.Doubt = texts, stages.NoUsage // no stage counts, and the client is owed a usage
	}
	r.settled = true
	return &r.Result.Usage
}

// Settled reports whether Totals has run since the last chunk.
func (r *Run) Settled() bool { return r.settled }

// Steered reports whether a stage ended or continued the generation, so that the
// backend has no usage for it.
func (r *Run) Steered() bool { return r.halted || r.resumed }

// Close completes Result, however the reply ended.
func (r *Run) Close() {
	for range r.Flush() {
	}
	for i := range r.choices {
		r.Result.Calls, r.Result.MadeCalls = r.Result.Calls+r.choices[i].calls.sent, r.Result.MadeCalls+r.choices[i].calls.made
	}
	if !r.settled && len(r.choices) > 0 {
		r.Totals(r.Given())
	}
}

// Report notes the backend's usage for the whole reply, for Totals to be run later.
func (r *Run) Report(u stages.Usage) {
	isBlank := u.Completion == stages.Unknown || u.Completion == 0 && u.Prompt <= 0
	if !isBlank || r.given == nil {
		r.given = new(u)
	}
}

// Given returns the usage that the backend has sent for the whole reply, if any.
func (r *Run) Given() stages.Usage {
	if r.given == nil || r.halted || r.paused {
		return NoUsage()
	}
	return *r.given
}
