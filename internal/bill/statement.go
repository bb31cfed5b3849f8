package bill

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"thinkwire/config"
)

// A Statement is a bill as it is written out.
type Statement struct {
	by     []string
	priced bool
	rows   []*row
	total  row
}

type row struct {
	names []string
	usage
	cost, estimatedCost big.Rat
	unpriced            []string // models whose tokens the costs lack, in order
}

// Statement returns the sums so far. With nil for prices it has no costs.
func (b *Bill) Statement(prices *config.Prices) *Statement {
	s := &Statement{by: b.by, priced: prices != nil}
	accounts := slices.SortedFunc(maps.Values(b.accounts), func(x, y *account) int {
		return cmp.Or(slices.Compare(x.names, y.names), cmp.Compare(x.model, y.model))
	})
	for i, a := range accounts {
		if i == 0 || !slices.Equal(a.names, accounts[i-1].names) {
			s.rows = append(s.rows, &row{names: a.names})
		}
		s.rows[len(s.rows)-1].addAccount(a, prices)
		s.total.addAccount(a, prices)
	}
	slices.Sort(s.total.unpriced)
	s.total.unpriced = slices.Compact(s.total.unpriced)
	return s
}

// Unpriced returns the models that spent tokens and have no price.
func (s *Statement) Unpriced() []string { return s.total.unpriced }

func (r *row) addAccount(a *account, prices *config.Prices) {
	if r.add(a.usage); prices == nil || a.tokens == (tokens{}) {
		return
	}
	price := prices.For(a.model)
	if price == nil {
		r.unpriced = append(r.unpriced, a.model)
		return
	}
	r.cost.Add(&r.cost, costOf(a.tokens, price))
	r.estimatedCost.Add(&r.estimatedCost, costOf(a.estimatedTokens, price))
}

func costOf(t tokens, price *config.Price) *big.Rat {
	times := func(n int64, perMillion *big.Rat) *big.Rat {
		millions := big.NewRat(n, 1e6)
		return millions.Mul(millions, perMillion)
	}
	cost := times(t.prompt-t.cached, price.Prompt)
	cost.Add(cost, times(t.cached, price.Cached))
	return cost.Add(cost, times(t.completion, price.Completion))
}

// columns names the cells of a row.
func (s *Statement) columns() []string {
	columns := append(slices.Clone(s.by), "requests", "estimated_requests", "uncounted_requests",
		"prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens")
	if s.priced {
		columns = append(columns, "cost", "estimated_cost", "unpriced_models")
	}
	return columns
}

// cells returns a row's values: a string for a name, an int64, a *big.Rat for an
// amount, a []string of names, or nil for a name or an amount that is not known.
func (s *Statement) cells(r *row) []any {
	cells := make([]any, len(s.by))
	for i, name := range r.names {
		if name != "" {
			cells[i] = name
		}
	}
	cells = append(cells, r.requests, r.estimatedRequests, r.uncountedRequests,
		r.tokens.prompt, r.tokens.cached, r.tokens.completion, r.tokens.reasoning)
	switch {
	case !s.priced:
		return cells
	case len(r.unpriced) > 0: // a part of the cost would pass for all of it
		return append(cells, nil, nil, r.unpriced)
	}
	return append(cells, &r.cost, &r.estimatedCost, []string{})
}
