package chat

import (
	"slices"

	"thinkwire/sse"
)

// MirrorEvent implements [api.Mirror].
func (w *patcher) MirrorEvent(dst []byte, e sse.Event) []byte {
	if len(e.Data) == 0 {
		if w.readDataless(&e) == nil {
			return dst
		}
		return e.Append(dst)
	}
	w.borrow()
	defer w.giveBack()
	root, _ := w.doc.Load(e.Data, w.nesting) // what is no JSON has nothing to take out
	usage, choices := root.Get("usage"), root.Get("choices")
	switch hasChoices := choices.HasItems(); {
	case !hasChoices && usage.IsObject() && w.unrequested.usage, hasChoices && w.onlyShowsTokens(root):
		return dst
	case hasChoices && usage.IsObject() && w.unrequested.runningUsage, usage.IsNull() && w.unrequested.usage:
		if w.blank(root, "usage"); !spellsOutNulls(choices) {
			root.Delete("usage")
		}
	}
	for choice := range choices.Items() {
		if w.unrequested.timings && choice.Get("finish_reason").IsNull() {
			root.Delete("timings")
		}
	}
	w.mirror(root)
	return w.policy.AppendEvent(dst, &e, root)
}

// MirrorWhole implements [api.Mirror].
func (w *patcher) MirrorWhole(dst, body []byte) []byte {
	w.borrow()
	defer w.giveBack()
	root, _ := w.doc.Load(body, w.nesting)
	if w.mirror(root); !root.Changed() {
		return append(dst, body...)
	}
	return root.Append(dst)
}

// spellsOutNulls tells SGLang's two kinds of event apart. One has every member, and the other only those in use.
func spellsOutNulls(choices sse.Value) bool {
	for choice := range choices.Items() {
		return choice.Get("delta").Get("role").Exists()
	}
	return true
}

// onlyShowsTokens reports whether the server has sent an event for no other reason than the ids or logprobs that the proxy asked for.
func (w *patcher) onlyShowsTokens(root sse.Value) bool {
	var forClient, forProxy bool
	note := func(member sse.Value, unrequested bool) {
		if !member.IsNull() {
			forClient, forProxy = forClient || !unrequested, forProxy || unrequested
		}
	}
	for choice := range root.Get("choices").Items() {
		for range choice.Get("delta").Items() {
			return false
		}
		note(choice.Get("finish_reason"), false)
		note(choice.Get("logprobs"), w.unrequested.logprobs)
		note(choice.Get("token_ids"), w.unrequested.ids)
	}
	for member := range root.Get("nvext").Items() {
		note(member, slices.Contains(w.unrequested.nvext, member.Key()))
	}
	return forProxy && !forClient
}

func (w *patcher) mirror(root sse.Value) {
	for choice := range root.Get("choices").Items() {
		if w.unrequested.ids {
			w.blank(choice, "token_ids")
			choice.Delete("response_token_ids")
		}
		if w.unrequested.promptIDs {
			choice.Delete("prompt_token_ids")
		}
		if w.unrequested.logprobs && choice.Get("logprobs").Exists() {
			choice.Set("logprobs", []byte("null"))
		}
	}
	if w.unrequested.ids {
		w.blank(root, "prompt_token_ids")
	}
	if w.unrequested.promptText {
		w.blank(root, "prompt_text")
	}
	w.stripExtensions(root)
}

// blank leaves of a member what the server has in its place when it was not asked for.
func (w *patcher) blank(object sse.Value, key string) {
	if object.Get(key).Exists() && slices.Contains(w.nulls, key) {
		object.Set(key, []byte("null"))
	} else {
		object.Delete(key)
	}
}
