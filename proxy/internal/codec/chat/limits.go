package chat

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// budgetPaths are where a client can put a thinking budget.
var budgetPaths = []string{"thinking_token_budget", "thinking_budget_tokens", "reasoning.max_tokens", "thinking.budget_tokens"}

// writeLimits writes the stop strings and the token limit, if a stage has changed them.
func writeLimits(body codec.Body, r *stages.Request) codec.Body {
	switch {
	case slices.Equal(r.Send.Stop, r.Asked.Stop):
	case len(r.Send.Stop) == 0:
		body = body.Delete("stop")
	default:
		list := []byte{'['}
		for _, stop := range r.Send.Stop {
			list = sse.AppendString(codec.Separate(list), stop)
		}
		body = body.Set("stop", string(list)+"]")
	}
	if r.Send.MaxTokens == r.Asked.MaxTokens {
		return body
	}
	for _, key := range []string{"max_tokens", "max_completion_tokens"} {
		if gjson.Get(sse.View(body), key).Type != gjson.Null {
			body = body.Set(key, strconv.Itoa(r.Send.MaxTokens))
		}
	}
	return body
}

// writeBudget replaces the client's budgets, which the backend might refuse or
// ignore, by the one that a stage has left for the backend.
func (e *exchange) writeBudget(body codec.Body, r *stages.Request) codec.Body {
	if r.Send.Budget == r.Asked.Budget {
		return body
	}
	for _, path := range budgetPaths {
		if !gjson.Get(sse.View(body), path).Exists() {
			continue
		}
		body = body.Delete(path)
		if parent, _, nested := strings.Cut(path, "."); nested && len(gjson.Get(sse.View(body), parent).Map()) == 0 {
			body = body.Delete(parent)
		}
	}
	if r.Send.Budget.Kind != stages.BackendBudget {
		return body
	}
	return body.Set(e.dialect.BudgetField, strconv.Itoa(max(r.Send.Budget.Tokens, e.dialect.LeastBudget)))
}
