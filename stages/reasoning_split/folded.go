package reasoningsplit

import (
	"bytes"
	"slices"
	"unicode"

	"thinkwire/stages"
)

// A wholeParser stands in for a server's parser of whole replies, where the proxy has asked for a stream
// in place of one. That parser goes by the text, but the one for streams goes by ids: it takes a closer
// in ordinary tokens for more reasoning, and a repeated closer for the answer. The repeat is dropped
// from other replies too.
type wholeParser struct {
	// The reasoning from what may be a closer on, and its tokens.
	thought []byte
	tokens  []stages.Token
	closed  bool // thought has the closer

	reasoned, answered bool
	lead               []byte // the answer's start, while it may be a closer
}

func (p *wholeParser) filter(chunk *stages.Chunk, c *choice) {
	reasoning, closer := textOf(chunk.Spans, stages.Reasoning), c.markers.Close[0]
	if len(reasoning) > 0 || c.presplit != nil {
		p.reasoned, c.parser = true, true // all of it may be held, and prove to be the closer
	}
	if c.folded && (len(p.thought) > 0 || bytes.IndexByte(reasoning, closer[0]) >= 0) && !p.hold(chunk, reasoning, closer) {
		p.release(chunk, c, closer)
	}
	// After a call, a closer shows that it was drafted in the thought.
	p.answered = p.answered || len(p.lead) == 0 && slices.ContainsFunc(chunk.Spans, isBackendCall)
	if p.reasoned && !p.answered {
		p.dropRepeatedClosers(chunk, closer)
	}
}

// hold takes the reasoning and the tokens out of chunk, and reports whether to keep them: from
// a closer on, until the server's parser or the reply ends the block.
func (p *wholeParser) hold(chunk *stages.Chunk, reasoning []byte, closer string) bool {
	from := max(len(p.thought)-len(closer), 0)
	p.thought = append(p.thought, reasoning...)
	for _, token := range chunk.Tokens {
		p.tokens = append(p.tokens, cloneToken(token))
	}
	p.closed = p.closed || bytes.Contains(p.thought[from:], []byte(closer))
	chunk.Spans, chunk.Tokens = slices.DeleteFunc(chunk.Spans, func(s stages.Span) bool { return s.Kind == stages.Reasoning }), nil
	if len(chunk.Spans) > 0 || chunk.Finish != stages.Open || !p.closed && !endsWithPartOf(p.thought, closer) {
		return false
	}
	chunk.Held, chunk.Kept = len(p.thought), len(p.tokens)*entrySize
	return true
}

// release puts what is held back into chunk, split at the closer.
func (p *wholeParser) release(chunk *stages.Chunk, c *choice, closer string) {
	later := chunk.Spans
	hasCloserID := slices.ContainsFunc(p.tokens, func(t stages.Token) bool { return c.vocabulary.markerOf(&t) == closer })
	mayBeQuoted := hasCloserID || len(later) > 0 // the block also ended later
	var answer []byte
	if p.closed && (!mayBeQuoted || !c.hiding) {
		p.thought, answer, _ = bytes.Cut(p.thought, []byte(closer))
		c.queue.guessed = true // the ids alone would not end the block there
		if hasCloserID {
			answer = append(answer, closer...) // the parser took it out, but it is the answer's
		}
		if len(later) > 0 && later[0].Kind == stages.Answer {
			answer, later = append(answer, later[0].Text...), later[1:]
		}
	}
	spans := []stages.Span{{Kind: stages.Reasoning, Text: p.thought}} // if empty, it still shows that the server splits
	if len(answer) > 0 {
		spans = append(spans, stages.Span{Text: answer})
	}
	chunk.Spans, chunk.Tokens = slices.Concat(spans, later), p.tokens
	p.thought, p.tokens, p.closed = nil, nil, false
}

// dropRepeatedClosers takes closers off the start of the answer.
func (p *wholeParser) dropRepeatedClosers(chunk *stages.Chunk, closer string) {
	at := slices.IndexFunc(chunk.Spans, func(s stages.Span) bool { return s.Kind == stages.Answer })
	if at < 0 && len(p.lead) == 0 {
		return
	} else if at < 0 {
		at, chunk.Spans = len(chunk.Spans), append(chunk.Spans, stages.Span{})
	}
	text := chunk.Spans[at].Text // which can be a whole answer
	if len(p.lead) > 0 {
		text = slices.Concat(p.lead, text)
	}
	lead := bytes.TrimLeftFunc(text, unicode.IsSpace)
	for bytes.HasPrefix(lead, []byte(closer)) {
		text = lead[len(closer):]
		lead = bytes.TrimLeftFunc(text, unicode.IsSpace)
	}
	if _, mayClose := beginsWith(lead, []string{closer}); mayClose && chunk.Finish == stages.Open {
		text, p.lead = text[:len(text)-len(lead)], bytes.Clone(lead)
	} else {
		p.lead, p.answered = nil, true
	}
	if chunk.Spans[at].Text = text; len(text) == 0 {
		chunk.Spans = slices.Delete(chunk.Spans, at, at+1)
	}
}

func endsWithPartOf(text []byte, marker string) bool {
	for n := min(len(text), len(marker)-1); n > 0; n-- {
		if string(text[len(text)-n:]) == marker[:n] {
			return true
		}
	}
	return false
}
