package chat

import (
	"slices"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A level lists the members of one kind of object that hiding has an opinion on.
// Under enforced hiding a member that is not known is removed if it could hold text.
type level struct{ known, revealing []string }

var (
	rootLevel = level{
		known: []string{
			"id", "object", "created", "model", "choices", "usage", "system_fingerprint", "service_tier",
			"prompt_token_ids", "timings", "obfuscation",
		},
		revealing: []string{"sglext", "__verbose"},
	}
	choiceLevel = level{
		known:     []string{"index", "delta", "message", "logprobs", "finish_reason", "token_ids", "response_token_ids", "prompt_token_ids"},
		revealing: []string{"text", "meta_info", "hidden_states", "routed_experts"},
	}
	messageLevel = level{
		known:     []string{"role", "content", "reasoning", "reasoning_content", "tool_calls", "function_call", "refusal"},
		revealing: []string{"reasoning_details", "reasoning_text", "thinking", "thinking_blocks"},
	}
	logprobsLevel = level{known: []string{"content"}}
)

// scrub removes the members of object that would spell hidden reasoning out.
func (l *level) scrub(object sse.Value, hiding stages.Hiding) {
	for member := range object.Items() {
		if slices.Contains(l.known, member.Key()) {
			continue
		}
		holdsText := member.IsString() || member.IsObject() || member.IsArray()
		if holdsText && hiding == stages.Enforced || slices.Contains(l.revealing, member.Key()) {
			member.Remove()
		}
	}
}

// hasOthers reports whether object has a member of the backend's own that says something.
func (l *level) hasOthers(object sse.Value) bool {
	for member := range object.Items() {
		if !member.IsNull() && !member.Changed() && !slices.Contains(l.known, member.Key()) {
			return true
		}
	}
	return false
}

func (w *rewriter) scrubChoice(at *located, key string) {
	if !w.hiding.Hides() {
		return
	}
	choiceLevel.scrub(at.choice, w.hiding)
	messageLevel.scrub(at.message, w.hiding)
	logprobsLevel.scrub(at.logprobs, stages.Enforced)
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

// repeatsKey reports whether an object has a key twice: a client might read the
// member that the proxy did not.
func repeatsKey(object sse.Value) bool {
	const most = 64 // members; the search is quadratic
	n := 0
	for member := range object.Items() {
		if n++; n > most || object.Get(member.Key()) != member {
			return true
		}
	}
	return false
}
