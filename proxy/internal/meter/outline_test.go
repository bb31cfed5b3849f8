package meter

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func outlines(text string, step int) (found []string) {
	o := &outliner{each: func(outline []byte, _ bool) { found = append(found, string(outline)) }}
	for piece := range slices.Chunk([]byte(text), step) {
		_, _ = o.Write(piece)
	}
	return found
}

func TestOutlines(t *testing.T) {
	long := strings.Repeat(`\"é`, maxString)
	for text, want := range map[string]string{
		`{"data": [{"v": [1, 2]}, {"v": ["]", [3]]}], "usage": {"n": 4}}`:  `{"data":[{"v":[1]}],"usage":{"n":4}}`,
		`{"text":"` + long + `","id":"a\"}"}`:                              `{"text":"","id":"a\"}"}`,
		"{\"a\":1}\n{\"a\":2}\n":                                           `{"a":1} {"a":2}`,
		`[{"a":[]},{"a":2}]`:                                               `{"a":[]} {"a":2}`,
		strings.Repeat(`{"a":`, 70) + "1" + strings.Repeat("}", 70) + "{}": `{}`,
	} {
		for _, step := range []int{1, 7, len(text)} {
			if got := strings.Join(outlines(text, step), " "); got != want {
				t.Errorf("%.80s in steps of %d: got %s, want %s", text, step, got, want)
			}
		}
	}
}

func FuzzOutline(f *testing.F) {
	f.Add(`{"data":[[1,"]"],{"a":"\\"}],"usage":{"total_tokens":3}}`, uint8(2))
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		found := outlines(text, int(step)+1)
		if whole := outlines(text, len(text)+1); !slices.Equal(found, whole) {
			t.Fatalf("got %q in pieces, and %q at once", found, whole)
		}
		if !json.Valid([]byte(text)) || !strings.HasPrefix(text, "{") || len(text) > 2*maxDepth {
			return
		}
		const path = "usage.total_tokens"
		if len(found) != 1 || !json.Valid([]byte(found[0])) || gjson.Get(found[0], path).Num != gjson.Get(text, path).Num {
			t.Fatalf("got %q", found)
		}
	})
}
