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
	// answerLevel and endLevel are the same, once the reasoning is over.
	answerLevel = codec.Level{Known: append([]string{"annotations", "audio"}, messageLevel.Known...)}
	endLevel    = codec.Level{Known: append([]string{"stop_reason", "matched_stop"}, choiceLevel.Known...)}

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

// hasAttachment reports whether a message has kept a member that belongs to the answer.
func hasAttachment(message sse.Value) bool {
	annotations, audio := message.Get("annotations"), message.Get("audio")
	return annotations.HasItems() && !annotations.Changed() || audio.IsObject() && !audio.Changed()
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
	if c.Finish != stages.Open && w.run.InBlock(c.Choice) {
		// The token or string that stopped it is part of the reasoning.
		at.choice.Delete("stop_reason")
		at.choice.Delete("matched_stop")
	}
	if c.Finish == stages.Open {
		choiceLevel.Scrub(at.choice, w.hiding)
	} else {
		endLevel.Scrub(at.choice, w.hiding)
	}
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
