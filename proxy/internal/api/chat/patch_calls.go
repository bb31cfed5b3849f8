package chat

import (
	"strconv"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeCalls gives a message the calls among spans, and reports whether it then has any.
func (w *patcher) writeCalls(at *choiceParts, d *reply.Delta, spans []stages.Span, indexed bool) bool {
	calls := w.callList(d.Choice, spans, indexed)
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

// callList returns the tool_calls list for the calls among spans, or nil if there are none.
func (w *patcher) callList(choice int, spans []stages.Span, indexed bool) []byte {
	w.calls = append(bytebuf.Reuse(w.calls), '[')
	for piece := range w.run.Calls(choice, spans) {
		if w.calls = api.Separate(w.calls); !piece.Parsed.Exists() {
			w.calls = appendCall(w.calls, piece, indexed)
			continue
		}
		if piece.Moved {
			piece.Parsed.SetCount("index", piece.Index)
		}
		w.policy.ChatCall(piece.Parsed)
		w.calls = piece.Parsed.Append(w.calls)
	}
	if len(w.calls) == len("[") {
		return nil
	}
	w.calls = append(w.calls, ']')
	return w.calls
}

// appendCall appends the start of a call, or more arguments if the piece has no name.
func appendCall(dst []byte, piece reply.CallPiece, indexed bool) []byte {
	dst = append(dst, '{')
	if indexed {
		dst = append(strconv.AppendInt(append(dst, `"index":`...), int64(piece.Index), 10), ',')
	}
	if piece.Name == nil {
		dst = append(dst, `"function":{`...)
	} else {
		dst = append(sse.AppendString(append(dst, `"id":`...), piece.ID), `,"type":"function","function":{"name":`...)
		dst = append(sse.AppendString(dst, piece.Name), ',')
	}
	return append(sse.AppendString(append(dst, `"arguments":`...), piece.Arguments), "}}"...)
}
