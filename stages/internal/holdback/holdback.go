// Package holdback keeps the end of one chunk's text for the next.
package holdback

// A Buffer holds text that cannot be sent yet. What Join returns stays valid
// until the next Recycle, so a filter can put it into its chunk.
type Buffer struct {
	buf  []byte
	from int // buf[from:] is held
}

// Len returns the number of bytes held.
func (b *Buffer) Len() int { return len(b.buf) - b.from }

// Recycle reclaims the memory of text that has been sent. Call it at the start
// of each chunk.
func (b *Buffer) Recycle() {
	if b.from > 0 {
		b.buf, b.from = b.buf[:copy(b.buf, b.buf[b.from:])], 0
	}
}

// Join returns the held text followed by text. It copies only if text is held.
// Each Join is followed by a Hold.
func (b *Buffer) Join(text []byte) []byte {
	if b.Len() == 0 {
		return text
	}
	b.buf = append(b.buf, text...)
	return b.buf[b.from:len(b.buf):len(b.buf)]
}

// Hold keeps tail, which is the end of what Join returned, and lets go of the rest.
func (b *Buffer) Hold(tail []byte) {
	if b.Len() == 0 {
		b.buf = append(b.buf, tail...)
	}
	b.from = len(b.buf) - len(tail)
}

// Peek returns the held text.
func (b *Buffer) Peek() []byte { return b.buf[b.from:len(b.buf):len(b.buf)] }

// Take returns the held text and holds nothing.
func (b *Buffer) Take() []byte {
	text := b.Join(nil)
	b.Hold(nil)
	return text
}
