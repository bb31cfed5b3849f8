package history

import (
	"strings"
	"testing"

	"thinkwire/internal/digest"
	"thinkwire/stages"
)

func TestRecorder(t *testing.T) {
	type spans = []stages.Span
	think := func(text string) stages.Span { return stages.Span{Kind: stages.Reasoning, Text: []byte(text)} }
	made := func(tool, text string) stages.Span {
		return stages.Span{Kind: stages.Call, Tool: tool, Text: []byte(text)}
	}
	parsed := func(pieces string) stages.Span {
		return stages.Span{Kind: stages.Call, Parsed: []byte("[" + pieces + "]")}
	}
	hidden := func(s stages.Span) stages.Span { s.Hidden = true; return s }
	const (
		startF = `{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\""}}`
		endF   = `{"index":0,"function":{"arguments":":1}"}}`
		wholeG = `{"index":1,"id":"2","function":{"name":"g","arguments":"{}"}}`
	)
	f, g := stages.TurnCall{Name: "f", Arguments: `{"a": 1}`}, stages.TurnCall{Name: "g"}
	for name, tc := range map[string]struct {
		chunks []stages.Chunk
		calls  []stages.TurnCall
		want   string // empty if the turn is not remembered
	}{
		"a stage's calls": {[]stages.Chunk{{Spans: spans{think("x"), made("f", `{"a"`), hidden(made("", "<"))}}, {Spans: spans{made("", ":1}"), made("g", "")}}},
			[]stages.TurnCall{f, g}, "x"},
		"the backend's, interleaved": {[]stages.Chunk{{Spans: spans{think("x"), parsed(startF + "," + wholeG)}}, {Spans: spans{parsed(endF)}}},
			[]stages.TurnCall{f, g}, "x"},
		"no index": {[]stages.Chunk{{Spans: spans{think("x"), parsed(`{"function":{"name":"f","arguments":{"a":1}}},{"function":{"name":"g"}}`)}}},
			[]stages.TurnCall{f, g}, "x"},
		"one index for all": {[]stages.Chunk{{Spans: spans{think("x"), parsed(startF + "," + endF + "," + strings.Replace(wholeG, "1", "0", 1))}}},
			[]stages.TurnCall{f, g}, "x"},
		"a hidden call": {[]stages.Chunk{{Spans: spans{think("x"), hidden(parsed(startF)), parsed(endF + "," + wholeG)}}}, []stages.TurnCall{g}, "x"},
		"a drafted call": {[]stages.Chunk{{Spans: spans{think("x")}, DraftedCalls: 1}, {Spans: spans{parsed(startF + "," + endF + "," + wholeG)}}},
			[]stages.TurnCall{g}, "x"},
		"padding": {[]stages.Chunk{{Spans: spans{hidden(think("\n")), hidden(think("x")), hidden(think("\n")), think("y "), hidden(think("\n")), made("g", "")}}},
			[]stages.TurnCall{g}, "x\ny "},
		"a retraction": {[]stages.Chunk{{Spans: spans{think("x"), made("f", "")}}, {Spans: spans{think("y"), made("g", "")}, Retracts: true}},
			[]stages.TurnCall{g}, "y"},
		"a pause": {[]stages.Chunk{{Spans: spans{think("x")}, Finish: stages.Pause}, {Spans: spans{think("y"), made("g", "")}}}, []stages.TurnCall{g}, "xy"},
		"another choice": {[]stages.Chunk{{Spans: spans{think("x")}}, {Choice: 1, Spans: spans{think("y")}}, {Choice: stages.Totals}, {Spans: spans{made("g", "")}}},
			[]stages.TurnCall{g}, "x"},
		"no call":  {[]stages.Chunk{{Spans: spans{think("x")}}}, nil, ""},
		"too much": {[]stages.Chunk{{Spans: spans{think(strings.Repeat("x", 5000))}}, {Spans: spans{think("y"), made("g", "")}}}, []stages.TurnCall{g}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := Spec().New().(*stage)
			s.RestoreMemory = 4096
			r := &recorder{stage: s}
			for _, c := range append(tc.chunks, stages.Chunk{Finish: stages.Stop}) {
				r.filter(&c)
			}
			if got, found := s.memory.get(digest.Turn(r.caller, r.before, tc.calls), s.bounds()); got != tc.want || found != (tc.want != "") {
				t.Errorf("got %q, %v; want %q", got, found, tc.want)
			}
		})
	}
}
