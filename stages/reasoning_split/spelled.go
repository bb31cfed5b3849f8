package reasoningsplit

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"unicode"

	"thinkwire/stages"
	"thinkwire/stages/format"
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
func (c *choice) findSpelled(marker string, tokens []stages.Token) (before, through int, found, known bool) {
	if len(tokens) < 2 || !c.mayLookUp(2) {
		return 0, 0, false, len(tokens) < 2
	}
	text, ok := detokenize(c.backend, tokens)
	at := strings.Index(text, marker)
	if !ok || at < 0 {
		return 0, 0, false, ok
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
	return before, through, ok, ok
}

// isContent reports whether t is more than an opener or padding.
func (c *choice) isContent(t stages.Token) bool {
	isPadding := func(padding string) bool {
		ids, _ := c.backend.Vocabulary(padding)
		return slices.Equal(ids, []int32{t.ID})
	}
	return !slices.Contains(c.markers.Open, c.vocabulary.markerOf(&t)) && !slices.ContainsFunc([]string{"\n", "\n\n", "\n\n\n", " "}, isPadding)
}

// dropsEmptyBlock reports whether the ids show an empty block that a parser has taken
// out of the text, whose first word is then the answer's. If the text trails its tokens,
// that word comes too soon for the markers to be missed, so they are put back at once.
func (c *choice) dropsEmptyBlock(tokens []stages.Token, text []byte) bool {
	f, all := c.grammar.format, tokens
	if waiting := c.queue.waiting(); len(waiting) > 0 {
		all = slices.Concat(waiting, tokens)
	}
	const longest = 4 // an opener, padding and a closer
	end := slices.IndexFunc(all[:min(len(all), longest)], func(t stages.Token) bool { return slices.Contains(f.Close, c.vocabulary.markerOf(&t)) })
	if end < 0 {
		return false
	}
	held := bytes.Clone(c.machine.held.Peek())
	if found, partial := beginsWith(bytes.TrimSpace(slices.Concat(held, text)), slices.Concat(f.Open, f.Close)); found || partial || slices.ContainsFunc(all[:end], c.isContent) {
		return false
	}
	if c.blockDropped = c.lag == 0; c.blockDropped {
		return true
	}
	c.machine.held.Take()
	c.machine.scanned = 0
	for i := range all[:end+1] {
		if marker := c.vocabulary.markerOf(&all[i]); marker != "" && c.machine.accepts(marker) {
			c.machine.restore(marker)
		}
	}
	c.machine.feed(held)
	return true
}

// maySpell returns the place of the last of tokens that could be a piece of the closer, or -1.
// A word without the space before it is rare anywhere else.
func (c *choice) maySpell(tokens []stages.Token) int {
	if c.closerPieces == nil {
		c.closerPieces = []int32{}
		word := c.closerWord()
		for from := 0; from <= min(len(word)-shortestPiece, shortestPiece); from++ {
			if ids, _ := c.backend.Vocabulary(word[from:]); len(ids) > 0 {
				c.closerPieces = append(c.closerPieces, ids[len(ids)-1])
			}
		}
	}
	for i, t := range slices.Backward(tokens) {
		if slices.Contains(c.closerPieces, t.ID) {
			return i
		}
	}
	return -1
}

const shortestPiece = 3 // letters

func (c *choice) closerWord() string {
	if !c.markers.Splits() {
		return ""
	}
	return strings.TrimFunc(c.markers.Close[0], func(r rune) bool { return !unicode.IsLetter(r) })
}

// dropsSpelledCloser reports whether the choice began with the closer in ordinary tokens, which a parser
// has taken out of the text. Several tokens without a word hint at a parser that is not known yet,
// which is not enough for hiding. It may ask the backend.
func (c *choice) dropsSpelledCloser(tokens []stages.Token, text []byte) bool {
	const longest, latestPiece = 6, 2 // tokens, with padding
	waiting, word := c.queue.waiting(), bytes.TrimSpace(text)
	if len(text) == 0 || len(tokens) == 0 || c.seen >= longest || !c.parser && (len(word) > 0 || c.lag > 0 || c.hiding) {
		return false
	}
	lead := bytes.TrimSpace(slices.Concat(c.machine.held.Peek(), word[:min(len(word), format.LongestMarker)]))
	if found, partial := beginsWith(lead, c.markers.Close); found || partial && (len(lead) > 0 || c.stops) {
		return false
	}
	first := slices.Concat(waiting[:min(len(waiting), longest)], tokens[:min(len(tokens), longest)])
	first = first[:min(len(first), longest)]
	if at := slices.IndexFunc(first, func(t stages.Token) bool { return c.vocabulary.markerOf(&t) != "" }); at >= 0 {
		first = first[:at] // one that is a token of its own is found by its id
	}
	if len(first) < 2 || !c.mayLookUp(1) {
		return false
	}
	if spelled, ok := detokenize(c.backend, first); ok {
		found, _ := beginsWith([]byte(strings.TrimSpace(spelled)), c.markers.Close)
		return found
	}
	name := c.closerWord()
	return !c.stops && len(name) >= shortestPiece && !bytes.Contains(lead, []byte(name[len(name)-shortestPiece:])) &&
		first[0].ID != stages.Unknown && c.maySpell(first[:min(len(first), latestPiece+1)]) > 0
}
