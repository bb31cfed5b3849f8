package chat

import (
	"bytes"
	"slices"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// The members that hiding knows to hold no reasoning, or takes it out of.
var (
	rootLevel = codec.Level{Known: []string{
		"id", "object", "created", "model", "choices", "usage", "system_fingerprint", "service_tier",
		"prompt_token_ids", "timings", "obfuscation",
	}}
	choiceLevel = codec.Level{Known: []string{
		"index", "delta", "message", "logprobs", "finish_reason", "token_ids", "response_token_ids", "prompt_token_ids",
	}}
	messageLevel = codec.Level{Known: []string{
		"role", "content", "reasoning", "reasoning_content", "tool_calls", "function_call", "refusal",
	}}
	// These have more, which is not about the reasoning once that is over.
	answerLevel = codec.Level{Known: append([]string{"annotations", "audio", "images"}, messageLevel.Known...)}
	endLevel    = codec.Level{Known: append([]string{"stop_reason", "matched_stop", "content_filter_results"}, choiceLevel.Known...)}

	logprobsLevel = codec.Level{Known: []string{"content"}}
	callLevel     = codec.Level{Known: []string{"index", "id", "type", "function", "custom", "extra_content"}}
	functionLevel = codec.Level{Known: []string{"name", "arguments", "input"}}
	// Gemini refuses the next turn of a tool loop without the signature, which is opaque.
	extraLevel  = codec.Level{Known: []string{"google"}}
	googleLevel = codec.Level{Known: []string{"thought_signature"}}
	countLevel  = codec.Level{}
)

func (w *rewriter) scrubRoot(root sse.Value) {
	if w.hiding.Hides() {
		rootLevel.Scrub(root, w.hiding)
		countLevel.Scrub(root.Get("usage"), w.hiding)
		countLevel.Scrub(root.Get("timings"), w.hiding)
	}
}

func scrubCall(call sse.Value) {
	callLevel.Scrub(call, stages.Hidden)
	functionLevel.Scrub(call.Get("function"), stages.Hidden)
	functionLevel.Scrub(call.Get("custom"), stages.Hidden)
	extraLevel.Scrub(call.Get("extra_content"), stages.Hidden)
	googleLevel.Scrub(call.Get("extra_content").Get("google"), stages.Hidden)
}

// hasAttachment reports whether a choice has kept a member that belongs to the answer, or a filter's verdict.
func hasAttachment(at *located) bool {
	kept := func(v sse.Value) bool { return (v.HasItems() || v.IsObject()) && !v.Changed() }
	verdict := at.choice.Get("content_filter_results")
	return kept(at.message.Get("annotations")) || kept(at.message.Get("audio")) || kept(at.message.Get("images")) ||
		kept(verdict) && bytes.Contains(verdict.Raw(), []byte("true"))
}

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
	for _, key := range [...]string{"stop_reason", "matched_stop"} {
		// In a block, the token or string that stopped it is part of the reasoning.
		if stop := at.choice.Get(key); !stop.IsNull() && (c.Finish == stages.Open || w.run.InBlock(c.Choice)) {
			stop.Remove()
		}
	}
	endLevel.Scrub(at.choice, w.hiding)
	if w.run.Thought(c.Choice) && w.run.InBlock(c.Choice) && len(c.Spans) > 0 {
		messageLevel.Scrub(at.message, w.hiding)
	} else {
		answerLevel.Scrub(at.message, w.hiding)
	}
	logprobsLevel.Scrub(at.logprobs, w.hiding)
	functionLevel.Scrub(at.message.Get("function_call"), w.hiding)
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
