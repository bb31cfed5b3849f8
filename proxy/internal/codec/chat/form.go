package chat

import (
	"bytes"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
)

// A blank is a part of an event that may differ in the next.
type blank uint8

// The blanks. The first two take a string, and the rest a count.
const (
	textBlank blank = iota
	replyIDBlank
	tokenBlank
	promptBlank
	totalBlank
	countedBlank
	firstOther // from here on, counts that the proxy does not read

	maxBlanks = firstOther + 4
)

// mark stands for b in the source of a form. JSON cannot hold a zero byte.
func (b blank) mark() []byte { return []byte{0, 'a' + byte(b)} }

// A form is an event with blanks in it.
type form struct {
	fixed  string
	n      int
	blanks [maxBlanks]struct {
		blank
		at int32 // in fixed
	}
}

// newForm takes the marks out of marked, in place. The form borrows what is left.
func newForm(marked []byte) (f form) {
	fixed := marked[:0]
	for ; ; f.n++ {
		before, after, found := bytes.Cut(marked, []byte{0})
		fixed = append(fixed, before...)
		if !found {
			f.fixed = bytebuf.View(fixed)
			return f
		}
		f.blanks[f.n].blank, f.blanks[f.n].at = blank(after[0]-'a'), int32(len(fixed))
		marked = after[1:]
	}
}

// entries are what an event has in a form's blanks.
type entries [maxBlanks][]byte

// read reports whether event is the form filled in. It finds the end of a string,
// but does not check what is inside.
func (f *form) read(event []byte, into *entries) bool {
	from := int32(0)
	for _, b := range f.blanks[:f.n] {
		if !strings.HasPrefix(bytebuf.View(event), f.fixed[from:b.at]) {
			return false
		}
		event, from = event[b.at-from:], b.at
		size := countLength(event)
		if b.blank < tokenBlank {
			size = stringLength(event)
		}
		if size == 0 {
			return false
		}
		into[b.blank], event = event[:size], event[size:]
	}
	return string(event) == f.fixed[from:]
}

// fill appends the form filled in.
func (f *form) fill(dst []byte, with *entries) []byte {
	from := int32(0)
	for _, b := range f.blanks[:f.n] {
		dst, from = append(append(dst, f.fixed[from:b.at]...), with[b.blank]...), b.at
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
func (e *entries) count(b blank) int {
	if e[b] == nil {
		return -1
	}
	n, err := strconv.Atoi(bytebuf.View(e[b]))
	if err != nil {
		return -1
	}
	return n
}
