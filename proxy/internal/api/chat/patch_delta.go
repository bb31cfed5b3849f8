package chat

import (
	"bytes"
	"slices"
	"strconv"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// rewriteDelta writes a chunk into the choice that it came from, and reports
// whether that has anything to say. One delta never has both reasoning and
// answer, so all but the chunk's last run are queued to go ahead of it.
func (w *patcher) rewriteDelta(at *choiceParts, d *reply.Delta, c *stages.Chunk) (says bool) {
	state := w.choice(c.Choice)
	role := at.message.Get("role")
	firstRole := role.IsString() && !state.hasRole
	state.hasRole = state.hasRole || firstRole

	spans, tokens := c.Spans, c.Tokens
	for {
		n := firstRun(spans)
		if n == len(spans) {
			break
		}
		var leadingRole []byte
		if firstRole {
			leadingRole, firstRole = role.Raw(), false
		}
		role.Remove()
		own := tokensOf(spans[:n], tokens)
		w.lead(c.Choice, leadingRole, spans[:n], tokens[:own])
		spans, tokens = spans[n:], tokens[own:]
	}
	if !firstRole && w.run.Resumed() {
		role.Remove()
	}

	reasoning, answer := w.join(spans, isReasoning), w.join(spans, isAnswer)
	if !at.message.IsObject() && (len(reasoning)+len(answer) > 0 || slices.ContainsFunc(spans, isShownCall)) {
		// There is no delta to put the text into.
		w.lead(c.Choice, nil, spans, nil)
	}
	w.writeText(at, d, reasoning, answer)
	if len(reasoning) > 0 && (len(d.Answer) > 0 || at.content.IsArray()) && !w.keepsParts(at) {
		at.content.Remove()
	}
	calls := w.writeCalls(at, d, spans, true)
	carries := w.writeTokens(at, tokens)
	w.writeFinish(at.choice, c)
	hasOthers := w.policy.ChatChoice(at.choice, "delta", w.run.Place(c))
	finished := c.Finish != stages.Open && c.Finish != stages.Pause
	generated := carries || calls || w.keepsParts(at) || len(reasoning)+len(answer) > 0
	return generated || firstRole || finished || hasOthers
}

func isShownCall(s stages.Span) bool { return s.Kind == stages.Call && !s.Hidden }

// endOfChoice ends each choice in workspace.leading. No JSON holds it.
const endOfChoice = "\x00"

// lead queues a choice to go ahead of the current event, in one of its own.
func (w *patcher) lead(index int, role []byte, spans []stages.Span, tokens []stages.Token) {
	w.leading = append(w.appendChoice(w.leading, index, role, spans, tokens), endOfChoice...)
}

// firstRun returns the number of spans before the visible text changes between
// reasoning and anything else.
func firstRun(spans []stages.Span) int {
	seen, thinking := false, false
	for i := range spans {
		s := &spans[i]
		if s.Hidden || s.Kind == stages.Marker {
			continue
		}
		if seen && isReasoning(s) != thinking {
			return i
		}
		seen, thinking = true, isReasoning(s)
	}
	return len(spans)
}

// tokensOf returns how many of tokens go with the run that they begin with.
func tokensOf(run []stages.Span, tokens []stages.Token) (n int) {
	thinking := false
	for i := range run {
		if !run[i].Hidden && run[i].Kind != stages.Marker {
			thinking = isReasoning(&run[i])
		}
	}
	for n < len(tokens) && (tokens[n].Kind == stages.Marker || (tokens[n].Kind == stages.Reasoning) == thinking) {
		n++
	}
	return n
}

// appendChoice appends a list of one choice, whose delta holds one run of spans.
func (w *patcher) appendChoice(dst []byte, index int, role []byte, spans []stages.Span, tokens []stages.Token) []byte {
	dst = strconv.AppendInt(append(dst, `[{"index":`...), int64(index), 10)
	dst = append(dst, `,"delta":{`...)
	if role != nil {
		dst = append(append(dst, `"role":`...), role...)
	}
	if text := w.join(spans, isReasoning); len(text) > 0 {
		for _, name := range fieldNames {
			if w.reasoningNames()&name.field != 0 {
				dst = sse.AppendString(append(sse.AppendString(api.Separate(dst), name.key), ':'), text)
			}
		}
	}
	if text := w.join(spans, isAnswer); len(text) > 0 {
		dst = sse.AppendString(append(api.Separate(dst), `"content":`...), text)
	}
	if calls := w.callList(index, spans, true); calls != nil {
		dst = append(append(api.Separate(dst), `"tool_calls":`...), calls...)
	}
	dst = append(dst, `},"logprobs":`...)
	if entries := w.logprobList(tokens); len(entries) > len("[]") {
		dst = append(dst, w.wrapLogprobs(entries)...)
	} else {
		dst = append(dst, "null"...)
	}
	if ids := w.idList(tokens); w.hasIDs && len(ids) > len("[]") {
		dst = append(append(dst, `,"token_ids":`...), ids...)
	}
	return append(dst, `,"finish_reason":null}]`...)
}

// Write appends an event for each run of a chunk's spans.
func (w *patcher) Write(dst []byte, c *stages.Chunk) ([]byte, error) {
	const empty = `"delta":{},"logprobs":null,"finish_reason":null}]`
	w.borrow()
	defer w.giveBack()
	for spans, tokens := c.Spans, c.Tokens; len(spans)+len(tokens) > 0; {
		n, own := firstRun(spans), len(tokens)
		if n < len(spans) {
			own = tokensOf(spans[:n], tokens)
		}
		choice := w.appendChoice(nil, c.Choice, nil, spans[:n], tokens[:own])
		if !bytes.HasSuffix(choice, []byte(empty)) {
			dst = w.appendMade(dst, choice)
		}
		spans, tokens = spans[n:], tokens[own:]
	}
	return dst, nil
}
