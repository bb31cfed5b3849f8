package reply

import (
	"bytes"
	"time"

	"thinkwire/bench/internal/script"
)

// FirstToken returns when the first word of reasoning or answer arrived, or
// the zero time if none did. The role, the opener and its padding do not
// count: a target that drops them would seem slower than one that does not.
func (r *Reply) FirstToken() time.Time {
	var first time.Time
	for i := range r.Choices {
		c := &r.Choices[i]
		first = earliest(first, c.reasoning.wordAfter(0), c.content.wordAfter(c.openerEnd()), c.firstCall)
	}
	return first
}

// FirstAnswer returns when the first word of an answer or the first tool call
// arrived, or the zero time if none did.
func (r *Reply) FirstAnswer() time.Time {
	var first time.Time
	for i := range r.Choices {
		c := &r.Choices[i]
		first = earliest(first, c.content.wordAfter(c.answerStart()), c.firstCall)
	}
	return first
}

// openerEnd returns the offset in the content just after a leading opener, or 0.
func (c *Choice) openerEnd() int {
	rest, found := bytes.CutPrefix(bytes.TrimLeft(c.content.bytes, space), []byte(script.Opener))
	if !found {
		return 0
	}
	return len(c.content.bytes) - len(rest)
}

// answerStart returns the offset of the answer in the content, which holds the
// reasoning too when the target does not split.
func (c *Choice) answerStart() int {
	if len(c.reasoning.bytes) > 0 {
		return 0
	}
	if i := bytes.Index(c.content.bytes, []byte(script.Closer)); i >= 0 {
		return i + len(script.Closer)
	}
	if c.openerEnd() > 0 {
		return len(c.content.bytes)
	}
	return 0
}

const space = " \t\r\n"

// A text remembers when each of its pieces arrived.
type text struct {
	bytes  []byte
	pieces []piece
}

type piece struct {
	end     int
	arrived time.Time
}

func (t *text) add(s string, arrived time.Time) {
	if s != "" {
		t.bytes = append(t.bytes, s...)
		t.pieces = append(t.pieces, piece{len(t.bytes), arrived})
	}
}

// wordAfter returns when the first byte from offset on that is not whitespace
// arrived, or the zero time if there is none.
func (t *text) wordAfter(offset int) time.Time {
	offset = len(t.bytes) - len(bytes.TrimLeft(t.bytes[offset:], space))
	for _, p := range t.pieces {
		if p.end > offset {
			return p.arrived
		}
	}
	return time.Time{}
}

// earliest ignores zero times.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
