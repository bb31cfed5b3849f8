package proxytest

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A wire writes one reply in the engine's dialect.
type wire struct {
	engine     *Engine
	request    gjson.Result
	stream     bool
	prompt     []int
	completion int
}

func (w *wire) is(dialects ...string) bool { return slices.Contains(dialects, w.engine.dialect()) }

func (w *wire) hasIDs() bool {
	return w.is("vllm", "sglang") && w.request.Get("return_token_ids").Bool()
}

// flushesLogprobs reports whether a step that a parser holds back is sent for its logprobs, as SGLang does from 1.0.
func (w *wire) flushesLogprobs() bool {
	return w.request.Get("logprobs").Bool() && w.engine.ToolParser && w.engine.Version == ""
}

// envelope wraps choices. It has a usage unless completion is negative.
func (w *wire) envelope(choices []any, completion int, withPrompt bool) object {
	reply := object{"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices}
	if w.stream {
		reply["object"] = "chat.completion.chunk"
	}
	if completion >= 0 {
		reply["usage"] = object{"prompt_tokens": len(w.prompt), "completion_tokens": completion, "total_tokens": len(w.prompt) + completion}
	}
	if withPrompt && w.hasIDs() && w.is("vllm") {
		reply["prompt_token_ids"] = w.prompt
	}
	return reply
}

func (w *wire) ids(tokens []string) []int {
	ids := []int{}
	for _, token := range tokens {
		ids = append(ids, w.engine.id(token))
	}
	return ids
}

func (w *wire) choice(index int, key string, s step) object {
	message := object{"content": s.content}
	if !w.stream {
		message["role"] = "assistant"
	}
	if s.reasoning != "" && w.is("ollama", "vllm") && w.engine.Version != "0.10.2" {
		message["reasoning"] = s.reasoning
	} else if s.reasoning != "" {
		message["reasoning_content"] = s.reasoning
	}
	if s.calls != nil {
		message["tool_calls"] = toolCalls(s.calls, w.stream)
		if s.content == "" {
			message["content"] = nil
		}
	}
	choice := object{"index": index, key: message, "logprobs": nil, "finish_reason": nil}
	if s.finish != "" {
		choice["finish_reason"] = s.finish
	}
	if s.stop != "" && w.is("vllm", "sglang") {
		choice["stop_reason"] = s.stop
	}
	if w.hasIDs() && s.tokens != nil && w.is("vllm") {
		choice["token_ids"] = w.ids(s.tokens)
	} else if w.hasIDs() && s.tokens != nil {
		choice["response_token_ids"] = w.ids(s.tokens)
	}
	if w.request.Get("logprobs").Bool() && s.tokens != nil {
		var entries []object
		for _, token := range s.tokens {
			if w.is("vllm") && strings.HasSuffix(token, "\uFFFD") {
				token = "" // it takes that for the start of a character
			}
			raw := make([]int, len(token))
			for i := range raw {
				raw[i] = int(token[i])
			}
			entries = append(entries, object{"token": strings.ToValidUTF8(token, "\uFFFD"), "bytes": raw, "logprob": -0.5, "top_logprobs": []int{}})
		}
		choice["logprobs"] = object{"content": entries}
	}
	return choice
}

func (w *wire) events(index int, steps []step) []any {
	role := w.choice(index, "delta", step{})
	role["delta"] = object{"role": "assistant", "content": ""}
	events := []any{w.event(role, step{}, true)}
	// The parsers of an old vLLM drop a step that is only a marker, id and all.
	dropsMarkers := w.is("vllm") && w.engine.Version == "0.10.2" && w.engine.Parser
	for _, s := range steps {
		silent := s.reasoning+s.content == "" && s.calls == nil
		onlyMarker := len(s.tokens) == 1 && slices.Contains(w.engine.markers(), s.tokens[0])
		switch {
		case dropsMarkers && onlyMarker:
			if s.finish != "" {
				events = append(events, w.event(w.choice(index, "delta", s), s, false))
			}
		case w.is("vllm"):
			events = append(events, w.event(w.choice(index, "delta", s), s, false))
		default:
			// The others send nothing for a step without text, and the finish by itself.
			finish := step{finish: s.finish, stop: s.stop, total: -1}
			s.finish = ""
			flushes := w.is("sglang") && w.flushesLogprobs()
			if flushes && !silent && s.reasoning == "" && offersTools(w.request) {
				// What its tool parser lets through comes first, and the step's logprobs after it.
				parsed := s
				parsed.tokens, s = nil, step{tokens: s.tokens, total: s.total}
				events = append(events, w.event(w.choice(index, "delta", parsed), parsed, false))
			}
			if !silent || w.is("dynamo") || flushes {
				events = append(events, w.event(w.choice(index, "delta", s), s, false))
			}
			if finish.finish != "" {
				events = append(events, w.event(w.choice(index, "delta", finish), finish, false))
			}
		}
	}
	return events
}

func (w *wire) event(choice object, s step, first bool) object {
	running := -1
	if w.request.Get("stream_options.continuous_usage_stats").Bool() && (w.is("vllm") || w.is("sglang") && !first) {
		running = s.total
	}
	event := w.envelope([]any{choice}, running, first)
	if w.is("llamacpp") && w.request.Get("timings_per_token").Bool() && s.total > 0 {
		event["timings"] = object{"cache_n": 0, "prompt_n": len(w.prompt), "predicted_n": s.total}
	}
	if w.is("dynamo") && strings.Contains(w.request.Get("nvext").Raw, "completion_token_ids") && s.tokens != nil {
		event["nvext"] = object{"completion_token_ids": w.ids(s.tokens)}
	}
	return event
}
