// Package structuredoutput is the stage structured_output, which lets a model
// think before a constraint or a forced tool call takes hold of its output.
package structuredoutput

import (
	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/xgrammar"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  "structured_output",
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return &stage{Boundary: auto} },
}

// Who keeps the constraint off the reasoning.
const (
	auto      = "auto"
	byBackend = "backend"
	byTag     = "structural_tag"
)

type stage struct {
	Boundary string `yaml:"reasoning_boundary"`
}

func (s *stage) Init(stages.Pipeline) error {
	return stages.OneOf("reasoning_boundary", s.Boundary, auto, byBackend, byTag)
}

func (s *stage) Prepare(r *stages.Request) error {
	constrained := r.Asked.Constraint.Kind != stages.Unconstrained || r.Asked.ToolChoice.Required
	if !constrained || !r.Steerable || s.Boundary == byBackend || !r.Format.Splits() {
		return nil
	}
	if r.Send.Prefill != nil {
		// The block is closed, so the constraint needs no prefix.
		if writesCallsAsAnswer(r, &r.Previous) {
			constrain(r, xgrammar.CallList(r))
		}
		return nil
	}

	// A tag that waits for the end of a block which is not there enforces nothing.
	start := r.Start(nil)
	if (!start.Inside || start.Guessed()) && r.Backend.Opening(r.Format) != stages.MayOpen {
		return nil
	}
	unknown := r.Trace.FormatFrom == format.FromDefault || r.Trace.FormatFrom == stages.FormatFromPlainTemplate
	if !start.Inside && unknown {
		r.Backend.Notice("structured_output: the model shows no known format of reasoning, so constraints go to the backend unchanged; " +
			"if it does reason, set reasoning_split's format")
		return nil
	}
	if !xgrammar.IsEnforceable(r) {
		if !r.Backend.HasGate() {
			r.Backend.Notice("structured_output: a structural tag would not hold all of a request's constraint, so such constraints go to " +
				"the backend unchanged; if the model does not think under one, turn on the backend's own reasoning parser")
		}
		return nil
	}
	if answer := answerOf(r, start.Inside); answer != nil && s.placesBoundary(r) {
		constrain(r, xgrammar.AfterReasoning(r.Format, start.Inside, len(r.Tools) > 0, answer))
	}
	return nil
}

// answerOf returns what must follow the reasoning, or nil if the request is to be
// left as it is.
func answerOf(r *stages.Request, open bool) *xgrammar.Element {
	if r.Asked.ToolChoice.Required {
		return xgrammar.CallList(r)
	}
	c := r.Asked.Constraint
	if includesCloser(c, r.Format) || !open && allowsOpener(c, r.Format) {
		return nil
	}
	return xgrammar.ElementOf(c)
}

// placesBoundary reports whether the boundary is the tag's to model. If the
// engine waited for a closer as well, the model would have to write two.
func (s *stage) placesBoundary(r *stages.Request) bool {
	if r.Backend.HasGate() {
		return false
	}
	if !r.Backend.Has(stages.StructuralTags) || r.Format.Messages != nil {
		r.Backend.Notice("structured_output: the backend takes no structural tag for this model, so constraints go to it unchanged; " +
			"if the model does not think under one, turn on the backend's own reasoning parser")
		return false
	}
	if r.Asked.ToolChoice.Required && !r.Backend.Has(stages.IdleTools) {
		r.Backend.Notice("structured_output: the backend takes tools out of the prompt unless they may be called, " +
			"so a forced tool choice goes to it unchanged")
		return false
	}
	gated, known := r.Backend.TryGate()
	if !known && s.Boundary == auto {
		r.Backend.Notice("structured_output: the backend did not tell whether it holds constraints back during reasoning, " +
			"so they go to it unchanged; if it has no reasoning parser, set reasoning_boundary: structural_tag")
		return false
	}
	return !gated
}

func constrain(r *stages.Request, output *xgrammar.Element) {
	r.Send.Constraint = output.Constraint()
	if r.Asked.ToolChoice.Required {
		// The backend would put a constraint of its own in the tag's place.
		r.Send.ToolChoice = stages.ToolChoice{None: true}
	}
}

// writesCallsAsAnswer reports whether sent has the calls that r forces written as the answer.
func writesCallsAsAnswer(r *stages.Request, sent *stages.Params) bool {
	return r.Asked.ToolChoice.Required && sent.ToolChoice.None && sent.Constraint.Kind == stages.StructuralTag
}

func (*stage) Filter(r *stages.Request) stages.Filter {
	switch {
	case writesCallsAsAnswer(r, &r.Send):
		return newCallParser(xgrammar.Callable(r)).filter
	case r.Send.Constraint != r.Asked.Constraint:
		return new(paddingTrimmer).filter
	}
	return nil
}
