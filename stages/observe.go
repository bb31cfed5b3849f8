package stages

import "slices"

// harmless are the extras that change neither what is generated nor how the backend parses it.
const harmless = FinalUsage | RunningUsage | IDs

// Observe is [Pipeline.Prepare] for a request that no stage may change. It runs the stages,
// and notes as the action would_NAME each that edits or refuses the request. [Request.Restore]
// then undoes their edits.
func (p Pipeline) Observe(r *Request) {
	r.expected, r.guarded, r.observed = 0, false, true
	for _, step := range p {
		before := r.Send
		r.Optional, r.Standby = step.Optional, step.Standby
		if err := step.Stage.Prepare(r); err != nil {
			r.Send = before
			r.Trace.Did("would_refuse_" + step.Name)
		} else if r.Send.changes(&before) {
			r.Trace.Did("would_edit_" + step.Name)
		}
	}
}

func (p *Params) changes(before *Params) bool {
	return !slices.Equal(p.Stop, before.Stop) || p.MaxTokens != before.MaxTokens || p.Budget != before.Budget ||
		p.Constraint != before.Constraint || p.ToolChoice != before.ToolChoice || p.Hiding.Hides() != before.Hiding.Hides() ||
		(p.Extras^before.Extras)&(Unsplit|RawText) != 0
}

// Restore leaves in Send only what the client asked for, and what shows a reply's tokens without changing it.
func (r *Request) Restore() {
	extras := r.Send.Extras & harmless
	if extras.Has(IDs) && r.Backend.Has(CompleteIDs) && !r.Backend.Has(PromptSizeLast) && !r.Asked.Hiding.Hides() {
		extras = IDs // they say all that the usage would, and asking for that moves other members about
	}
	r.Send = r.Asked
	r.Send.Extras, r.Send.Hiding = r.Asked.Extras|extras, Undecided
}

// observing returns a filter that runs f, and lets the reply go on whatever f decides.
func observing(f Filter) Filter {
	return func(c *Chunk) {
		finish := c.Finish
		f(c)
		c.Held, c.Kept = 0, c.Kept+c.Held // the client waits for none of it, but it takes memory
		if c.Err = nil; c.Finish == Halt || c.Finish == Pause {
			c.Finish = finish
		}
	}
}
