// Package thinkingbudget is the stage thinking_budget, which ends the reasoning
// after a number of tokens and still gets an answer.
package thinkingbudget

import (
	"slices"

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

// budget returns the smallest of the budgets that apply, if any does.
func (s *stage) budget(asked *stages.Params) (tokens int, ok bool) {
	var budgets []int
	if asked.Budget.Kind != stages.Unlimited {
		budgets = append(budgets, asked.Budget.Tokens)
	}
	if s.MaxTokens > 0 {
		budgets = append(budgets, s.MaxTokens)
	}
	if s.AnswerReserve > 0 && asked.MaxTokens > 0 {
		budgets = append(budgets, max(asked.MaxTokens-s.AnswerReserve, 0))
	}
	if len(budgets) == 0 {
		return 0, false
	}
	return slices.Min(budgets), true
}

func (s *stage) Prepare(r *stages.Request) error {
	budget, ok := s.budget(&r.Asked)
	if !ok || !r.Steerable {
		return nil
	}
	r.Send.Budget = stages.Budget{}
	switch limit := r.Asked.MaxTokens; {
	case r.Send.Prefill != nil:
		if limit > 0 {
			r.Send.MaxTokens = max(limit-r.Send.Prefill.Tokens, 1)
		}
		r.Expect(stages.Pause) // so that it is a stream like the first
		return nil
	case limit > 0 && budget >= limit: // the limit comes first
		return nil
	}
	opening := openingOf(r)
	if opening == stages.CannotOpen {
		return nil
	}
	// Where thinking is switched off, the budget only guards against a model
	// that thinks anyway, which is no reason to turn a request away.
	if obstacle := s.arrange(r, budget); obstacle != "" && opening == stages.MayOpen {
		return stages.Refuse("the reasoning cannot be kept within its budget of %d tokens, because %s", budget, obstacle)
	}
	return nil
}

// openingOf says whether the reply can have reasoning at all.
func openingOf(r *stages.Request) stages.Opening {
	if !r.Format.Splits() || r.Start(nil).Inside {
		return stages.MayOpen
	}
	opening := r.Backend.Opening(r.Format)
	if opening == stages.CannotOpen && r.Format.Repeats {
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
	if s.Message != "" || !r.Backend.CanKeepBudget() {
		obstacle = obstacleToPausing(r)
		if obstacle == "" {
			r.Send.Budget = stages.Budget{Kind: stages.ProxyBudget, Tokens: budget}
			r.Expect(stages.Pause)
			return ""
		}
	}
	// Looking for an obstacle may have shown a parser, so this is asked again.
	if !r.Backend.CanKeepBudget() {
		return obstacle
	}
	r.Send.Budget = stages.Budget{Kind: stages.BackendBudget, Tokens: budget}
	return ""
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
	gated, _ := backend.TryGate()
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
	return !backend.Has(stages.GateReadsPrompt) && backend.HasGate()
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	if r.Send.Budget.Kind != stages.ProxyBudget {
		return nil
	}
	m := &meter{
		format: r.Format, message: []byte(s.Message),
		budget: r.Send.Budget.Tokens, limit: r.Asked.MaxTokens,
		inside: r.Start(nil).Inside,
	}
	return m.filter
}
