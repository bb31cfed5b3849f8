// Package sse frames server-sent events and patches the JSON in them without
// decoding it. Everything it returns borrows from a reused buffer, so a steady
// stream allocates nothing.
package sse

import (
	"bytes"
	"errors"
)

// ErrEventTooLarge is returned by [Splitter.Cut] for an event past the limit.
var ErrEventTooLarge = errors.New("event is too large")

// keptBuffer is the most that a stream holds on to between events, so that one
// huge event, such as a prompt's ids, does not stay in memory.
const keptBuffer = 16 << 10

// A Splitter cuts a stream into events, as its pieces arrive. It accepts LF, CRLF
// and CR line endings and never waits for more input than the event needs. Only
// an event that spans pieces is copied.
type Splitter struct {
	Limit int // on the bytes of an event

	midLine, afterCR bool   // how the last piece ended
	begun            []byte // the event's bytes from earlier pieces
	joined           []byte // the data of an event with several data lines
}

// Cut returns the event that ends in piece, and the rest of piece. If none ends
// there, it keeps the piece and the event's Raw is nil. The event is valid until
// the next call, and while piece is. Every byte is in the Raw of exactly one event.
func (s *Splitter) Cut(piece []byte) (e Event, rest []byte, err error) {
	end, found := s.findEnd(piece)
	if len(s.begun)+end > s.Limit {
		return Event{}, nil, ErrEventTooLarge
	}
	raw := piece[:end:end]
	if !found || len(s.begun) > 0 {
		s.begun = append(s.begun, raw...)
		raw = s.begun
	}
	if found {
		e = s.take(raw)
	}
	return e, piece[end:], nil
}

// End returns the event that the stream ended in. If there is none, its Raw is nil.
func (s *Splitter) End() Event {
	if len(s.begun) == 0 {
		return Event{}
	}
	e := s.take(s.begun)
	e.Unterminated = true
	return e
}

// Cut returns the first of some whole events, and the rest of them.
func Cut(events []byte) (first Event, rest []byte) {
	var s Splitter
	end, _ := s.findEnd(events)
	return s.take(events[:end:end]), events[end:]
}

// findEnd returns the offset after the blank line that ends the current event, or
// the end of piece.
func (s *Splitter) findEnd(piece []byte) (end int, found bool) {
	if len(piece) == 0 {
		return 0, false
	}
	if s.afterCR && piece[0] == '\n' {
		end++
	}
	for end < len(piece) {
		n := lineLength(piece[end:])
		end += n
		s.midLine = s.midLine || n > 0
		if end == len(piece) {
			break
		}
		end += endingLength(piece[end:])
		if !s.midLine {
			return end, true // if this is half of a CRLF, the LF becomes an empty event
		}
		s.midLine = false
	}
	s.afterCR = piece[end-1] == '\r'
	return end, false
}

func (s *Splitter) take(raw []byte) Event {
	e := Event{Raw: raw}
	s.midLine, s.afterCR = false, false
	s.begun, s.joined = Reuse(s.begun), e.parse(Reuse(s.joined))
	return e
}

// lineLength returns the number of bytes before the first CR or LF. It looks
// through a window so that input with only one of the two stays linear.
func lineLength(b []byte) int {
	const window = 512
	for offset := 0; offset < len(b); offset += window {
		part := b[offset:min(offset+window, len(b))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return offset + cr
		}
		if lf >= 0 {
			return offset + lf
		}
	}
	return len(b)
}

// endingLength returns the size of the line ending that b starts with.
func endingLength(b []byte) int {
	if len(b) > 1 && b[0] == '\r' && b[1] == '\n' {
		return 2
	}
	return min(len(b), 1)
}

// Reuse empties a scratch buffer, or lets go of one that an unusual event has
// made too large to keep for the life of a stream.
func Reuse(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}
