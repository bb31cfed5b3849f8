// Package pause ends the reasoning of a reply and has the backend continue with an
// answer, for the stages that do that.
package pause

import (
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/internal/stopstring"
)

// ExpectsReasoning reports whether the reply is likely to have reasoning for the proxy to split.
func ExpectsReasoning(r *stages.Request) bool {
	return r.Format.Splits() && (r.Start(nil).Inside || r.Backend.Opening(r.Format) == stages.MayOpen)
}

// Prepare readies the request for [Filter], or says why it cannot be continued.
func Prepare(r *stages.Request) (obstacle string) {
	if obstacle = obstacleToPausing(r); obstacle != "" {
		return obstacle
	}
	if err := expectPause(r); err != nil {
		return err.Error()
	}
	return ""
}

// Continue takes the place of [Prepare] for a request that has a Prefill.
func Continue(r *stages.Request) error {
	if limit := r.Asked.MaxTokens; limit > 0 {
		r.Send.MaxTokens = max(limit-r.Send.Prefill.Tokens, 1)
	}
	return expectPause(r) // so that it is a stream like the first
}

// expectPause also takes the stop strings over: the backend would match them in the
// reasoning, and hold back text that the continuation needs.
func expectPause(r *stages.Request) error {
	if err := stopstring.Take(r); err != nil {
		return err
	}
	r.Expect(stages.Pause)
	if stopsAtCloser(r) {
		r.Expect(stages.Halt)
	}
	return nil
}

func stopsAtCloser(r *stages.Request) bool {
	return slices.ContainsFunc(r.Send.Stop, func(stop string) bool { return slices.Contains(r.Format.Close, strings.TrimSpace(stop)) })
}

// ConstraintObstacle says why nobody, not even the backend, can end the reasoning if
// the request has a constraint that may spell that out. A continuation would start it
// over, and a closer that is forced against a grammar brings llama.cpp down.
func ConstraintObstacle(r *stages.Request) string {
	switch c := r.Send.Constraint; {
	case c != r.Asked.Constraint: // an earlier stage has put it after the reasoning
	case c.Kind != stages.Regex && c.Kind != stages.Grammar && c.Kind != stages.StructuralTag:
	case !hasParser(r.Backend):
		return "the backend would apply the request's regex, grammar or structural tag to the reasoning too"
	}
	return ""
}

// hasParser may cost a trial generation, so it is asked only where a refusal depends on it.
func hasParser(backend stages.Backend) bool {
	gated, _ := backend.TryGate()
	return gated
}

func obstacleToPausing(r *stages.Request) string {
	switch {
	case !r.Format.Splits():
		return "the proxy does not split this model's reasoning"
	case !r.Asked.Extras.Has(stages.Stream) && !r.Backend.Has(stages.Streams):
		return "the backend refuses to stream this request"
	case r.Choices > 1:
		return "n is above 1, and only one choice can be continued"
	case r.MovesStart != "":
		return "a request with " + r.MovesStart + " cannot be continued"
	case r.LeavesHidingToBackend() && hasParser(r.Backend):
		return "the backend would withhold the reasoning; the stage include_reasoning hides it in the proxy instead"
	case r.Send.Constraint.Kind != stages.Unconstrained && waitsForCloser(r.Backend):
		return "the backend would wait for another end of the reasoning before it applied the request's constraint"
	case !r.Backend.CanResume(r.Format):
		return "the backend or its chat template cannot continue after a block of reasoning"
	}
	return ""
}

func waitsForCloser(backend stages.Backend) bool {
	return !backend.Has(stages.GateReadsPrompt) && backend.HasGate()
}
