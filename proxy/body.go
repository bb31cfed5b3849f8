package proxy

import (
	"errors"
	"io"
	"net"
	"strconv"

	"github.com/valyala/fasthttp"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/relay"
)

// A body is what fasthttp writes after the handler has returned, on the
// connection's own goroutine. Each Write is one chunk and one flush.
type body struct {
	*exchange
	size    int // -1 if it is not known
	write   func(io.Writer) error
	chunked bool
	written bool
}

// SupportsBodyWriteTo implements fasthttp.BodyWriterTo.
func (b *body) SupportsBodyWriteTo() bool { return true }

// Read is never called, as fasthttp prefers WriteTo.
func (b *body) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo returns an error for a reply that broke off. fasthttp then closes the
// connection without the last chunk, so that the reply looks cut.
func (b *body) WriteTo(w io.Writer) (int64, error) {
	if b.chunked {
		w = &chunkWriter{client: b.client.Conn, first: w}
	}
	b.written = true
	err := b.Guard(func() error { return b.write(w) })
	if err != nil {
		b.record(outcomeUpstreamError, err)
	}
	return int64(max(b.size, 0)), err
}

func (b *body) Close() error {
	if !b.written && b.route != nil {
		b.record(outcomeClientClosed, relay.ErrClientLeft) // not even the headers could be sent
		b.cancel(relay.ErrClientLeft)
		_ = b.Guard(b.discard)
	}
	b.end()
	return nil
}

// discard reads what the backend has delivered, for its count.
func (b *body) discard() error {
	if b.meter != nil && b.reply != nil {
		return b.meterReply(io.Discard)
	}
	return b.write(io.Discard)
}

func (x *exchange) bytes(content []byte) *body {
	return &body{exchange: x, size: len(content), write: func(w io.Writer) error {
		_, err := toClient{w}.Write(content)
		return err
	}}
}

// serveUnframed streams to an HTTP/1.0 client, such as nginx by default, to which
// fasthttp would send chunks.
func (x *exchange) serveUnframed(b *body) {
	header := &x.ctx.Response.Header
	header.SetContentLength(-2)
	header.Del(fasthttp.HeaderTransferEncoding)
	header.SetConnectionClose()
	if _, err := header.WriteTo(x.client); err == nil {
		_, _ = b.WriteTo(x.client) // it has recorded its error
	}
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {})
	_ = b.Close()
}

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
	buf := bytebuf.Borrow()
	defer bytebuf.Return(buf)
	*buf = append(strconv.AppendInt(*buf, int64(len(p)), 16), "\r\n"...)
	*buf = append(append(*buf, p...), "\r\n"...)
	if _, err := w.client.Write(*buf); err != nil {
		return 0, err
	}
	return len(p), nil
}
