package toolformat

import (
	"bytes"

	"thinkwire/stages/internal/scan"
)

// A valueSearch looks for the end of a raw value, which may quote any of the
// format's markers.
//
// A closer can end the value only if a key or the call's tail follows. It does so
// at once if all that the value opened is closed, and the markup goes on to a
// key, another call or the reply's end. Any other such place is a fallback: the
// search goes on, and takes the best of them if the reply ends without a sure end.
type valueSearch struct {
	keys, calls int // that the value has opened and not closed
	keysOutside int // that were open before the first of those calls

	best  valueEnd
	first int // the earliest fallback, or zero
}

// A valueEnd is a place where a value may end.
type valueEnd struct {
	end, resume int // of the value and of its closer
	doubt       int // the least is the best, and of equals the first
	// whole is set if a call's full ending follows, with nothing left open.
	// Only such a place is believed in a reply that was cut.
	whole bool
}

// A sequel is what follows a closer.
type sequel uint8

const (
	unknownSequel sequel = iota // more text is needed
	textSequel                  // nothing that can follow a value
	tailSequel                  // the call's tail, and then text
	endingSequel                // the tail, the section's closer if there is one, and then text
	markupSequel                // a key, or the tail and then another call or the reply's end
)

// certainUntil returns how much of the text before pos belongs to the value for sure.
func (v *valueSearch) certainUntil(pos int) int {
	if v.first > 0 {
		return v.first
	}
	return pos
}

func (v *valueSearch) openCall() {
	if v.calls++; v.calls == 1 {
		v.keysOutside = v.keys
	}
}

// closeCall also closes the keys that a quoted call left open.
func (v *valueSearch) closeCall() {
	if v.calls--; v.calls == 0 {
		v.keys = min(v.keys, v.keysOutside)
	}
}

func (v *valueSearch) propose(e valueEnd) {
	if v.first == 0 {
		v.first, v.best = e.end, e
	} else if e.doubt < v.best.doubt || e.whole && e.doubt == v.best.doubt {
		v.best = e
	}
}

// findValueEnd moves past the value's closer, and returns where the value ends.
func (c *callReader) findValueEnd() (int, outcome) {
	v, markers := &c.keyed.search, &c.syntax.inValue
	for {
		if c.pos += markers.Skip(c.rest()); c.exhausted() {
			break
		}
		switch index, partial := markers.Match(c.rest(), c.ending != notEnded, 0); {
		case partial:
			return 0, incomplete
		case index == scan.None:
			c.pos++
			continue
		}
		at := c.pos
		switch o := c.readMarkerInValue(); {
		case o != mismatched:
			return at, o
		case v.first > 0 && !c.mayReread():
			c.pos = v.best.resume
			return v.best.end, matched
		}
	}
	if v.first == 0 || c.ending == notEnded || !v.best.whole && (c.ending == cutEnd || c.onTrial) {
		return 0, incomplete
	}
	c.rewind(v.best.resume)
	return v.best.end, matched
}

// readMarkerInValue moves past a marker, and matches if that ended the value.
func (c *callReader) readMarkerInValue() outcome {
	s, v := c.syntax, &c.keyed.search
	for _, p := range [...]*pattern{&s.tail, &s.head, &s.closer, &s.key} {
		var got captures
		ahead := c.cursor
		o := ahead.match(*p, &got)
		if c.waits(o) {
			return o
		}
		if o != matched || c.isOtherElement(got.key) {
			continue
		}
		o = mismatched
		switch p {
		case &s.tail:
			o = c.weighTail()
		case &s.head:
			if !got.selfClosing {
				v.openCall()
			}
		case &s.closer:
			o = c.weighCloser(ahead)
		case &s.key:
			if c.mayLackCloser() && v.calls == 0 && c.awaits(got.key) {
				v.propose(valueEnd{end: c.pos, resume: c.pos})
			}
			v.keys++
		}
		if o != incomplete {
			c.pos = ahead.pos
		}
		return o
	}
	c.pos++
	return mismatched
}

// isOtherElement reports whether a tag with this key has no bearing on where the value's own element ends.
func (c *callReader) isOtherElement(key []byte) bool {
	own := c.keyed.key
	return c.syntax.values == elementValues && key != nil && !bytes.Equal(key, c.text[own.from:own.to])
}

// mayLackCloser reports whether the value might end here without its closer.
func (c *callReader) mayLackCloser() bool {
	return c.syntax.closerOmitted && c.keyed.search.keys == 0 && c.text[c.pos-1] == '\n'
}

func (c *callReader) weighTail() outcome {
	v := &c.keyed.search
	switch {
	case v.calls > 0:
		v.closeCall()
	case c.mayLackCloser():
		switch next := c.sequelAt(c.cursor); {
		case next == unknownSequel:
			return incomplete
		case next >= endingSequel:
			v.propose(valueEnd{end: c.pos, resume: c.pos, doubt: 1})
		}
	}
	return mismatched
}

// weighCloser decides about a closer that ends at after.
func (c *callReader) weighCloser(after cursor) outcome {
	k, v := &c.keyed, &c.keyed.search
	next := c.sequelAt(after)
	switch {
	case next == unknownSequel:
		return incomplete
	case next == textSequel && v.calls > 0: // the quoted call quotes it in turn
		return mismatched
	}
	balanced := v.keys == 0
	v.keys = max(v.keys-1, 0)
	if next == textSequel || c.syntax.values == xmlValues && isInCDATA(c.text[k.start:c.pos]) {
		return mismatched
	}

	here := valueEnd{end: c.pos, resume: after.pos, doubt: 2 * (v.keys + v.calls)}
	// After a likely end, an open call is more likely the next one than a quotation.
	if balanced && (v.calls == 0 || v.first == 0 || v.best.doubt > 1) {
		// On trial the code's own closer follows, and waiting would hold up the answer.
		if next == markupSequel || c.onTrial {
			return matched
		}
		here.doubt, here.whole = 0, next == endingSequel
	}
	v.propose(here)
	return mismatched
}

func (c *callReader) sequelAt(at cursor) sequel {
	s := c.syntax
	switch o := at.peek(s.key); {
	case at.waits(o):
		return unknownSequel
	case o == matched:
		return markupSequel
	}
	switch o := at.skip(s.tail); {
	case at.waits(o):
		return unknownSequel
	case o == incomplete:
		return markupSequel
	case o == mismatched:
		return textSequel
	}

	closed := at.skip(s.close)
	next := at.peek(s.next)
	_, start := c.reader.grammar.matchStart(&at, beforeAnswer, new(captures))
	switch {
	case at.waits(closed), at.waits(next), at.waits(start):
		return unknownSequel
	case closed == incomplete, next != mismatched, start != mismatched:
		return markupSequel
	case closed == matched, s.open.isEmpty():
		return endingSequel
	}
	return tailSequel
}
