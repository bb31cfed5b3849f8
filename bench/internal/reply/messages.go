package reply

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// addMessages reads an event of the Messages API, or a whole message.
func (b *builder) addMessages(event gjson.Result) (fault *Fault) {
	switch event.Get("type").Str {
	case "message":
		for _, block := range event.Get("content").Array() {
			fault = cmp.Or(fault, b.addBlock(block))
		}
		return cmp.Or(fault, b.endMessage(event.Get("stop_reason").Str, event.Get("usage")))
	case "message_start":
		b.firstUsage = event.Get("message.usage").Raw
	case "content_block_start":
		block := event.Get("content_block")
		if block.Get("type").Str == "tool_use" { // whose input is a placeholder
			return b.addCall(0, newCall, block.Get("id").Str, block.Get("name").Str, "")
		}
		return b.addBlock(block)
	case "content_block_delta":
		return b.addBlock(event.Get("delta"))
	case "message_delta":
		return b.endMessage(event.Get("delta.stop_reason").Str, event.Get("usage"))
	case "message_stop":
		b.done = true
	case "error":
		return Faultf(ErrorEvent, "%s", Excerpt(event.Raw))
	}
	return nil
}

// addBlock reads a block or a delta of one.
func (b *builder) addBlock(block gjson.Result) *Fault {
	switch block.Get("type").Str {
	case "tool_use":
		return b.addCall(0, newCall, block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
	case "input_json_delta":
		return b.addCall(0, lastCall, "", "", block.Get("partial_json").Str)
	}
	fault := b.addText(0, block.Get("thinking").Str, block.Get("text").Str)
	if signature := block.Get("signature").Str; signature != "" && len(b.Choices) > 0 {
		b.Choices[0].Signature = signature
	}
	return fault
}

var finishOfStopReason = map[string]string{"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "tool_use": "tool_calls"}

func (b *builder) endMessage(stopReason string, usage gjson.Result) *Fault {
	if usage.IsObject() {
		b.usage = usage.Raw
	}
	if len(b.Choices) > 0 {
		for i, call := range b.Choices[0].Calls {
			if len(call.Arguments) == 0 { // a tool without parameters gets no delta
				b.Choices[0].Calls[i].Arguments = []byte("{}")
			}
		}
	}
	return b.addFinish(0, cmp.Or(finishOfStopReason[stopReason], stopReason))
}
