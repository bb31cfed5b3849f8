package chat

import (
	"strconv"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// budgetPaths are where a client can put a thinking budget.
var budgetPaths = []string{"thinking_token_budget", "thinking_budget_tokens", "reasoning.max_tokens", "thinking.budget_tokens"}

// noBudget lifts the limit, as on vLLM, which refuses any other negative number.
const noBudget = -1

// readBudget returns the smallest of the request's budgets.
func readBudget(body api.Object) (budget stages.Budget) {
	for _, path := range budgetPaths {
		holder, key := body, path
		if parent, member, nested := strings.Cut(path, "."); nested {
			holder, key = body.Within(parent, body.Raw(parent), member), member
		}
		switch tokens := holder.Int(key, noBudget); {
		case tokens == noBudget:
		case tokens < 0:
			holder.Fail(key, "must be 0 or more, or -1 for no budget")
		case budget.Kind == stages.Unlimited || tokens < budget.Tokens:
			budget = stages.Budget{Kind: stages.ClientBudget, Tokens: tokens}
		}
	}
	return budget
}

// writeBudget replaces the client's budgets, which the backend might refuse or ignore,
// by the one that is left for the backend: a stage's, or that of a translated request.
func (e *codec) writeBudget(body api.Body, r *stages.Request) api.Body {
	budget, field := r.Send.Budget, backend.Addition(e.dialect.BudgetField)
	switch translated := e.encoder != nil && budget.Kind == stages.ClientBudget; {
	case translated && e.dialect.Takes(field):
		budget.Kind = stages.BackendBudget
	case translated:
		r.Trace.Did("skipped_thinking_budget")
	case budget == r.Asked.Budget && r.Send.Prefill == nil:
		return body
	}
	for _, path := range budgetPaths {
		body = body.Prune(path)
	}
	if budget.Kind != stages.BackendBudget {
		return body
	}
	e.added = append(e.added, field)
	return body.Set(string(field), strconv.Itoa(max(budget.Tokens, e.dialect.LeastBudget)))
}
