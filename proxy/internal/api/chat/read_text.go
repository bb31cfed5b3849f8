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
func (w *reader) readText(at *choiceParts, d *reply.Delta) {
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
func (w *reader) readParts(at *choiceParts, d *reply.Delta) {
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

var fieldNames = [...]struct {
	field stages.Field
	key   string
}{{stages.FieldReasoning, "reasoning"}, {stages.FieldReasoningContent, "reasoning_content"}}
