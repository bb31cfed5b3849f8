package report

import (
	"strings"
	"testing"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/reply"
)

func comparison(name string) *compare.Comparison {
	return &compare.Comparison{
		Plan: compare.Plan{Baseline: "direct", Rounds: 3, Schedule: load.Schedule{Concurrency: 4, Requests: 9}},
		Outcomes: []compare.Outcome{
			{Target: compare.Target{Name: "direct"}, Overall: load.Result{Right: 27, Forms: map[reply.Form]int{reply.Raw: 27}}},
			{Target: compare.Target{Name: name, URL: name, Model: name}, Overall: load.Result{
				Failed:         2,
				Errors:         map[reply.Kind]int{reply.Cut: 2},
				Examples:       []reply.Fault{{Kind: reply.Cut, Detail: name}},
				Warnings:       []string{name},
				ReasoningShare: new(0.625),
			}},
		},
		Measures: []compare.Measure{{Title: "Delay", Unit: compare.Nanoseconds, Figures: []compare.Figure{
			{Target: "direct", Value: compare.Spread{Median: 100e3, Min: 100e3, Max: 100e3}},
			{
				Target: name,
				Value:  compare.Spread{Median: 150e3, Min: 90e3, Max: 200e3},
				Added:  &compare.Spread{Median: 50e3, Min: -10e3, Max: 100e3},
				Ratio:  &compare.Spread{Median: 1.5, Min: 0.9, Max: 2},
			},
		}}},
	}
}

func TestText(t *testing.T) {
	const want = `Load: 4 at once, whole replies, 9 requests, 3 rounds

           median (range)               added to direct                  ratio to direct
Delay
  direct   100 µs
  hop      150 µs (90.0 µs to 200 µs)   +50.0 µs (-10.0 µs to +100 µs)   1.50× (0.90× to 2.00×)

direct: 27 right (27 raw), 0 wrong or failed
  0 requests/s, up to 0 open at once

hop: 0 right, 2 wrong or failed (2 cut)
  0 requests/s, up to 0 open at once, 62.5% of tokens are reasoning
  cut: hop
  warning: hop
`
	var got strings.Builder
	if err := Text(&got, Document{Comparison: comparison("hop")}); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestHTML(t *testing.T) {
	var page strings.Builder
	if err := HTML(&page, Document{Comparison: comparison(`"><script>`), Version: "<script>"}); err != nil {
		t.Fatal(err)
	}
	for _, unwanted := range []string{"<script", "ZgotmplZ", "src=", "//", "Every reply passed"} {
		if strings.Contains(page.String(), unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	// The scale ends at 200 µs; the hop's bar is 100 µs plain and 150 µs in all.
	for _, wanted := range []string{"&lt;script&gt;", `"base" y="20" height="14" width="220.0"`, `"added" y="20" height="14" width="330.0"`} {
		if !strings.Contains(page.String(), wanted) {
			t.Errorf("the page lacks %q", wanted)
		}
	}
}

func TestAmount(t *testing.T) {
	tests := []struct {
		value float64
		unit  compare.Unit
		want  string
	}{
		{0, compare.Nanoseconds, "0 ns"},
		{28340, compare.Nanoseconds, "28.3 µs"},
		{999900, compare.Nanoseconds, "1.00 ms"},
		{-1500, compare.Nanoseconds, "-1.50 µs"},
		{7200e9, compare.Nanoseconds, "7200 s"},
		{32000, compare.Bytes, "32.0 KB"},
		{12500.4, compare.PerSecond, "12500"},
	}
	for _, tt := range tests {
		if got := amount(tt.value, tt.unit); got != tt.want {
			t.Errorf("%v %s: got %s, want %s", tt.value, tt.unit, got, tt.want)
		}
	}
}
