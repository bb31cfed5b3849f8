package reply

import (
	"fmt"
	"testing"

	"thinkwire/stages"
)

func TestCallsAreNumberedWithoutGaps(t *testing.T) {
	parsed := func(index int, hidden bool) stages.Span {
		return stages.Span{Kind: stages.Call, Hidden: hidden, Parsed: fmt.Appendf(nil, `[{"index":%d,"function":{"name":"p%[1]d"}}]`, index)}
	}
	made := []stages.Span{{Kind: stages.Call, Tool: "m", Text: []byte("{")}, {Kind: stages.Marker, Text: []byte("x")}, {Kind: stages.Call, Text: []byte("}")}}
	for _, test := range []struct {
		name        string
		spans       []stages.Span
		drafted     int
		given, want string
	}{
		{"the backend's", []stages.Span{parsed(0, false), parsed(1, false)}, 0, "tool_calls", "0 p0  false; 1 p1  false; tool_calls"},
		{"one hidden", []stages.Span{parsed(0, true), parsed(1, false)}, 0, "tool_calls", "0 p1  true; tool_calls"},
		{"all drafted", []stages.Span{parsed(0, false)}, 1, "tool_calls", "stop"},
		{"a stage's", made, 0, "stop", "0 m {} false; tool_calls"},
		{"both", append(made, parsed(0, false)), 0, "length", "0 m {} false; 1 p0  true; length"},
	} {
		run := New(func(c *stages.Chunk) { c.Spans, c.DraftedCalls = test.spans, test.drafted }, 1)
		c, got := run.Filter(run.Next(0)), ""
		for piece := range run.Calls(0, c.Spans) {
			got += fmt.Sprintf("%d %s %s %t; ", piece.Index, piece.Name, piece.Arguments, piece.Moved)
		}
		if got += run.FinishReason(c, test.given); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestTotalsAreTheClientsWhenAStageSteers(t *testing.T) {
	for _, test := range []struct {
		name   string
		finish stages.Finish // that a stage gives the second token
		want   stages.Usage
	}{
		{"not steered", stages.Open, stages.Usage{Prompt: 20, Completion: 7, Reasoning: 1}},
		{"halted", stages.Halt, stages.Usage{Prompt: 5, Completion: 2, Reasoning: stages.Unknown}},
		{"paused", stages.Pause, stages.Usage{Prompt: 5, Completion: 9, Reasoning: stages.Unknown}},
	} {
		run := New(func(c *stages.Chunk) {
			if len(c.Tokens) > 0 && c.Tokens[0].ID == 2 {
				c.Finish = test.finish
			}
		}, 1)
		for id := range int32(2) {
			d := run.Next(0)
			d.IDs, d.Prompt, d.Cached = append(d.IDs, id+1), 5, 0
			run.Filter(d)
		}
		if run.Stopped() != (test.finish == stages.Halt) || run.Paused() != (test.finish == stages.Pause) {
			t.Errorf("%s: stopped %t, paused %t", test.name, run.Stopped(), run.Paused())
		}
		if run.Paused() {
			for range run.Flush() {
			}
			run.Resume()
		}
		run.Report(stages.Usage{Prompt: 20, Completion: 7, Reasoning: 1})
		if run.Close(); run.Result.Usage != test.want {
			t.Errorf("%s: got %+v, want %+v", test.name, run.Result.Usage, test.want)
		}
	}
}
