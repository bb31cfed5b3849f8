package chat

import (
	"crypto/rand"
	"strconv"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// callList returns the tool_calls list for the calls that a stage found in the
// text. It returns nil if there are none.
func (w *rewriter) callList(state *choiceState, spans []stages.Span, indexed bool) []byte {
	var list []byte
	for start := 0; start < len(spans); {
		end := start + 1
		if s := &spans[start]; isMadeCall(s) && !s.Hidden {
			for end < len(spans) && spans[end].Tool == "" {
				end++
			}
			arguments := w.join(spans[start:end], isMadeCall)
			if list == nil {
				w.calls = append(bytebuf.Reuse(w.calls), '[')
			}
			w.calls = state.appendCall(codec.Separate(w.calls), s.Tool, arguments, indexed)
			list = w.calls
		}
		start = end
	}
	if list == nil {
		return nil
	}
	w.calls = append(w.calls, ']')
	return w.calls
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
