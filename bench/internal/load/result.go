package load

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"thinkwire/bench/internal/reply"
)

// A Result is what a load showed. Rates and times cover the right replies.
type Result struct {
	Elapsed  time.Duration `json:"elapsed_ns"`
	Right    int           `json:"right"`
	Failed   int           `json:"failed"`
	PeakOpen int           `json:"peak_open"`

	// Of the right replies: those within the limits, those that ended in their reasoning, and their calls.
	Good       int `json:"good"`
	Unanswered int `json:"unanswered,omitzero"`
	Calls      int `json:"calls,omitzero"`

	Forms    map[reply.Form]int `json:"forms"`
	Errors   map[reply.Kind]int `json:"errors"`
	Examples []reply.Fault      `json:"examples,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`

	Events            int      `json:"events"`
	Tokens            int      `json:"tokens"`
	RequestsPerSecond float64  `json:"requests_per_second"`
	Goodput           float64  `json:"goodput"` // good replies a second
	TokensPerSecond   float64  `json:"tokens_per_second"`
	ReasoningShare    *float64 `json:"reasoning_share,omitempty"` // nil if no reply counts its reasoning

	FirstToken    Distribution `json:"first_token,omitzero"`
	FirstAnswer   Distribution `json:"first_answer,omitzero"`
	BetweenTokens Distribution `json:"between_tokens,omitzero"`
	Total         Distribution `json:"total,omitzero"`
	TokenDelay    Distribution `json:"token_delay,omitzero"`
}

// Result sums the tally up.
func (t *Tally) Result() Result {
	r := Result{
		Elapsed:       t.elapsed,
		Right:         sum(t.right),
		Failed:        sum(t.faults),
		PeakOpen:      t.peakOpen,
		Good:          t.good,
		Unanswered:    t.unanswered,
		Calls:         t.calls,
		Forms:         maps.Clone(t.right),
		Errors:        maps.Clone(t.faults),
		Examples:      slices.Clone(t.examples),
		Warnings:      t.warnings(),
		Events:        t.events,
		Tokens:        t.tokens,
		FirstToken:    t.firstToken.distribution(),
		FirstAnswer:   t.firstAnswer.distribution(),
		BetweenTokens: t.betweenTokens.distribution(),
		Total:         t.total.distribution(),
		TokenDelay:    t.tokenDelay.distribution(),
	}
	if seconds := (t.elapsed - t.lost).Seconds(); seconds > 0 {
		r.RequestsPerSecond = float64(r.Right) / seconds
		r.Goodput = float64(r.Good) / seconds
		r.TokensPerSecond = float64(r.Tokens) / seconds
	}
	if t.counted > 0 {
		r.ReasoningShare = new(float64(t.reasoning) / float64(t.counted))
	}
	return r
}

func (t *Tally) warnings() []string {
	var warnings []string
	if warning := t.strain.warning(); warning != "" {
		warnings = append(warnings, warning)
	}
	if t.heldBack > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the generator held %d requests back at the --concurrency limit; their times include the wait", t.heldBack))
	}
	if t.unanswered > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of the %d right replies ended before any answer; --max-tokens may be too low for the reasoning", t.unanswered, sum(t.right)))
	}
	if t.shortSessions > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d sessions ended before their last turn, at a reply that was cut off or called no tool", t.shortSessions))
	}
	if t.unscripted > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d replies are not the mock's, so they were checked for the expected form, but not for their text or true counts", t.unscripted))
	}
	if len(t.right) > 1 {
		warnings = append(warnings, "the replies came in more than one form; --expect makes that an error")
	}
	return warnings
}

func sum[K comparable](counts map[K]int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}
