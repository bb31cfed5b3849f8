package chat

import (
	"slices"
	"strconv"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// readTokens adds to d the ids and logprobs, from wherever the dialect has them.
func (w *rewriter) readTokens(root sse.Value, at *located, d *reply.Delta) {
	if !at.ids.Exists() {
		at.ids = at.choice.Get("response_token_ids")
	}
	w.hasIDs = w.hasIDs || at.ids.IsArray() && !w.leftovers.ids
	ids, nvext := at.ids, root.Get("nvext")
	if !ids.Exists() && w.expected == 1 {
		ids = nvext.Get("completion_token_ids")
	}
	for id := range ids.Counts(0) {
		d.IDs = append(d.IDs, int32(id))
	}
	w.readLogprobs(at.logprobs.Get("content"), d)
	w.readPrompt(root, at, d)
}

func (w *rewriter) readLogprobs(entries sse.Value, d *reply.Delta) {
	given, state := len(d.IDs), w.choice(d.Choice)
	for entry := range entries.Items() {
		logprob, at := reply.Logprob{ID: stages.Unknown, Raw: entry.Raw()}, len(d.Logprobs)
		switch id := entry.Get("token_id").Count(); {
		case given > 0:
			state.strayLogprobs = state.strayLogprobs || at >= given || id != stages.Unknown && int32(id) != d.IDs[at]
		case id != stages.Unknown: // Dynamo has an entry for every token, unlike llama.cpp
			d.IDs = append(d.IDs, int32(id))
			fallthrough
		default:
			logprob.ID, logprob.Text = int32(entry.Get("id").Count()), entry.Get("token").Text()
		}
		d.Logprobs = append(d.Logprobs, logprob)
	}
	// Dynamo's tool parser holds logprobs back with the text, while the ids go on.
	state.strayLogprobs = state.strayLogprobs || len(d.Logprobs) > 0 && len(d.Logprobs) < given
	if state.strayLogprobs && given > 0 && len(d.Logprobs) > 0 {
		if d.Logprobs = d.Logprobs[:0]; !w.hiding.Hides() {
			all := entries.Raw()
			d.Logprobs = append(d.Logprobs, reply.Logprob{ID: stages.Unknown, Raw: all[1 : len(all)-1]})
		}
	}
}

// readPrompt adds to d the end of the prompt, from wherever the dialect has it.
func (w *rewriter) readPrompt(root sse.Value, at *located, d *reply.Delta) {
	if d.PromptText, w.promptText = w.promptText, nil; d.PromptText == nil && !w.continues {
		d.PromptText = lastBytes(root.Get("prompt_text").Text())
	}

	prompt := root.Get("prompt_token_ids")
	if !prompt.IsArray() {
		prompt = at.choice.Get("prompt_token_ids")
	}
	if !prompt.IsArray() {
		prompt = root.Get("nvext").Get("prompt_token_ids")
	}
	if prompt.IsArray() {
		d.Prompt = prompt.CountsLen()
		for id := range prompt.Counts(reply.PromptTail) {
			d.PromptTail = append(d.PromptTail, int32(id))
		}
	}
}

func lastBytes(prompt []byte) []byte { return prompt[max(len(prompt)-reply.PromptText, 0):] }

// writeTokens makes a choice carry exactly the visible ones of tokens, and
// reports whether it then has any.
func (w *rewriter) writeTokens(at *located, tokens []stages.Token) (carries bool) {
	if w.leftovers.promptIDs || w.run.Resumed() {
		at.choice.Delete("prompt_token_ids")
	}
	if w.leftovers.ids {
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

func idsKey(at *located) string {
	if at.ids.Key() == "response_token_ids" {
		return "response_token_ids"
	}
	return "token_ids"
}

// idList, logprobList and wrapLogprobs build JSON in the scratch buffer and return it.
func (w *rewriter) idList(tokens []stages.Token) []byte {
	from := len(w.scratch)
	w.scratch = append(w.scratch, '[')
	for i := range tokens {
		if t := &tokens[i]; !t.Hidden && t.ID != stages.Unknown {
			w.scratch = strconv.AppendInt(codec.Separate(w.scratch), int64(t.ID), 10)
		}
	}
	w.scratch = append(w.scratch, ']')
	return w.scratch[from:]
}

func (w *rewriter) logprobList(tokens []stages.Token) []byte {
	from := len(w.scratch)
	w.scratch = append(w.scratch, '[')
	for i := range tokens {
		if t := &tokens[i]; !t.Hidden && t.Logprob != nil && !w.leftovers.logprobs {
			w.scratch = append(codec.Separate(w.scratch), t.Logprob...)
		}
	}
	w.scratch = append(w.scratch, ']')
	return w.scratch[from:]
}

func (w *rewriter) wrapLogprobs(entries []byte) []byte {
	from := len(w.scratch)
	w.scratch = append(append(append(w.scratch, `{"content":`...), entries...), `,"refusal":null}`...)
	return w.scratch[from:]
}

// stripRoot removes from the top level what the client did not ask for. The
// prompt of a continuation holds the reasoning, so nobody gets that.
func (w *rewriter) stripRoot(root sse.Value) {
	if w.leftovers.ids || w.run.Resumed() {
		root.Delete("prompt_token_ids")
	}
	if w.run.Resumed() {
		for _, key := range [...]string{"prompt_text", "prompt_logprobs", "sglext", "__verbose"} {
			root.Delete(key)
		}
	}
	if w.leftovers.promptText {
		root.Delete("prompt_text")
	}
	nvext, emptied := root.Get("nvext"), len(w.leftovers.nvext) > 0
	for member := range nvext.Items() {
		if slices.Contains(w.leftovers.nvext, member.Key()) {
			member.Remove()
		} else {
			emptied = false
		}
	}
	if emptied {
		nvext.Remove()
	}
}
