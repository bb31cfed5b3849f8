package chat

import (
	"slices"
	"strconv"

	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeTokens makes a choice carry exactly the visible ones of tokens, and
// reports whether it then has any.
func (w *patcher) writeTokens(at *choiceParts, tokens []stages.Token) (carries bool) {
	if w.stripChoice(at); w.unrequested.ids {
		at.ids.Remove()
	} else if w.hasIDs {
		ids := w.idList(tokens)
		carries = len(ids) > len("[]")
		if string(ids) != string(at.ids.Raw()) && (carries || at.ids.IsArray()) {
			at.choice.Set(idsKey(at), ids)
		}
	}

	entries, given := w.logprobList(tokens), at.logprobs.Get("content")
	switch {
	case len(entries) == len("[]") && given.HasItems():
		at.choice.Set("logprobs", []byte("null"))
		return carries
	case len(entries) == len("[]"):
		return carries
	case !at.logprobs.IsObject():
		at.choice.Set("logprobs", w.wrapLogprobs(entries))
	case string(entries) != string(given.Raw()):
		at.logprobs.Set("content", entries)
	}
	return true
}

func idsKey(at *choiceParts) string {
	if at.ids.Key() == "response_token_ids" {
		return "response_token_ids"
	}
	return "token_ids"
}

// idList, logprobList and wrapLogprobs build JSON in the scratch buffer and return it.
func (w *patcher) idList(tokens []stages.Token) []byte {
	from := len(w.scratch)
	w.scratch = append(slices.Grow(w.scratch, len(tokens)*len("100000,")), '[')
	for i := range tokens {
		if t := &tokens[i]; !t.Hidden && t.ID != stages.Unknown {
			w.scratch = strconv.AppendInt(api.Separate(w.scratch), int64(t.ID), 10)
		}
	}
	w.scratch = append(w.scratch, ']')
	return w.scratch[from:]
}

func (w *patcher) logprobList(tokens []stages.Token) []byte {
	from, size := len(w.scratch), 0
	for i := range tokens {
		size += len(tokens[i].Logprob)
	}
	w.scratch = append(slices.Grow(w.scratch, size+len(tokens)+len("[]")), '[')
	for i := range tokens {
		if t := &tokens[i]; !t.Hidden && t.Logprob != nil && !w.unrequested.logprobs {
			w.scratch = append(api.Separate(w.scratch), t.Logprob...)
		}
	}
	w.scratch = append(w.scratch, ']')
	return w.scratch[from:]
}

func (w *patcher) wrapLogprobs(entries []byte) []byte {
	from := len(w.scratch)
	w.scratch = append(append(append(w.scratch, `{"content":`...), entries...), `,"refusal":null}`...)
	return w.scratch[from:]
}

func (w *patcher) stripChoice(at *choiceParts) {
	if w.unrequested.promptIDs || w.run.Resumed() {
		at.choice.Delete("prompt_token_ids")
	}
}

// stripRoot removes from the top level what the client did not ask for. The
// prompt of a continuation holds the reasoning, so nobody gets that.
func (w *patcher) stripRoot(root sse.Value) {
	if w.unrequested.ids || w.run.Resumed() {
		root.Delete("prompt_token_ids")
	}
	if w.run.Resumed() {
		for _, key := range [...]string{"prompt_text", "prompt_logprobs", "sglext", "__verbose"} {
			root.Delete(key)
		}
	}
	if w.unrequested.promptText {
		root.Delete("prompt_text")
	}
	w.stripExtensions(root)
}

func (w *patcher) stripExtensions(root sse.Value) {
	nvext, emptied := root.Get("nvext"), len(w.unrequested.nvext) > 0
	for member := range nvext.Items() {
		if slices.Contains(w.unrequested.nvext, member.Key()) {
			member.Remove()
		} else {
			emptied = false
		}
	}
	if emptied {
		nvext.Remove()
	}
}
