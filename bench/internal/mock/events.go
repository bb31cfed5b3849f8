package mock

import (
	"net/http"
	"strconv"
	"time"

	"thinkwire/bench/internal/script"
)

// An eventWriter sends each event in a write of its own, as vLLM does.
type eventWriter struct {
	w       http.ResponseWriter
	buffer  []byte
	stamped bool
	failed  bool // the client has left
}

// begin returns the start of an event, to which the caller appends a JSON
// object without its closing brace.
func (e *eventWriter) begin() []byte { return append(e.buffer[:0], "data: "...) }

// send completes and writes an event that came from begin.
func (e *eventWriter) send(event []byte) {
	if e.stamped {
		event = append(event, `,"`+script.TimestampField+`":`...)
		event = strconv.AppendInt(event, time.Now().UnixNano(), 10)
	}
	event = append(event, "}\n\n"...)
	e.buffer = event
	e.write(e.buffer)
}

func (e *eventWriter) write(data []byte) {
	if _, err := e.w.Write(data); err != nil || http.NewResponseController(e.w).Flush() != nil {
		e.failed = true
	}
}
