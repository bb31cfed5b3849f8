package toolcalls

import (
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/xgrammar"
	"thinkwire/stages/toolformat"
)

// callList is the form in which forced calls are written: a bare JSON list. No server's
// parser takes that away, and every model knows how to end it.
var callList = toolformat.Lookup("xlam")

// force has a grammar hold the reply to the calls that the request requires, with its
// reasoning first. It leaves them to a server that does as much by itself.
func force(r *stages.Request, support stages.CallSupport) {
	list := xgrammar.CallList(r)
	if list == nil || r.Inflexible || r.Send.Constraint.Kind != stages.Unconstrained {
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
	case !support.Unparsed && !continues:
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

// keepStrict holds the calls of strict tools to their schemas, on a server without a parser.
func keepStrict(r *stages.Request, f *toolformat.Format) error {
	if !slices.ContainsFunc(r.Tools, isStrict) {
		return nil
	}
	exact := false
	if r.Backend.Has(stages.StructuralTags) && !r.Inflexible && r.Send.Constraint.Kind == stages.Unconstrained {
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
