package proxytest

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A responsesWire writes one response in the engine's dialect.
type responsesWire struct {
	dialect      string
	identity     object // the id, and what is echoed of the request
	output       []object
	events, late []object // llama.cpp ends every item after the last
}

// respond generates a response that follows the token ids of earlier turns.
func (e *Engine) respond(request gjson.Result, identity object, earlier []int) *storedResponse {
	last := request.Get("input")
	if last.IsArray() {
		last = last.Get("@reverse.0.content")
	}
	p := e.play(request, last, request.Get("max_output_tokens").Int(), request.Get("reasoning.effort").Str == "none")
	p.prompt = slices.Concat(earlier, p.prompt)
	w := responsesWire{dialect: e.dialect(), identity: identity, output: []object{}}
	queued := w.response(stateQueued)
	for _, kind := range []string{"response.created", "response.in_progress"} {
		w.events = append(w.events, object{"type": kind, "response": w.response("in_progress")})
	}
	if len(p.reasoning) > 0 {
		w.addReasoning(p.reasoning)
	}
	if len(p.answer) > 0 {
		w.addMessage(p.answer, p.echo)
	}
	if p.calls {
		w.addCall()
	}

	status := "completed"
	if p.truncated && w.dialect == "vllm" {
		status = "incomplete"
	}
	final := w.response(status)
	usage := object{
		"input_tokens": len(p.prompt), "input_tokens_details": object{"cached_tokens": 1, "cache_write_tokens": 0},
		"output_tokens": len(p.ids), "total_tokens": len(p.prompt) + len(p.ids),
	}
	final["usage"] = usage
	if w.dialect != "llamacpp" {
		usage["output_tokens_details"] = object{"reasoning_tokens": 0}
	}
	if status == "incomplete" {
		final["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	if request.Get("enable_response_messages").Bool() {
		final["input_messages"] = []object{{"message": "the prompt", "tokens": p.prompt}}
		final["output_messages"] = []object{{"message": p.raw, "tokens": p.ids}}
	}
	events := append(append(w.events, w.late...), object{"type": "response." + status, "response": final})
	for i, event := range events {
		event["sequence_number"] = i
		if w.dialect == "llamacpp" {
			maps.DeleteFunc(event, func(key string, _ any) bool { return key == "sequence_number" || strings.HasSuffix(key, "_index") })
		}
	}
	return &storedResponse{final: final, queued: queued, events: events, conversation: slices.Concat(p.prompt, p.ids)}
}

func (w *responsesWire) response(status string) object {
	response := object{"object": "response", "status": status}
	maps.Copy(response, w.identity)
	if w.dialect != "llamacpp" || status != "in_progress" {
		maps.Copy(response, object{"created_at": 1, "model": "m", "output": w.output})
	}
	if w.dialect != "llamacpp" {
		maps.Copy(response, object{"parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{}})
	}
	return response
}

// emit adds an event about the item that is being written.
func (w *responsesWire) emit(kind string, members ...object) {
	event := object{"type": "response." + kind, "output_index": len(w.output)}
	for _, more := range members {
		maps.Copy(event, more)
	}
	if w.dialect == "llamacpp" && strings.HasSuffix(kind, ".done") {
		w.late = append(w.late, event)
	} else {
		w.events = append(w.events, event)
	}
}

// addItem writes an item, which gains the members in done after the events of fill.
func (w *responsesWire) addItem(item, done object, fill func()) {
	item["status"] = "in_progress"
	w.emit("output_item.added", object{"item": maps.Clone(item)})
	fill()
	item["status"] = "completed"
	maps.Copy(item, done)
	w.emit("output_item.done", object{"item": item})
	w.output = append(w.output, item)
}

func (w *responsesWire) emitDeltas(kind string, deltas []string, at object) {
	for _, delta := range deltas {
		w.emit(kind+".delta", at, object{"delta": delta})
	}
}

func (w *responsesWire) addReasoning(deltas []string) {
	text, item := strings.Join(deltas, ""), object{"id": "rs_1", "type": "reasoning", "summary": []object{}}
	if w.dialect == "ollama" {
		at := object{"item_id": "rs_1", "summary_index": 0}
		w.addItem(item, object{"summary": []object{{"type": "summary_text", "text": text}}, "encrypted_content": text}, func() {
			w.emitDeltas("reasoning_summary_text", deltas, at)
			w.emit("reasoning_summary_text.done", at, object{"text": text})
		})
		return
	}
	at, part := object{"item_id": "rs_1", "content_index": 0}, object{"type": "reasoning_text", "text": text}
	w.addItem(item, object{"content": []object{part}}, func() {
		if w.dialect == "llamacpp" {
			w.emitDeltas("reasoning_text", deltas, at)
			return
		}
		w.emit("content_part.added", at, object{"part": object{"type": "reasoning_text", "text": ""}})
		w.emitDeltas("reasoning_text", deltas, at)
		w.emit("reasoning_text.done", at, object{"text": text})
		w.emit("content_part.done", at, object{"part": part})
	})
}

func (w *responsesWire) addMessage(deltas []string, echo string) {
	part := func(text string) object {
		return object{"type": "output_text", "text": text, "annotations": []object{}}
	}
	text, at := echo+strings.Join(deltas, ""), object{"item_id": "msg_1", "content_index": 0}
	inText := maps.Clone(at)
	if w.dialect != "llamacpp" {
		inText["logprobs"] = []object{}
	}
	item := object{"id": "msg_1", "type": "message", "role": "assistant", "content": []object{}}
	w.addItem(item, object{"content": []object{part(text)}}, func() {
		w.emit("content_part.added", at, object{"part": part("")})
		w.emitDeltas("output_text", deltas, inText)
		w.emit("output_text.done", inText, object{"text": text})
		w.emit("content_part.done", at, object{"part": part(text)})
	})
}

func (w *responsesWire) addCall() {
	item := object{"type": "function_call", "call_id": "fc_1", "name": "get_weather", "arguments": ""}
	if w.dialect != "llamacpp" {
		item["id"], item["call_id"] = "fc_1", "call_1"
	}
	w.addItem(item, object{"arguments": callArguments}, func() {
		w.emitDeltas("function_call_arguments", []string{callArguments[:8], callArguments[8:]}, object{"item_id": "fc_1"})
	})
}
