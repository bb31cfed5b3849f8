package chat

import (
	"strconv"
	"strings"

	"thinkwire/proxy/internal/codec"
	"thinkwire/stages"
)

// budgetPaths are where a client can put a thinking budget.
var budgetPaths = []string{"thinking_token_budget", "thinking_budget_tokens", "reasoning.max_tokens", "thinking.budget_tokens"}

// noBudget lifts the limit, as on vLLM, which refuses any other negative number.
const noBudget = -1

// budgetKeys returns the top-level members of budgetPaths.
func budgetKeys() (keys []string) {
	for _, path := range budgetPaths {
		key, _, _ := strings.Cut(path, ".")
		keys = append(keys, key)
	}
	return keys
}

// readBudget returns the smallest of the request's budgets.
func readBudget(body codec.Object) (budget stages.Budget) {
	for _, path := range budgetPaths {
		holder, key := body, path
		if parent, member, nested := strings.Cut(path, "."); nested {
			holder, key = body.Within(parent, body.Get(parent), member), member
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

// writeBudget replaces the client's budgets, which the backend might refuse or
// ignore, by the one that a stage has left for the backend.
func (e *exchange) writeBudget(body codec.Body, r *stages.Request) codec.Body {
	if r.Send.Budget == r.Asked.Budget && r.Send.Prefill == nil {
		return body
	}
	for _, path := range budgetPaths {
		body = body.Prune(path)
	}
	if r.Send.Budget.Kind != stages.BackendBudget {
		return body
	}
	return body.Set(e.dialect.BudgetField, strconv.Itoa(max(r.Send.Budget.Tokens, e.dialect.LeastBudget)))
}
