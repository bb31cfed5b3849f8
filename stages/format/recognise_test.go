package format

import (
	"slices"
	"testing"
)

func TestByOpener(t *testing.T) {
	for _, tc := range []struct {
		text, format string
		partial      bool
	}{
		{"", "", true},
		{" \n", "", true},
		{"\n<think>hm", "qwen3", false},
		{"<think", "", true},
		{"<think:opensource>", "hy_opensource", false},
		{"<thought>", "thought", false},
		{"<ifm|think_fast>", "k2_horizon", false},
		{"◁think▷"[:1], "", true},
		{"<|channel", "", true},
		{"<|channel>thought", "gemma4", false},
		{"<|channel|>final", "gpt_oss", false},
		{" to=functions.f", "gpt_oss", false},
		{" to=self<|message|>", "muse", false},
		{"<|message_model|>", "inkling", false},
		{"<table>", "", false},
		{"today", "", false},
		{"See <think>", "", false},
		{"Here", "", false},
		{"Here is my thought process:", "", false},
		{"<|assistant|>", "", false},
	} {
		if f, partial := ByOpener([]byte(tc.text)); f != Lookup(tc.format) || partial != tc.partial {
			t.Errorf("%q: got %v, %v", tc.text, f, partial)
		}
	}
}

func TestByCloser(t *testing.T) {
	for _, tc := range []struct {
		text   string
		prose  bool
		format string
		at     int
	}{
		{"hm</think", true, "", -1},
		{"hm\n</think>4", false, "qwen3", 3},
		{"a</think>b[/THINK]", false, "qwen3", 1},
		{"a[/THINK]b</think>", false, "mistral", 1},
		{"a[BEGIN FINAL RESPONSE]", false, "apriel", 1},
		{"a Here is my response:", false, "", -1},
		{"a Here is my response:", true, "granite", 2},
		{"4<|end|>", true, "", -1},
		{"a<|end|><|channel|>final<|message|>", false, "gpt_oss", 8},
		{"a<|eom|> to=user<|message|>", false, "muse", 9},
	} {
		if f, at := ByCloser([]byte(tc.text), tc.prose); f != Lookup(tc.format) || at != tc.at {
			t.Errorf("%q: got %v at %d", tc.text, f, at)
		}
	}
}

func TestRecognisingDoesNotAllocate(t *testing.T) {
	text := []byte(" <think>a</think>")
	if n := testing.AllocsPerRun(10, func() { ByOpener(text); ByCloser(text, true) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestNoMarkerIsTooLong(t *testing.T) {
	for _, f := range table {
		all := slices.Concat(f.Open, f.Close, f.Tools, f.WrapOpen, f.WrapClose, f.Aside[:])
		if m := f.Messages; m != nil {
			all = slices.Concat(all, m.Begin, m.Body, m.End, m.First, m.Final)
		}
		for _, marker := range all {
			if len(marker) > LongestMarker {
				t.Errorf("%s: %q", f.Name, marker)
			}
		}
	}
}
