package proxytest

import (
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

// A messagesWire writes one message in the engine's dialect.
type messagesWire struct {
	dialect      string
	content      []object
	events, late []object // llama.cpp signs and stops every block after the last
}

func (e *Engine) messages(request gjson.Result) (object, []object) {
	off := request.Get("thinking.type").Str == "disabled" && e.dialect() != "llamacpp"
	p := e.play(request, request.Get("messages.@reverse.0.content"), request.Get("max_tokens").Int(), off)
	usage := object{"input_tokens": len(p.prompt) - 1, "cache_read_input_tokens": 1, "output_tokens": 0}
	message := object{"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []object{}, "usage": maps.Clone(usage)}
	w := messagesWire{dialect: e.dialect(), content: []object{}, events: []object{{"type": "message_start", "message": maps.Clone(message)}}}

	if len(p.reasoning) > 0 {
		w.addText("thinking", p.reasoning, "")
	}
	if len(p.answer) > 0 {
		w.addText("text", p.answer, p.echo)
	}
	reason := "end_turn"
	if p.truncated {
		reason = "max_tokens"
	} else if p.calls {
		reason = "tool_use"
		w.addCall()
	}
	usage["output_tokens"] = len(p.ids)
	maps.Copy(message, object{"content": w.content, "stop_reason": reason, "usage": usage})
	return message, append(append(w.events, w.late...),
		object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": len(p.ids)}},
		object{"type": "message_stop"})
}

// emit adds an event about the block that is being written.
func (w *messagesWire) emit(kind, key string, value object) {
	event := object{"type": "content_block_" + kind, "index": len(w.content)}
	if value != nil {
		event[key] = value
	}
	if w.dialect == "llamacpp" && (kind == "stop" || value["type"] == "signature_delta") {
		w.late = append(w.late, event)
	} else {
		w.events = append(w.events, event)
	}
}

func (w *messagesWire) addText(kind string, deltas []string, echo string) {
	block := object{"type": kind, kind: echo + strings.Join(deltas, "")}
	w.emit("start", "content_block", object{"type": kind, kind: ""})
	for _, delta := range deltas {
		w.emit("delta", "delta", object{"type": kind + "_delta", kind: delta})
	}
	if signature, signs := map[string]string{"vllm": "c0ffee", "llamacpp": ""}[w.dialect]; signs && kind == "thinking" {
		block["signature"] = signature
		w.emit("delta", "delta", object{"type": "signature_delta", "signature": signature})
	}
	w.emit("stop", "", nil)
	w.content = append(w.content, block)
}

func (w *messagesWire) addCall() {
	block := object{"type": "tool_use", "id": "call_1", "name": "get_weather"}
	if w.dialect != "llamacpp" {
		block["input"] = object{}
	}
	w.emit("start", "content_block", maps.Clone(block))
	w.emit("delta", "delta", object{"type": "input_json_delta", "partial_json": callArguments})
	w.emit("stop", "", nil)
	block["input"] = gjson.Parse(callArguments).Value()
	w.content = append(w.content, block)
}
