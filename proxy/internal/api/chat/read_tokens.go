package chat

import (
	"slices"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// readTokens adds to d the ids and logprobs, from wherever the dialect has them.
func (w *reader) readTokens(root sse.Value, at *choiceParts, d *reply.Delta) {
	if !at.ids.Exists() {
		at.ids = at.choice.Get("response_token_ids")
	}
	w.hasIDs = w.hasIDs || at.ids.IsArray() && !w.unrequested.ids
	ids, nvext := at.ids, root.Get("nvext")
	if !ids.Exists() && w.expected == 1 {
		ids = nvext.Get("completion_token_ids")
	}
	d.IDs = slices.Grow(d.IDs, ids.CountsLen())
	for id := range ids.Counts(0) {
		d.IDs = append(d.IDs, int32(id))
	}
	w.readLogprobs(at.logprobs.Get("content"), d)
	w.readPrompt(root, at, d)
}

func (w *reader) readLogprobs(entries sse.Value, d *reply.Delta) {
	given, state := len(d.IDs), w.choice(d.Choice)
	if entries.HasItems() {
		d.Logprobs = slices.Grow(d.Logprobs, given)
	}
	for entry := range entries.Elements() {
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
		if d.Logprobs = d.Logprobs[:0]; w.policy.PassesUnread() {
			all := entries.Raw()
			d.Logprobs = append(d.Logprobs, reply.Logprob{ID: stages.Unknown, Raw: all[1 : len(all)-1]})
		}
	}
}
