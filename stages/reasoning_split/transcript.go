package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
)

// A transcript is a copy of what the backend sent for a choice, so that it can be read again.
type transcript struct {
	text   []byte
	tokens []stages.Token
	steps  []step
	size   int // bytes of text, logprobs and calls
}

// A step is one chunk: where its text and tokens end, and the backend's calls in it.
type step struct {
	text, tokens int
	call         *stages.Span
}

// with returns the text so far and that of chunk, which it does not keep.
func (t *transcript) with(chunk *stages.Chunk) []byte {
	text := textOf(chunk.Spans, stages.Answer)
	if len(t.text) == 0 {
		return text
	}
	t.text = slices.Grow(t.text, len(text)) // add uses the same room
	return append(t.text, text...)
}

func (t *transcript) add(chunk *stages.Chunk) {
	text := textOf(chunk.Spans, stages.Answer)
	t.text, t.size = append(t.text, text...), t.size+len(text)
	for _, token := range chunk.Tokens {
		t.tokens, t.size = append(t.tokens, own(token)), t.size+len(token.Logprob)
	}
	s := step{text: len(t.text), tokens: len(t.tokens)}
	if i := slices.IndexFunc(chunk.Spans, isBackendCall); i >= 0 {
		s.call = new(ownSpan(chunk.Spans[i]))
		t.size += len(s.call.Parsed)
	}
	t.steps = append(t.steps, s)
}

// markSent keeps all tokens but the last few, which are still held, from being sent again.
func (t *transcript) markSent(held int) {
	for i := range max(len(t.tokens)-held, 0) {
		t.tokens[i].Hidden = true
	}
}

// replay runs the kept chunks and then last through filter, and leaves all of the result in last.
func (t *transcript) replay(filter stages.Filter, last *stages.Chunk) {
	if len(t.steps) == 0 {
		filter(last)
		return
	}
	var spans []stages.Span
	var tokens []stages.Token
	var from step
	for _, s := range t.steps {
		chunk := stages.Chunk{Choice: last.Choice, Tokens: slices.Clone(t.tokens[from.tokens:s.tokens])}
		if s.text > from.text {
			chunk.Spans = append(chunk.Spans, stages.Span{Text: t.text[from.text:s.text:s.text]})
		}
		if from = s; s.call != nil {
			chunk.Spans = append(chunk.Spans, *s.call)
		}
		filter(&chunk)
		for _, span := range chunk.Spans {
			spans = append(spans, ownSpan(span))
		}
		for _, token := range chunk.Tokens {
			tokens = append(tokens, own(token))
		}
	}
	filter(last)
	last.Spans, last.Tokens = append(spans, last.Spans...), append(tokens, last.Tokens...)
}

// own and ownSpan return a copy that borrows nothing.
func own(t stages.Token) stages.Token {
	t.Text, t.Logprob = bytes.Clone(t.Text), bytes.Clone(t.Logprob)
	return t
}

func ownSpan(s stages.Span) stages.Span {
	s.Text, s.Parsed = bytes.Clone(s.Text), bytes.Clone(s.Parsed)
	return s
}

// textOf returns the text of a kind among spans as the backend sent them: it has at most one of each.
func textOf(spans []stages.Span, kind stages.Kind) []byte {
	for i := range spans {
		if spans[i].Kind == kind {
			return spans[i].Text
		}
	}
	return nil
}
