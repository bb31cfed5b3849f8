// Package thinkingbudget is the stage thinking_budget, which ends the reasoning
// after a number of tokens and still gets an answer.
package thinkingbudget

import (
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/internal/stopstring"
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
		if limit > 0 {
			r.Send.MaxTokens = max(limit-r.Send.Prefill.Tokens, 1)
		}
		return expectPause(r) // so that it is a stream like the first
	case limit > 0 && budget >= limit: // the limit comes first
		return nil
	}
	// The budget is set even where no reasoning is expected: the model may ignore a
	// switch, and a look-up may be wrong. But that is no reason to turn a request away.
	obstacle := s.applyBudget(r, budget)
	switch {
	case obstacle == "":
	case expectsReasoning(r):
		return stages.Refuse("the reasoning cannot be kept within its budget of %d tokens, because %s", budget, obstacle)
	default:
		r.Backend.Notice("thinking_budget: a request that is not expected to think is served without a budget if " + obstacle)
	}
	return nil
}

func expectsReasoning(r *stages.Request) bool {
	return !r.Format.Splits() || r.Start(nil).Inside || r.Backend.Opening(r.Format) == stages.MayOpen
}

// applyBudget has the backend or the filter keep the budget, or says why neither can.
func (s *stage) applyBudget(r *stages.Request, budget int) (obstacle string) {
	if constrainsReasoning(r) {
		return "the backend would apply the request's regex, grammar or structural tag to the reasoning too"
	}
	// No backend takes a message with a request, and an engine's budget needs a pair of markers.
	if s.Message != "" || !r.Format.Paired() || !r.Backend.CanKeepBudget() {
		if obstacle = preparePause(r); obstacle == "" {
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
	if !r.Backend.HasParser() && preparePause(r) != "" {
		r.Backend.Notice("thinking_budget: some requests cannot be continued and are left to the backend's own budget, " +
			"which works only if its reasoning parser recognises the model's markers")
	}
	return ""
}

// preparePause readies the request for the limiter, or says why it cannot be continued.
func preparePause(r *stages.Request) (obstacle string) {
	if obstacle = obstacleToPausing(r); obstacle != "" {
		return obstacle
	}
	if err := expectPause(r); err != nil {
		return err.Error()
	}
	return ""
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

// backendLeeway is by how many tokens a backend may pass its own budget, to finish a
// character or to add a message, before the limiter takes over.
const backendLeeway = 32

func (s *stage) Filter(r *stages.Request) stages.Filter {
	budget := r.Send.Budget
	switch {
	case budget.Kind == stages.BackendBudget && r.Expects(stages.Pause):
		budget.Tokens += backendLeeway
	case budget.Kind != stages.ProxyBudget:
		return nil
	}
	m := &limiter{
		format: r.Format, message: []byte(s.Message), start: r.Start,
		budget: budget.Tokens, limit: r.Asked.MaxTokens, stopsAtCloser: stopsAtCloser(r),
	}
	matchStops := stopstring.Filter(r)
	if matchStops == nil {
		return m.filter
	}
	return func(chunk *stages.Chunk) {
		matchStops(chunk)
		m.filter(chunk)
	}
}
