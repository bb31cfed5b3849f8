package chat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

var (
	errLogprobsMissing = errors.New("the backend left tokens out of its logprobs, from which tool_calls reads the model's text")
	errTextMissing     = errors.New("the backend's logprobs, from which tool_calls reads the model's text, lack a character, and /detokenize did not give it")
)

// A rawText is what has been read of a choice's own tokens, and not yet passed on.
type rawText struct {
	tokens  int
	total   int             // the backend's own count of them
	partial []byte          // the start of a character
	blank   []int32         // the latest tokens, if vLLM gave them no text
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
	if w.asksRunning || w.expected == 1 {
		raw.total = max(raw.total, findUsage(root).Get("completion_tokens").Count())
	}
	// SGLang sends what its parsers make of a step, with the new total, before the step's logprobs.
	awaited := len(d.Logprobs) == 0 && d.Finish == stages.Open
	if len(d.IDs) > len(d.Logprobs) || raw.total > raw.tokens && !awaited {
		w.run.Fail(errLogprobsMissing)
	}
	w.scratch = append(w.scratch, raw.partial...)
	if raw.last != nil {
		w.scratch = append(w.scratch, raw.last[0].Text...)
		d.Logprobs = slices.Insert(d.Logprobs, 0, raw.last...)
	}
	lastAt := from + len(raw.partial)
	ids, sawReplacement := d.IDs, bytes.Contains(at.message.Raw(), replacement)
	for entry := range at.logprobs.Get("content").Items() {
		lastAt = len(w.scratch)
		for b := range entry.Get("bytes").Counts(0) {
			w.scratch = append(w.scratch, byte(b))
		}
		if !entry.Get("bytes").IsArray() {
			w.scratch = append(w.scratch, entry.Get("token").Text()...)
		}
		if len(ids) > 0 {
			lastAt, ids = w.fillBlanks(raw, ids[0], lastAt, sawReplacement), ids[1:]
		}
	}
	if w.run.Err() != nil { // text with a gap could make a wrong call
		w.scratch, lastAt, d.Logprobs, d.Finish = w.scratch[:from], from, nil, stages.Open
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
		text = bytes.ToValidUTF8(text, replacement)
	}

	d.Reasoning, d.Answer, d.Call, d.Calls = nil, text, false, nil
	at.reasoning.Remove()
	at.reasoningLegacy.Remove()
	at.calls.Remove()
	at.message.SetText("content", text)
	at.fields = 0
}

var replacement = []byte("\uFFFD")

// fillBlanks looks at the token whose text ends the scratch buffer and begins at start, and returns where it then begins.
//
// vLLM gives no text to a token that decodes to a last U+FFFD, and gives the whole character to the one that completes it.
// That loses a U+FFFD which the model wrote, a character whose last token goes on, and the start of a long run.
// Where there is a sign of one of these, the backend is asked what the tokens say.
func (w *reader) fillBlanks(raw *rawText, id int32, start int, sawReplacement bool) int {
	const maxBlank = 3
	text, blank := w.scratch[start:], raw.blank
	if len(text) == 0 {
		raw.blank = append(raw.blank, id)
		return start
	}
	raw.blank = blank[:0]
	isASCII := utf8.RuneCount(text) == len(text)
	if len(blank) == 0 || len(blank) <= maxBlank && !isASCII && !sawReplacement && !bytes.Contains(text, replacement) {
		return start
	}
	whole, ok := w.backend.Detokenize(append(blank, id))
	if !ok {
		w.run.Fail(errTextMissing)
		return start
	}
	before, _ := strings.CutSuffix(whole, string(text))
	w.scratch = append(w.scratch[:start], whole...)
	return start + len(before)
}

// isBracketed reports whether a token looks like a special one, such as <|im_end|> or MiniMax's [e~[.
func isBracketed(token []byte) bool {
	return len(token) > 2 && (token[0] == '<' && token[len(token)-1] == '>' || token[0] == '[' && token[len(token)-1] == '[')
}
