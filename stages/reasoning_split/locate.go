package reasoningsplit

import (
	"slices"
	"sort"
	"strings"

	"thinkwire/stages"
)

// tokensBefore returns how many of tokens begin within text, which is how their own
// text begins. It is for a backend that can tokenize but not detokenize, and knows
// only if the model's tokens are the tokenizer's own.
func (c *choice) tokensBefore(text []byte, tokens []stages.Token) (n int, known bool) {
	if len(text) == 0 {
		return 0, true
	}
	if len(tokens) == 0 || tokens[0].ID == stages.Unknown || !c.mayLookUp(1) {
		return 0, false
	}
	ids, ok := c.backend.Tokenize(string(text))
	if n = len(ids); !ok || n == 0 || n > len(tokens) {
		return 0, false
	}
	if hasIDs(tokens[:n], ids) {
		return n, true
	}
	// A last space may be the first byte of a token that runs on.
	space, _ := c.backend.Vocabulary(" ")
	return n, slices.Equal(ids[n-1:], space) && hasIDs(tokens[:n-1], ids[:n-1])
}

func hasIDs(tokens []stages.Token, ids []int32) bool {
	return slices.EqualFunc(tokens, ids, func(t stages.Token, id int32) bool { return t.ID == id })
}

// findSpelled returns how many of tokens begin before, and before the end of, a marker
// that they spell in ordinary tokens.
func (c *choice) findSpelled(marker string, tokens []stages.Token) (before, through int, found bool) {
	if !c.mayLookUp(2) {
		return 0, 0, false
	}
	text, ok := detokenize(c.backend, tokens)
	at := strings.Index(text, marker)
	if !ok || at < 0 {
		return 0, 0, false
	}
	reaching := func(offset int) int {
		return sort.Search(len(tokens), func(n int) bool {
			var head string
			if ok {
				head, ok = detokenize(c.backend, tokens[:n])
			}
			return len(head) >= offset
		})
	}
	before, through = reaching(at), reaching(at+len(marker))
	return before, through, ok
}

// isThought reports whether t is more than an opener or padding.
func (c *choice) isThought(t stages.Token) bool {
	isPadding := func(padding string) bool {
		ids, _ := c.backend.Vocabulary(padding)
		return slices.Equal(ids, []int32{t.ID})
	}
	return !slices.Contains(c.markers.Open, c.vocabulary.markerOf(&t)) && !slices.ContainsFunc([]string{"\n", "\n\n", "\n\n\n", " "}, isPadding)
}
