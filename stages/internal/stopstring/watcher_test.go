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

func TestTheWatcherAllocatesNothingPerChunk(t *testing.T) {
	w := &watcher{matcher: newMatcher([]string{"END", "\n\nQ:"})}
	spans, chunk := []stages.Span{{Text: []byte("word EN")}}, new(stages.Chunk)
	if n := testing.AllocsPerRun(100, func() { chunk.Spans = spans; w.filter(chunk) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
