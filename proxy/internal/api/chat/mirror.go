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
		w.blank(root, "usage")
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

// onlyShowsTokens reports whether the server has sent an event for no other reason than the ids that the proxy asked for.
func (w *patcher) onlyShowsTokens(root sse.Value) bool {
	for choice := range root.Get("choices").Items() {
		for range choice.Get("delta").Items() {
			return false
		}
		if !choice.Get("finish_reason").IsNull() || choice.Get("logprobs").IsObject() && !w.unrequested.logprobs {
			return false
		}
	}
	return w.unrequested.ids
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
