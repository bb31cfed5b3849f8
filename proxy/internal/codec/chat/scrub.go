package chat

import (
	"bytes"
	"slices"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

var (
	rootLevel = codec.Level{
		Known: []string{
			"id", "object", "created", "model", "choices", "usage", "system_fingerprint", "service_tier",
			"prompt_token_ids", "timings", "obfuscation",
		},
		Revealing: []string{"sglext", "__verbose"},
	}
	choiceLevel = codec.Level{
		Known:     []string{"index", "delta", "message", "logprobs", "finish_reason", "token_ids", "response_token_ids", "prompt_token_ids"},
		Revealing: []string{"text", "meta_info", "hidden_states", "routed_experts"},
	}
	messageLevel = codec.Level{
		Known:     []string{"role", "content", "reasoning", "reasoning_content", "tool_calls", "function_call", "refusal"},
		Revealing: []string{"reasoning_details", "reasoning_text", "thinking", "thinking_blocks"},
	}
	logprobsLevel = codec.Level{Known: []string{"content"}}
)

// hasOthers reports whether object has a member of the backend's own that says something.
func hasOthers(l *codec.Level, object sse.Value) bool {
	for member := range object.Items() {
		if !member.IsNull() && !member.Changed() && !slices.Contains(l.Known, member.Key()) {
			return true
		}
	}
	return false
}

func (w *rewriter) scrubChoice(at *located, c *stages.Chunk, key string) {
	if !w.hiding.Hides() {
		return
	}
	choiceLevel.Scrub(at.choice, w.hiding)
	messageLevel.Scrub(at.message, w.hiding)
	logprobsLevel.Scrub(at.logprobs, stages.Enforced)
	if c.Finish != stages.Open && w.run.InBlock(c.Choice) {
		// The token or string that stopped it is part of the reasoning.
		at.choice.Delete("stop_reason")
		at.choice.Delete("matched_stop")
	}
	// Tokens in any other shape than the usual cannot be told apart.
	for _, other := range [...]string{"delta", "message"} {
		if other != key {
			at.choice.Delete(other)
		}
	}
	if entries := at.logprobs.Get("content"); !at.logprobs.IsNull() && !entries.IsArray() {
		at.choice.Set("logprobs", []byte("null"))
	}
	if !at.ids.IsArray() && !at.ids.IsNull() {
		at.ids.Remove()
	}
	if at.ids.Key() != "response_token_ids" {
		at.choice.Delete("response_token_ids")
	}
}

// beginsWithJSON reports whether a forced call's arguments begin as they must. If
// the backend did not apply its grammar, they are the reasoning.
func (w *rewriter) beginsWithJSON(choice, message sse.Value) bool {
	state := w.choice(max(choice.Get("index").Count(), 0))
	for call := range message.Get("tool_calls").Items() {
		if arguments := bytes.TrimSpace(call.Get("function").Get("arguments").Text()); len(arguments) > 0 && !state.called {
			if arguments[0] != '{' {
				w.ungrammatical = true
			}
			state.called = true
		}
	}
	return !w.ungrammatical
}
