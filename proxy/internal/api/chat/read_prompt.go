package chat

import (
	"bytes"
	"strconv"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// readPrompt adds to d the end of the prompt, from wherever the dialect has it.
func (w *reader) readPrompt(root sse.Value, at *choiceParts, d *reply.Delta) {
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
		d.Prompt = countIDs(prompt.Raw()[1:], prompt.CountsLen())
		for id := range prompt.Counts(reply.PromptTail) {
			d.PromptTail = append(d.PromptTail, int32(id))
		}
	}
}

func lastBytes(prompt []byte) []byte { return prompt[max(len(prompt)-reply.PromptText, 0):] }

// Abridger implements [api.Abridger].
func (w *reader) Abridger() func([]byte) []byte {
	if !w.unrequested.ids {
		return nil
	}
	return abridgePrompt
}

// abridgePrompt shortens the prompt's ids in an event that is still coming. They take more bytes
// than the prompt did, and only their number and the last few matter. So -n takes the place
// of the first n, which [countIDs] reads back.
func abridgePrompt(event []byte) []byte {
	const key, keyWithin = `"prompt_token_ids"`, 4 << 10 // bounded, as it is looked for again in each piece
	at := bytes.Index(event[:min(len(event), keyWithin)], []byte(key))
	if at < 0 || bytes.Count(event[:at], []byte("{")) != bytes.Count(event[:at], []byte("}"))+1 {
		return event // only those at the top level are kept from the client
	}
	list, isList := bytes.CutPrefix(bytes.TrimLeft(event[at+len(key):], ": "), []byte("["))
	if !isList {
		return event
	}
	ids, _, _ := bytes.Cut(list, []byte("]"))
	cut := len(ids)
	for range reply.PromptTail + 1 { // the last may have no digit yet
		cut = max(bytes.LastIndexByte(ids[:cut], ','), 0)
	}
	if cut <= maxCountBytes {
		return event
	}
	omitted := countIDs(ids, bytes.Count(ids[:cut], []byte(","))+1)
	return append(strconv.AppendInt(event[:len(event)-len(list)], -int64(omitted), 10), list[cut:]...)
}

// maxCountBytes is room for any count and its sign.
const maxCountBytes = 20

// countIDs returns how many ids the first n elements of a list stand for.
func countIDs(elements []byte, n int) int {
	first, _, _ := bytes.Cut(elements[:min(len(elements), maxCountBytes)], []byte(","))
	if omitted, isAbridged := bytes.CutPrefix(first, []byte("-")); isAbridged {
		if more, err := strconv.Atoi(string(omitted)); err == nil {
			return n - 1 + more
		}
	}
	return n
}
