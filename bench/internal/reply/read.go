package reply

import (
	"errors"
	"io"
	"time"

	"thinkwire/sse"
)

const (
	maxEvent = 64 << 20
	maxWhole = 256 << 20
)

// ReadStream reads a stream of events to its end.
func ReadStream(body io.Reader) (*Reply, *Fault) {
	var (
		b      builder
		source = &timedReader{Reader: body}
		events = sse.NewReader(source, maxEvent)
		done   bool
	)
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF) && done:
			return b.finish()
		case errors.Is(err, io.EOF):
			return nil, Faultf(Cut, "the stream ended without [DONE] after %d events", b.Events)
		case err != nil:
			return nil, Faultf(Cut, "after %d events: %v", b.Events, err)
		case event.Data == nil: // a heartbeat
		case event.Unterminated:
			return nil, Faultf(Cut, "the stream ended inside an event: %s", Excerpt(string(event.Data)))
		case done:
			return nil, Faultf(Malformed, "an event follows [DONE]: %s", Excerpt(string(event.Data)))
		case string(event.Data) == "[DONE]":
			done = true
		default:
			if fault := b.add(event.Data, source.lastRead); fault != nil {
				return nil, fault
			}
		}
	}
}

// ReadWhole reads a reply that is not streamed.
func ReadWhole(body io.Reader) (*Reply, *Fault) {
	data, err := io.ReadAll(io.LimitReader(body, maxWhole))
	if err != nil {
		return nil, Faultf(Cut, "after %d bytes: %v", len(data), err)
	}
	var b builder
	if fault := b.add(data, time.Now()); fault != nil {
		return nil, fault
	}
	return b.finish()
}

// A timedReader notes when bytes arrive, so that an event's time does not
// include the parsing of those that arrived with it.
type timedReader struct {
	io.Reader
	lastRead time.Time
}

func (r *timedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.lastRead = time.Now()
	}
	return n, err
}
