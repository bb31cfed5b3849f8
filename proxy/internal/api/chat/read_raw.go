package chat

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

var errLogprobsMissing = errors.New("the backend left tokens out of its logprobs, from which tool_calls reads the text under parser: proxy")

// A rawText is what has been read of a choice's own tokens, and not yet passed on.
type rawText struct {
	tokens  int
	partial []byte          // the start of a character
	last    []reply.Logprob // a token that may prove to be the end of the sequence
}

// readRaw sets aside what the backend's parsers have made of a choice, and gives d the
// text that its logprobs add up to.
func (w *reader) readRaw(root sse.Value, at *choiceParts, d *reply.Delta) {
	state := w.choice(d.Choice)
	if state.raw == nil {
		state.raw = new(rawText)
	}
	raw, from := state.raw, len(w.scratch)
	raw.tokens += len(d.Logprobs)
	if len(d.IDs) > len(d.Logprobs) || (w.asksRunning || w.expected == 1) && findUsage(root).Get("completion_tokens").Count() > raw.tokens {
		w.run.Fail(errLogprobsMissing)
		at.logprobs, d.Logprobs, d.Finish = sse.Value{}, nil, stages.Open
	}
	w.scratch = append(w.scratch, raw.partial...)
	if raw.last != nil {
		w.scratch = append(w.scratch, raw.last[0].Text...)
		d.Logprobs = slices.Insert(d.Logprobs, 0, raw.last...)
	}
	lastAt := from + len(raw.partial)
	for entry := range at.logprobs.Get("content").Items() {
		lastAt = len(w.scratch)
		for b := range entry.Get("bytes").Counts(0) {
			w.scratch = append(w.scratch, byte(b))
		}
		if !entry.Get("bytes").IsArray() {
			w.scratch = append(w.scratch, entry.Get("token").Text()...)
		}
	}
	text, last := w.scratch[from:], w.scratch[lastAt:]
	raw.last = nil
	// The end token has a logprob too. SGLang sends that before the finish.
	if n := len(d.Logprobs) - 1; n >= 0 && isBracketed(last) && (d.Finish == stages.Stop || d.Finish == stages.Open && len(d.IDs) == 0) {
		if text = text[:len(text)-len(last)]; d.Finish == stages.Open {
			raw.last = []reply.Logprob{{ID: stages.Unknown, Text: bytes.Clone(last), Raw: bytes.Clone(d.Logprobs[n].Raw)}}
			d.Logprobs = d.Logprobs[:n]
		} else {
			d.Logprobs[n].Text = nil
		}
	}
	whole := len(text)
	for back := 1; back < utf8.UTFMax && back <= len(text); back++ {
		if end := text[len(text)-back:]; utf8.RuneStart(end[0]) && !utf8.FullRune(end) {
			whole = len(text) - back
		}
	}
	raw.partial = append(raw.partial[:0], text[whole:]...)
	if text = text[:whole:whole]; !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}

	d.Reasoning, d.Answer, d.Call, d.Calls = nil, text, false, nil
	at.reasoning.Remove()
	at.reasoningLegacy.Remove()
	at.calls.Remove()
	at.message.SetText("content", text)
	at.fields = 0
}

// isBracketed reports whether a token looks like a special one, such as <|im_end|> or MiniMax's [e~[.
func isBracketed(token []byte) bool {
	return len(token) > 2 && (token[0] == '<' && token[len(token)-1] == '>' || token[0] == '[' && token[len(token)-1] == '[')
}
