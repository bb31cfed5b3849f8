package compare

import (
	"math"
	"slices"
	"time"

	"thinkwire/bench/internal/load"
)

// A Unit is what the values of a measure count.
type Unit string

// The units.
const (
	Nanoseconds Unit = "ns"
	Bytes       Unit = "bytes"
	PerSecond   Unit = "1/s"
)

// A Measure is one quantity, for each target that it is known for.
type Measure struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Unit    Unit     `json:"unit"`
	Figures []Figure `json:"figures"`
}

// IsCost is true for what is read from a process, not from replies.
func (m Measure) IsCost() bool {
	return slices.ContainsFunc(quantities(), func(q quantity) bool { return q.name == m.Name && q.kind == cost })
}

// MeasureNames returns the names of all measures.
func MeasureNames() (names []string) {
	for _, q := range quantities() {
		names = append(names, q.name)
	}
	return names
}

// A Figure is a measure of one target. Differences and ratios are taken within
// each round, so that a machine which speeds up or slows down cancels out.
type Figure struct {
	Target string `json:"target"`
	Value  Spread `json:"value"`
	// Added is a time less that of the first target.
	Added *Spread `json:"added,omitempty"`
	// Ratio is the value over that of the baseline.
	Ratio *Spread `json:"ratio,omitempty"`
}

// A Spread describes the values of the rounds.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// A quantity is the definition of a measure. Where a round does not have it,
// its value is not finite.
type quantity struct {
	name, title string
	unit        Unit
	kind        kind
	value       func(Round) float64
}

type kind int

const (
	cost  kind = iota // read from a process
	delay             // a time that a hop adds to
	rate
)

func quantities() []quantity {
	return []quantity{
		{"cpu_per_event", "CPU per event", Nanoseconds, cost,
			func(r Round) float64 { return r.cpu() / float64(r.Events) }},
		{"cpu_per_request", "CPU per request", Nanoseconds, cost,
			func(r Round) float64 { return r.cpu() / float64(r.Right) }},
		{"memory_per_stream", "Memory per open stream", Bytes, cost,
			func(r Round) float64 { return r.memory() / float64(r.PeakOpen) }},
		{"token_delay_p50", "Delay per token, p50", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.TokenDelay, r.TokenDelay.P50) }},
		{"token_delay_p99", "Delay per token, p99", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.TokenDelay, r.TokenDelay.P99) }},
		{"first_token_p50", "Time to first token, p50", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.FirstToken, r.FirstToken.P50) }},
		{"first_token_p99", "Time to first token, p99", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.FirstToken, r.FirstToken.P99) }},
		{"first_answer_p50", "Time to first answer token, p50", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.FirstAnswer, r.FirstAnswer.P50) }},
		{"between_tokens_p99", "Time between tokens, p99", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.BetweenTokens, r.BetweenTokens.P99) }},
		{"total_p50", "Time in all, p50", Nanoseconds, delay,
			func(r Round) float64 { return percentile(r.Total, r.Total.P50) }},
		{"tokens_per_second", "Tokens per second", PerSecond, rate, Round.tokenRate},
		{"goodput", "Good replies per second", PerSecond, rate, Round.goodput},
	}
}

func (r Round) cpu() float64 {
	if r.Cost == nil {
		return math.NaN()
	}
	return float64(r.Cost.CPU)
}

func (r Round) memory() float64 {
	if r.Cost == nil {
		return math.NaN()
	}
	return float64(r.Cost.MemoryGrowth)
}

func (r Round) tokenRate() float64 {
	if r.Tokens == 0 {
		return math.NaN()
	}
	return r.TokensPerSecond
}

func (r Round) goodput() float64 {
	if r.Right+r.Failed == 0 {
		return math.NaN()
	}
	return r.Goodput
}

func percentile(of load.Distribution, value time.Duration) float64 {
	if of.Count == 0 {
		return math.NaN()
	}
	return float64(value)
}

func measure(outcomes []Outcome, baseline int) []Measure {
	measures := []Measure{}
	for _, q := range quantities() {
		m := Measure{Name: q.name, Title: q.title, Unit: q.unit}
		for i, outcome := range outcomes {
			values := q.values(outcome)
			value := spread(values)
			if value == nil {
				continue
			}
			figure := Figure{Target: outcome.Name, Value: *value}
			if q.kind == delay && i > 0 {
				figure.Added = spread(pair(values, q.values(outcomes[0]), func(a, b float64) float64 { return a - b }))
			}
			if i != baseline {
				figure.Ratio = spread(pair(values, q.values(outcomes[baseline]), func(a, b float64) float64 { return a / b }))
			}
			m.Figures = append(m.Figures, figure)
		}
		if len(m.Figures) > 0 {
			measures = append(measures, m)
		}
	}
	return measures
}

func (q quantity) values(outcome Outcome) []float64 {
	values := make([]float64, len(outcome.Rounds))
	for i, round := range outcome.Rounds {
		values[i] = q.value(round)
		if math.IsInf(values[i], 0) {
			values[i] = math.NaN() // or a ratio to it would be a finite 0
		}
	}
	return values
}

// pair combines the values of the rounds that both targets took.
func pair(a, b []float64, combine func(a, b float64) float64) []float64 {
	combined := make([]float64, min(len(a), len(b)))
	for i := range combined {
		combined[i] = combine(a[i], b[i])
	}
	return combined
}

// spread describes the finite values, and is nil if there are none.
func spread(values []float64) *Spread {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	n := len(values)
	if n == 0 {
		return nil
	}
	slices.Sort(values)
	return &Spread{Median: (values[(n-1)/2] + values[n/2]) / 2, Min: values[0], Max: values[n-1]}
}
