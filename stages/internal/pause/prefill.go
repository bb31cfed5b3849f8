package pause

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"thinkwire/stages/format"
)

// prefill returns a reply so far in the one form that templates hand on as it is: a
// single closed block, and then any answer. They cut a message at its markers, trim
// the thought and put the parts together again, and a server refuses to continue a
// message that this has changed.
func prefill(f *format.Format, thought, answer []byte) []byte {
	before, after := f.Frame()
	thought, answer = bytes.TrimSpace(thought), bytes.TrimSpace(answer)
	if len(thought) == 0 {
		thought = []byte("...") // some templates leave an empty block out
	}
	return slices.Concat([]byte(before), breakMarkers(f, thought), []byte(after), breakMarkers(f, answer))
}

// breakMarkers puts a space into each marker that text quotes. Only the model sees that.
func breakMarkers(f *format.Format, text []byte) []byte {
	for _, marker := range slices.Concat(f.Open, f.Close) {
		marker = strings.TrimSpace(marker)
		_, first := utf8.DecodeRuneInString(marker)
		text = bytes.ReplaceAll(text, []byte(marker), []byte(marker[:first]+" "+marker[first:]))
	}
	return text
}
