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
func ReadStream(api API, body io.Reader) (*Reply, *Fault) {
	s := stream{builder: builder{api: api}, events: sse.Framer{Limit: maxEvent}}
	buf := make([]byte, 4<<10)
	for {
		n, err := body.Read(buf)
		if fault := s.addPiece(buf[:n], time.Now()); fault != nil {
			return nil, fault
		}
		if errors.Is(err, io.EOF) {
			return s.end()
		} else if err != nil {
			return nil, Faultf(Cut, "after %d events: %v", s.Events, err)
		}
	}
}

type stream struct {
	builder
	events sse.Framer
}

// addPiece gives all of a piece's events the time of its arrival, which leaves
// out the parsing of those before them.
func (s *stream) addPiece(piece []byte, arrived time.Time) (fault *Fault) {
	for len(piece) > 0 && fault == nil {
		event, rest, err := s.events.Cut(piece)
		switch piece = rest; {
		case err != nil:
			fault = Faultf(Cut, "after %d events: %v", s.Events, err)
		case event.Data == nil: // a heartbeat, or not yet whole
		case string(event.Data) == "[DONE]" && (s.api == Responses || s.api == Messages): // some servers add it
		case s.done:
			fault = Faultf(Malformed, "an event follows the last: %s", Excerpt(string(event.Data)))
		case string(event.Data) == "[DONE]":
			s.done = true
		default:
			fault = s.add(event.Data, arrived)
		}
	}
	return fault
}

func (s *stream) end() (*Reply, *Fault) {
	if data := s.events.End().Data; data != nil {
		return nil, Faultf(Cut, "the stream ended inside an event: %s", Excerpt(string(data)))
	}
	if !s.done {
		return nil, Faultf(Cut, "the stream ended without its last event, after %d events", s.Events)
	}
	return s.finish()
}

// ReadWhole reads a reply that is not streamed.
func ReadWhole(api API, body io.Reader) (*Reply, *Fault) {
	data, err := io.ReadAll(io.LimitReader(body, maxWhole))
	if err != nil {
		return nil, Faultf(Cut, "after %d bytes: %v", len(data), err)
	}
	b := builder{api: api}
	if fault := b.add(data, time.Now()); fault != nil {
		return nil, fault
	}
	return b.finish()
}
