package chat

import (
	"bytes"
	"cmp"
	"slices"
	"unique"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

const (
	// maxStencil bounds an event of which a stream keeps a copy.
	maxStencil = 1 << 10
	// maxUnused is how often in 256 events to try with a backend whose events all differ.
	maxUnused = 8

	dataField = "data: "
)

// A plainToken is an event's only token, with nothing beside it that the rewriter
// keeps track of. Its text is absent for any other event.
type plainToken struct {
	message, text, ids sse.Value
	delta              *reply.Delta
	label              label
}

// findPlain looks at an event's only choice, before that is edited.
func (w *rewriter) findPlain(root sse.Value, at *located, d *reply.Delta, c *stages.Chunk) plainToken {
	switch {
	case w.expected > 1, w.sitsOut():
		return plainToken{}
	case w.hasIDs, len(d.IDs) > 1, len(d.IDs) != at.ids.CountsLen(), len(d.Logprobs) > 0:
		return plainToken{}
	case root.Get("prompt_token_ids").IsArray(), at.choice.Get("prompt_token_ids").IsArray():
		return plainToken{}
	case at.content.IsArray(), d.Call, w.choice(d.Choice).finished, at.message.Get("role").IsString():
		return plainToken{}
	case root.Get("usage").IsObject() && !w.leftovers.runningUsage, root.Get("timings").IsObject():
		return plainToken{}
	}
	token := plainToken{message: at.message, ids: at.ids, delta: d}
	switch {
	case len(d.Reasoning) == 0 && len(d.Answer) > 0:
		token.text = at.content
	case at.fields == stages.FieldReasoning && len(d.Answer) == 0:
		token.text = at.reasoning
	case at.fields == stages.FieldReasoningContent && len(d.Answer) == 0:
		token.text = at.reasoningLegacy
	}
	var isPlain bool
	if token.label, isPlain = labelOf(c, token.text.Text()); !isPlain {
		return plainToken{}
	}
	return token
}

// A spot is where an event's data has what goes into a blank.
type spot struct {
	blank      blank
	start, end int
}

func spotOf(b blank, v sse.Value) spot { return spot{b, v.Offset(), v.Offset() + len(v.Raw())} }

// cutStencil makes the stencil from an event that root holds rewritten. One that
// needed no edit has to go out byte for byte, which a stencil would not ensure.
// It leaves the marks of blanks in root, so the event must have been written.
func (w *rewriter) cutStencil(e sse.Event, root sse.Value, token plainToken, keep bool) {
	if !w.hadPlain {
		w.hadPlain = true
		return // the first token does not wait for this
	}
	isOneLine := bytes.HasPrefix(e.Raw, []byte(dataField)) && len(e.Raw) == len(dataField)+len(e.Data)+len("\n\n")
	if !isOneLine || !bytes.HasSuffix(e.Raw, []byte("\n\n")) || len(e.Raw) > maxStencil || !root.Changed() {
		return
	}
	spots := token.appendSpots(make([]spot, 0, maxBlanks), root.Get("usage"))
	spots = blankOthers(spots, root)
	slices.SortFunc(spots, func(a, b spot) int { return cmp.Compare(a.start, b.start) })

	from, copied := len(w.scratch), 0
	for _, s := range spots {
		w.scratch = append(append(w.scratch, e.Raw[copied:len(dataField)+s.start]...), s.blank.mark()...)
		copied = len(dataField) + s.end
	}
	w.scratch = append(w.scratch, e.Raw[copied:]...)
	given := len(w.scratch)
	if keep {
		w.blankText(token)
		w.scratch = sse.AppendData(w.scratch, root)
	}

	w.stencilHolds = true
	w.unused++
	w.stencil = unique.Make(stencil{
		given: newForm(w.scratch[from:given]), sent: newForm(w.scratch[given:]),
		choice: token.delta.Choice, cached: token.delta.Cached, inField: len(token.delta.Reasoning) > 0, label: token.label,
	})
}

// appendSpots appends those of the values that a Delta is made from.
func (t plainToken) appendSpots(spots []spot, usage sse.Value) []spot {
	spots = append(spots, spotOf(textBlank, t.text))
	if len(t.delta.IDs) > 0 {
		list := spotOf(tokenBlank, t.ids)
		spots = append(spots, spot{tokenBlank, list.start + len("["), list.end - len("]")})
	}
	if t.delta.Prompt != stages.Unknown {
		spots = append(spots, spotOf(promptBlank, usage.Get("prompt_tokens")))
	}
	if t.delta.Total != stages.Unknown {
		spots = append(spots, spotOf(totalBlank, usage.Get("completion_tokens")))
	}
	if t.delta.Counted != stages.Unknown {
		spots = append(spots, spotOf(countedBlank, reasoningCount(usage)))
	}
	return spots
}

// blankOthers appends the spots of values that may change and mean nothing to the
// rewriter, such as the time, and makes blanks of those that the client gets.
func blankOthers(spots []spot, root sse.Value) []spot {
	add := func(b blank, member sse.Value) {
		spots = append(spots, spotOf(b, member))
		if !member.Changed() {
			root.Set(member.Key(), b.mark())
		}
	}
	if id := root.Get("id"); id.IsString() {
		add(replyIDBlank, id)
	}
	next := firstOther
	if sum := root.Get("usage").Get("total_tokens"); sum.Count() >= 0 {
		spots = append(spots, spotOf(next, sum))
		next++
	}
	for member := range root.Items() {
		if next < maxBlanks && member.Count() >= 0 && root.Get(member.Key()) == member {
			add(next, member)
			next++
		}
	}
	return spots
}

// blankText makes a blank of each place where the client gets the token's text.
func (w *rewriter) blankText(token plainToken) {
	switch {
	case token.label.hidden:
	case token.label.kind == stages.Answer:
		token.message.Set("content", textBlank.mark())
	default:
		for _, name := range fieldNames {
			if w.reasoningNames()&name.field != 0 {
				token.message.Set(name.key, textBlank.mark())
			}
		}
	}
}
