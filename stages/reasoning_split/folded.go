package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
)

// A missedCloser stands in for a server's parser of whole replies, where the proxy has asked for a stream
// in place of one. That parser goes by the text, but the one for streams goes by ids: it takes a closer
// in ordinary tokens for more reasoning, and so the answer too. A missedCloser holds the reasoning
// from such a closer on. If the block never ends otherwise, it ended there.
type missedCloser struct {
	text   []byte
	tokens []stages.Token
	found  bool // text has the closer
}

func (m *missedCloser) filter(chunk *stages.Chunk, closer string) {
	reasoning := textOf(chunk.Spans, stages.Reasoning)
	if len(m.text) == 0 && bytes.IndexByte(reasoning, closer[0]) < 0 {
		return
	}
	from := max(len(m.text)-len(closer), 0)
	m.text = append(m.text, reasoning...)
	for _, token := range chunk.Tokens {
		m.tokens = append(m.tokens, cloneToken(token))
	}
	m.found = m.found || bytes.Contains(m.text[from:], []byte(closer))
	others := slices.DeleteFunc(chunk.Spans, func(s stages.Span) bool { return s.Kind == stages.Reasoning })
	if len(others) == 0 && chunk.Finish == stages.Open && (m.found || endsWithPartOf(m.text, closer)) {
		chunk.Spans, chunk.Tokens, chunk.Held, chunk.Kept = nil, nil, len(m.text), len(m.tokens)*entrySize
		return
	}
	var answer []byte
	if len(others) == 0 {
		m.text, answer, _ = bytes.Cut(m.text, []byte(closer))
	}
	spans := slices.DeleteFunc([]stages.Span{{Kind: stages.Reasoning, Text: m.text}, {Text: answer}}, func(s stages.Span) bool { return len(s.Text) == 0 })
	chunk.Spans, chunk.Tokens, *m = slices.Concat(spans, others), m.tokens, missedCloser{}
}

func endsWithPartOf(text []byte, marker string) bool {
	for n := min(len(text), len(marker)-1); n > 0; n-- {
		if string(text[len(text)-n:]) == marker[:n] {
			return true
		}
	}
	return false
}
