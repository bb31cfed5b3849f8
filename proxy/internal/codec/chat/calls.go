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
	state.parsed = state.parsed || d.Calls != nil
	switch calls := w.callList(state, spans, indexed); {
	case calls == nil && d.Calls != nil:
		at.calls.Remove()
	case calls == nil:
		return d.Call // in the older member function_call
	case string(calls) != string(d.Calls) || w.hiding.Hides():
		at.message.Set("tool_calls", calls)
		fallthrough
	default:
		return true
	}
	return false
}

// callList returns the tool_calls list for the calls that the backend parsed and
// those that a stage found in the text. It returns nil if there are none.
func (w *rewriter) callList(state *choiceState, spans []stages.Span, indexed bool) []byte {
	w.calls = append(bytebuf.Reuse(w.calls), '[')
	for start := 0; start < len(spans); {
		end := start + 1
		switch s := &spans[start]; {
		case s.Hidden:
		case s.Parsed != nil:
			w.calls, state.sent = w.appendParsed(w.calls, s.Parsed), true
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

// appendParsed appends the elements of a list of the backend's calls.
func (w *rewriter) appendParsed(dst, list []byte) []byte {
	if !w.hiding.Hides() {
		return append(codec.Separate(dst), list[1:len(list)-1]...)
	}
	calls, _ := w.spare.Load(list, w.options.Nesting) // a part of a valid event
	for call := range calls.Items() {
		scrubCall(call)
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
