package chat

import (
	"bytes"
	"unique"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A stencil is the rewriting of one plain token's event, kept for the next. Nearly
// every event of a stream differs from the one before only in its text and a few
// numbers. Such an event still goes through the filters, and if they label it
// alike, its JSON need not be located and patched again.
//
// The reply's id and time are blanks too, so streams of one shape share a stencil,
// and it stays in the CPU's cache.
type stencil struct {
	given, sent form

	choice, cached int
	inField        bool // the backend sends the text as reasoning
	label          label
}

// stencils is a stream's use of them.
type stencils struct {
	stencil      unique.Handle[stencil] // the last one, kept so that making it again allocates nothing
	stencilHolds bool
	hadPlain     bool  // a plain token has been sent
	unused       uint8 // stencils in a row that no event has fitted, and then the events sat out
}

// sitsOut reports whether to cut no stencil from this event, because the last ones
// were of no use. The count wraps around, so the stream is tried again later.
func (s *stencils) sitsOut() bool {
	if s.unused < maxUnused {
		return false
	}
	s.unused++
	return true
}

// A label is what the filters made of a plain token.
type label struct {
	kind   stages.Kind
	hidden bool
}

// labelOf reports whether the filters did no more to text than label it.
func labelOf(c *stages.Chunk, text []byte) (_ label, isPlain bool) {
	if c == nil || len(c.Spans) != 1 || c.Finish != stages.Open {
		return label{}, false
	}
	for i := range c.Tokens {
		if c.Tokens[i].Logprob != nil {
			return label{}, false
		}
	}
	span := &c.Spans[0]
	isText := span.Kind == stages.Answer || span.Kind == stages.Reasoning
	return label{span.Kind, span.Hidden}, isText && bytes.Equal(span.Text, text)
}

// stamp rewrites an event by the stencil, if it can. If it gives up after the
// filters have seen the event, it leaves their chunk for [rewriter.filter].
func (w *rewriter) stamp(dst, event []byte) (_ []byte, ok bool) {
	d, text := w.readByStencil(event)
	if d == nil {
		return dst, false
	}
	w.unused = 0
	c := w.run.Filter(d)
	if label, isPlain := labelOf(c, text); !isPlain || label != w.fitted.label {
		w.filtered = c
		return dst, false
	}
	return w.fitted.sent.fill(dst, &w.found), true
}

// readByStencil returns nil unless the event fits the stencil.
func (w *rewriter) readByStencil(event []byte) (d *reply.Delta, text []byte) {
	if !w.stencilHolds {
		return nil, nil
	}
	w.fitted, w.found = w.stencil.Value(), entries{}
	s, found := &w.fitted, &w.found
	if !s.given.read(event, found) || found[replyIDBlank] != nil && sse.Check(found[replyIDBlank], 0) != nil {
		return nil, nil
	}
	quoted, _ := w.spare.Load(found[textBlank], 0) // what is no JSON has no text
	if text = quoted.Text(); len(text) == 0 {
		return nil, nil
	}

	d = w.run.Next(s.choice)
	if s.inField {
		d.Reasoning = text
	} else {
		d.Answer = text
	}
	if found[tokenBlank] != nil {
		d.IDs = append(d.IDs, int32(found.count(tokenBlank)))
	}
	d.Total, d.Counted = found.count(totalBlank), found.count(countedBlank)
	d.Prompt, d.Cached = found.count(promptBlank), s.cached
	return d, text
}

// filter runs d through the filters, unless stamp has done so.
func (w *rewriter) filter(d *reply.Delta) *stages.Chunk {
	if c := w.filtered; c != nil {
		w.filtered = nil
		return c
	}
	return w.run.Filter(d)
}
