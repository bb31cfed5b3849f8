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

func describePlan(plan compare.Plan) string {
	s := plan.Schedule
	parts := []string{fmt.Sprintf("%d at once", s.Concurrency)}
	if s.Rate > 0 {
		parts[0] = fmt.Sprintf("%g requests a second", s.Rate)
	}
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
	if plan.Request.PromptBytes > 0 {
		parts = append(parts, "prompts of "+amount(float64(plan.Request.PromptBytes), compare.Bytes))
	}
	if plan.Rounds > 1 {
		parts = append(parts, fmt.Sprintf("%d rounds", plan.Rounds))
	}
	return strings.Join(parts, ", ")
}

func describeReplies(r load.Result) string {
	return fmt.Sprintf("%d right%s, %d wrong or failed%s", r.Right, breakdown(r.Forms), r.Failed, breakdown(r.Errors))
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

func describeRates(r load.Result) string {
	rates := fmt.Sprintf("%s requests/s, %s tokens/s, up to %d open at once",
		digits(r.RequestsPerSecond), digits(r.TokensPerSecond), r.PeakOpen)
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
