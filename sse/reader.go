// Package sse reads server-sent events and patches the JSON in them without
// decoding it. Everything it returns borrows from a reused buffer, so a steady
// stream allocates nothing.
package sse

import (
	"bytes"
	"errors"
	"io"
)

// ErrEventTooLarge is returned by [Reader.Next] for an event past the limit.
var ErrEventTooLarge = errors.New("event is too large")

const (
	initialBuffer = 512
	// keptBuffer is the most that a stream holds on to between events, so
	// that one huge event, such as a prompt's ids, does not stay in memory.
	keptBuffer = 16 << 10
)

// A Reader cuts a byte stream into events. It accepts LF, CRLF and CR line
// endings and never waits for more input than the event needs.
type Reader struct {
	src   io.Reader
	limit int
	err   error // from src, reported once buf is used up

	buf    []byte
	start  int    // of the event being read
	line   int    // start of the line being read
	scan   int    // buf[line:scan] holds no line ending
	joined []byte // the data of an event with several data lines
}

// NewReader returns a Reader that refuses events of more than limit bytes.
func NewReader(src io.Reader, limit int) *Reader {
	return &Reader{src: src, limit: limit}
}

// Next returns the next event, which is valid until the following call. Every
// input byte is in the Raw of exactly one event. At the end it returns io.EOF.
func (r *Reader) Next() (Event, error) {
	for {
		end, found := r.findEnd()
		switch {
		case end-r.start > r.limit:
			return Event{}, ErrEventTooLarge
		case found:
			return r.take(end), nil
		case r.err == nil:
			r.fill()
		case r.start < end && errors.Is(r.err, io.EOF):
			event := r.take(end)
			event.Unterminated = true
			return event, nil
		default:
			return Event{}, r.err
		}
	}
}

// Cut returns the first of some whole events, and the rest of them.
func Cut(events []byte) (first Event, rest []byte) {
	r := Reader{buf: events}
	end, _ := r.findEnd()
	return r.take(end), events[end:]
}

// findEnd returns the offset after the blank line that ends the current event,
// or the end of the input so far.
func (r *Reader) findEnd() (end int, found bool) {
	for {
		r.scan += lineLength(r.buf[r.scan:])
		if r.scan == len(r.buf) {
			return r.scan, false
		}
		blank := r.scan == r.line
		next := r.scan + endingLength(r.buf[r.scan:])
		if blank {
			// If this is half of a CRLF, the LF becomes an empty event.
			return next, true
		}
		if r.buf[r.scan] == '\r' && r.scan+1 == len(r.buf) {
			return next, false // an LF may follow
		}
		r.line, r.scan = next, next
	}
}

func (r *Reader) take(end int) Event {
	event := Event{Raw: r.buf[r.start:end:end]}
	r.start, r.line, r.scan = end, end, end
	r.joined = event.parse(Reuse(r.joined))
	return event
}

// fill reads once, after making room.
func (r *Reader) fill() {
	rest := r.buf[r.start:]
	switch {
	case len(rest) == cap(r.buf), cap(r.buf) > keptBuffer && len(rest) < initialBuffer:
		r.buf = append(make([]byte, 0, max(2*len(rest), initialBuffer)), rest...)
	case r.start > 0:
		r.buf = r.buf[:copy(r.buf, rest)]
	}
	r.line, r.scan, r.start = r.line-r.start, r.scan-r.start, 0

	var n int
	n, r.err = r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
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
