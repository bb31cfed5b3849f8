package chat

import (
	"bytes"
	"unique"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A rule is the rewriting of one plain token's event, kept for the next. Nearly
// every event of a stream differs from the one before only in its text and a few
// numbers. Such an event still goes through the filters, and if they label it
// alike, its JSON need not be choiceParts and patched again.
//
// The reply's id and time are slots too, so streams of one shape share a rule,
// and it stays in the CPU's cache.
type rewriteRule struct {
	given, sent pattern

	choice, cached int
	inField        bool // the backend sends the text as reasoning
	label          label
}

// fastPath is a stream's use of them.
type fastPath struct {
	rule      unique.Handle[rewriteRule] // the last one, kept so that making it again allocates nothing
	ruleHolds bool
	hadPlain  bool  // a plain token has been sent
	unused    uint8 // fastPath in a row that no event has fitted, and then the events sat out
}

// sitsOut reports whether to cut no rule from this event, because the last ones
// were of no use. The count wraps around, so the stream is tried again later.
func (s *fastPath) sitsOut() bool {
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

// rewriteByRule rewrites an event by the rule, if it can. If it gives up after the
// filters have seen the event, it leaves their chunk for [patcher.filter].
func (w *patcher) rewriteByRule(dst, event []byte) (_ []byte, ok bool) {
	d, text := w.readByRule(event)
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

// readByRule returns nil unless the event fits the rule.
func (w *patcher) readByRule(event []byte) (d *reply.Delta, text []byte) {
	if !w.ruleHolds {
		return nil, nil
	}
	w.fitted, w.found = w.rule.Value(), slotValues{}
	s, found := &w.fitted, &w.found
	if !s.given.read(event, found) || found[replyIDSlot] != nil && sse.Check(found[replyIDSlot], 0) != nil {
		return nil, nil
	}
	quoted, _ := w.spare.Load(found[textSlot], 0) // what is no JSON has no text
	if text = quoted.Text(); len(text) == 0 {
		return nil, nil
	}

	d = w.run.Next(s.choice)
	if s.inField {
		d.Reasoning = text
	} else {
		d.Answer = text
	}
	if found[tokenSlot] != nil {
		d.IDs = append(d.IDs, int32(found.count(tokenSlot)))
	}
	d.Total, d.Counted = found.count(totalSlot), found.count(countedSlot)
	d.Prompt, d.Cached = found.count(promptSlot), s.cached
	return d, text
}

// filter runs d through the filters, unless rewriteByRule has done so.
func (w *patcher) filter(d *reply.Delta) *stages.Chunk {
	if c := w.filtered; c != nil {
		w.filtered = nil
		return c
	}
	return w.run.Filter(d)
}
