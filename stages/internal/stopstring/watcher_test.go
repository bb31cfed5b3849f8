package stopstring

import (
	"slices"
	"strings"
	"testing"

	"thinkwire/stages"
)

// firstStop is the rule, written plainly: the stop string that ends first wins,
// and of those that end together the longest.
func firstStop(text string, stops []string, keep bool) (shown string, stopped bool) {
	for end := range len(text) + 1 {
		longest := 0
		for _, stop := range stops {
			if strings.HasSuffix(text[:end], stop) {
				longest = max(longest, len(stop))
			}
		}
		if longest > 0 && keep {
			return text[:end], true
		} else if longest > 0 {
			return text[:end-longest], true
		}
	}
	return text, false
}

func FuzzWatcher(f *testing.F) {
	f.Add("xabcd", "abcd,bc", uint8(1), false, true)
	f.Add("aaaab", "aab,b", uint8(0), false, true)
	f.Add("ababac", "abac,abab!", uint8(2), true, false)
	f.Add("the EN", "END", uint8(4), false, true)
	f.Add("abc", "ab!,bc", uint8(0), false, true)
	f.Add("a whole reply END more", "END", uint8(255), false, true)
	f.Fuzz(func(t *testing.T, text, list string, size uint8, keep, twice bool) {
		stops := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		first := &watcher{matcher: newMatcher(stops), keepStop: keep}
		second := &watcher{matcher: first.matcher, keepStop: keep}
		var shown, all string
		var fed int
		chunk := new(stages.Chunk)
		for pieces := slices.Collect(slices.Chunk([]byte(text), int(size)+1)); chunk.Finish == stages.Open; {
			if chunk = (&stages.Chunk{Finish: stages.Stop}); len(pieces) > 0 {
				chunk = &stages.Chunk{Spans: []stages.Span{{Text: pieces[0]}}}
				fed, pieces = fed+len(pieces[0]), pieces[1:]
			}
			if first.filter(chunk); twice {
				second.filter(chunk)
			}
			for _, s := range chunk.Spans {
				if all += string(s.Text); !s.Hidden {
					shown += string(s.Text)
				}
			}
		}
		want, stopped := firstStop(text, stops, keep)
		if shown != want || stopped != (chunk.Finish == stages.Halt) || all != text[:fed] {
			t.Errorf("showed %q of %q and finished with %d, want %q (stopped: %v)", shown, all, chunk.Finish, want, stopped)
		}
	})
}

func TestAHaltNamesItsStopString(t *testing.T) {
	for name, tc := range map[string]struct {
		chunks       string // between bars; the last has the finish
		finish, want stages.Finish
		stop         string
	}{
		"none matches":                    {"the EN", stages.Length, stages.Length, ""},
		"across chunks":                   {"the E|N|D.", stages.Open, stages.Halt, "END"},
		"the longer of two":               {"ab", stages.Open, stages.Halt, "ab"},
		"within the start of another":     {"x|b", stages.Open, stages.Halt, "b"},
		"in the last chunk":               {"END", stages.Length, stages.Halt, "END"},
		"a stream that broke stays a cut": {"END", stages.Cut, stages.Cut, ""},
	} {
		w, texts := &watcher{matcher: newMatcher([]string{"END", "b", "ab", "xby"})}, strings.Split(tc.chunks, "|")
		var chunk stages.Chunk
		for i, text := range texts {
			if chunk = (stages.Chunk{Spans: []stages.Span{{Text: []byte(text)}}}); i == len(texts)-1 {
				chunk.Finish = tc.finish
			}
			w.filter(&chunk)
		}
		if chunk.Finish != tc.want || string(chunk.Stop) != tc.stop {
			t.Errorf("%s: finishes with %d at %q, want %d at %q", name, chunk.Finish, chunk.Stop, tc.want, tc.stop)
		}
	}
}

func TestStopsMatchOnlyInUnbrokenVisibleAnswer(t *testing.T) {
	span := func(kind stages.Kind, text string) stages.Span { return stages.Span{Kind: kind, Text: []byte(text)} }
	answer := func(text string) stages.Span { return span(stages.Answer, text) }
	for name, tc := range map[string]struct {
		spans []stages.Span
		shown string
	}{
		"padding after the closer":    {[]stages.Span{span(stages.Marker, ">"), answer("\n"), answer("\n4"), answer("\n5")}, ">\n\n4"},
		"padding after a parser's":    {[]stages.Span{span(stages.Reasoning, "a"), answer("\n4\n5")}, "a\n4"},
		"a call has no padding":       {[]stages.Span{span(stages.Call, "f"), answer("\n4")}, "f"},
		"hidden answer":               {[]stages.Span{answer("E"), {Hidden: true, Text: []byte("\n")}, answer("ND")}, ""},
		"reasoning within the string": {[]stages.Span{answer("E"), span(stages.Reasoning, "a"), answer("ND")}, "EaND"},
		"hidden reasoning within it":  {[]stages.Span{answer("E"), {Kind: stages.Reasoning, Hidden: true}, answer("ND")}, "END"},
		"anything after the match":    {[]stages.Span{answer("4END"), span(stages.Call, "f")}, "4"},
	} {
		chunk := stages.Chunk{Spans: tc.spans}
		(&watcher{matcher: newMatcher([]string{"END", "\n"})}).filter(&chunk)
		var shown string
		for _, s := range chunk.Spans {
			if !s.Hidden {
				shown += string(s.Text)
			}
		}
		if shown != tc.shown {
			t.Errorf("%s: showed %q, want %q", name, shown, tc.shown)
		}
	}
}

func TestAMatchHaltsOnlyItsOwnChoice(t *testing.T) {
	w := &watcher{matcher: newMatcher([]string{"END"})}
	w.filter(&stages.Chunk{Spans: []stages.Span{{Text: []byte("END")}}})
	for _, choice := range []int{1, stages.Totals} {
		chunk := stages.Chunk{Choice: choice}
		if w.filter(&chunk); chunk.Finish != stages.Open || chunk.Stop != nil {
			t.Errorf("choice %d finishes with %d at %q", choice, chunk.Finish, chunk.Stop)
		}
	}
}

func TestTheWatcherAllocatesNothingPerChunk(t *testing.T) {
	w := &watcher{matcher: newMatcher([]string{"END", "\n\nQ:"})}
	spans, chunk := []stages.Span{{Text: []byte("word EN")}}, new(stages.Chunk)
	if n := testing.AllocsPerRun(100, func() { chunk.Spans = spans; w.filter(chunk) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
