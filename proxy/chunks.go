package proxy

import (
	"io"
	"strconv"
	"sync"
)

// A chunkWriter sends each Write to the client as one chunk, in one system call.
// fasthttp's own writer takes three for a chunk that outgrows its buffer, and
// that buffer is long out of the CPU's cache by a stream's next event.
type chunkWriter struct {
	client io.Writer
	// first is fasthttp's writer until it has had a chunk, as it may hold the headers.
	first io.Writer
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil // an empty chunk would end the body
	}
	if first := w.first; first != nil {
		w.first = nil
		return first.Write(p)
	}
	buf := borrowBuffer()
	defer returnBuffer(buf)
	*buf = append(strconv.AppendInt(*buf, int64(len(p)), 16), "\r\n"...)
	*buf = append(append(*buf, p...), "\r\n"...)
	if _, err := w.client.Write(*buf); err != nil {
		return 0, err
	}
	return len(p), nil
}

// buffers are lent to a stream only while it has something to write. The few
// that are ever in use stay in the CPU's cache.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// maxSharedBuffer has room for what a full read from the backend turns into.
const maxSharedBuffer = 64 << 10

func borrowBuffer() *[]byte { return buffers.Get().(*[]byte) }

func returnBuffer(buf *[]byte) {
	if cap(*buf) <= maxSharedBuffer {
		*buf = (*buf)[:0]
		buffers.Put(buf)
	}
}
