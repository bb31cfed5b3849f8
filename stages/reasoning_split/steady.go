package reasoningsplit

import "thinkwire/stages"

// Nearly every chunk is one token of plain text in the middle of the reasoning
// or of the answer. Labelling those in place leaves the machine, the trimmer and
// the queue untouched, which a proxy with hundreds of streams has to fetch from
// memory for each event.

// isMidText reports whether plain text would now pass through as it is.
func (c *choice) isMidText() bool {
	if c.machine.isSpecial != nil || !c.hadText {
		return false
	}
	switch t := &c.trimmer; c.machine.state {
	case thinking:
		return c.trace.SplitBy != "" && (!c.trim || t.inBlock)
	case answering:
		return !c.trim || !t.inBlock && !t.afterCloser
	}
	return false
}

// labelPlain labels a chunk that can change nothing, and reports whether it was one.
func (c *choice) labelPlain(chunk *stages.Chunk) bool {
	if len(chunk.Spans) != 1 || len(chunk.Tokens) != 1 || chunk.Finish != stages.Open {
		return false
	}
	span, token, s := &chunk.Spans[0], &chunk.Tokens[0], &c.grammar.states[c.machine.state]
	if span.Kind != stages.Answer || len(span.Text) == 0 || token.Dropped || c.vocabulary.markerOf(token) != "" {
		return false
	}
	for _, b := range span.Text {
		if s.first[b] {
			return false
		}
	}
	if last := span.Text[len(span.Text)-1]; s.kind == stages.Reasoning && (last == '\n' || last == '\r') {
		return false
	}
	span.Kind, token.Kind, token.Guess = s.kind, s.kind, false
	chunk.Aligned, chunk.Doubt = true, c.doubt
	c.seen++
	c.queue.answered = s.kind == stages.Answer
	return true
}
