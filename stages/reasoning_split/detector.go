package reasoningsplit

import (
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

const (
	// verifyAfterBytes is the size at which buffering for a replay costs more than a look-up.
	verifyAfterBytes = 4 << 10
	// maxShownReplayBytes bounds what is kept of a reply that does not hide. Text that
	// has run this long as reasoning stays reasoning.
	maxShownReplayBytes = 256 << 10
)

// A detector works out a choice's format and start state from its text, while nothing
// else proves them. It is the one place that decides whether such text may go out as answer.
type detector struct {
	replayBuffer
	phase    phase
	hasIDs   bool
	searched int // bytes of the text that hold no other format's closer
	blanks   int // bytes of whitespace that it begins with
	closer   closerScanner
}

type phase uint8

const (
	// buffering: nothing has been passed on, as the text may yet begin with an opener.
	buffering phase = iota
	// provisional: the text is passed on as reasoning, which hiding keeps back. If it
	// proves to be the answer, that is retracted.
	provisional
	// committed: the text is passed on as answer, for good. Only its count is in question.
	committed
)

// needsDetection reports whether text could be taken for the wrong kind under this config.
func (r *splitConfig) needsDetection() bool {
	b := r.belief
	if b.FormatEvidence == stages.Declared && !b.Format.Splits() {
		return false
	}
	mayBeMistaken := b.FormatEvidence == stages.Declared && !b.Start.Inside // and another format's opener may lead
	return !b.Evidence().Proves() || r.hiding && (r.mayLackMarkers() || r.parser && b.Start.Inside || mayBeMistaken)
}

// opensAtOnce ends the detection, and reports so, if a choice's first text begins with the
// opener that was expected. Most do, and they then need no deeper stack than other chunks.
func (c *choice) opensAtOnce(chunk *stages.Chunk) bool {
	if d := c.detector; d.phase != buffering || len(d.chunks) > 0 || len(chunk.Spans) == 0 || c.splitConfig != c.bestConfig {
		return false
	}
	opens, _ := beginsWith(textOf(chunk.Spans, stages.Answer), c.belief.Format.Open)
	if opens {
		c.splitConfig = c.withBelief(confirmedByMarkers(c.belief, c.belief.Format, c.belief.Start.Inside))
		c.endDetection(c.belief)
	}
	return opens
}

func (c *choice) detect(chunk *stages.Chunk) {
	d := c.detector
	d.hasIDs = d.hasIDs || len(chunk.Tokens) > 0 && chunk.Tokens[len(chunk.Tokens)-1].ID != stages.Unknown
	hasField := len(textOf(chunk.Spans, stages.Reasoning)) > 0
	switch b := c.bestConfig.belief; {
	case chunk.Finish == stages.Pause && d.phase == buffering:
		c.resolve(chunk, b)
	case chunk.Finish == stages.Pause: // the proxy closes the block itself
		c.resolve(chunk, c.belief)
	case hasField && d.phase == provisional && c.hiding: // what came before the reasoning may be part of it
		c.trace.Withheld = true
		c.resolve(chunk, c.belief)
	case hasField && d.phase != committed:
		c.resolve(chunk, b) // the backend splits, so its content is answer
	case d.phase == buffering:
		c.readBuffering(chunk)
	case d.phase == provisional:
		c.readProvisional(chunk)
	default:
		c.readCommitted(chunk)
	}
	switch {
	case c.detector == nil:
	case d.phase == provisional && c.confirmed && !c.constrained:
		c.endAtMarker()
	case c.confirmed, c.assumedEmpty, c.constrained, c.presplit != nil:
		c.endDetection(c.belief)
	case c.hiding || d.phase == buffering:
		chunk.Held, chunk.Kept = chunk.Held+d.size, chunk.Kept+d.entries()*entrySize
	default:
		chunk.Kept += d.size + d.entries()*entrySize
	}
}

// readBuffering waits for the first text that is not the start of an opener.
func (c *choice) readBuffering(chunk *stages.Chunk) {
	d, b := c.detector, c.bestConfig.belief
	lead := afterBlanks(d.textWith(chunk), &d.blanks)
	goesOn := chunk.Finish == stages.Open && !slices.ContainsFunc(chunk.Spans, isBackendCall)
	switch f, inside, partial := c.leadingMarker(lead, b); {
	case f != nil:
		c.resolve(chunk, confirmedByMarkers(b, f, inside))
		return
	case goesOn && (partial || c.whole && !c.hiding && b.Start.Guessed() && !b.Start.Inside): // nobody waits for a guess
		if len(chunk.Spans)+len(chunk.Tokens) > 0 {
			d.add(chunk)
		}
		chunk.Spans, chunk.Tokens, chunk.Doubt = nil, nil, c.bestConfig.evidenceDoubt()
		return
	}
	c.sighting.Bracketed = c.hiding && len(lead) > 0 && (lead[0] == '<' || lead[0] == '[')
	if chunk.Finish != stages.Open {
		c.resolveAtEnd(chunk)
		return
	}
	if c.hiding && !b.Start.Inside {
		b = c.verify()
	}
	if b.Start.Inside || c.hiding && (!b.Settled() || c.mayMissBlock(b, chunk.Tokens)) {
		d.phase, b = provisional, withAssumedStart(b, true)
	} else {
		d.phase = committed
	}
	c.endBuffering(chunk, b)
}

// mayMissBlock reports whether a block could have opened and closed unseen, as the
// backend removes the markers and neither splits nor shows ids that can be trusted.
// last are the tokens that the replay buffer does not have yet.
func (c *choice) mayMissBlock(b stages.Belief, last []stages.Token) bool {
	r := c.withBelief(b)
	if !r.mayLackMarkers() || b.FormatEvidence == stages.Guessed || c.parser || !c.backend.Has(stages.StripsSpecial) {
		return false
	}
	if closer, _ := c.backend.Vocabulary(b.Format.Close[0]); c.detector.hasIDs && len(closer) == 1 {
		isCloser := func(t stages.Token) bool { return t.ID == closer[0] }
		return len(r.vocabulary.markerTokens) == 0 && slices.ContainsFunc(slices.Concat(c.detector.tokens, last), isCloser)
	}
	return b.Start.Inside || c.backend.Opening(b.Format) == stages.MayOpen
}

func (c *choice) readProvisional(chunk *stages.Chunk) {
	d, b := c.detector, c.bestConfig.belief
	if chunk.Finish != stages.Open {
		c.resolveAtEnd(chunk)
		return
	}
	// Where anything vouches for the format, another's closer may be a quotation.
	if text := d.textWith(chunk); b.FormatEvidence == stages.Guessed {
		f, _ := format.ByCloser(text[max(d.searched-format.LongestMarker, 0):], false)
		if d.searched = len(text); f != nil && !sharesCloser(f, c.belief.Format) {
			c.resolve(chunk, confirmedByMarkers(b, f, true))
			return
		}
	}
	d.add(chunk)
	c.filter(chunk)
	if d.size > verifyAfterBytes && b.Start.Inside && !c.confirmed {
		b = c.verify()
		proven := b.Evidence().Proves() && c.isLabelledAs(b) && !c.mayBeBareAnswer()
		if proven {
			c.splitConfig = c.withBelief(b)
		}
		if proven || !c.hiding && d.size > maxShownReplayBytes {
			c.endDetection(c.belief)
		}
	}
}

// resolveAtEnd decides a choice that has ended with its format or start still unproven.
func (c *choice) resolveAtEnd(chunk *stages.Chunk) {
	d, b := c.detector, c.bestConfig.belief
	text := d.textWith(chunk)
	closed, doubtful := c.closerIn(text, b)
	if closed != b.Format || !b.Start.Inside || doubtful {
		b = c.verify()
		closed, doubtful = c.closerIn(text, b)
	}
	natural, mayMiss := c.endsNaturally(chunk), c.hiding && c.mayMissBlock(b, chunk.Tokens)
	switch {
	case closed != nil && (b.Start.Inside || !b.Settled()):
		if c.resolve(chunk, confirmedByMarkers(b, closed, true)); doubtful && !b.Settled() {
			chunk.Doubt = stages.StartGuessed
		} else if closed == b.Format {
			c.reportStart(b, true)
		}
	case natural && c.mayBeBareAnswer():
		c.resolve(chunk, withAssumedStart(b, false))
	case b.Settled() && !mayMiss:
		c.resolve(chunk, b)
	case !natural && !c.hiding:
		// A guess keeps the text from the answer only if it was cut off, and a name never does.
		byName := b.FormatFrom == format.FromName && b.Start.From == stages.StartFromGuess
		c.resolve(chunk, withAssumedStart(b, b.Start.Inside && chunk.Finish != stages.Stop && !byName))
	case natural && !mayMiss:
		c.reportStart(b, false)
		c.resolve(chunk, withAssumedStart(b, false))
	default:
		c.resolve(chunk, b)
		c.withhold(chunk)
	}
}

// mayBeBareAnswer reports whether a parser may have found the block empty, and so sent only
// the answer. Ids would show the closer.
func (c *choice) mayBeBareAnswer() bool { return c.parser && !c.detector.hasIDs }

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

// readCommitted passes a chunk on, and at the end has the count rest on what can be proven.
func (c *choice) readCommitted(chunk *stages.Chunk) {
	d := c.detector
	if c.belief.Start.Guessed() {
		d.closer.scan(textOf(chunk.Spans, stages.Answer), c.belief.Format)
	}
	if chunk.Finish != stages.Open {
		if b := c.verify(); c.isLabelledAs(b) {
			c.splitConfig = c.withBelief(b)
		}
		if d.closer.found || c.endsNaturally(chunk) {
			c.reportStart(c.belief, d.closer.found)
		}
		c.endDetection(c.belief)
	}
	c.filter(chunk)
}

// reportStart tells the backend where a reply started, if it had no word on that.
func (c *choice) reportStart(b stages.Belief, inside bool) {
	if b.Start.Guessed() && (inside || c.forced == "") {
		c.backend.SawStart(inside)
	}
}

// isLabelledAs reports whether the choice has been labelled as b would have it.
func (c *choice) isLabelledAs(b stages.Belief) bool {
	return b.Format == c.belief.Format && b.Start.Inside == c.belief.Start.Inside
}

// resolve ends the detection, and labels the choice by b.
func (c *choice) resolve(chunk *stages.Chunk, b stages.Belief) {
	d := c.detector
	if d.phase != buffering && c.isLabelledAs(b) {
		c.splitConfig = c.withBelief(b)
		c.filter(chunk)
	} else {
		if chunk.Retracts = d.phase != buffering; chunk.Retracts && !c.hiding {
			d.markSent(c.heldTokens())
		}
		if chunk.Retracts && len(c.choices) == 1 {
			c.trace.SplitBy = ""
		}
		c.restart(c.withBelief(b))
		d.replay(c.filter, chunk)
	}
	c.endDetection(c.belief)
}

func (c *choice) heldTokens() int {
	if c.draft == nil {
		return len(c.queue.waiting())
	}
	return len(c.queue.waiting()) + len(c.draft.tokens)
}

// endBuffering labels the buffered chunks by b, and goes on detecting.
func (c *choice) endBuffering(chunk *stages.Chunk, b stages.Belief) {
	d := c.detector
	earlier := d.replayBuffer
	if d.phase == provisional {
		d.add(chunk)
	} else {
		d.closer.scan(d.textWith(chunk), b.Format)
		d.replayBuffer = replayBuffer{}
	}
	c.restart(c.withBelief(b))
	c.detector = d
	earlier.replay(c.filter, chunk)
}

// endAtMarker ends the detection once a marker has borne out the provisional labels.
func (c *choice) endAtMarker() {
	f, text, best := c.belief.Format, c.detector.text, c.bestConfig.belief
	if at, _ := indexAny(text, f.Close); at >= 0 && isQuoted(text[:at], f) {
		c.closerQuoted, c.fastState = best.Start.Guessed(), nil
	} else {
		c.reportStart(best, true)
	}
	c.endDetection(confirmedByMarkers(best, f, true))
}

// endDetection drops the detector, and records b as how the choice came to be read.
func (c *choice) endDetection(b stages.Belief) {
	c.detector = nil
	c.trace.Format, c.trace.FormatFrom, c.trace.Start = b.Format.Name, b.FormatFrom, b.Start
}
