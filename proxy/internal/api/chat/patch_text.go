package chat

import (
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeText puts reasoning and answer into a choice's message, and leaves alone
// whatever already says the same.
func (w *patcher) writeText(at *choiceParts, d *reply.Delta, reasoning, answer []byte) {
	names := w.reasoningNames()
	switch {
	case len(reasoning) == 0:
		if len(d.Reasoning) > 0 {
			at.reasoning.Remove()
			at.reasoningLegacy.Remove()
		}
	case names != at.fields || string(reasoning) != string(d.Reasoning):
		// A client may let an empty field mask the other name's text.
		at.reasoning.Remove()
		at.reasoningLegacy.Remove()
		for _, name := range fieldNames {
			if names&name.field != 0 {
				at.message.SetText(name.key, reasoning)
			}
		}
	}
	if w.keepsParts(at) {
		return
	}
	if string(answer) != string(d.Answer) || at.content.IsArray() {
		at.message.SetText("content", answer)
	}
}

// keepsParts reports whether content stays a list, as it has more than text.
func (w *patcher) keepsParts(at *choiceParts) bool { return at.otherParts && w.policy.PassesUnread() }

func (w *patcher) reasoningNames() stages.Field {
	switch {
	case w.field != 0:
		return w.field
	case w.backendField != 0:
		return w.backendField
	}
	return stages.FieldReasoningContent
}

// join returns the visible text of the spans that keep picks. It copies only if
// there are several.
func (w *patcher) join(spans []stages.Span, keep func(*stages.Span) bool) (text []byte) {
	from, copied := len(w.scratch), false
	for i := range spans {
		switch s := &spans[i]; {
		case s.Hidden || len(s.Text) == 0 || !keep(s):
		case text == nil:
			text = s.Text
		default:
			if !copied {
				w.scratch, copied = append(w.scratch, text...), true
			}
			w.scratch = append(w.scratch, s.Text...)
			text = w.scratch[from:len(w.scratch):len(w.scratch)]
		}
	}
	return text
}
func isReasoning(s *stages.Span) bool { return s.Kind == stages.Reasoning }
func isAnswer(s *stages.Span) bool    { return s.Kind == stages.Answer || s.Kind == stages.Draft }

// finishReason returns that of a choice which the chunk ends, and otherwise "".
func (w *patcher) finishReason(choice sse.Value, c *stages.Chunk) string {
	if c.Finish == stages.Open || c.Finish == stages.Pause {
		return ""
	}
	reason := w.run.FinishReason(c, string(choice.Get("finish_reason").Text()))
	if w.run.Result.FinishReason == "" {
		w.run.Result.SetFinishReason(reason)
	}
	return reason
}

func (w *patcher) writeFinish(choice sse.Value, c *stages.Chunk) {
	if reason := w.finishReason(choice, c); reason != "" && reason != string(choice.Get("finish_reason").Text()) {
		choice.SetText("finish_reason", []byte(reason))
	}
}
