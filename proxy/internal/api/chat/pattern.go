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

// mark stands for b in the source of a pattern. JSON cannot hold a zero byte.
func (b slot) mark() []byte { return []byte{0, 'a' + byte(b)} }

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
func newPattern(marked []byte) (f pattern) {
	fixed := marked[:0]
	for ; ; f.n++ {
		before, after, found := bytes.Cut(marked, []byte{0})
		fixed = append(fixed, before...)
		if !found {
			f.fixed = bytebuf.View(fixed)
			return f
		}
		f.slots[f.n].slot, f.slots[f.n].at = slot(after[0]-'a'), int32(len(fixed))
		marked = after[1:]
	}
}

// slotValues are what an event has in a pattern's slots.
type slotValues [maxSlots][]byte

// read reports whether event is the pattern filled in. It finds the end of a string,
// but does not check what is inside.
func (f *pattern) read(event []byte, into *slotValues) bool {
	from := int32(0)
	for _, b := range f.slots[:f.n] {
		if !strings.HasPrefix(bytebuf.View(event), f.fixed[from:b.at]) {
			return false
		}
		event, from = event[b.at-from:], b.at
		size := countLength(event)
		if b.slot < tokenSlot {
			size = stringLength(event)
		}
		if size == 0 {
			return false
		}
		into[b.slot], event = event[:size], event[size:]
	}
	return string(event) == f.fixed[from:]
}

// fill appends the pattern filled in.
func (f *pattern) fill(dst []byte, with *slotValues) []byte {
	from := int32(0)
	for _, b := range f.slots[:f.n] {
		dst, from = append(append(dst, f.fixed[from:b.at]...), with[b.slot]...), b.at
	}
	return append(dst, f.fixed[from:]...)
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
func (e *slotValues) count(b slot) int {
	if e[b] == nil {
		return -1
	}
	n, err := strconv.Atoi(bytebuf.View(e[b]))
	if err != nil {
		return -1
	}
	return n
}
