package reasoningsplit

import (
	"bytes"
	"slices"
	"unicode"

	"thinkwire/stages"
)

// A wholeParser stands in for a server's parser of whole replies, where the proxy has asked for a stream
// in place of one. That parser goes by the text, but the one for streams goes by ids: it takes a closer
// in ordinary tokens for more reasoning, and a repeated closer for the answer.
type wholeParser struct {
	// The reasoning from what may be a closer on, and its tokens.
	thought []byte
	tokens  []stages.Token
	closed  bool // thought has the closer

	reasoned, answered bool
	lead               []byte // the answer's start, while it may be a closer
}

func (p *wholeParser) filter(chunk *stages.Chunk, c *choice) {
	reasoning := textOf(chunk.Spans, stages.Reasoning)
	p.reasoned = p.reasoned || len(reasoning) > 0
	if closer := c.markers.Close[0]; len(p.thought) > 0 || bytes.IndexByte(reasoning, closer[0]) >= 0 {
		p.findCloser(chunk, c, reasoning, closer)
	}
	if p.reasoned && !p.answered {
		p.dropRepeatedClosers(chunk, c.markers.Close[0])
	}
}

// findCloser holds the reasoning from a closer on, until the server's parser or the reply ends the block.
func (p *wholeParser) findCloser(chunk *stages.Chunk, c *choice, reasoning []byte, closer string) {
	from := max(len(p.thought)-len(closer), 0)
	p.thought = append(p.thought, reasoning...)
	for _, token := range chunk.Tokens {
		p.tokens = append(p.tokens, cloneToken(token))
	}
	p.closed = p.closed || bytes.Contains(p.thought[from:], []byte(closer))
	others := slices.DeleteFunc(chunk.Spans, func(s stages.Span) bool { return s.Kind == stages.Reasoning })
	if len(others) == 0 && chunk.Finish == stages.Open && (p.closed || endsWithPartOf(p.thought, closer)) {
		chunk.Spans, chunk.Tokens, chunk.Held, chunk.Kept = nil, nil, len(p.thought), len(p.tokens)*entrySize
		return
	}
	var answer []byte
	// If the block also ended later, either reading may be right, and hiding takes the safe one.
	if p.closed && (len(others) == 0 || !c.hiding) {
		p.thought, answer, _ = bytes.Cut(p.thought, []byte(closer))
		if slices.ContainsFunc(p.tokens, func(t stages.Token) bool { return c.vocabulary.markerOf(&t) == closer }) {
			answer = append(answer, closer...) // the parser took it out, but it is the answer's
			c.queue.guessed = true             // the ids alone would end the block there
		}
		if len(others) > 0 && others[0].Kind == stages.Answer {
			answer, others = append(answer, others[0].Text...), others[1:]
		}
	}
	spans := slices.DeleteFunc([]stages.Span{{Kind: stages.Reasoning, Text: p.thought}, {Text: answer}}, isEmpty)
	chunk.Spans, chunk.Tokens = slices.Concat(spans, others), p.tokens
	p.thought, p.tokens, p.closed = nil, nil, false
}

func isEmpty(s stages.Span) bool { return len(s.Text) == 0 && s.Kind != stages.Call }

// dropRepeatedClosers takes closers off the start of the answer.
func (p *wholeParser) dropRepeatedClosers(chunk *stages.Chunk, closer string) {
	at := slices.IndexFunc(chunk.Spans, func(s stages.Span) bool { return s.Kind == stages.Answer })
	if at < 0 && len(p.lead) == 0 {
		return
	} else if at < 0 {
		at, chunk.Spans = len(chunk.Spans), append(chunk.Spans, stages.Span{})
	}
	text := append(p.lead, chunk.Spans[at].Text...)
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
	chunk.Spans[at].Text = text
	chunk.Spans = slices.DeleteFunc(chunk.Spans, isEmpty)
}

func endsWithPartOf(text []byte, marker string) bool {
	for n := min(len(text), len(marker)-1); n > 0; n-- {
		if string(text[len(text)-n:]) == marker[:n] {
			return true
		}
	}
	return false
}
