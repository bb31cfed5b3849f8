package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A presplit follows the tokens of a choice that the backend has split. The
// text is left alone, and has no markers to go by.
type presplit struct {
	inside  bool
	blocks  int // opened so far
	matched int // tokens of the opener seen
	// lastWasReasoning is set until text comes in another field.
	lastWasReasoning bool
	// textWithoutTokens is set once text has come without tokens, which may have come before it.
	textWithoutTokens bool
	// mayHideCloser is set after a step of several tokens without ids.
	mayHideCloser bool

	unclear     bool // the text cannot be counted again, as the parser has blurred where the block lay
	steps       int  // chunks that had tokens
	writesPiece bool // the reasoning has the end of the closer's word as text
	pieceAt     int  // how many tokens had been labelled after the last of them; 0 for none

	sawCloser   bool   // by its id
	endedAtTool bool   // the backend's parser has left the block at a tool opener's id
	quotesTool  bool   // it has sent a tool opener as reasoning, and so does not leave there
	tail        []byte // of the reasoning, in which such an opener may have begun

	guard answerGuard
}

// beginPresplit takes over from the machine at the first reasoning field.
func (c *choice) beginPresplit() {
	p := new(presplit)
	switch {
	case c.machine.state == opened && c.vocabulary.openerLen > 0:
		p.matched = c.vocabulary.openerLen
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
	var reasoning, answer int // bytes
	for _, s := range chunk.Spans {
		if s.Kind == stages.Reasoning {
			reasoning += len(s.Text)
			if word := c.closerWord(); !c.detokenizes && len(word) >= shortestPiece {
				p.writesPiece = p.writesPiece || bytes.Contains(s.Text, []byte(word[len(word)-shortestPiece:]))
			}
			p.quotesTool = p.quotesTool || c.hasToolOpener(s.Text)
		} else {
			answer += max(len(s.Text), 1) // a call has no text
		}
	}
	if text := textOf(chunk.Spans, stages.Answer); reasoning > 0 && spell(tokens, text) {
		// Some servers give logprobs for the answer alone.
		p.inside = false
		c.queue.push(tokens...)
		c.queue.label(len(c.queue.waiting())-len(tokens), stages.Reasoning)
		c.queue.label(len(tokens), stages.Answer)
	} else {
		c.labelPresplit(tokens, reasoning, answer, chunk.Finish)
	}
	p.endedAtTool = p.endedAtTool && !p.quotesTool
	// Where reasoning is shown, only a call that may have been drafted must not pass for the answer.
	guarded := (c.hiding || p.endedAtTool || p.guard.size > 0) && p.guard.suspect != cleared
	for _, s := range chunk.Spans {
		if s.Kind != stages.Reasoning && p.lastWasReasoning {
			c.appendMarker(c.markers.Close)
		}
		if p.lastWasReasoning = s.Kind == stages.Reasoning; p.lastWasReasoning || !guarded {
			c.spans = append(c.spans, s)
		}
	}
	if !guarded {
		return
	}
	c.guardAnswer(chunk, natural)
	for i := range c.queue.labelled {
		c.queue.tokens[i].Hidden = c.queue.tokens[i].Hidden || p.guard.hideTokens && c.hiding
	}
	p.guard.hideTokens, chunk.Held = false, chunk.Held+p.guard.size
}

// hasToolOpener reports whether one ends in the next piece of the reasoning. Text that trails its tokens is cut anywhere.
func (c *choice) hasToolOpener(text []byte) bool {
	if p := c.presplit; c.lag > 0 {
		p.tail = append(slices.Delete(p.tail, 0, max(len(p.tail)-format.LongestMarker, 0)), text...)
		text = p.tail
	}
	at, _ := indexAny(text, c.markers.Tools)
	return at >= 0
}

// labelPresplit labels tokens that came with so many bytes in each field.
func (c *choice) labelPresplit(tokens []stages.Token, reasoning, answer int, finish stages.Finish) {
	p, q := c.presplit, &c.queue
	q.push(tokens...)
	p.textWithoutTokens = p.textWithoutTokens || len(tokens) == 0 && reasoning+answer > 0

	if c.seen == 0 && p.inside && isBatchWithoutIDs(tokens) {
		q.guessed = true // the first may be a repeated opener
	}
	c.checkOpener(tokens)
	wasInside := c.labelMarkers(reasoning > 0)
	if p.inside && answer == 0 && finish == stages.Stop {
		c.labelSpelledCloser(len(q.waiting()))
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
		q.label(rest, stages.Draft)
	case reasoning > 0 && !wasInside && rest+q.labelled > 0 && (c.lag == 0 || p.blocks == 0):
		// The backend calls it reasoning, but the tokens show no block.
		p.inside, p.blocks = answer == 0, p.blocks+1
		c.guessBoundary(reasoning, answer)
	case !p.inside:
		q.label(rest, stages.Answer)
	case answer > 0 && rest > 0, end && reasoning == 0 && countDropped(q.waiting()) > 0:
		p.inside = false
		c.labelUnseenCloser(reasoning, answer)
	case end && reasoning == 0 && rest > 0 && !c.canSeeCloser():
		q.label(rest, stages.Marker)
		q.markGuessed(rest)
	case reasoning > 0 && !end && c.lag > 0 && !c.eosWithFinish:
		q.label(max(rest-1, 0), stages.Reasoning) // the end token brings the text that was held back
	case reasoning > 0, end, c.eosWithFinish && c.canSeeCloser():
		q.label(rest, stages.Reasoning)
	}
	if len(tokens) > 0 {
		p.mayHideCloser = p.inside && isBatchWithoutIDs(tokens)
	}
	q.guessed = q.guessed || end && p.mayHideCloser
}

// labelMarkers labels the waiting tokens up to the last marker among them, and
// reports whether any of them lay in a block.
func (c *choice) labelMarkers(reasoning bool) (wasInside bool) {
	p, q, v := c.presplit, &c.queue, &c.vocabulary
	wasInside = p.inside
	for i := q.checked; i < len(q.waiting()); i++ {
		t := &q.waiting()[i]
		marker, isFirst := v.markerOf(t), q.total+i == 0
		if !p.inside && p.matched >= max(v.openerLen, 1) && !c.continuesOpener(t, false) {
			p.inside, p.blocks, p.matched, wasInside = true, p.blocks+1, 0, true
		}
		switch {
		case c.draft != nil && c.draft.state == undecidedDraft:
			if !slices.Contains(c.markers.Close, marker) {
				continue
			}
			p.sawCloser, wasInside = true, true
			q.label(i, stages.Draft)
			c.closeDraft()
		case p.inside && slices.Contains(c.markers.Close, marker):
			if c.labelSpelledCloser(i) {
				i = -1
				continue
			}
			p.inside, p.sawCloser = false, true
			q.label(i, stages.Reasoning)
		case !p.inside && p.sawCloser && i == 0 && !q.answered && slices.Contains(c.markers.Close, marker):
			// The model has repeated it.
		case p.inside && slices.Contains(c.markers.Tools, marker): // parsers leave there even if no tools were offered
			if !c.labelSpelledCloser(i) {
				p.inside, p.endedAtTool, c.draft = false, true, new(draft)
				q.label(i, stages.Reasoning)
			}
			i = -1
			continue
		case p.inside && isFirst && (t.Dropped && reasoning || slices.Contains(c.markers.Open, marker)):
			// The model has repeated the prompt's opener.
		case p.inside:
			continue
		case c.continuesOpener(t, reasoning && i+1 < len(q.waiting())):
			p.matched++
			q.label(i, c.kindBeforeOpener(q.waiting()[:i]))
		default:
			p.matched = 0
			continue
		}
		q.label(1, stages.Marker)
		i = -1 // the waiting tokens now begin after the marker
	}
	q.checked = len(q.waiting())
	return wasInside
}

// kindBeforeOpener labels the tokens that lead up to an opener. Padding at the start belongs to the marker.
func (c *choice) kindBeforeOpener(tokens []stages.Token) stages.Kind {
	if c.queue.answered || slices.ContainsFunc(tokens, c.isContent) {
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
		p.unclear = p.unclear || p.steps == 1 && len(tokens) > c.vocabulary.openerLen+1 || p.steps == 2 && len(tokens) > 1
	}
}

// labelSpelledCloser reports whether the next n tokens, with which the block seems to end,
// spell the closer. A parser has then ended it there, and they are labelled up to that point.
func (c *choice) labelSpelledCloser(n int) (found bool) {
	const longestSpelling = 3 // tokens after the piece
	p, q := c.presplit, &c.queue
	if p.pieceAt > 0 && p.pieceAt <= q.total && q.total-p.pieceAt < longestSpelling+c.lag {
		q.guessed = true
	}
	if !c.canSeeCloser() || c.maySpell(q.waiting()[:n]) < 0 {
		return false
	}
	before, through, found, known := c.findSpelled(c.markers.Close[0], q.waiting()[:n])
	if !c.detokenizes && !p.writesPiece { // the reasoning does not account for it
		before, found = c.maySpell(q.waiting()[:n]), true
		through, q.guessed = before+1, true
	}
	if q.guessed = q.guessed || !known; found {
		q.label(before, stages.Reasoning)
		q.label(through-before, stages.Marker)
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
	return len(waiting) > 0 && waiting[0].ID != stages.Unknown && c.closerIsSingleToken()
}

func (c *choice) closerIsSingleToken() bool {
	return c.markers.Splits() && c.vocabulary.isSingleToken(c.markers.Close[0])
}

// labelUnseenCloser labels the tokens of a chunk in which the block ended
// without the closer's id.
func (c *choice) labelUnseenCloser(reasoning, answer int) {
	q := &c.queue
	waiting := q.waiting()
	if reasoning > 0 && c.detokenizes && c.labelSpelledCloser(len(waiting)) {
		q.label(len(q.waiting()), stages.Answer)
		return
	}
	before := slices.IndexFunc(waiting, func(t stages.Token) bool { return t.Dropped })
	var sure bool
	switch {
	case reasoning > 0:
	case before >= 0:
		gap := countDropped(waiting[before:])
		sure = c.gapIsSure(gap, len(waiting)-before-gap)
	case waiting[0].ID == stages.Unknown:
		// The closer gave no chunk of its own, and the answer's first token did.
		before, sure = 0, len(waiting) == 2 && c.lastStep <= 1 && !c.presplit.textWithoutTokens
	}
	if !sure || !c.closerIsSingleToken() {
		c.guessBoundary(reasoning, answer)
		return
	}
	q.label(before, stages.Reasoning)
	q.label(1, stages.Marker)
	q.label(len(q.waiting()), stages.Answer)
}

// guessBoundary shares the waiting tokens out by the bytes in each field.
func (c *choice) guessBoundary(reasoning, answer int) {
	q := &c.queue
	rest := len(q.waiting())
	q.label(rest*reasoning/max(reasoning+answer, 1), stages.Reasoning)
	q.label(len(q.waiting()), stages.Answer)
	q.markGuessed(rest)
}

// appendMarker records a marker that the backend's parser removed, for a count
// that tokenizes the text again.
func (c *choice) appendMarker(spellings []string) {
	if len(spellings) > 0 {
		c.spans = append(c.spans, stages.Span{Kind: stages.Marker, Text: []byte(spellings[0])})
	}
}
