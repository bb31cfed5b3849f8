package reasoningsplit

import (
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

const (
	// verifyPast is the size at which keeping a transcript costs more than a look-up.
	verifyPast = 4 << 10
	// maxShownTranscript bounds what is kept of a reply that does not hide. Text that
	// has run this long as reasoning stays reasoning.
	maxShownTranscript = 256 << 10
)

// An inquiry lasts while nothing proves how a choice is to be read. It is the one
// place that decides whether such text may go out as answer.
type inquiry struct {
	transcript
	phase    phase
	hasIDs   bool
	searched int // bytes of the text that hold no other format's closer
	blanks   int // bytes of whitespace that it begins with
	watch    closerWatch
}

type phase uint8

const (
	// leading: nothing has been passed on, as the text may yet begin with an opener.
	leading phase = iota
	// provisional: the text is passed on as reasoning, which hiding keeps back. If it
	// proves to be the answer, that is retracted.
	provisional
	// watching: the text is passed on as answer, for good. Only its count is in question.
	watching
)

// needsInquiry reports whether text could be taken for the wrong kind under the reading.
func (r *reading) needsInquiry() bool {
	b := r.belief
	if b.FormatEvidence == stages.Declared && !b.Format.Splits() {
		return false
	}
	mayBeMistaken := b.FormatEvidence == stages.Declared && !b.Start.Inside // and another format's opener may lead
	return !b.Evidence().Proves() || r.hiding && (r.mayLackMarkers() || r.parser && b.Start.Inside || mayBeMistaken)
}

// opensAtOnce ends the inquiry, and reports so, if a choice's first text begins with the
// opener that was expected. Most do, and they then need no deeper stack than other chunks.
func (c *choice) opensAtOnce(chunk *stages.Chunk) bool {
	if q := c.inquiry; q.phase != leading || len(q.steps) > 0 || len(chunk.Spans) == 0 || c.reading != c.believed {
		return false
	}
	opens, _ := beginsWith(textOf(chunk.Spans, stages.Answer), c.belief.Format.Open)
	if opens {
		c.reading = c.by(shownBy(c.belief, c.belief.Format, c.belief.Start.Inside))
		c.endInquiry()
	}
	return opens
}

func (c *choice) inquire(chunk *stages.Chunk) {
	q := c.inquiry
	q.hasIDs = q.hasIDs || len(chunk.Tokens) > 0 && chunk.Tokens[len(chunk.Tokens)-1].ID != stages.Unknown
	hasField := len(textOf(chunk.Spans, stages.Reasoning)) > 0
	switch b := c.believed.belief; {
	case chunk.Finish == stages.Pause && q.phase == leading:
		c.settle(chunk, b)
	case chunk.Finish == stages.Pause: // the proxy closes the block itself
		c.settle(chunk, c.belief)
	case hasField && q.phase == provisional && c.hiding: // what came before the reasoning may be part of it
		c.trace.Withheld = true
		c.settle(chunk, c.belief)
	case hasField && q.phase != watching:
		c.settle(chunk, b) // the backend splits, so its content is answer
	case q.phase == leading:
		c.readLead(chunk)
	case q.phase == provisional:
		c.readProvisional(chunk)
	default:
		c.readWatched(chunk)
	}
	switch {
	case c.inquiry == nil:
	case c.confirmed, c.emptied, c.constrained, c.presplit != nil:
		c.endInquiry()
	case c.hiding || q.phase == leading:
		chunk.Held += q.size
	}
}

// readLead waits for the first text that is not the start of an opener.
func (c *choice) readLead(chunk *stages.Chunk) {
	q, b := c.inquiry, c.believed.belief
	lead := afterBlanks(q.with(chunk), &q.blanks)
	goesOn := chunk.Finish == stages.Open && !slices.ContainsFunc(chunk.Spans, isBackendCall)
	switch f, inside, partial := c.leadingMarker(lead, b); {
	case f != nil:
		c.settle(chunk, shownBy(b, f, inside))
		return
	case partial && goesOn:
		if len(chunk.Spans)+len(chunk.Tokens) > 0 {
			q.add(chunk)
		}
		chunk.Spans, chunk.Tokens, chunk.Doubt = nil, nil, c.believed.unproven()
		return
	}
	c.sighting.Bracketed = c.hiding && len(lead) > 0 && (lead[0] == '<' || lead[0] == '[')
	if chunk.Finish != stages.Open {
		c.conclude(chunk)
		return
	}
	if c.hiding && !b.Start.Inside {
		b = c.verify()
	}
	if b.Start.Inside || c.hiding && (!b.Settled() || c.isBlind(b, chunk.Tokens)) {
		q.phase, b = provisional, assumed(b, true)
	} else {
		q.phase = watching
	}
	c.reread(chunk, b)
}

// isBlind reports whether a block could have come and gone without a trace, as the
// backend removes the markers and neither splits nor shows ids that can be trusted.
// last are the tokens that the transcript does not have yet.
func (c *choice) isBlind(b stages.Belief, last []stages.Token) bool {
	r := c.by(b)
	if !r.mayLackMarkers() || b.FormatEvidence == stages.Guessed || c.parser || !c.backend.Has(stages.StripsSpecial) {
		return false
	}
	if closer, _ := c.backend.Vocabulary(b.Format.Close[0]); c.inquiry.hasIDs && len(closer) == 1 {
		isCloser := func(t stages.Token) bool { return t.ID == closer[0] }
		return len(r.vocabulary.atoms) == 0 && slices.ContainsFunc(slices.Concat(c.inquiry.tokens, last), isCloser)
	}
	return b.Start.Inside || c.backend.Opening(b.Format) == stages.MayOpen
}

func (c *choice) readProvisional(chunk *stages.Chunk) {
	q, b := c.inquiry, c.believed.belief
	if chunk.Finish != stages.Open {
		c.conclude(chunk)
		return
	}
	// Where anything vouches for the format, another's closer may be a quotation.
	if text := q.with(chunk); b.FormatEvidence == stages.Guessed {
		f, _ := format.ByCloser(text[max(q.searched-format.LongestMarker, 0):], false)
		if q.searched = len(text); f != nil && !sharesCloser(f, c.belief.Format) {
			c.settle(chunk, shownBy(b, f, true))
			return
		}
	}
	q.add(chunk)
	c.filter(chunk)
	if q.size > verifyPast && b.Start.Inside && !c.confirmed {
		b = c.verify()
		proven := b.Evidence().Proves() && c.reads(b) && !c.mayBeBareAnswer()
		if proven {
			c.reading = c.by(b)
		}
		if proven || !c.hiding && q.size > maxShownTranscript {
			c.endInquiry()
		}
	}
}

// conclude decides a choice that has ended with the question open.
func (c *choice) conclude(chunk *stages.Chunk) {
	q, b := c.inquiry, c.believed.belief
	text := q.with(chunk)
	closed, doubtful := c.closerIn(text, b)
	if closed != b.Format || !b.Start.Inside || doubtful {
		b = c.verify()
		closed, doubtful = c.closerIn(text, b)
	}
	natural, blind := c.endsNaturally(chunk), c.hiding && c.isBlind(b, chunk.Tokens)
	switch {
	case closed != nil && (b.Start.Inside || !b.Settled()):
		if c.settle(chunk, shownBy(b, closed, true)); doubtful && !b.Settled() {
			chunk.Doubt = stages.StartGuessed
		} else if closed == b.Format {
			c.learn(b, true)
		}
	case natural && c.mayBeBareAnswer():
		c.settle(chunk, assumed(b, false))
	case b.Settled() && !blind:
		c.settle(chunk, b)
	case !natural && !c.hiding:
		// A guess keeps the text from the answer only if it was cut off, and a name never does.
		byName := b.FormatFrom == format.FromName && b.Start.From == stages.StartFromGuess
		c.settle(chunk, assumed(b, b.Start.Inside && chunk.Finish != stages.Stop && !byName))
	case natural && !blind:
		c.learn(b, false)
		c.settle(chunk, assumed(b, false))
	default:
		c.settle(chunk, b)
		c.withhold(chunk)
	}
}

// mayBeBareAnswer reports whether a parser may have found the block empty, and so sent only
// the answer. Ids would show the closer.
func (c *choice) mayBeBareAnswer() bool { return c.parser && !c.inquiry.hasIDs }

// withhold hides all that a choice has.
func (c *choice) withhold(chunk *stages.Chunk) {
	for i := range chunk.Spans {
		chunk.Spans[i].Hidden = true
	}
	for i := range chunk.Tokens {
		chunk.Tokens[i].Hidden = true
	}
	if c.hadText {
		c.trace.Withheld = true
	}
}

// readWatched passes a chunk on, and at the end has the count rest on what can be proven.
func (c *choice) readWatched(chunk *stages.Chunk) {
	q := c.inquiry
	if c.belief.Start.Guessed() {
		q.watch.read(textOf(chunk.Spans, stages.Answer), c.belief.Format)
	}
	if chunk.Finish != stages.Open {
		if b := c.verify(); c.reads(b) {
			c.reading = c.by(b)
		}
		if q.watch.found || c.endsNaturally(chunk) {
			c.learn(c.belief, q.watch.found)
		}
		c.endInquiry()
	}
	c.filter(chunk)
}

// learn tells the backend where a reply started, if it had no word on that.
func (c *choice) learn(b stages.Belief, inside bool) {
	if b.Start.Guessed() && (inside || c.forced == "") {
		c.backend.SawStart(inside)
	}
}

// reads reports whether the choice has been labelled as b would have it.
func (c *choice) reads(b stages.Belief) bool {
	return b.Format == c.belief.Format && b.Start.Inside == c.belief.Start.Inside
}

// settle ends the inquiry, and labels the choice by b.
func (c *choice) settle(chunk *stages.Chunk, b stages.Belief) {
	q := c.inquiry
	if q.phase != leading && c.reads(b) {
		c.reading = c.by(b)
		c.filter(chunk)
	} else {
		if chunk.Retracts = q.phase != leading; chunk.Retracts && !c.hiding {
			q.markSent(c.heldTokens())
		}
		if chunk.Retracts && len(c.choices) == 1 {
			c.trace.SplitBy = ""
		}
		c.restart(c.by(b))
		q.replay(c.filter, chunk)
	}
	c.inquiry = nil
	c.endInquiry()
}

func (c *choice) heldTokens() int {
	if c.draft == nil {
		return len(c.queue.waiting())
	}
	return len(c.queue.waiting()) + len(c.draft.tokens)
}

// reread labels what was held in the lead by b, and goes on with the inquiry.
func (c *choice) reread(chunk *stages.Chunk, b stages.Belief) {
	q := c.inquiry
	earlier := q.transcript
	if q.phase == provisional {
		q.add(chunk)
	} else {
		q.watch.read(q.with(chunk), b.Format)
		q.transcript = transcript{}
	}
	c.restart(c.by(b))
	c.inquiry = q
	earlier.replay(c.filter, chunk)
}

// endInquiry records how the choice came to be read.
func (c *choice) endInquiry() {
	b := c.belief
	if c.inquiry != nil && c.inquiry.phase == provisional && c.confirmed && !c.constrained {
		if at, _ := indexAny(c.inquiry.text, b.Format.Close); at >= 0 && isQuoted(c.inquiry.text[:at], b.Format) {
			c.quoted, c.mid = c.believed.belief.Start.Guessed(), nil
		} else {
			c.learn(c.believed.belief, true)
		}
		b = shownBy(c.believed.belief, b.Format, true)
	}
	c.inquiry = nil
	c.trace.Format, c.trace.FormatFrom, c.trace.Start = b.Format.Name, b.FormatFrom, b.Start
}
