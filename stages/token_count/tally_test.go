package tokencount

import (
	"strings"
	"testing"

	"thinkwire/stages"
)

func TestTheNoteOfAPauseWasNotGenerated(t *testing.T) {
	note := []byte("Time.")
	for name, tc := range map[string]struct {
		finish stages.Finish
		text   string
		tokens int
		want   int
	}{
		"the note":              {stages.Pause, "Time.", 0, 0},
		"text that was held":    {stages.Pause, "\n", 0, 1},
		"the model's own words": {stages.Pause, "Time.", 1, 5},
		"those, with no pause":  {stages.Open, "Time.", 0, 5},
	} {
		var got tally
		spans := []stages.Span{{Kind: stages.Reasoning, Text: []byte(tc.text)}}
		got.add(&stages.Chunk{Finish: tc.finish, Note: note, Spans: spans, Tokens: make([]stages.Token, tc.tokens)})
		if got.reasoningText.bytes != tc.want {
			t.Errorf("%s: got %d bytes, want %d", name, got.reasoningText.bytes, tc.want)
		}
	}
}

func TestALastChunkWithoutIDsOrUsageUndoesNeither(t *testing.T) {
	var got tally
	got.add(&stages.Chunk{Tokens: []stages.Token{{ID: 7}}, Usage: new(stages.Usage)})
	got.add(&stages.Chunk{Tokens: []stages.Token{{ID: stages.Unknown}}})
	if !got.hasIDs || !got.runningUsage {
		t.Errorf("has ids: %v, running usage: %v", got.hasIDs, got.runningUsage)
	}
}

func TestAnEndTokenLeavesTheBlock(t *testing.T) {
	for finish, want := range map[stages.Finish]bool{stages.Stop: false, stages.Length: true} {
		var got tally
		if got.add(&stages.Chunk{Inside: true, Finish: finish}); got.inBlock != want {
			t.Errorf("finish %d: got %v", finish, got.inBlock)
		}
	}
}

func TestTextIsKeptOnlyWhereItMayBeTokenizedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		reply reply
		want  int
	}{
		"no tokens":              {reply{script: "ab|c"}, 3},
		"too much":               {reply{script: strings.Repeat("a", maxKept+1)}, 0},
		"ids":                    {reply{script: "ab|c", shows: ids}, 0},
		"sure totals":            {reply{script: "ab|c", shows: totals}, 1},
		"an unplaced boundary":   {reply{script: "!ab|c|d", doubt: stages.BoundaryUnplaced, shows: totals}, 3},
		"a doubt about all text": {reply{script: "!ab|c", doubt: stages.StartGuessed, shows: totals}, 1},
	} {
		c := &counter{source: auto, tokenize: tokenizes.Tokenize, idsSuffice: true}
		for _, chunk := range tc.reply.chunks() {
			c.filter(&chunk)
		}
		kept := len(c.choices[0].current.text)
		for _, w := range c.choices[0].doubtful {
			kept += len(w.text)
		}
		if kept != tc.want {
			t.Errorf("%s: keeps %d bytes, want %d", name, kept, tc.want)
		}
	}
}

func TestOnlyTheBackendsCallsHaveUnseenText(t *testing.T) {
	for _, tc := range []struct {
		span stages.Span
		want bool
	}{
		{stages.Span{Kind: stages.Call}, true},
		{stages.Span{Kind: stages.Call, Tool: "f"}, false},
		{stages.Span{Kind: stages.Call, Text: []byte("{}")}, false},
		{stages.Span{Kind: stages.Answer}, false},
	} {
		var got tally
		if got.addSpan(&tc.span); got.calls != tc.want {
			t.Errorf("%+v: got %v", tc.span, got.calls)
		}
	}
}
