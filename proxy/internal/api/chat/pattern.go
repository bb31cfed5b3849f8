package chat

import (
	"bytes"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
)

// A slot is a part of an event that may differ in the next.
type slot uint8

// The slots. The first two take a string, and the rest a count.
const (
	textSlot slot = iota
	replyIDSlot
	tokenSlot
	promptSlot
	totalSlot
	countedSlot
	firstOther // from here on, counts that the proxy does not read

	maxSlots = firstOther + 4
)

// mark stands for s in the source of a pattern. JSON cannot hold a zero byte.
func (s slot) mark() []byte { return []byte{0, 'a' + byte(s)} }

// A pattern is an event with slots in it.
type pattern struct {
	fixed string
	n     int
	slots [maxSlots]struct {
		slot
		at int32 // in fixed
	}
}

// newPattern takes the marks out of marked, in place. The pattern borrows what is left.
func newPattern(marked []byte) (p pattern) {
	fixed := marked[:0]
	for ; ; p.n++ {
		before, after, found := bytes.Cut(marked, []byte{0})
		fixed = append(fixed, before...)
		if !found {
			p.fixed = bytebuf.View(fixed)
			return p
		}
		p.slots[p.n].slot, p.slots[p.n].at = slot(after[0]-'a'), int32(len(fixed))
		marked = after[1:]
	}
}

// slotValues are what an event has in a pattern's slots.
type slotValues [maxSlots][]byte

// read reports whether event is the pattern filled in. It finds the end of a string,
// but does not check what is inside.
func (p *pattern) read(event []byte, into *slotValues) bool {
	from := int32(0)
	for _, s := range p.slots[:p.n] {
		if !strings.HasPrefix(bytebuf.View(event), p.fixed[from:s.at]) {
			return false
		}
		event, from = event[s.at-from:], s.at
		size := countLength(event)
		if s.slot < tokenSlot {
			size = stringLength(event)
		}
		if size == 0 {
			return false
		}
		into[s.slot], event = event[:size], event[size:]
	}
	return string(event) == p.fixed[from:]
}

// fill appends the pattern filled in.
func (p *pattern) fill(dst []byte, with *slotValues) []byte {
	from := int32(0)
	for _, s := range p.slots[:p.n] {
		dst, from = append(append(dst, p.fixed[from:s.at]...), with[s.slot]...), s.at
	}
	return append(dst, p.fixed[from:]...)
}

// countLength and stringLength measure the JSON value that b starts with, or return 0.
func countLength(b []byte) (n int) {
	for n < len(b) && '0' <= b[n] && b[n] <= '9' {
		n++
	}
	if n > 1 && b[0] == '0' {
		return 0
	}
	return n
}

func stringLength(b []byte) int {
	for i := 1; i < len(b) && b[0] == '"'; i++ {
		switch b[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return 0
}

// count reads an entry as [sse.Value.Count] would.
func (v *slotValues) count(s slot) int {
	if v[s] == nil {
		return -1
	}
	n, err := strconv.Atoi(bytebuf.View(v[s]))
	if err != nil {
		return -1
	}
	return n
}
