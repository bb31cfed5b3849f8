package reasoningsplit

import "thinkwire/stages"

// A fastPath is what it takes to label one token of plain text in the middle of the
// reasoning or of the answer, which is nearly every chunk. Doing that in place
// leaves the machine, the trimmer and the queue untouched, which a proxy with
// hundreds of streams has to fetch from memory for each event.
type fastPath struct {
	fastState    *state // the machine's, or nil unless such a token would pass through as it is
	markerTokens markerTokens
	doubt        stages.Doubt
	seen         int // tokens in earlier chunks
}

// updateFastPath runs after each chunk that took the slow path.
func (c *choice) updateFastPath(chunk *stages.Chunk) {
	c.fastState, c.markerTokens, c.doubt = nil, c.vocabulary.markerTokens, chunk.Doubt
	if chunk.Aligned && c.presplit == nil && c.isMidText() {
		c.fastState = &c.grammar.states[c.machine.state]
	}
}

// isMidText reports whether plain text would now pass through as it is.
func (c *choice) isMidText() bool {
	if c.machine.isSpecial != nil || !c.hadText {
		return false
	}
	switch t := &c.trimmer; c.machine.state {
	case thinking:
		return !c.queue.answered && c.trace.SplitBy != "" && (!c.trim || t.inBlock)
	case answering:
		return c.queue.answered && (!c.trim || !t.inBlock && !t.afterCloser)
	}
	return false
}

// labelFast labels a chunk that can change nothing, and reports whether it was one.
func (c *fastPath) labelFast(chunk *stages.Chunk) bool {
	if c.fastState == nil || len(chunk.Spans) != 1 || len(chunk.Tokens) != 1 || chunk.Finish != stages.Open {
		return false
	}
	span, token, s := &chunk.Spans[0], &chunk.Tokens[0], c.fastState
	if span.Kind != stages.Answer || len(span.Text) == 0 || token.Dropped || c.markerTokens.markerOf(token) != "" {
		return false
	}
	for _, b := range span.Text {
		if s.markers.Begins(b) {
			return false
		}
	}
	if last := span.Text[len(span.Text)-1]; s.kind == stages.Reasoning && (last == '\n' || last == '\r') {
		return false
	}
	span.Kind, token.Kind, token.Guess = s.kind, s.kind, false
	chunk.Aligned, chunk.Doubt = true, c.doubt
	c.seen++
	return true
}
