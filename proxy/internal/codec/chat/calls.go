package chat

import (
	"crypto/rand"
	"strconv"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeCalls gives a message the calls among spans, and reports whether it then has any.
func (w *rewriter) writeCalls(at *located, d *reply.Delta, state *choiceState, spans []stages.Span, indexed bool) bool {
	calls := w.callList(state, spans, indexed)
	if calls == nil && d.Calls == nil {
		return d.Call // in the older member function_call
	}
	if calls == nil {
		at.calls.Remove()
	} else if string(calls) != string(d.Calls) {
		at.message.Set("tool_calls", calls)
	}
	return calls != nil
}

// callList returns the tool_calls list for the calls that the backend parsed and
// those that a stage found in the text. It returns nil if there are none.
func (w *rewriter) callList(state *choiceState, spans []stages.Span, indexed bool) []byte {
	w.calls = append(bytebuf.Reuse(w.calls), '[')
	for start := 0; start < len(spans); {
		end := start + 1
		switch s := &spans[start]; {
		case s.Parsed != nil:
			w.calls = w.appendParsed(w.calls, &state.backendCalls, s)
		case s.Hidden:
		case isMadeCall(s):
			for end < len(spans) && spans[end].Tool == "" && spans[end].Parsed == nil {
				end++
			}
			arguments := w.join(spans[start:end], isMadeCall)
			w.calls = state.appendCall(codec.Separate(w.calls), s.Tool, arguments, indexed)
		}
		start = end
	}
	if len(w.calls) == len("[") {
		return nil
	}
	w.calls = append(w.calls, ']')
	return w.calls
}

// backendCalls numbers the calls that the backend has parsed, less those that are not sent.
type backendCalls struct {
	indexes map[int]int // the client's for each of the backend's, or dropped
	sent    int
	drafted int // the first so many were made in mid-thought
}

const dropped = -1

// appendParsed appends those of the backend's calls in s that are sent.
func (w *rewriter) appendParsed(dst []byte, state *backendCalls, s *stages.Span) []byte {
	if state.indexes == nil {
		state.indexes = map[int]int{}
	}
	calls, _ := w.spare.Load(s.Parsed, w.options.Nesting) // a part of a valid event
	for call := range calls.Items() {
		given := call.Get("index").Count()
		key := given
		if given == stages.Unknown {
			key = dropped - 1 - len(state.indexes) // it is whole, and no other piece belongs to it
		}
		index, known := state.indexes[key]
		if !known {
			if index = dropped; !s.Hidden && len(state.indexes) >= state.drafted {
				index, state.sent = state.sent, state.sent+1
			}
			state.indexes[key] = index
		}
		if index == dropped || s.Hidden {
			continue
		}
		if given != stages.Unknown && state.sent < len(state.indexes) {
			call.SetCount("index", index)
		}
		if w.hiding.Hides() {
			scrubCall(call)
		}
		dst = call.Append(codec.Separate(dst))
	}
	return dst
}

// appendCall appends the start of a call to tool, or more arguments if tool is empty.
func (c *choiceState) appendCall(dst []byte, tool string, arguments []byte, indexed bool) []byte {
	dst = append(dst, '{')
	if tool != "" {
		c.calls++
	}
	if indexed {
		dst = append(strconv.AppendInt(append(dst, `"index":`...), int64(c.calls-1), 10), ',')
	}
	if tool == "" {
		dst = append(dst, `"function":{`...)
	} else {
		dst = append(append(append(dst, `"id":"call_`...), rand.Text()...), `","type":"function","function":{"name":`...)
		dst = append(sse.AppendString(dst, tool), ',')
	}
	return append(sse.AppendString(append(dst, `"arguments":`...), arguments), "}}"...)
}
