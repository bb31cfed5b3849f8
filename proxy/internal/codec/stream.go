package codec

import (
	"bytes"

	"thinkwire/sse"
	"thinkwire/stages"
)

// Two events that say nothing about the reply.
const (
	Comment = ": keep-alive\n\n" // the heartbeat that SSE itself provides
	Done    = "data: [DONE]\n\n" // ends a chat stream
)

// IsDone reports whether e is [Done], however it is spaced.
func IsDone(e *sse.Event) bool { return string(bytes.TrimSpace(e.Data)) == "[DONE]" }

// AppendDataless passes on an event without data, unless it was cut off or could hold hidden reasoning.
func AppendDataless(dst []byte, e sse.Event, hiding stages.Hiding) []byte {
	if e.Unterminated || hiding.Hides() {
		return dst
	}
	return e.Append(dst)
}
