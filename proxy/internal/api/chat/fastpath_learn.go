package chat

import (
	"bytes"
	"cmp"
	"slices"
	"unique"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

const (
	// maxRuleEvent bounds an event of which a stream keeps a copy.
	maxRuleEvent = 1 << 10
	// maxUnused is how often in 256 events to try with a backend whose events all differ.
	maxUnused = 8

	dataField = "data: "
)

// A plainToken is an event's only token, with nothing beside it that the reader
// keeps track of. Its text is absent for any other event.
type plainToken struct {
	message, text, ids sse.Value
	calls              sse.Value // if the text is a piece of a call's arguments
	delta              *reply.Delta
	label              label
}

// findPlain looks at an event's only choice, before that is edited.
func (w *reader) findPlain(root sse.Value, at *choiceParts, d *reply.Delta) plainToken {
	switch {
	case w.ruleHolds, w.expected > 1, w.raw, w.sitsOut():
		return plainToken{}
	case w.hasIDs, len(d.IDs) > 1, len(d.IDs) != at.ids.CountsLen(), len(d.Logprobs) > 0:
		return plainToken{}
	case root.Get("prompt_token_ids").IsArray(), at.choice.Get("prompt_token_ids").IsArray():
		return plainToken{}
	case at.content.IsArray(), at.message.Get("function_call").IsObject(), w.choice(d.Choice).finished, at.message.Get("role").IsString():
		return plainToken{}
	case root.Get("usage").IsObject() && !w.unrequested.runningUsage, root.Get("timings").IsObject():
		return plainToken{}
	}
	token := plainToken{message: at.message, ids: at.ids, delta: d}
	switch {
	case d.Call && (w.checksCalls || len(d.Reasoning)+len(d.Answer) > 0):
	case d.Call:
		for call := range at.calls.Items() {
			if arguments := call.Get("function").Get("arguments"); len(arguments.Text()) > 0 {
				token.text, token.calls = arguments, at.calls
			}
		}
	case len(d.Reasoning) == 0 && len(d.Answer) > 0:
		token.text = at.content
	case at.fields == stages.FieldReasoning && len(d.Answer) == 0:
		token.text = at.reasoning
	case at.fields == stages.FieldReasoningContent && len(d.Answer) == 0:
		token.text = at.reasoningLegacy
	}
	return token
}

// findLabelled is findPlain for a token whose rewriting must be plain too.
func (w *patcher) findLabelled(root sse.Value, at *choiceParts, d *reply.Delta, c *stages.Chunk) plainToken {
	token := w.findPlain(root, at, d)
	var isPlain bool
	if token.label, isPlain = w.labelOf(c, token.text.Text()); !isPlain || d.Call && !token.label.hidden {
		return plainToken{}
	}
	return token
}

// A slotRange is where an event's data has what goes into a slot.
type slotRange struct {
	slot       slot
	start, end int
}

func rangeOf(s slot, v sse.Value) slotRange {
	return slotRange{s, v.Offset(), v.Offset() + len(v.Raw())}
}

// learnRule makes the rule from an event that root holds rewritten. One that
// needed no edit has to go out byte for byte, which a rule would not ensure.
// It leaves the marks of slots in root, so the event must have been written.
func (w *patcher) learnRule(e *sse.Event, root sse.Value, token *plainToken, keep bool) {
	if !w.mayLearn(e) || !root.Changed() {
		return
	}
	given := w.givenPattern(e, root, token)
	from := len(w.scratch)
	if keep {
		w.markText(token)
		w.scratch = sse.AppendData(w.scratch, root)
	}
	w.keepRule(token, given, w.scratch[from:])
}

// mayLearn reports whether to make a rule from the event of a plain token.
func (w *reader) mayLearn(e *sse.Event) bool {
	if !w.hadPlain {
		w.hadPlain = true
		return false // the first token does not wait for this
	}
	isOneLine := bytes.HasPrefix(e.Raw, []byte(dataField)) && len(e.Raw) == len(dataField)+len(e.Data)+len("\n\n")
	return isOneLine && bytes.HasSuffix(e.Raw, []byte("\n\n")) && len(e.Raw) <= maxRuleEvent
}

// givenPattern returns the event with the marks of its slots.
func (w *reader) givenPattern(e *sse.Event, root sse.Value, token *plainToken) []byte {
	ranges := token.appendRanges(make([]slotRange, 0, maxSlots), root.Get("usage"))
	ranges = markOthers(ranges, root)
	slices.SortFunc(ranges, func(a, b slotRange) int { return cmp.Compare(a.start, b.start) })

	from, copied := len(w.scratch), 0
	for _, s := range ranges {
		w.scratch = append(append(w.scratch, e.Raw[copied:len(dataField)+s.start]...), s.slot.mark()...)
		copied = len(dataField) + s.end
	}
	w.scratch = append(w.scratch, e.Raw[copied:]...)
	return w.scratch[from:]
}

func (w *reader) keepRule(token *plainToken, given, sent []byte) {
	d := token.delta
	rule := rewriteRule{given: newPattern(given), sent: newPattern(sent), choice: d.Choice, cached: d.Cached, inField: len(d.Reasoning) > 0, label: token.label}
	if calls := bytebuf.View(token.calls.Raw()); calls != "" {
		at := token.text.Offset() - token.calls.Offset()
		rule.beforeText, rule.afterText = calls[:at], calls[at+len(token.text.Raw()):]
	}
	w.rule, w.ruleHolds, w.missed = unique.Make(rule), true, false // which copies its strings
	w.unused++
}

// appendRanges appends those of the values that a Delta is made from.
func (t *plainToken) appendRanges(ranges []slotRange, usage sse.Value) []slotRange {
	ranges = append(ranges, rangeOf(textSlot, t.text))
	if len(t.delta.IDs) > 0 {
		list := rangeOf(tokenSlot, t.ids)
		ranges = append(ranges, slotRange{tokenSlot, list.start + len("["), list.end - len("]")})
	}
	if t.delta.Prompt != stages.Unknown {
		ranges = append(ranges, rangeOf(promptSlot, usage.Get("prompt_tokens")))
	}
	if t.delta.Total != stages.Unknown {
		ranges = append(ranges, rangeOf(totalSlot, usage.Get("completion_tokens")))
	}
	if t.delta.Counted != stages.Unknown {
		ranges = append(ranges, rangeOf(countedSlot, reasoningCount(usage)))
	}
	return ranges
}

// markOthers appends the ranges of values that may change and mean nothing to the
// patcher, such as the time, and makes slots of those that the client gets.
func markOthers(ranges []slotRange, root sse.Value) []slotRange {
	add := func(s slot, member sse.Value) {
		ranges = append(ranges, rangeOf(s, member))
		if !member.Changed() {
			root.Set(member.Key(), s.mark())
		}
	}
	if id := root.Get("id"); id.IsString() {
		add(replyIDSlot, id)
	}
	next := firstOther
	if sum := root.Get("usage").Get("total_tokens"); sum.Count() >= 0 {
		ranges = append(ranges, rangeOf(next, sum))
		next++
	}
	for member := range root.Items() {
		if next < maxSlots && member.Count() >= 0 && root.Get(member.Key()) == member {
			add(next, member)
			next++
		}
	}
	return ranges
}

// markText makes a slot of each place where the client gets the token's text.
func (w *patcher) markText(token *plainToken) {
	switch {
	case token.label.hidden:
	case token.label.kind == stages.Answer:
		token.message.Set("content", textSlot.mark())
	default:
		for _, name := range fieldNames {
			if w.reasoningNames()&name.field != 0 {
				token.message.Set(name.key, textSlot.mark())
			}
		}
	}
}
