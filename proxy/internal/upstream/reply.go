package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// Headers are read into usualHeaderSize, and into maxHeaderSize only if they need that.
const (
	usualHeaderSize = 4 << 10
	maxHeaderSize   = 64 << 10
)

var (
	errNoAnswer    = errors.New("the backend closed the connection without an answer")
	errUndelivered = fmt.Errorf("%w, before it had the request", errNoAnswer)
)

var headerReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, usualHeaderSize) }}

// A Reply is the backend's answer. Reading it gives the body, without framing.
type Reply struct {
	conn    *conn
	framing framing
	early   []byte // of the wire's bytes after the headers, those that came with them

	client   *Client
	ctx      context.Context
	keep     func() bool // stops ctx from closing conn; false if it already has
	detached bool        // keep has succeeded
	lingers  bool
	response *fasthttp.Response
	spoiled  bool // the connection cannot be used again
}

func (r *Reply) readHeader(head bool) error {
	pooled := headerReaders.Get().(*bufio.Reader)
	pooled.Reset(r.conn.stream)
	defer func() {
		pooled.Reset(nil)
		headerReaders.Put(pooled)
	}()

	if _, err := pooled.Peek(1); err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	reader := pooled
	r.response = fasthttp.AcquireResponse()
	r.response.SkipBody = true
	err := r.response.Read(reader)
	if isTooSmall(err) {
		reader = bufio.NewReaderSize(pooled, maxHeaderSize)
		r.response.SkipBody = true
		err = r.response.Read(reader)
	}
	if isTooSmall(err) {
		return fmt.Errorf("the backend's reply has more than %d bytes of headers", maxHeaderSize)
	} else if err != nil {
		// fasthttp's error quotes what it read, which may be generated text.
		return errors.New("the backend's headers broke off, or are not HTTP/1.1")
	}
	r.Header().SetNoDefaultContentType(true)
	r.framing = framingOf(r.Header(), head)
	r.early = drain(reader)
	if reader != pooled {
		r.early = append(r.early, drain(pooled)...)
	}
	return nil
}

// drain returns a copy of what r has read ahead.
func drain(r *bufio.Reader) []byte {
	buffered, _ := r.Peek(r.Buffered()) // cannot fail
	return bytes.Clone(buffered)
}

func isTooSmall(err error) bool { return errors.As(err, new(*fasthttp.ErrSmallBuffer)) }

// Header is valid until DropHeader or Close.
func (r *Reply) Header() *fasthttp.ResponseHeader { return &r.response.Header }

// DropHeader lets go of the header, which a long stream would keep for nothing.
func (r *Reply) DropHeader() {
	if r.response != nil {
		r.spoiled = r.spoiled || r.Header().ConnectionClose()
		fasthttp.ReleaseResponse(r.response)
		r.response = nil
	}
}

// Buffered reports whether some of the body has already arrived.
func (r *Reply) Buffered() bool { return len(r.early) > 0 }

// SetHeartbeat has heartbeat called while the reply is waited for, unless it is nil.
func (r *Reply) SetHeartbeat(heartbeat Heartbeat) {
	if r.conn.heartbeat = heartbeat; heartbeat != nil {
		r.conn.wakeAt(time.Unix(1, 0)) // the next read asks the heartbeat for its time
	}
}

// AwaitToken has upstream.read_timeout cover the body until generating reports true,
// and upstream.stall_timeout only from then on. The goroutine that reads calls it.
// Without it, anything but white space and comments is taken for the first token.
func (r *Reply) AwaitToken(generating func() bool) { r.conn.generating = generating }

// WriteTo gives w each piece of the body as it arrives. Without TLS it holds no
// buffer between them. w must not close the reply.
func (r *Reply) WriteTo(w io.Writer) (int64, error) {
	body, early := &unframer{framing: r.framing, w: w, prelude: &r.conn.prelude, reply: r}, r.early
	r.early = nil
	err := body.Take(early)
	if err == nil {
		err = r.conn.deliver(body)
	}
	if r.framing = body.framing; body.refusal != nil {
		return body.written, body.refusal
	}
	if err = r.explain(err); errors.Is(err, io.EOF) {
		err = nil
	}
	return body.written, err
}

// An unframer takes what is on the wire, and writes the body in it.
type unframer struct {
	framing framing
	prelude *prelude
	w       io.Writer
	written int64
	refusal error // of w
	reply   *Reply
}

// Take returns io.EOF once there is no more to take.
func (u *unframer) Take(wire []byte) error {
	n, err := u.framing.strip(wire)
	if u.framing.at == ended {
		u.reply.detach() // a client that has all of the body may leave at once
	}
	if n > 0 {
		u.prelude.scan(wire[:n])
		n, u.refusal = u.w.Write(wire[:n])
		u.written += int64(n)
	}
	if u.refusal != nil || u.framing.at == ended {
		return io.EOF
	}
	return err
}

func (r *Reply) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if r.framing.at == ended {
			return 0, r.explain(io.EOF)
		}
		var malformed error
		n, err = r.readWire(p)
		n, malformed = r.framing.strip(p[:n])
		r.conn.prelude.scan(p[:n])
		err = cmp.Or(malformed, err)
	}
	return n, r.explain(err)
}

// explain turns the error of a read into io.EOF for a whole body, or into why it is not whole.
func (r *Reply) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.framing.at == ended:
		r.detach()
		return io.EOF
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case errors.Is(err, io.EOF) && r.framing.at != inUnsizedBody:
		return io.ErrUnexpectedEOF
	}
	return err
}

// HangUp stops the engine. What it has delivered can still be read, and so be counted.
func (r *Reply) HangUp() {
	if r.conn != nil {
		r.spoiled = true
		r.conn.hangUp()
	}
}

// Linger gives the rest of the body a moment to come after the context has ended. It
// is for a reply in which nothing more is being generated.
func (r *Reply) Linger() {
	const grace = 2 * time.Second
	if conn := r.conn; conn != nil && !r.lingers && !r.detached && r.keep() {
		r.lingers, r.keep = true, context.AfterFunc(r.ctx, func() { time.AfterFunc(grace, conn.close) })
	}
}

// detach reports whether the connection is open, and will stay so whatever becomes of ctx.
func (r *Reply) detach() bool {
	r.detached = r.detached || r.keep()
	return r.detached
}

func (r *Reply) readWire(p []byte) (int, error) {
	if len(r.early) == 0 {
		return r.conn.stream.Read(p)
	}
	n := copy(p, r.early)
	if r.early = r.early[n:]; len(r.early) == 0 {
		r.early = nil
	}
	return n, nil
}

// Close gives the connection back if the body was read to its end, and closes
// it otherwise. It may be called more than once.
func (r *Reply) Close() {
	if r.conn == nil {
		return
	}
	if r.DropHeader(); r.detach() && r.reusable() {
		r.client.pool.put(r.conn)
	} else {
		r.conn.close()
	}
	*r = Reply{}
}

func (r *Reply) reusable() bool {
	atEnd := r.framing.at == ended && !r.framing.overran && !r.Buffered()
	return atEnd && !r.spoiled
}

// IsEventStream reports whether a content type is that of server-sent events.
func IsEventStream(contentType []byte) bool {
	const mediaType = "text/event-stream"
	return len(contentType) >= len(mediaType) && bytes.EqualFold(contentType[:len(mediaType)], []byte(mediaType))
}

// mayCloseUnannounced reports whether the server may hang up after this stream though it has not said so. llama.cpp
// does, and late enough to have taken the next request, which then cannot be sent again.
func (r *Reply) mayCloseUnannounced() bool {
	const remembered = 10 * time.Minute
	return string(r.Header().Server()) == "llama.cpp" || time.Since(time.Unix(r.client.closedAfterStream.Load(), 0)) < remembered
}
