package chat

import (
	"bytes"
	"unique"

	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A rewriteRule is the rewriting of one plain token's event, kept for the next. Nearly
// every event of a stream differs from the one before only in its text and a few
// numbers. Such an event still goes through the filters, and if they label it
// alike, its JSON need not be located and patched again. A [translator] uses only
// the half that reads.
//
// The reply's id and time are slots too, so streams of one shape share a rule,
// and it stays in the CPU's cache.
type rewriteRule struct {
	given, sent pattern

	choice, cached int
	inField        bool // the backend sends the text as reasoning
	// If the text is a piece of a call's arguments, these are the rest of its tool_calls.
	beforeText, afterText string
	label                 label
}

// fastPath is a stream's use of them.
type fastPath struct {
	rule      unique.Handle[rewriteRule] // the last one, kept so that making it again allocates nothing
	ruleHolds bool
	missed    bool  // the last event fitted the rule, but was labelled otherwise
	hadPlain  bool  // a plain token has been sent
	unused    uint8 // rules in a row that no event has fitted, and then the events sat out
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

// A label is what the filters made of a plain token: its text is shown as that kind, or nothing is.
type label struct {
	kind   stages.Kind
	hidden bool
	place  redact.Place // of a hidden one
}

// labelOf reports whether the filters did no more to text than label it, hide it or hold it.
func (w *patcher) labelOf(c *stages.Chunk, text []byte) (_ label, isPlain bool) {
	if c == nil || c.Finish != stages.Open {
		return label{}, false
	}
	for i := range c.Tokens {
		if c.Tokens[i].Logprob != nil {
			return label{}, false
		}
	}
	for i := range c.Spans {
		if s := &c.Spans[i]; !s.Hidden || s.Parsed != nil { // even a hidden call takes a number
			isText := !s.Hidden && (s.Kind == stages.Answer || s.Kind == stages.Reasoning)
			return label{kind: s.Kind}, isText && len(c.Spans) == 1 && bytes.Equal(s.Text, text)
		}
	}
	return label{hidden: true, place: w.run.Place(c)}, true
}

// rewriteByRule rewrites an event by the rule, if it can. If it gives up after the
// filters have seen the event, it leaves their chunk for [patcher.filter].
func (w *patcher) rewriteByRule(dst, event []byte) (_ []byte, ok bool) {
	d, text := w.readByRule(event)
	if d == nil {
		w.ruleHolds = false // this event may change how the next is rewritten
		return dst, false
	}
	c := w.run.Filter(d)
	if label, isPlain := w.labelOf(c, text); !isPlain || label != w.fitted.label {
		// The rule outlasts one odd token, such as a false start of a marker.
		w.ruleHolds = (!w.missed || !isPlain) && c != nil && c.Finish == stages.Open
		w.filtered, w.missed = c, true
		return dst, false
	}
	w.missed = false
	return w.fitted.sent.fill(dst, &w.found), true
}

// readByRule returns nil unless the event fits the rule.
func (w *reader) readByRule(event []byte) (d *reply.Delta, text []byte) {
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

	d, w.unused = w.run.Next(s.choice), 0
	switch {
	case s.beforeText != "":
		w.scratch = append(append(append(w.scratch, s.beforeText...), found[textSlot]...), s.afterText...)
		d.Call, d.Calls = true, w.scratch
	case s.inField:
		d.Reasoning = text
	default:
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
