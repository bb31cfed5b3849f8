package structuredoutput

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/internal/xgrammar"
)

var testTools = []stages.Tool{{Name: "get"}, {Name: "get_all"}, {Name: `a"b`}}

// readAll returns the visible answer, each call as its name and arguments, and
// the text of all spans.
func readAll(text string, size int) (answer string, calls []string, all string) {
	r := newCallParser(testTools)
	take := func(chunk *stages.Chunk) {
		r.filter(chunk)
		for _, s := range chunk.Spans {
			switch all += string(s.Text); {
			case s.Hidden:
			case s.Tool != "":
				calls = append(calls, s.Tool)
			case s.Kind == stages.Call:
				calls[len(calls)-1] += string(s.Text)
			default:
				answer += string(s.Text)
			}
		}
	}
	for piece := range slices.Chunk([]byte(text), size) {
		take(&stages.Chunk{Spans: []stages.Span{{Text: piece}}})
	}
	take(&stages.Chunk{Finish: stages.Stop})
	return answer, calls, all
}

func FuzzAnyTextIsKeptAndReadAlike(f *testing.F) {
	f.Add("\n\n"+`[{"name": "get", "arguments": {}}, {"name": "get_all", "arguments": {"a":"\\"}}]`+"\nmore", uint8(0))
	f.Add(`[{"name": "got", "arguments": {}}]`, uint8(3))
	f.Add(`[{"name": "get", "arguments": {}}, {"na`, uint8(7))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		answer, calls, all := readAll(text, int(size)+1)
		wantAnswer, wantCalls, _ := readAll(text, len(text)+1)
		if all != text || answer != wantAnswer || !slices.Equal(calls, wantCalls) {
			t.Errorf("got %q and %q of %q, and in one piece %q and %q", answer, calls, all, wantAnswer, wantCalls)
		}
	})
}

func FuzzArgumentsComeOutAsTheyWentIn(f *testing.F) {
	f.Add(`{"a":{"b":["}",{}]},"c":"\\\"{"}`, uint8(0))
	f.Add(`{}`, uint8(200))
	f.Fuzz(func(t *testing.T, arguments string, size uint8) {
		if !json.Valid([]byte(arguments)) {
			t.Skip("the tag allows only JSON")
		}
		var items, want []string
		for _, tool := range testTools {
			items, want = append(items, xgrammar.CallHead(tool.Name)+arguments+"}"), append(want, tool.Name+arguments)
		}
		if answer, calls, _ := readAll("["+strings.Join(items, ", ")+"]", int(size)+1); answer != "" || !slices.Equal(calls, want) {
			t.Errorf("got %q and %q, want %q", answer, calls, want)
		}
	})
}

func TestTheParserAllocatesNothingPerChunk(t *testing.T) {
	r := newCallParser(testTools)
	chunk := &stages.Chunk{Spans: []stages.Span{{Text: []byte(`[{"name": "get", "arguments": {`)}}}
	r.filter(chunk)
	spans := []stages.Span{{Text: []byte(`"a":{}}}, {"name": "get_all", "arguments": {`)}}
	if n := testing.AllocsPerRun(100, func() { chunk.Spans = spans; r.filter(chunk) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
