// Package thinkingbudget is the stage thinking_budget, which ends the reasoning
// after a number of tokens and still gets an answer.
package thinkingbudget

import (
	"slices"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
	"thinkwire/stages/internal/pause"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:    "thinking_budget",
	Needs:   []string{"reasoning_split"},
	Standby: true,
	New:     func() stages.Stage { return new(stage) },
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
		return pause.Continue(r)
	case limit > 0 && budget >= limit: // the limit comes first
		return nil
	}
	// The budget is set even where no reasoning is expected: the model may ignore a
	// switch, and a look-up may be wrong. But that is no reason to turn a request away.
	obstacle := s.applyBudget(r, budget)
	switch {
	case obstacle == "":
	case !r.Format.Splits() || pause.ExpectsReasoning(r):
		return stages.Refuse("the reasoning cannot be kept within its budget of %d tokens, because %s", budget, obstacle)
	default:
		r.Backend.Notice("thinking_budget: a request that is not expected to think is served without a budget if " + obstacle)
	}
	return nil
}

// applyBudget has the backend or the filter keep the budget, or says why neither can.
func (s *stage) applyBudget(r *stages.Request, budget int) (obstacle string) {
	if obstacle = pause.ConstraintObstacle(r); obstacle != "" {
		return obstacle
	}
	// No backend takes a message with a request, and an engine's budget needs a pair of markers.
	if s.Message != "" || !r.Format.Paired() || !r.Backend.CanKeepBudget() {
		if obstacle = pause.Prepare(r); obstacle == "" {
			r.Send.Budget = stages.Budget{Kind: stages.ProxyBudget, Tokens: budget}
			return ""
		}
		r.Backend.TryGate() // a parser that no reply has shown yet may bring a budget with it
		if !r.Backend.CanKeepBudget() {
			return obstacle
		}
	}
	r.Send.Budget = stages.Budget{Kind: stages.BackendBudget, Tokens: budget}
	// An engine that does not recognise the markers ignores its budget, so the limiter stands by.
	if !r.Backend.HasParser() && pause.Prepare(r) != "" {
		r.Backend.Notice("thinking_budget: some requests cannot be continued and are left to the backend's own budget, " +
			"which works only if its reasoning parser recognises the model's markers")
	}
	return ""
}

// backendLeeway is by how many tokens a backend may pass its own budget, to finish a
// character or to add a message, before the limiter takes over.
const backendLeeway = 32

func (s *stage) Filter(r *stages.Request) stages.Filter {
	switch budget := r.Send.Budget; {
	case budget.Kind == stages.ProxyBudget:
		return s.limit(r, budget.Tokens)
	case budget.Kind != stages.BackendBudget:
		return nil
	case !r.Expects(stages.Pause):
		return noteBudget(r.Trace, budget.Tokens)
	default:
		limit, note := s.limit(r, budget.Tokens+backendLeeway), noteBudget(r.Trace, budget.Tokens)
		return func(c *stages.Chunk) {
			limit(c)
			note(c)
		}
	}
}

const action = "budget"

func (s *stage) limit(r *stages.Request, budget int) stages.Filter {
	isUsedUp := func(_ []byte, tokens int) bool { return tokens >= budget }
	return pause.Filter(r, pause.Rule{Action: action, Message: s.Message, New: func() pause.Test { return isUsedUp }})
}

// noteBudget notes the action for a thought that has used up the backend's budget, as no backend says so.
func noteBudget(trace *stages.Trace, budget int) stages.Filter {
	const inPrompt = 1 // vLLM counts the line break that a template puts after the opener
	type thought struct {
		tokens int
		seen   bool // it has a token or a marker
	}
	var thoughts []thought
	return func(c *stages.Chunk) {
		if c.Choice == stages.Totals {
			return
		}
		t := perchoice.At(&thoughts, c.Choice)
		if c.Retracts {
			*t = thought{}
		}
		for i := range c.Tokens {
			switch c.Tokens[i].Kind {
			case stages.Reasoning:
				t.tokens, t.seen = t.tokens+1, true
			case stages.Marker:
				t.seen = true
			}
		}
		if c.Finish != stages.Open && t.seen && t.tokens+inPrompt >= budget {
			trace.Did(action)
		}
	}
}
