package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
)

// A presplit follows the tokens of a choice that the backend has split. The
// text is left alone, and has no markers to go by.
type presplit struct {
	inside  bool
	blocks  int // opened so far
	matched int // tokens of the opener seen
	// thought is set while the last text was reasoning.
	thought bool
	// orphaned is set once text has come without tokens, which may have come before it.
	orphaned bool
	// mayHideCloser is set after a step of several tokens without ids.
	mayHideCloser bool

	unclear     bool    // the text cannot be counted again, as the parser has blurred where the block lay
	steps       int     // chunks that had tokens
	pieces      []int32 // of the closer in ordinary tokens
	writesPiece bool    // the reasoning has the end of the closer's word as text
	pieceAt     int     // how many tokens had been settled after the last of them; 0 for none

	sawCloser   bool // by its id
	endedAtTool bool // the backend's parser has left the block at a tool opener's id
	quotesTool  bool // it has sent a tool opener as reasoning, and so does not leave there

	guard answerGuard // of a reply that hides
}

// beginPresplit takes over from the machine at the first reasoning field.
func (c *choice) beginPresplit() {
	p := new(presplit)
	switch {
	case c.machine.state == opened && c.vocabulary.core > 0:
		p.matched = c.vocabulary.core
	case c.belief.Start.Inside, !c.machine.atStart() && c.machine.state != header:
		p.inside, p.blocks = true, 1
	}
	c.presplit, c.queue.checked = p, 0
	if c.machine.state == closed {
		c.queue.guessed = true // what was taken for the closer must have been a repeated opener
	}
	c.trace.SplitBy = "backend"
	c.backend.SawParser()
	if c.machine.state != header {
		c.machine.flush()
		c.appendPieces()
	}
	if !c.belief.Start.Inside && c.machine.atStart() {
		c.appendMarker(c.markers.Open)
	}
}

// readPresplit passes a chunk's text on, and labels the tokens that came with it.
func (c *choice) readPresplit(tokens []stages.Token, chunk *stages.Chunk, natural bool) {
	p := c.presplit
	guarded := c.hiding && p.guard.suspect != cleared
	var thought, said int // bytes
	for _, s := range chunk.Spans {
		if s.Kind == stages.Reasoning {
			thought += len(s.Text)
			if word := c.closerWord(); !c.detokenizes && len(word) >= shortestPiece {
				p.writesPiece = p.writesPiece || bytes.Contains(s.Text, []byte(word[len(word)-shortestPiece:]))
			}
			if !p.quotesTool {
				at, _ := indexAny(s.Text, c.markers.Tools)
				p.quotesTool = at >= 0
			}
		} else {
			said += max(len(s.Text), 1) // a call has no text
			if p.thought {
				c.appendMarker(c.markers.Close)
			}
		}
		if p.thought = s.Kind == stages.Reasoning; p.thought || !guarded {
			c.spans = append(c.spans, s)
		}
	}
	if answer := textOf(chunk.Spans, stages.Answer); thought > 0 && spell(tokens, answer) {
		// Some servers give logprobs for the answer alone.
		p.inside = false
		c.queue.push(tokens...)
		c.queue.settle(len(c.queue.waiting())-len(tokens), stages.Reasoning)
		c.queue.settle(len(tokens), stages.Answer)
	} else {
		c.labelPresplit(tokens, thought, said, chunk.Finish)
	}
	p.endedAtTool = p.endedAtTool && !p.quotesTool
	if !guarded {
		return
	}
	c.guardAnswer(chunk, natural)
	for i := range c.queue.settled {
		c.queue.tokens[i].Hidden = c.queue.tokens[i].Hidden || p.guard.tainted
	}
	p.guard.tainted, chunk.Held = false, chunk.Held+p.guard.size
}

// labelPresplit labels tokens that came with so many bytes in each field.
func (c *choice) labelPresplit(tokens []stages.Token, thought, said int, finish stages.Finish) {
	p, q := c.presplit, &c.queue
	q.push(tokens...)
	p.orphaned = p.orphaned || len(tokens) == 0 && thought+said > 0

	if c.seen == 0 && p.inside && isBlindStep(tokens) {
		q.guessed = true // the first may be a repeated opener
	}
	c.checkOpener(tokens)
	wasInside := c.settleMarkers(thought > 0)
	if p.inside && said == 0 && finish == stages.Stop {
		c.settleSpelledCloser(len(q.waiting()))
	}
	if p.inside && c.canSeeCloser() {
		if at := c.maySpell(q.waiting()); at >= 0 {
			p.pieceAt = q.total + at + 1
		}
	}
	rest, end := len(q.waiting()), finish != stages.Open
	switch {
	case c.draft != nil && c.draft.state == undecidedDraft:
		if end && (p.quotesTool || !c.tools) { // no call was made, or none could be
			c.closeDraft()
		}
		q.settle(rest, stages.Draft)
	case thought > 0 && !wasInside && rest+q.settled > 0 && (c.lag == 0 || p.blocks == 0):
		// The backend calls it reasoning, but the tokens show no block.
		p.inside, p.blocks = said == 0, p.blocks+1
		c.guessBoundary(thought, said)
	case !p.inside:
		q.settle(rest, stages.Answer)
	case said > 0 && rest > 0, end && thought == 0 && countDropped(q.waiting()) > 0:
		p.inside = false
		c.settleUnseenCloser(thought, said)
	case end && thought == 0 && rest > 0 && !c.canSeeCloser():
		q.settle(rest, stages.Marker)
		q.doubt(rest)
	case thought > 0 && !end && c.lag > 0 && !c.eosWithFinish:
		q.settle(max(rest-1, 0), stages.Reasoning) // the end token brings the text that was held back
	case thought > 0, end, c.eosWithFinish && c.canSeeCloser():
		q.settle(rest, stages.Reasoning)
	}
	if len(tokens) > 0 {
		p.mayHideCloser = p.inside && isBlindStep(tokens)
	}
	q.guessed = q.guessed || end && p.mayHideCloser
}

// settleMarkers labels the waiting tokens up to the last marker among them, and
// reports whether any of them lay in a block.
func (c *choice) settleMarkers(thought bool) (wasInside bool) {
	p, q, v := c.presplit, &c.queue, &c.vocabulary
	wasInside = p.inside
	for i := q.checked; i < len(q.waiting()); i++ {
		t := &q.waiting()[i]
		marker, isFirst := v.markerOf(t), q.total+i == 0
		if !p.inside && p.matched >= max(v.core, 1) && !c.continuesOpener(t, false) {
			p.inside, p.blocks, p.matched, wasInside = true, p.blocks+1, 0, true
		}
		switch {
		case c.draft != nil && c.draft.state == undecidedDraft:
			if !slices.Contains(c.markers.Close, marker) {
				continue
			}
			p.sawCloser, wasInside = true, true
			q.settle(i, stages.Draft)
			c.closeDraft()
		case p.inside && slices.Contains(c.markers.Close, marker):
			if c.settleSpelledCloser(i) {
				i = -1
				continue
			}
			p.inside, p.sawCloser = false, true
			q.settle(i, stages.Reasoning)
		case !p.inside && p.sawCloser && i == 0 && !q.answered && slices.Contains(c.markers.Close, marker):
			// The model has repeated it.
		case p.inside && slices.Contains(c.markers.Tools, marker): // parsers leave there even if no tools were offered
			if !c.settleSpelledCloser(i) {
				p.inside, p.endedAtTool, c.draft = false, true, new(draft)
				q.settle(i, stages.Reasoning)
			}
			i = -1
			continue
		case p.inside && isFirst && (t.Dropped && thought || slices.Contains(c.markers.Open, marker)):
			// The model has repeated the prompt's opener.
		case p.inside:
			continue
		case c.continuesOpener(t, thought && i+1 < len(q.waiting())):
			p.matched++
			q.settle(i, c.kindBeforeOpener(q.waiting()[:i]))
		default:
			p.matched = 0
			continue
		}
		q.settle(1, stages.Marker)
		i = -1 // the waiting tokens now begin after the marker
	}
	q.checked = len(q.waiting())
	return wasInside
}

// kindBeforeOpener labels the tokens that lead up to an opener. Padding at the start belongs to the marker.
func (c *choice) kindBeforeOpener(tokens []stages.Token) stages.Kind {
	if c.queue.answered || slices.ContainsFunc(tokens, c.isThought) {
		return stages.Answer
	}
	return stages.Marker
}

// checkOpener doubts an opener without an id unless the backend steps by single tokens.
// A parser gives "\n<think>" and "<think>\n" the same text.
func (c *choice) checkOpener(tokens []stages.Token) {
	p := c.presplit
	if len(tokens) == 0 {
		return
	}
	if p.steps++; !c.belief.Start.Inside && tokens[0].ID == stages.Unknown && tokens[0].Text == nil {
		p.unclear = p.unclear || p.steps == 1 && len(tokens) > c.vocabulary.core+1 || p.steps == 2 && len(tokens) > 1
	}
}

// settleSpelledCloser reports whether the next n tokens, with which the block seems to end,
// spell the closer. A parser has then ended it there, and they are labelled up to that point.
func (c *choice) settleSpelledCloser(n int) (found bool) {
	const longestSpelling = 3 // tokens after the piece
	p, q := c.presplit, &c.queue
	if !c.canSeeCloser() {
		return false
	}
	if p.pieceAt > 0 && p.pieceAt <= q.total && q.total-p.pieceAt < longestSpelling+c.lag {
		q.guessed = true
	}
	if c.maySpell(q.waiting()[:n]) < 0 {
		return false
	}
	before, through, found, known := c.findSpelled(c.markers.Close[0], q.waiting()[:n])
	if !c.detokenizes && !p.writesPiece { // the reasoning does not account for it
		before, found = c.maySpell(q.waiting()[:n]), true
		through, q.guessed = before+1, true
	}
	if q.guessed = q.guessed || !known; found {
		q.settle(before, stages.Reasoning)
		q.settle(through-before, stages.Marker)
		p.inside, p.sawCloser = false, true
	}
	return found
}

// continuesOpener reports whether t is the opener's next token. One without an
// id is taken to be so if it is expected: reasoning follows, and the prompt is
// known not to have opened the block.
func (c *choice) continuesOpener(t *stages.Token, expected bool) bool {
	p, opener := c.presplit, c.vocabulary.opener
	switch {
	case p.matched >= len(opener), p.blocks > 0 && !c.markers.Repeats:
		return false
	case t.ID != stages.Unknown:
		return t.ID == opener[p.matched]
	case t.Text != nil:
		return slices.Contains(c.markers.Open, string(t.Text))
	}
	return (expected || p.matched > 0) && p.blocks == 0 && !c.belief.Start.Guessed()
}

func (c *choice) canSeeCloser() bool {
	waiting := c.queue.waiting()
	return len(waiting) > 0 && waiting[0].ID != stages.Unknown && c.closerIsAtom()
}

func (c *choice) closerIsAtom() bool {
	return c.markers.Splits() && c.vocabulary.isAtom(c.markers.Close[0])
}

// settleUnseenCloser labels the tokens of a chunk in which the block ended
// without the closer's id.
func (c *choice) settleUnseenCloser(thought, said int) {
	q := &c.queue
	waiting := q.waiting()
	if thought > 0 && c.detokenizes && c.settleSpelledCloser(len(waiting)) {
		q.settle(len(q.waiting()), stages.Answer)
		return
	}
	before := slices.IndexFunc(waiting, func(t stages.Token) bool { return t.Dropped })
	var sure bool
	switch {
	case thought > 0:
	case before >= 0:
		gap := countDropped(waiting[before:])
		sure = c.gapIsSure(gap, len(waiting)-before-gap)
	case waiting[0].ID == stages.Unknown:
		// The closer gave no chunk of its own, and the answer's first token did.
		before, sure = 0, len(waiting) == 2 && c.lastStep <= 1 && !c.presplit.orphaned
	}
	if !sure || !c.closerIsAtom() {
		c.guessBoundary(thought, said)
		return
	}
	q.settle(before, stages.Reasoning)
	q.settle(1, stages.Marker)
	q.settle(len(q.waiting()), stages.Answer)
}

// guessBoundary shares the waiting tokens out by the bytes in each field.
func (c *choice) guessBoundary(thought, said int) {
	q := &c.queue
	rest := len(q.waiting())
	q.settle(rest*thought/max(thought+said, 1), stages.Reasoning)
	q.settle(len(q.waiting()), stages.Answer)
	q.doubt(rest)
}

// appendMarker records a marker that the backend's parser removed, for a count
// that tokenizes the text again.
func (c *choice) appendMarker(spellings []string) {
	if len(spellings) > 0 {
		c.spans = append(c.spans, stages.Span{Kind: stages.Marker, Text: []byte(spellings[0])})
	}
}
