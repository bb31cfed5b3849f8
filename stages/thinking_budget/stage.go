// Package thinkingbudget is the stage thinking_budget, which ends the reasoning
// after a number of tokens and still gets an answer.
package thinkingbudget

import (
	"thinkwire/stages"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  "thinking_budget",
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return new(stage) },
}

type stage struct {
	MaxTokens     int    `yaml:"max_tokens"`
	AnswerReserve int    `yaml:"answer_reserve"`
	Message       string `yaml:"message"`
}

func (s *stage) Init(stages.Pipeline) error {
	switch {
	case s.MaxTokens < 0:
		return &stages.OptionError{Key: "max_tokens", Problem: "must be 0, for no budget of the operator's, or more"}
	case s.AnswerReserve < 0:
		return &stages.OptionError{Key: "answer_reserve", Problem: "must be 0, for no reserve, or more"}
	}
	return nil
}

// budget returns the smallest of the budgets that apply, or [stages.Unknown].
func (s *stage) budget(asked *stages.Params) int {
	budget := asked.Budget
	lower := func(to int) {
		if budget == stages.Unknown || to < budget {
			budget = to
		}
	}
	if s.MaxTokens > 0 {
		lower(s.MaxTokens)
	}
	if s.AnswerReserve > 0 && asked.MaxTokens > 0 {
		lower(max(asked.MaxTokens-s.AnswerReserve, 0))
	}
	return budget
}

func (s *stage) Prepare(r *stages.Request) error {
	budget, limit := s.budget(&r.Asked), r.Asked.MaxTokens
	if !r.Steerable || budget == stages.Unknown {
		return nil
	}
	r.Send.Budgeted, r.Send.Budget = true, stages.Unknown
	switch {
	case r.Send.Prefill != nil:
		if limit > 0 {
			r.Send.MaxTokens = max(limit-*r.Spent, 1)
		}
		r.MayInterrupt()
		return nil
	case limit > 0 && budget >= limit: // the limit comes first
		return nil
	}
	opening := openingOf(r)
	if opening == stages.Closed {
		return nil
	}
	// Where thinking is switched off, the budget only guards against a model
	// that thinks anyway, which is no reason to turn a request away.
	if obstacle := s.arrange(r, budget); obstacle != "" && opening == stages.Free {
		return stages.Refuse("the reasoning cannot be kept within its budget of %d tokens, because %s", budget, obstacle)
	}
	return nil
}

// openingOf says whether the reply can have reasoning at all.
func openingOf(r *stages.Request) stages.Opening {
	if !r.Format.Splits() || r.Start(nil).Inside {
		return stages.Free
	}
	opening := r.Backend.Opening(r.Format)
	if opening == stages.Closed && r.Format.Repeats {
		return stages.SwitchedOff
	}
	return opening
}

// arrange has the backend or the filter keep the budget, or says why neither can.
func (s *stage) arrange(r *stages.Request, budget int) (obstacle string) {
	if constrainsReasoning(r) {
		return "the backend would apply the request's regex, grammar or structural tag to the reasoning too"
	}
	// No backend takes a message with a request, so one is a reason to do it here.
	if s.Message == "" && useOwnBudget(r, budget) {
		return ""
	}
	if obstacle = obstacleToPausing(r); obstacle == "" {
		r.Spent = new(int)
		r.MayInterrupt()
	} else if useOwnBudget(r, budget) {
		return ""
	}
	return obstacle
}

func useOwnBudget(r *stages.Request, budget int) bool {
	own, _ := r.Backend.Has(stages.OwnBudget)
	if own {
		r.Send.Budget = budget
	}
	return own
}

// constrainsReasoning reports whether the request has a constraint that may spell
// out the reasoning. A continuation would start it over, and a closer that is
// forced against a grammar brings llama.cpp down.
func constrainsReasoning(r *stages.Request) bool {
	switch c := r.Send.Constraint; {
	case c != r.Asked.Constraint: // an earlier stage has put it after the reasoning
		return false
	case c.Kind != stages.Regex && c.Kind != stages.Grammar && c.Kind != stages.StructuralTag:
		return false
	}
	return !hasParser(r.Backend)
}

// hasParser may cost a trial generation, so it is asked only where a refusal depends on it.
func hasParser(backend stages.Backend) bool {
	gated, _ := backend.Has(stages.TriedGate)
	return gated
}

func obstacleToPausing(r *stages.Request) string {
	switch {
	case !r.Format.Splits():
		return "the proxy does not split this model's reasoning"
	case r.Choices > 1:
		return "n is above 1, and only one choice can be continued"
	case len(r.Send.Stop) > 0:
		return "the backend would match stop strings in the reasoning; the stage answer_stop prevents that for all but markers"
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
	if reads, _ := backend.Has(stages.GateReadsPrompt); reads {
		return false
	}
	gated, _ := backend.Has(stages.Gate)
	return gated
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	if r.Spent == nil {
		return nil
	}
	m := &meter{
		format: r.Format, message: []byte(s.Message),
		budget: s.budget(&r.Asked), limit: r.Asked.MaxTokens, spent: r.Spent,
		inside: r.Start(nil).Inside,
	}
	return m.filter
}
