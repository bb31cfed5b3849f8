package pause

import (
	"cmp"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

func chunkOf(kind stages.Kind, text string) *stages.Chunk {
	return &stages.Chunk{Spans: []stages.Span{{Kind: kind, Text: []byte(text)}}, Tokens: []stages.Token{{Kind: kind}}}
}

func limiterAt(budget int, name string) stages.Filter {
	isDue := func(_ []byte, tokens int) bool { return tokens >= budget }
	return Filter(&stages.Request{Format: format.Lookup(name), Trace: new(stages.Trace)}, Rule{New: func() Test { return isDue }})
}

func TestWhereTheLimiterPauses(t *testing.T) {
	thought := func(text string) *stages.Chunk { return chunkOf(stages.Reasoning, text) }
	marker := func(text string) *stages.Chunk { return chunkOf(stages.Marker, text) }
	untracked := func(text string) *stages.Chunk { return &stages.Chunk{Spans: thought(text).Spans} }
	for _, tc := range []struct {
		name, format string
		chunks       []*stages.Chunk
		prefill      string // "" if no chunk pauses; else the last one does
	}{
		{"special markers get no padding", "gemma4",
			[]*stages.Chunk{marker("<|channel>"), marker("thought\n"), thought("a"), thought("b")}, "<|channel>thought\nab<channel|>"},
		{"blocks share the budget", "basic",
			[]*stages.Chunk{marker("<think>"), thought("a"), marker("</think>"), chunkOf(stages.Answer, "x"), marker("<think>"), thought("b")},
			"<think>\na\nb\n</think>\n\nx"},
		{"an answer came first", "basic",
			[]*stages.Chunk{chunkOf(stages.Answer, "x"), marker("<think>"), thought("a"), thought("b")}, "<think>\nab\n</think>\n\nx"},
		{"quoted markers are broken", "qwen3", []*stages.Chunk{thought("a <think"), thought("> or </think>")}, "<think>\na < think> or < /think>\n</think>\n\n"},
		{"templates trim the thought", "qwen3", []*stages.Chunk{thought(" a"), thought("b \n\t")}, "<think>\nab\n</think>\n\n"},
		{"chunks stand in for tokens", "qwen3", []*stages.Chunk{untracked("a"), untracked("b")}, "<think>\nab\n</think>\n\n"},
		{"only a token shows the closer", "qwen3", []*stages.Chunk{
			thought("a"), {Spans: thought("b").Spans, Tokens: []stages.Token{{Kind: stages.Reasoning}, {Kind: stages.Marker}}},
		}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			filter := limiterAt(2, tc.format)
			for i, chunk := range tc.chunks {
				if filter(chunk); (chunk.Finish == stages.Pause) != (tc.prefill != "" && i == len(tc.chunks)-1) {
					t.Fatalf("chunk %d finishes with %d", i, chunk.Finish)
				}
			}
			last := &stages.Chunk{Finish: stages.Pause}
			filter(last)
			if got := cmp.Or(last.Prefill, new(stages.Prefill)).Text; string(got) != tc.prefill {
				t.Errorf("got %q, want %q", got, tc.prefill)
			}
		})
	}
}

func TestTheLimiterAllocatesNothingPerChunk(t *testing.T) {
	filter := limiterAt(1<<20, "qwen3")
	chunk := chunkOf(stages.Reasoning, " word")
	if n := testing.AllocsPerRun(1000, func() { filter(chunk) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
