package reasoningsplit

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"thinkwire/stages"
)

// readAligned reads a chunk whose text is that of its tokens. It cuts the chunk
// at each marker token, so that most groups have one kind, and puts back
// markers that the backend took out of the text.
func (c *choice) readAligned(tokens []stages.Token, text []byte, parsed *stages.Span) {
	call := parsed != nil
	tokens = c.readGap(tokens, text, call)
	var pairing markerPairing
	for i := 0; i < len(tokens); i++ {
		marker := c.vocabulary.markerOf(&tokens[i])
		if marker == "" {
			continue
		}
		at, present := c.findMarker(marker, tokens, i, text, call, &pairing)
		if at < 0 {
			continue
		}
		c.feedAligned(tokens[:i], text[:at])
		text = text[at:]
		switch {
		case present:
			c.feedAligned(tokens[i:i+1], text[:len(marker)])
			text = text[len(marker):]
		case c.machine.accepts(marker):
			c.machine.restore(marker)
			c.addGroup(tokens[i:i+1], nil, len(marker))
		default:
			c.addGroup(tokens[i:i+1], nil, 0)
		}
		tokens, i = tokens[i+1:], -1 // start over on the rest
	}
	if !call {
		c.feedAligned(tokens, text)
		return
	}
	c.machine.feed(text)
	c.readCall(parsed)
	c.addGroup(tokens, text, len(text)+1)
}

// findMarker returns where the marker tokens[i] is in text, or was before the backend took it
// out. It is negative if the chunk is not to be cut there.
func (c *choice) findMarker(marker string, tokens []stages.Token, i int, text []byte, call bool, pairing *markerPairing) (at int, present bool) {
	switch {
	case c.blockDropped:
		c.blockDropped = !slices.Contains(c.markers.Close, marker)
		return 0, false
	case c.mayTrail(marker, tokens, text):
		c.queue.guessed = true
	case pairing.pairsOff(marker, &c.vocabulary, tokens[i:], text):
		return bytes.Index(text, []byte(marker)), true // an earlier cut may have gone past it
	case slices.Contains(c.markers.Tools, marker) && c.machine.inBlock() && c.closesAfter(tokens[i:]):
		// It is reasoning, wherever a parser took it from.
	case c.machine.accepts(marker) || c.machine.undecided():
		at, present, sure := c.locate(marker, tokens, i, text, call)
		c.queue.guessed = c.queue.guessed || !sure
		return at, present
	}
	return -1, false
}

// mayTrail reports whether the text of a marker that only a logprob shows may be yet
// to come. SGLang holds words back when a step ends in half a character.
func (c *choice) mayTrail(marker string, tokens []stages.Token, text []byte) bool {
	last := &tokens[len(tokens)-1]
	if last.ID != stages.Unknown || bytes.Contains(text, []byte(marker)) {
		return false
	}
	mayRemove := c.tools || c.parser || c.mayLackMarkers()
	return !mayRemove || bytes.ContainsRune(last.Text, utf8.RuneError)
}

// A markerPairing remembers, for one chunk, the markers whose text occurs as often
// as their token: the two can then be paired off in order.
type markerPairing struct {
	markers [8]string
	paired  [8]bool
	known   int
}

func (p *markerPairing) pairsOff(marker string, v *vocabulary, tokens []stages.Token, text []byte) bool {
	if i := slices.Index(p.markers[:p.known], marker); i >= 0 {
		return p.paired[i]
	}
	count := 0
	for i := range tokens {
		if v.markerOf(&tokens[i]) == marker {
			count++
		}
	}
	paired := count == bytes.Count(text, []byte(marker))
	if p.known < len(p.markers) {
		p.markers[p.known], p.paired[p.known] = marker, paired
		p.known++
	}
	return paired
}

// locate finds the place in text of the marker tokens[i], when the marker is
// missing from the text or is also spelled there in ordinary tokens.
func (c *choice) locate(marker string, tokens []stages.Token, i int, text []byte, call bool) (at int, present, sure bool) {
	if i == 0 || len(text) == 0 {
		return 0, bytes.HasPrefix(text, []byte(marker)), true
	}
	if i == len(tokens)-1 && bytes.HasSuffix(text, []byte(marker)) {
		return len(text) - len(marker), true, true
	}
	if i == len(tokens)-1 || call && slices.Contains(c.grammar.format.Tools, marker) {
		return len(text), false, true
	}
	if !c.mayLookUp(1) {
		return len(text), false, false
	}
	before, ok := detokenize(c.backend, tokens[:i])
	ok = ok && (before != "" || text[0] < utf8.RuneSelf) // or else they end a character that began earlier
	switch first := bytes.Index(text, []byte(marker)); {
	case ok && bytes.HasPrefix(text, []byte(before)):
		return len(before), bytes.HasPrefix(text[len(before):], []byte(marker)), true
	case ok && strings.HasPrefix(before, string(text)):
		return len(text), false, true
	case ok && strings.TrimSpace(before) == "": // a parser dropped an empty block
		return 0, false, true
	case first >= 0 && !c.detokenizes:
		n, known := c.tokensBefore(text[:first], tokens)
		return first, true, known && n == i
	case first >= 0:
		return first, true, false
	case c.machine.inBlock():
		// The ids still give the count. Showing the text as answer could leak.
		c.backend.Notice("the backend removed a closing marker from a reply's text, and /detokenize could not place it, " +
			"so an answer was sent as reasoning; turn on the backend's own reasoning parser")
		c.trace.Withheld = c.hiding
		return len(text), false, true
	}
	return 0, false, true
}

// readGap deals with the tokens at the front that the backend's parser dropped,
// and returns the others. In an open block they begin with its end.
func (c *choice) readGap(tokens []stages.Token, text []byte, call bool) []stages.Token {
	gap := countDropped(tokens)
	if gap == 0 {
		return tokens
	}
	if c.machine.kind() != stages.Reasoning || !call && c.carriesGapText(tokens[gap:], text) {
		return tokens
	}
	if c.leavesEarly || !c.gapIsSure(gap, len(tokens)-gap) {
		c.queue.guessed = true
	}
	if c.leavesEarly || call && len(text) == 0 {
		return tokens
	}
	closer := c.grammar.format.Close[0]
	c.machine.restore(closer)
	c.addGroup(tokens[:gap], nil, len(closer))
	return tokens[gap:]
}

// carriesGapText reports whether text is more than that of its own tokens: a
// parser had held some back, so the gap before them was no marker.
func (c *choice) carriesGapText(tokens []stages.Token, text []byte) bool {
	if len(text) == 0 || !c.mayLookUp(1) {
		return false
	}
	own, ok := detokenize(c.backend, tokens)
	own = strings.TrimLeft(own, "\uFFFD")
	before, found := bytes.CutSuffix(text, []byte(own))
	return ok && found && len(bytes.TrimSpace(before)) > 0
}

// gapIsSure reports whether a gap's first token must be the marker. A parser
// drops whole steps, so a step of several tokens may lose reasoning with it.
func (c *choice) gapIsSure(gap, step int) bool { return gap == 1 || step <= 1 && c.lastStep <= 1 }

func countDropped(tokens []stages.Token) (n int) {
	for n < len(tokens) && tokens[n].Dropped {
		n++
	}
	return n
}
