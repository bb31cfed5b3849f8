// Package sse frames server-sent events and patches the JSON in them without
// decoding it. Everything it returns borrows from a reused buffer, so a steady
// stream allocates nothing.
package sse

import (
	"bytes"
	"errors"

	"thinkwire/internal/bytebuf"
)

// ErrEventTooLarge is returned by [Framer.Cut] for an event past the limit.
var ErrEventTooLarge = errors.New("event is too large")

// A Framer cuts a stream into events, as its pieces arrive. It accepts LF, CRLF
// and CR line endings and never waits for more input than the event needs. Only
// an event that spans pieces is copied.
type Framer struct {
	Limit int // on the bytes of an event; 0 is none
	// Abridge, if set, may shorten in place an event that spans pieces, each time that it has grown.
	Abridge func(begun []byte) []byte

	midLine, afterCR bool    // how the last piece ended
	begun            []byte  // the event's bytes from earlier pieces
	borrowed         *[]byte // the buffer for them
	joined           []byte  // the data of an event with several data lines
}

// Cut returns the event that ends in piece, and the rest of piece. If none ends
// there, it keeps the piece and the event's Raw is nil. The event is valid until
// the next call, and while piece is. Every byte is in the Raw of exactly one event.
func (f *Framer) Cut(piece []byte) (e Event, rest []byte, err error) {
	end, found := f.findEnd(piece)
	raw := piece[:end:end]
	if !found || len(f.begun) > 0 {
		raw = f.keep(raw)
	} else if f.borrowed != nil {
		bytebuf.Return(f.borrowed)
		f.borrowed = nil
	}
	if f.Limit > 0 && len(raw) > f.Limit {
		return Event{}, nil, ErrEventTooLarge
	}
	if found {
		e = f.take(raw)
	}
	return e, piece[end:], nil
}

// keep adds to the event that has begun, and returns all of it.
func (f *Framer) keep(part []byte) []byte {
	if f.borrowed == nil {
		f.borrowed = bytebuf.Borrow()
	}
	f.begun = (*f.borrowed)[:len(f.begun)]
	if f.begun = append(f.begun, part...); f.Abridge != nil {
		f.begun = f.Abridge(f.begun)
	}
	*f.borrowed = f.begun
	return f.begun
}

// Len returns how many bytes it keeps of an event that has not ended.
func (f *Framer) Len() int { return len(f.begun) }

// End returns the event that the stream ended in. If there is none, its Raw is nil.
func (f *Framer) End() Event {
	if len(f.begun) == 0 {
		return Event{}
	}
	e := f.take(f.begun)
	e.Unterminated = true
	return e
}

// Cut returns the first of some whole events, and the rest of them.
func Cut(events []byte) (first Event, rest []byte) {
	var f Framer
	end, _ := f.findEnd(events)
	return f.take(events[:end:end]), events[end:]
}

// findEnd returns the offset after the blank line that ends the current event, or
// the end of piece.
func (f *Framer) findEnd(piece []byte) (end int, found bool) {
	if len(piece) == 0 {
		return 0, false
	}
	if f.afterCR && piece[0] == '\n' {
		end++
	}
	for end < len(piece) {
		n := lineLength(piece[end:])
		end += n
		f.midLine = f.midLine || n > 0
		if end == len(piece) {
			break
		}
		end += endingLength(piece[end:])
		if !f.midLine {
			return end, true // if this is half of a CRLF, the LF becomes an empty event
		}
		f.midLine = false
	}
	f.afterCR = piece[end-1] == '\r'
	return end, false
}

func (f *Framer) take(raw []byte) Event {
	e := Event{Raw: raw}
	f.midLine, f.afterCR = false, false
	if cap(f.begun) > bytebuf.MaxShared {
		f.borrowed = nil // the next event may be long in coming
	}
	f.begun, f.joined = nil, e.parse(bytebuf.Reuse(f.joined))
	return e
}

// lineLength returns the number of bytes before the first CR or LF. It looks
// through a window so that input with only one of the two stays linear.
func lineLength(b []byte) int {
	const window = 4 << 10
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
