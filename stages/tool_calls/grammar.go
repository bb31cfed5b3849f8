package toolcalls

import (
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/xgrammar"
	"thinkwire/stages/toolformat"
)

// callList is the form in which forced calls are written: a bare JSON list, which every
// model knows how to end.
var callList = toolformat.Lookup("xlam")

// force has a grammar hold the reply to the calls that the request requires, with its
// reasoning first. Unless the proxy is to parse, it leaves them to a server that does as much by itself.
func force(r *stages.Request, proxyParses bool) {
	list := xgrammar.CallList(r)
	if list == nil || r.Send.Constraint.Kind != stages.Unconstrained {
		return // another stage has done it, or only the backend can say what is meant
	}
	hasTag := r.Backend.Has(stages.StructuralTags) && xgrammar.IsEnforceable(r)
	if hasTag && r.Send.Prefill == nil && mayThink(r) {
		switch gated, known := r.Backend.TryGate(); {
		case known && !gated:
			constrain(r, xgrammar.AfterReasoning(r.Format, r.Start(nil).Inside, true, list).Constraint())
			return
		case !known:
			hasTag = false // the splitter can tell where a schema has taken hold
		}
	}
	switch continues := r.Send.Prefill != nil && !r.Previous.ToolChoice.Required; {
	case !proxyParses && !continues:
	case hasTag && (continues || r.Backend.HasGate()):
		constrain(r, list.Constraint())
	default:
		constrain(r, xgrammar.CallListSchema(r))
	}
}

func mayThink(r *stages.Request) bool {
	if !r.Format.Paired() {
		return false
	}
	start, from := r.Start(nil), r.Trace.FormatFrom
	if start.Inside && !start.Guessed() {
		return true
	}
	return from != format.FromDefault && from != stages.FormatFromPlainTemplate && r.Backend.Opening(r.Format) == stages.MayOpen
}

// constrain also lifts the tool choice, for which the backend would put a constraint of its own in c's place.
func constrain(r *stages.Request, c stages.Constraint) {
	r.Send.Constraint = c
	r.Send.ToolChoice = stages.ToolChoice{None: r.Backend.Has(stages.IdleTools) || r.Backend.Calls().Refused}
}

func isStrict(tool stages.Tool) bool { return tool.Strict }

// letThoughtEnd gets round the grammar that vLLM's tool parser makes for strict tools and for a single call.
// That forbids the markers of reasoning, so without a reasoning parser the model could not close its thought.
func letThoughtEnd(r *stages.Request, f *toolformat.Format) {
	strict := slices.ContainsFunc(r.Tools, isStrict)
	if !strict && !r.Send.ToolChoice.Single || !takesTag(r) || !r.Backend.Has(stages.IdleTools) || r.Send.Prefill != nil || !mayThink(r) {
		return
	}
	switch gated, known := r.Backend.TryGate(); {
	case gated || !known:
	case !strict:
		r.Send.ToolChoice.Single = false // the filter sends only the first
	case f != nil:
		if calls, _ := xgrammar.StrictCalls(f, r); calls != nil {
			r.Send.Constraint = calls.Constraint() // vLLM lets the model follow either grammar
		}
	}
}

func takesTag(r *stages.Request) bool {
	return r.Backend.Has(stages.StructuralTags) && !r.Inflexible && r.Send.Constraint.Kind == stages.Unconstrained
}

// keepStrict holds the calls of strict tools to their schemas, on a server without a parser.
func keepStrict(r *stages.Request, f *toolformat.Format) error {
	if !slices.ContainsFunc(r.Tools, isStrict) {
		return nil
	}
	exact := false
	if takesTag(r) {
		var calls *xgrammar.Element
		if calls, exact = xgrammar.StrictCalls(f, r); calls != nil {
			r.Send.Constraint = calls.Constraint()
		}
	}
	switch {
	case exact:
	case r.Optional: // without the stage there would be no calls at all
		r.Trace.Did("skipped_strict")
	default:
		return stages.Refuse("a tool is strict, but this backend has no tool parser and cannot be given a grammar that holds all of its schema; send it with strict: false")
	}
	return nil
}
