package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
)

// A replayBuffer is a copy of what the backend sent for a choice, so that it can be read again.
type replayBuffer struct {
	text   []byte
	tokens []stages.Token
	chunks []bufferedChunk
	size   int // bytes of text, logprobs and calls
}

// A bufferedChunk says where a chunk's text and tokens end, and has the backend's calls in it.
type bufferedChunk struct {
	text, tokens int
	call         *stages.Span
}

// entrySize is what a token or a chunk in a list counts for in [stages.Chunk.Kept]. It is
// less than it takes, as what is counted gets room for several copies.
const entrySize = 24

func (buf *replayBuffer) entries() int { return len(buf.tokens) + len(buf.chunks) }

// textWith returns the text so far and that of chunk, which it does not keep.
func (buf *replayBuffer) textWith(chunk *stages.Chunk) []byte {
	text := textOf(chunk.Spans, stages.Answer)
	if len(buf.text) == 0 {
		return text
	}
	buf.text = slices.Grow(buf.text, len(text)) // add uses the same room
	return append(buf.text, text...)
}

func (buf *replayBuffer) add(chunk *stages.Chunk) {
	text := textOf(chunk.Spans, stages.Answer)
	buf.text, buf.size = append(buf.text, text...), buf.size+len(text)
	for _, token := range chunk.Tokens {
		buf.tokens, buf.size = append(buf.tokens, cloneToken(token)), buf.size+len(token.Logprob)
	}
	s := bufferedChunk{text: len(buf.text), tokens: len(buf.tokens)}
	if i := slices.IndexFunc(chunk.Spans, isBackendCall); i >= 0 {
		s.call = new(cloneSpan(chunk.Spans[i]))
		buf.size += len(s.call.Parsed)
	}
	buf.chunks = append(buf.chunks, s)
}

// markSent keeps all tokens but the last few, which are still held, from being sent again.
func (buf *replayBuffer) markSent(held int) {
	for i := range max(len(buf.tokens)-held, 0) {
		buf.tokens[i].Hidden = true
	}
}

// replay runs the kept chunks and then last through filter, and leaves all of the result in last.
func (buf *replayBuffer) replay(filter stages.Filter, last *stages.Chunk) {
	if len(buf.chunks) == 0 {
		filter(last)
		return
	}
	var spans []stages.Span
	var tokens []stages.Token
	var from bufferedChunk
	for _, s := range buf.chunks {
		chunk := stages.Chunk{Choice: last.Choice, Tokens: slices.Clone(buf.tokens[from.tokens:s.tokens])}
		if s.text > from.text {
			chunk.Spans = append(chunk.Spans, stages.Span{Text: buf.text[from.text:s.text:s.text]})
		}
		if from = s; s.call != nil {
			chunk.Spans = append(chunk.Spans, *s.call)
		}
		filter(&chunk)
		for _, span := range chunk.Spans {
			spans = append(spans, cloneSpan(span))
		}
		for _, token := range chunk.Tokens {
			tokens = append(tokens, cloneToken(token))
		}
	}
	filter(last)
	last.Spans, last.Tokens = append(spans, last.Spans...), append(tokens, last.Tokens...)
}

// cloneToken and cloneSpan return a copy that borrows nothing.
func cloneToken(buf stages.Token) stages.Token {
	buf.Text, buf.Logprob = bytes.Clone(buf.Text), bytes.Clone(buf.Logprob)
	return buf
}

func cloneSpan(s stages.Span) stages.Span {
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
