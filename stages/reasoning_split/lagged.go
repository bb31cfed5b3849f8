package reasoningsplit

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
	"thinkwire/stages"
)

// lagged is the state of a choice whose text trails its tokens.
type lagged struct {
	state   stateID // the machine's, when the waiting tokens were last searched
	blocked string  // the marker whose token waits for its text
	dueIn   int     // characters, within which the text of the last marker token must come
	calls   int     // that the backend's parser has begun

	// A marker's text may have been a spelling in ordinary tokens, and the token
	// that it was paired with the next marker. That one's text follows soon.
	paired string
	after  []byte
}

// readLagged reads a chunk whose text trails its tokens, because the backend
// holds some back for a stop string. A marker's token waits until the text has
// caught up with it; the tokens between markers need no text at all.
func (c *choice) readLagged(tokens []stages.Token, text []byte, parsed *stages.Span, end bool) {
	call := parsed != nil
	if call {
		c.lagged.calls += countNamed(parsed.Parsed)
	}
	if gap := countDropped(tokens); gap > 0 && c.machine.kind() == stages.Reasoning && len(c.queue.waiting()) == 0 {
		c.queue.guessed = c.queue.guessed || !call || !c.gapIsSure(gap, len(tokens)-gap)
	}
	if l := &c.lagged; l.paired != "" && l.dueIn < -len(l.paired) {
		l.paired, l.after = "", nil
	}
	c.machine.feed(text)
	if c.queue.push(tokens...); end && !c.opensUnseen() {
		c.machine.flush()
	}
	c.lagged.dueIn -= utf8.RuneCount(text)
	for seen := 0; ; {
		for ; seen < len(c.machine.pieces); seen++ {
			if p := &c.machine.pieces[seen]; p.marker != "" {
				c.labelThroughMarker(p)
			} else {
				c.checkPairing(p.Text)
			}
		}
		if call && countDropped(c.queue.waiting()) > 0 {
			break
		}
		marker := c.labelUntilMarker(end || call)
		if marker != c.lagged.blocked {
			c.lagged.blocked, c.lagged.dueIn = marker, c.lag
		}
		if marker == "" || !end && !c.isOverdue(marker, call) {
			break
		}
		c.machine.restore(marker)
		c.lagged.blocked = ""
		if seen == len(c.machine.pieces) {
			c.queue.label(1, stages.Marker)
		}
	}
	if call {
		if c.readCall(parsed); c.lagged.blocked == "" || countDropped(c.queue.waiting()) > 0 {
			c.queue.label(len(c.queue.waiting()), stages.Call)
		}
	}
}

// isOverdue reports whether a marker's text would have come by now, so that it was a stop string or a parser took it.
func (c *choice) isOverdue(marker string, call bool) bool {
	switch {
	case c.machine.kind() == stages.Draft:
		if drafts := c.calls.drafted - c.calls.left; call && (drafts == 0 || c.lagged.calls > drafts) {
			return true
		}
		// Such a call is the draft, and its parser may hold back more of the thought than the stop string does.
		return !c.hiding && c.lagged.dueIn <= 0 && c.machine.held.Len() == 0
	case slices.Contains(c.markers.Tools, marker) && c.machine.held.Len() > 0:
		return call // or it would be put into the midst of a closer
	}
	return call || c.lagged.dueIn <= 0
}

// countNamed returns how many calls begin in a list of their pieces.
func countNamed(pieces []byte) (n int) {
	for piece := range sse.Elements(bytebuf.View(pieces)) {
		if sse.Escaped(sse.Member(sse.Member(piece, "function"), "name")) != "" {
			n++
		}
	}
	return n
}

// opensUnseen reports whether the tokens have an opener, while the text has been only whitespace.
func (c *choice) opensUnseen() bool {
	isOpener := func(t stages.Token) bool { return slices.Contains(c.markers.Open, c.vocabulary.markerOf(&t)) }
	return !c.hadText && c.machine.atStart() && slices.ContainsFunc(c.queue.waiting(), isOpener)
}

// labelUntilMarker labels tokens by the machine's state until one is a marker
// that would change it, which it returns.
func (c *choice) labelUntilMarker(end bool) (marker string) {
	q := &c.queue
	if c.lagged.state != c.machine.state {
		c.lagged.state, q.checked = c.machine.state, 0
	}
	for ; q.checked < len(q.waiting()); q.checked++ {
		if found := c.vocabulary.markerOf(&q.waiting()[q.checked]); found != "" && c.machine.accepts(found) {
			marker = found
			break
		}
	}
	if c.machine.undecided() && !end {
		return marker // the tokens before it may be padding or a header
	}
	ahead := q.waiting()[:q.checked]
	if marker == "" && len(ahead) > 0 && !end && !c.eosWithFinish && c.machine.inBlock() {
		ahead = ahead[:len(ahead)-1] // it may be the end token
	}
	q.label(len(ahead), c.machine.kind())
	if f := c.grammar.format; f.Repeats && len(ahead) > 0 && !end {
		// A block may have opened that the text does not show yet.
		if ahead[0].ID == stages.Unknown || c.vocabulary.openerLen != 1 && f.Messages == nil {
			q.markGuessed(len(ahead))
		}
		for i := range ahead {
			ahead[i].Hidden = c.hiding
		}
	}
	return marker
}

// labelThroughMarker labels the tokens up to and including those of the marker p.
func (c *choice) labelThroughMarker(p *piece) {
	c.lagged.blocked = ""
	ids, _ := c.backend.Vocabulary(p.marker)
	for _, a := range c.vocabulary.markerTokens {
		if len(ids) != 1 && strings.TrimSpace(p.marker) == a.text {
			ids = []int32{a.id}
		}
	}
	waiting := c.queue.waiting()
	for i := 0; len(ids) > 0 && i+len(ids) <= len(waiting); i++ {
		if hasIDs(waiting[i:i+len(ids)], ids) {
			c.queue.label(i, p.before)
			c.queue.label(len(ids), p.Kind)
			c.lagged.paired, c.lagged.after, c.lagged.dueIn = p.marker, c.lagged.after[:0], c.lag
			return
		}
	}
	if p.boundsReasoning() { // it is spelled in some of the tokens that have come
		c.queue.label(len(waiting), p.after)
		c.queue.markGuessed(len(waiting))
	}
	c.queue.guessed = c.queue.guessed || p.marker == c.lagged.paired
}

// checkPairing doubts the last marker's token if its text comes again too soon.
func (c *choice) checkPairing(text []byte) {
	l := &c.lagged
	if strings.TrimSpace(l.paired) == "" {
		return
	}
	from := max(len(l.after)-len(l.paired), 0)
	if l.after = append(l.after, text...); bytes.Contains(l.after[from:], []byte(l.paired)) {
		c.queue.guessed = true
	}
}
