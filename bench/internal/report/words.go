// Package report writes a comparison as text, JSON or a web page.
package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/reply"
)

// A timing is one row of a table of percentiles.
type timing struct {
	Title string
	load.Distribution
}

// timings returns the distributions that have any samples.
func timings(r load.Result) []timing {
	return slices.DeleteFunc([]timing{
		{"Time to first token", r.FirstToken},
		{"Time to first answer token", r.FirstAnswer},
		{"Time between tokens", r.BetweenTokens},
		{"Time in all", r.Total},
		{"Delay per token", r.TokenDelay},
	}, func(t timing) bool { return t.Count == 0 })
}

// describeLevel words a concurrency or a rate, whichever s has.
func describeLevel(s load.Schedule, level float64) string {
	if s.Rate > 0 {
		return fmt.Sprintf("%.6g requests a second", level)
	}
	return fmt.Sprintf("%.0f at once", level)
}

func describePlan(plan compare.Plan) string {
	s := plan.Schedule
	parts := []string{describeLevel(s, s.Level())}
	if plan.Request.Stream {
		parts = append(parts, "streamed")
	} else {
		parts = append(parts, "whole replies")
	}
	if s.Duration > 0 {
		parts = append(parts, "for "+s.Duration.String())
	}
	if s.Requests > 0 {
		parts = append(parts, fmt.Sprintf("%d requests", s.Requests))
	}
	if api := plan.Request.API; api != "" && api != reply.Chat {
		parts = append(parts, "on the "+string(api)+" API")
	}
	if plan.Request.Turns > 0 {
		parts = append(parts, fmt.Sprintf("agents' sessions of %d turns", plan.Request.Turns))
	}
	if plan.Request.PromptBytes > 0 {
		parts = append(parts, "prompts of "+amount(float64(plan.Request.PromptBytes), compare.Bytes))
	}
	if limit := plan.Limits.FirstToken; limit > 0 {
		parts = append(parts, "good with a first token within "+limit.String())
	}
	if limit := plan.Limits.TokenGap; limit > 0 {
		parts = append(parts, "good with no gap over "+limit.String())
	}
	if plan.Rounds > 1 {
		parts = append(parts, fmt.Sprintf("%d rounds", plan.Rounds))
	}
	return strings.Join(parts, ", ")
}

func describeReplies(r load.Result) string {
	replies := fmt.Sprintf("%d right%s, %d wrong or failed%s", r.Right, breakdown(r.Forms), r.Failed, breakdown(r.Errors))
	if r.Calls > 0 {
		replies += fmt.Sprintf(", %d tool calls", r.Calls)
	}
	if r.Unanswered > 0 {
		replies += fmt.Sprintf(", %d without an answer", r.Unanswered)
	}
	return replies
}

func breakdown[K ~string](counts map[K]int) string {
	if len(counts) == 0 {
		return ""
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[key], key))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func problems(r load.Result) (lines []string) {
	for _, example := range r.Examples {
		lines = append(lines, fmt.Sprintf("%s: %s", example.Kind, example.Detail))
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return lines
}

func describeRates(r load.Result, plan compare.Plan) string {
	rates := digits(r.RequestsPerSecond) + " requests/s, "
	if r.Tokens > 0 { // or else no reply had a usage
		rates += digits(r.TokensPerSecond) + " tokens/s, "
	}
	rates += fmt.Sprintf("up to %d open at once", r.PeakOpen)
	if plan.Limits != (load.Limits{}) {
		rates += fmt.Sprintf(", goodput %s requests/s (%d within the limits)", digits(r.Goodput), r.Good)
	}
	if r.ReasoningShare != nil {
		rates += fmt.Sprintf(", %.1f%% of tokens are reasoning", *r.ReasoningShare*100)
	}
	return rates
}

// amount writes a value in the multiple of its unit that suits it.
func amount(value float64, unit compare.Unit) string {
	var multiples []string
	switch unit {
	case compare.Nanoseconds:
		multiples = []string{"ns", "µs", "ms", "s"}
	case compare.Bytes:
		multiples = []string{"B", "KB", "MB", "GB"}
	default:
		return digits(value)
	}
	for len(multiples) > 1 && math.Abs(value) >= 999.5 {
		value, multiples = value/1000, multiples[1:]
	}
	return digits(value) + " " + multiples[0]
}

func duration(d time.Duration) string { return amount(float64(d), compare.Nanoseconds) }

func signed(value float64, unit compare.Unit) string {
	if value < 0 {
		return amount(value, unit)
	}
	return "+" + amount(value, unit)
}

func times(ratio float64) string { return digits(ratio) + "×" }

// digits rounds to about three significant digits, and never uses an exponent.
func digits(value float64) string {
	decimals := 2
	switch size := math.Abs(value); {
	case size >= 99.95 || size == 0:
		decimals = 0
	case size >= 9.995:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// cells returns the value, the added time and the ratio of a figure, each with
// its range over the rounds. Those that it lacks are empty.
func cells(f compare.Figure, unit compare.Unit) [3]string {
	return [3]string{
		withRange(&f.Value, func(v float64) string { return amount(v, unit) }),
		withRange(f.Added, func(v float64) string { return signed(v, unit) }),
		withRange(f.Ratio, times),
	}
}

func withRange(s *compare.Spread, format func(float64) string) string {
	switch {
	case s == nil:
		return ""
	case format(s.Min) == format(s.Max):
		return format(s.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", format(s.Median), format(s.Min), format(s.Max))
}
