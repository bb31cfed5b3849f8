package bytebuf

import "sync"

// buffers are lent to a stream only while it has something to write. The few
// that are ever in use stay in the CPU's cache.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// MaxShared has room for what a full read from the backend turns into.
const MaxShared = 64 << 10

// Borrow returns an empty buffer.
func Borrow() *[]byte { return buffers.Get().(*[]byte) }

// Return gives a borrowed buffer back.
func Return(buf *[]byte) {
	if cap(*buf) <= MaxShared {
		*buf = (*buf)[:0]
		buffers.Put(buf)
	}
}
