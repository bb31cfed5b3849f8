package reasoningsplit

import (
	"bytes"

	"thinkwire/stages"
	"thinkwire/stages/internal/holdback"
)

const lineBreaks = "\r\n"

// A trimmer hides the line breaks at both ends of a block and after its closer.
// They keep their kind, so they are still counted.
type trimmer struct {
	inBlock     bool // the block has had text other than line breaks
	afterCloser bool
	trailing    holdback.Buffer
}

func (t *trimmer) append(spans []stages.Span, p piece) []stages.Span {
	if p.Kind == stages.Reasoning {
		return t.appendReasoning(spans, p.Span)
	}
	spans = t.endBlock(spans)
	t.afterCloser = t.afterCloser || p.closes
	if t.afterCloser && p.Kind != stages.Marker && !p.Hidden && len(p.Text) > 0 {
		spans, p.Text = hideLeading(spans, p.Span)
		if len(p.Text) == 0 {
			return spans
		}
		t.afterCloser = false
	}
	return append(spans, p.Span)
}

func (t *trimmer) appendReasoning(spans []stages.Span, s stages.Span) []stages.Span {
	if s.Hidden {
		return append(spans, s)
	}
	if !t.inBlock {
		spans, s.Text = hideLeading(spans, s)
		t.inBlock = len(s.Text) > 0
	}
	body := len(bytes.TrimRight(s.Text, lineBreaks))
	text := t.trailing.Join(s.Text)
	if body == 0 {
		t.trailing.Hold(text)
		return spans
	}
	body += len(text) - len(s.Text)
	t.trailing.Hold(text[body:])
	return append(spans, stages.Span{Kind: stages.Reasoning, Text: text[:body]})
}

func (t *trimmer) endBlock(spans []stages.Span) []stages.Span {
	t.inBlock = false
	return t.release(spans, true)
}

// release lets go of the line breaks that might have ended the block.
func (t *trimmer) release(spans []stages.Span, hidden bool) []stages.Span {
	if t.trailing.Len() == 0 {
		return spans
	}
	return append(spans, stages.Span{Kind: stages.Reasoning, Hidden: hidden, Text: t.trailing.Take()})
}

func hideLeading(spans []stages.Span, s stages.Span) (_ []stages.Span, rest []byte) {
	rest = bytes.TrimLeft(s.Text, lineBreaks)
	if n := len(s.Text) - len(rest); n > 0 {
		spans = append(spans, stages.Span{Kind: s.Kind, Hidden: true, Text: s.Text[:n]})
	}
	return spans, rest
}
