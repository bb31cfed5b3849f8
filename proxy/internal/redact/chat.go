package redact

import (
	"bytes"

	"thinkwire/sse"
)

var (
	chatRoot = allowedMembers{
		"id", "object", "created", "model", "choices", "usage", "system_fingerprint", "service_tier",
		"prompt_token_ids", "timings", "obfuscation",
	}
	chatChoice  = allowedMembers{"index", "delta", "message", "logprobs", "finish_reason", "token_ids", "response_token_ids", "prompt_token_ids"}
	chatMessage = allowedMembers{"role", "content", "reasoning", "reasoning_content", "tool_calls", "function_call", "refusal"}

	// These have more, which is not about the reasoning once that is over.
	chatAnswer = append(allowedMembers{"annotations", "audio", "images"}, chatMessage...)
	chatEnd    = append(allowedMembers{"stop_reason", "matched_stop", "content_filter_results"}, chatChoice...)

	chatLogprobs = allowedMembers{"content"}
	chatCall     = allowedMembers{"index", "id", "type", "function", "custom", "extra_content"}
	chatFunction = allowedMembers{"name", "arguments", "input"}
)

// ChatRoot redacts the top level of a chat reply or chunk, and reports whether the
// client gets any member there that is the backend's own.
func (p Policy) ChatRoot(root sse.Value) (hasOthers bool) {
	p.keepOnly(chatRoot, root)
	p.keepOnly(nil, root.Get("usage"))
	p.keepOnly(nil, root.Get("timings"))
	return p.passesOthers(chatRoot, root)
}

// A Place says where in a choice the reply is.
type Place struct {
	Thinking       bool // its latest text is reasoning
	EndsWithAnswer bool // it has ended, and not in a block
}

// ShowsStop reports whether the client may learn which string or token stopped a
// choice. In a block, that is a part of the reasoning.
func (p Policy) ShowsStop(at Place) bool { return !p.hides || at.EndsWithAnswer }

// ChatChoice redacts a choice whose text is under key, and reports whether the client
// gets anything in it beside the text, tokens, calls and finish.
func (p Policy) ChatChoice(choice sse.Value, key string, at Place) (hasOthers bool) {
	message := choice.Get(key)
	if p.hides {
		p.redactChoice(choice, key, at)
	}
	kept := func(v sse.Value) bool { return (v.HasItems() || v.IsObject()) && !v.Changed() }
	verdict := choice.Get("content_filter_results")
	return kept(message.Get("annotations")) || kept(message.Get("audio")) || kept(message.Get("images")) ||
		kept(verdict) && bytes.Contains(verdict.Raw(), []byte("true")) || len(message.Get("refusal").Text()) > 0 ||
		p.passesOthers(chatMessage, message) || p.passesOthers(chatChoice, choice)
}

func (p Policy) redactChoice(choice sse.Value, key string, at Place) {
	message, logprobs := choice.Get(key), choice.Get("logprobs")
	for _, key := range [...]string{"stop_reason", "matched_stop"} {
		if stop := choice.Get(key); !stop.IsNull() && !p.ShowsStop(at) {
			stop.Remove()
		}
	}
	if p.keepOnly(chatEnd, choice); at.Thinking {
		p.keepOnly(chatMessage, message)
	} else {
		p.keepOnly(chatAnswer, message)
	}
	p.keepOnly(chatLogprobs, logprobs)
	p.keepOnly(chatFunction, message.Get("function_call"))
	message.Delete("reasoning")
	message.Delete("reasoning_content")

	// Text and tokens in any other shape than the usual cannot be told apart.
	for _, other := range [...]string{"delta", "message"} {
		if other != key {
			choice.Delete(other)
		}
	}
	if !logprobs.IsNull() && !logprobs.Get("content").IsArray() {
		choice.Set("logprobs", []byte("null"))
	}
	ids, otherIDs := choice.Get("token_ids"), choice.Get("response_token_ids")
	if !ids.IsArray() && !ids.IsNull() {
		ids.Remove()
	}
	if ids.Exists() || !otherIDs.IsArray() && !otherIDs.IsNull() {
		otherIDs.Remove()
	}
}

// ChatCall redacts an element of tool_calls.
func (p Policy) ChatCall(call sse.Value) {
	p.keepOnly(chatCall, call)
	p.keepOnly(chatFunction, call.Get("function"))
	p.keepOnly(chatFunction, call.Get("custom"))
	// Gemini refuses the next turn of a tool loop without the signature, which is opaque.
	p.keepOnly(allowedMembers{"google"}, call.Get("extra_content"))
	p.keepOnly(allowedMembers{"thought_signature"}, call.Get("extra_content").Get("google"))
}
