package chat

import (
	"slices"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// otherReasoningKeys are where providers put reasoning, beyond the two usual names.
var otherReasoningKeys = []string{"reasoning_text", "thinking", "reasoning_details", "thinking_blocks", "reasoning_items"}

// readText puts a message's answer and reasoning into d, in whatever shape they have.
func (w *rewriter) readText(at *located, d *reply.Delta) {
	d.Answer = at.content.Text()
	if text := at.reasoning.Text(); len(text) > 0 {
		d.Reasoning, at.fields = text, stages.FieldReasoning
	}
	if text := at.reasoningLegacy.Text(); len(text) > 0 {
		d.Reasoning, at.fields = text, at.fields|stages.FieldReasoningContent
	}
	if at.fields != 0 {
		w.backendField = at.fields
	}
	if at.content.IsArray() {
		w.readParts(at, d)
	}
	for member := range at.message.Items() {
		if key := member.Key(); len(d.Reasoning) == 0 && key != "content" && !member.IsNull() && isReasoningKey(key) {
			from := len(w.scratch)
			w.scratch = appendTextIn(w.scratch, member)
			d.Reasoning = slices.Clip(w.scratch[from:])
		}
	}
}

func isReasoningKey(key string) bool {
	return isTextKey(key) || slices.Contains(otherReasoningKeys, key)
}

// readParts reads content that is a list of parts.
func (w *rewriter) readParts(at *located, d *reply.Delta) {
	var thought, answer []byte
	for part := range at.content.Items() {
		switch string(part.Get("type").Text()) {
		case "text", "output_text":
			answer = append(answer, part.Get("text").Text()...)
		case "thinking", "reasoning", "reasoning_text", "reasoning_content":
			thought = appendTextIn(thought, part)
		default:
			at.otherParts = true
		}
	}
	if d.Answer = answer; len(d.Reasoning) == 0 {
		d.Reasoning = thought
	}
}

// appendTextIn appends the text of a string, or of the parts that a value nests it in.
func appendTextIn(dst []byte, value sse.Value) []byte {
	if value.IsArray() {
		for part := range value.Items() {
			dst = appendTextIn(dst, part)
		}
		return dst
	}
	if !value.IsObject() {
		return append(dst, value.Text()...)
	}
	for _, key := range [...]string{"text", "thinking", "reasoning", "content", "summary"} {
		if more := appendTextIn(dst, value.Get(key)); len(more) > len(dst) {
			return more
		}
	}
	return dst
}

// writeText puts reasoning and answer into a choice's message, and leaves alone
// whatever already says the same.
func (w *rewriter) writeText(at *located, d *reply.Delta, reasoning, answer []byte) {
	names := w.reasoningNames()
	switch {
	case len(reasoning) == 0:
		if len(d.Reasoning) > 0 || w.hiding.Hides() {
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
func (w *rewriter) keepsParts(at *located) bool { return at.otherParts && !w.hiding.Hides() }

var fieldNames = [...]struct {
	field stages.Field
	key   string
}{{stages.FieldReasoning, "reasoning"}, {stages.FieldReasoningContent, "reasoning_content"}}

func (w *rewriter) reasoningNames() stages.Field {
	switch {
	case w.field != 0:
		return w.field
	case w.backendField != 0:
		return w.backendField
	}
	return stages.FieldReasoningContent
}
