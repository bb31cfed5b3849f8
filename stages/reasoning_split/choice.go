package reasoningsplit

import (
	"bytes"
	"strings"

	"thinkwire/stages"
)

// maxLookups bounds the boundaries of one choice that are placed by asking the
// backend, as each holds the stream up.
const maxLookups = 16

// A choice splits one generation. The text decides the split; the tokens are
// then labelled to match, in one of three ways: see aligned.go, lagged.go and
// presplit.go.
type choice struct {
	fastPath           // first, as it is all that most chunks need
	detector *detector // nil once the format and the start state are known
	*splitConfig
	draft   *draft // nil until a tool opener comes in an open block
	machine machine
	trimmer trimmer
	queue   tokenQueue
	spans   []stages.Span

	calls    callCount
	aligner  aligner
	lagged   lagged
	presplit *presplit

	closerPieces []int32 // of the closer in ordinary tokens; nil until they are needed

	texts           int  // chunks that had any
	lastStep        int  // tokens in the last chunk that had any
	batchWithoutIDs bool // that chunk had several, without ids
	hadText         bool // other than whitespace
	confirmed       bool // the reply's markers bear out the start state
	assumedEmpty    bool // the backend's parser is taken to have dropped an empty block
	blockDropped    bool // by the ids, it has
	constrained     bool // it began as the request's constraint demands of an answer
	closerQuoted    bool // the closer that decided a guessed start may have been talked about
	resumed         bool // the block was closed for a continuation
	lookups         int
}

func (c *choice) filter(chunk *stages.Chunk) {
	if c.labelFast(chunk) {
		return
	}
	c.machine.recycle()
	c.trimmer.trailing.Recycle()
	c.queue.recycle()
	clear(c.spans)
	c.spans = c.spans[:0]

	end, natural := chunk.Finish != stages.Open, c.endsNaturally(chunk)
	c.texts += min(len(chunk.Spans), 1)
	tokens, eos := c.cutEOS(chunk)
	c.countDraftedCalls(chunk.Tokens) // a tool parser may have cut the list off at the closer
	// After a pause a parser may take the answer for reasoning, unless headers tell it better.
	if c.presplit == nil && (!c.resumed || c.grammar.format.Messages != nil) && len(chunk.Spans) > 0 && chunk.Spans[0].Kind == stages.Reasoning {
		c.beginPresplit()
	}
	if c.presplit != nil {
		c.readPresplit(tokens, chunk, natural)
	} else {
		c.read(tokens, chunk.Spans, chunk.Finish)
	}
	if end {
		c.finish(chunk, eos, natural)
	}
	if step := len(tokens) - countDropped(tokens); step > 0 {
		c.seen, c.lastStep, c.batchWithoutIDs = c.seen+len(tokens), step, isBatchWithoutIDs(tokens)
	}

	chunk.Spans, chunk.Tokens = c.spans, c.queue.release()
	if c.draft != nil {
		c.passDraft(chunk)
	}
	// A reasoning parser has either made none of those calls, or has its own say.
	if p := c.presplit; p == nil && c.confirmed || p != nil && p.endedAtTool && c.hiding {
		chunk.DraftedCalls = c.calls.drafted - c.calls.left
	}
	chunk.Aligned, chunk.Doubt = c.isAligned(len(tokens)), c.labelDoubt()
	c.updateFastPath(chunk)
}

// endsNaturally reports whether last ends the choice, and nothing but the model can have
// ended it. Some servers say stop at the limit, which the number of chunks then shows.
func (c *choice) endsNaturally(last *stages.Chunk) bool {
	generated := max(c.seen, c.texts+min(len(last.Spans), 1))
	return last.Finish == stages.Stop && !c.unnamedStops && (c.limit == 0 || generated < c.limit)
}

// labelDoubt says why the labels of the choice's tokens may be wrong.
func (c *choice) labelDoubt() stages.Doubt {
	switch unproven := c.evidenceDoubt(); {
	case c.assumedEmpty, c.closerQuoted:
		return stages.StartGuessed
	case c.presplit != nil && c.presplit.unclear:
		return stages.ParserUnclear
	case unproven != "" && !c.confirmed && c.presplit == nil:
		return unproven
	case c.queue.guessed:
		return stages.BoundaryUnplaced
	}
	return ""
}

// read runs a chunk's text through the machine.
func (c *choice) read(tokens []stages.Token, spans []stages.Span, finish stages.Finish) {
	end := finish != stages.Open
	var text []byte
	var call *stages.Span
	for i, s := range spans {
		switch {
		case s.Kind == stages.Call:
			call = &spans[i]
		case text == nil:
			text = s.Text
		default: // after a pause, a backend's parser may still call the answer reasoning
			text = append(text[:len(text):len(text)], s.Text...)
		}
	}
	if !c.hadText {
		c.readFirstText(tokens, text, finish)
	} else if c.lag > 0 && c.machine.atStart() {
		c.dropsEmptyBlock(tokens, text) // the first text was the start of a marker, but may not stay so
	}
	if c.lag > 0 {
		c.readLagged(tokens, text, call, end)
	} else {
		c.readAligned(tokens, text, call)
	}
	if end {
		c.machine.flush()
	}
	if c.lag == 0 {
		c.labelAligned(end)
	}
	c.appendPieces()
}

// readFirstText corrects the start state where the first word shows that the
// open block is not being continued.
func (c *choice) readFirstText(tokens []stages.Token, text []byte, finish stages.Finish) {
	word := bytes.TrimSpace(text)
	if c.machine.state == startInside && c.dropsSpelledCloser(tokens, text) {
		c.machine.state, c.assumedEmpty = startOutside, true
	}
	if len(word) == 0 {
		return
	}
	c.hadText = true
	if prefix := c.grammar.format.Prefix; prefix != "" {
		c.spans = append(c.spans, stages.Span{Text: []byte(prefix)})
	}
	if !c.machine.atStart() {
		return
	}
	if c.dropsEmptyBlock(tokens, text) {
		return
	}
	if strings.IndexByte(c.forced, word[0]) >= 0 {
		c.machine.state, c.confirmed, c.constrained = startOutside, c.proven, true
		return
	}
	// A parser that found the block empty sends only the answer. Ids would show its
	// closer. Without them this is a guess, which a closer or a cut-off end refutes.
	unseen := len(tokens) == 0 || isBatchWithoutIDs(tokens)
	firstOfOpenBlock := c.seen == 0 && c.machine.state == startInside
	if c.parser && !c.hiding && firstOfOpenBlock && unseen && finish != stages.Length {
		if _, marked := c.grammar.format.LeavesOpen(string(text)); !marked {
			c.machine.state, c.assumedEmpty = startOutside, true
		}
	}
}

// readCall notes a tool call that the backend parsed. It ends reasoning, unless the block goes on.
func (c *choice) readCall(call *stages.Span) {
	c.machine.interrupt(drafting)
	p := piece{Span: *call}
	if c.machine.state == drafting {
		p.before = stages.Draft
		// Without ids, the opener may have been among the last tokens that had text.
		c.queue.guessed = c.queue.guessed || c.batchWithoutIDs
	}
	c.machine.pieces = append(c.machine.pieces, p)
}

// appendPieces moves what the machine has found to the chunk's spans.
func (c *choice) appendPieces() {
	for i := range c.machine.pieces {
		p := &c.machine.pieces[i]
		if p.closes && p.before == stages.Draft && c.draft != nil {
			c.closeDraft()
		}
		if !c.holdDraft(p) {
			c.appendPiece(p)
		}
	}
	c.machine.pieces = c.machine.pieces[:0]
}

func (c *choice) appendPiece(p *piece) {
	if p.Kind == stages.Reasoning {
		c.trace.SplitBy = "proxy"
		if c.calls.open > 0 && !p.Hidden {
			c.calls.left += bytes.Count(p.Text, []byte(endTag(c.markers.Tools[0])))
		}
	}
	if p.marker != "" && p.Kind == stages.Marker && (p.closes || p.before == stages.Marker) {
		c.confirmed = true
	}
	if c.trim {
		c.spans = c.trimmer.append(c.spans, *p)
	} else {
		c.spans = append(c.spans, p.Span)
	}
}

// cutEOS takes the end-of-sequence token, which has no text, off a chunk's tokens.
func (c *choice) cutEOS(chunk *stages.Chunk) (tokens, eos []stages.Token) {
	tokens = chunk.Tokens
	if chunk.Finish != stages.Stop {
		return tokens, nil
	}
	if len(tokens) == 0 {
		return nil, c.takeBackTextless()
	}
	last := len(tokens) - 1
	if len(chunk.Spans) > 0 && c.lag == 0 {
		text := chunk.Spans[len(chunk.Spans)-1].Text
		onlyToken := len(text) > 0 && last == 0
		endsText := len(tokens[last].Text) > 0 && bytes.HasSuffix(text, tokens[last].Text)
		if onlyToken || endsText {
			return tokens, nil // it has text
		}
	}
	return tokens[:last], tokens[last:]
}

// takeBackTextless returns the last token if it is waiting for text that will
// not come, as on a backend whose finish has a chunk of its own.
func (c *choice) takeBackTextless() []stages.Token {
	q, a := &c.queue, &c.aligner
	if len(q.waiting()) == 0 || c.lag > 0 && c.eosWithFinish && c.presplit == nil {
		return nil
	}
	if c.presplit == nil && c.lag == 0 {
		last, start := &a.groups[len(a.groups)-1], a.start
		if len(a.groups) > 1 {
			start = a.groups[len(a.groups)-2].end
		}
		if last.end > start {
			return nil
		}
		last.tokens--
	}
	eos := []stages.Token{q.tokens[len(q.tokens)-1]}
	q.tokens, q.checked = q.tokens[:len(q.tokens)-1], 0
	return eos
}

// finish ends the choice, or pauses it.
func (c *choice) finish(chunk *stages.Chunk, eos []stages.Token, natural bool) {
	inside := c.machine.kind() == stages.Reasoning
	if c.presplit != nil {
		inside = c.presplit.inside
	}
	if chunk.Inside = inside; c.draft != nil && c.draft.state == undecidedDraft {
		c.endDraft(natural)
	}
	c.queue.label(len(c.queue.waiting()), c.machine.kind())
	c.queue.push(eos...)
	// It is shown only after an answer's token, in case it was no end token after all.
	if inside || !c.queue.answered {
		c.queue.label(len(eos), stages.Marker)
	} else {
		c.queue.label(len(eos), stages.Answer)
	}
	if c.parser && c.presplit == nil && c.belief.Start.Inside && !c.confirmed && c.hadText && chunk.Finish == stages.Stop {
		c.queue.guessed = true // the parser sent no reasoning, so it saw a closer that the proxy did not
	}
	if inside && chunk.Finish == stages.Stop {
		// The end token may have come with the last text, or what was taken for it
		// may be that of a stop string that the backend does not name.
		mayBeInText := len(eos) == 0 && c.lastStep > 1
		mayBeStopString := len(eos) > 0 && c.stops && (c.unnamedStops || eos[0].ID == stages.Unknown)
		if mayBeInText || mayBeStopString {
			c.queue.guessed = true
		}
		if c.machine.tools && c.presplit == nil {
			c.backend.Notice("a reply to a request with tools ended without closing its reasoning; " +
				"if the backend's tool parser removes the closing marker, turn on its reasoning parser too")
		}
	}

	c.spans = c.trimmer.release(c.spans, chunk.Finish != stages.Cut && len(chunk.Note) == 0)
	if chunk.Finish == stages.Pause {
		if len(chunk.Note) > 0 {
			c.spans = append(c.spans, stages.Span{Kind: stages.Reasoning, Text: chunk.Note})
		}
		c.presplit, c.resumed, c.confirmed, c.hadText = nil, true, true, true
		c.aligner, c.lagged = aligner{}, lagged{}
		c.machine.state, c.trimmer.afterCloser = closed, true
	}
}

// isAligned reports whether the text and the tokens passed on so far end together.
// After several tokens at once they may not: the last can be half a character, or
// a closer that the backend removed.
func (c *choice) isAligned(step int) bool {
	if len(c.queue.waiting()) > 0 || step != 1 || len(c.spans) == 0 {
		return false
	}
	if c.presplit != nil {
		return c.presplit.guard.size == 0
	}
	holdsText := c.machine.held.Len()+c.trimmer.trailing.Len() > 0 || c.machine.state == drafting
	return c.lag == 0 && c.aligner.start == c.aligner.fed && !holdsText
}

func (c *choice) mayLookUp(boundaries int) bool {
	c.lookups += boundaries
	return c.lookups <= maxLookups
}

// isBatchWithoutIDs reports whether several tokens came at once without ids, so that a
// marker could be among them unseen.
func isBatchWithoutIDs(tokens []stages.Token) bool {
	return len(tokens) > 1 && tokens[len(tokens)-1].ID == stages.Unknown
}
