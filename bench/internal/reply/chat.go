package reply

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/script"
)

// addChat reads a chunk or a whole chat completion.
func (b *builder) addChat(object gjson.Result) *Fault {
	var choices, sent gjson.Result
	for key, value := range object.ForEach {
		switch key.Str {
		case "id":
			b.ID = cmp.Or(b.ID, value.Str)
		case "choices":
			choices = value
		case "usage":
			if value.IsObject() {
				b.usage = value.Raw
			}
		case "error":
			if value.Type != gjson.Null {
				return Faultf(ErrorEvent, "%s", Excerpt(value.Raw))
			}
		case script.TimestampField:
			sent = value
		}
	}
	if !choices.IsArray() {
		return nil
	}
	for _, choice := range choices.ForEach {
		hasText, fault := b.addChatChoice(choice)
		if fault != nil {
			return fault
		}
		if hasText && sent.Exists() {
			b.Delays = append(b.Delays, b.arrived.Sub(time.Unix(0, sent.Int())))
		}
	}
	return nil
}

func (b *builder) addChatChoice(object gjson.Result) (hasText bool, fault *Fault) {
	var (
		index  int64
		finish string
		delta  gjson.Result
	)
	for key, value := range object.ForEach {
		switch key.Str {
		case "index":
			index = value.Int()
		case "finish_reason":
			finish = value.Str
		case "delta", "message":
			delta = value
		}
	}
	if hasText, fault = b.addChatDelta(index, delta); fault == nil && finish != "" {
		fault = b.addFinish(index, finish)
	}
	return hasText, fault
}

func (b *builder) addChatDelta(index int64, delta gjson.Result) (hasText bool, fault *Fault) {
	var (
		content, reasoning, field string
		calls                     []gjson.Result
	)
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content":
			content = value.Str
		case "reasoning", "reasoning_content":
			if reasoning != "" && value.Str != "" && value.Str != reasoning {
				return false, Faultf(Malformed, "%s is %s but %s is %s", field, Excerpt(reasoning), key.Str, Excerpt(value.Str))
			}
			if value.Str != "" {
				reasoning, field = value.Str, key.Str
			}
		case "tool_calls":
			calls = value.Array()
		}
	}
	if fault := b.addText(index, reasoning, content); fault != nil {
		return false, fault
	}
	if field != "" {
		b.Choices[index].ReasoningField = field
	}
	for _, call := range calls {
		place, function := newCall, call.Get("function")
		if numbered := call.Get("index"); numbered.Exists() {
			place = int(numbered.Int())
		}
		if fault := b.addCall(index, place, call.Get("id").Str, function.Get("name").Str, function.Get("arguments").Str); fault != nil {
			return false, fault
		}
	}
	return reasoning != "" || content != "" || len(calls) > 0, nil
}
