package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/upstream"
)

// An exchange is one request and its reply. One goroutine drives it: first the
// handler, and then fasthttp through [body], which ends it.
type exchange struct {
	proxy *Proxy
	*generation
	api *codec.API // nil on a route that passes through

	ctx    *fasthttp.RequestCtx
	client *clientConn
	id     string
	began  time.Time

	context  context.Context // ends when the client leaves or the proxy cuts it off
	cancel   context.CancelCauseFunc
	spare    func() bool // keeps a shutdown from cutting the client's connection short
	admitted bool
	unwatch  func() // nil until the request's body has been read

	reply   *upstream.Reply
	status  int
	outcome string
	cause   error // of an outcome other than ok

	handling // on a handled route
}

func (p *Proxy) newExchange(ctx *fasthttp.RequestCtx, g *generation, api *codec.API) *exchange {
	x := &exchange{proxy: p, generation: g, api: api, ctx: ctx, client: ctx.Conn().(*clientConn), id: rand.Text(), began: time.Now()}
	x.context, x.cancel = context.WithCancelCause(p.ctx)
	x.spare = context.AfterFunc(p.ctx, x.client.cutShort)
	x.client.begin(g.config.Upstream.StallTimeout)
	return x
}

// serve runs in the handler. It leaves a body for fasthttp to write.
func (x *exchange) serve() {
	var b *body
	if err := x.guarded(func() error { b = x.respond(); return nil }); err != nil {
		x.ctx.Response.Reset()
		b = x.fail(outcomeUpstreamError, codec.AsFailure(err))
	}
	if length := x.ctx.Request.Header.ContentLength(); x.unwatch == nil && (length > 0 || length == -1) {
		x.ctx.SetConnectionClose()
		x.client.uploading.Store(true)
	}
	header := &x.ctx.Response.Header
	if x.status = header.StatusCode(); len(header.Peek(headerRequestID)) == 0 {
		header.Set(headerRequestID, x.requestID())
	}
	if x.outcome == outcomeClientClosed {
		x.status = statusClientClosed
	}
	if b.size < 0 && !x.ctx.Request.Header.IsHTTP11() {
		x.serveUnframed(b)
		return
	}
	b.chunked = b.size < 0
	x.ctx.SetBodyStream(b, b.size)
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
	_ = b.Close()
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {})
}

func (x *exchange) respond() *body {
	if f := x.proxy.admit(x.config.Limits.Requests); f != nil {
		x.ctx.SetConnectionClose()
		return x.fail(outcomeRefused, f)
	}
	x.admitted = true
	switch {
	case x.guards && !isAllowed(x.ctx, x.api):
		return x.fail(outcomeRefused, failure(fasthttp.StatusForbidden, "this route is not served, because this server keeps reasoning hidden"))
	case x.api == nil:
		return x.passThrough()
	}
	return x.relay()
}

// guarded runs f, and makes a panic in it cost this request alone.
func (x *exchange) guarded(f func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			x.proxy.log.Error("panic", "request_id", x.requestID(), "panic", recovered, "stack", string(debug.Stack()))
			err = failure(fasthttp.StatusInternalServerError, "the proxy failed on this request")
		}
	}()
	return f()
}

func (x *exchange) requestID() string {
	return cmp.Or(clip(x.ctx.Request.Header.Peek(headerRequestID)), x.id)
}

// watch has the backend stopped when the client leaves. The request's body must
// have been read.
func (x *exchange) watch() {
	if x.unwatch == nil {
		x.unwatch = x.client.watch(func() {
			x.cancel(errClientLeft)
			x.client.cutShort() // one that closed only its half may never read what is being written
		})
	}
}

// send makes a request to the backend, with the client's method, path and headers.
func (x *exchange) send(r upstream.Request, edit func(*fasthttp.RequestHeader)) (err error) {
	pooled := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(pooled)
	r.Header, r.Target = &pooled.Header, targetOf(x.ctx)
	if x.requestHeader(r.Header); edit != nil {
		edit(r.Header)
	}
	reply, err := x.upstream.Do(x.context, r)
	if err == nil {
		x.reply = reply
	}
	return err
}

// record notes how the exchange went wrong. The first cause stands.
func (x *exchange) record(outcome string, cause error) {
	if errors.Is(cause, errClientLeft) {
		outcome = outcomeClientClosed
	}
	if x.outcome == "" {
		x.outcome, x.cause = outcome, cause
	}
}

// fail answers with one of the proxy's own errors.
func (x *exchange) fail(outcome string, f *codec.Failure) *body {
	x.record(outcome, f)
	format := codec.OpenAIError
	if x.api != nil {
		format = x.api.Error
	}
	return x.json(f.Status, format(f.Status, f.Message))
}

func (x *exchange) json(status int, content []byte) *body {
	x.ctx.SetStatusCode(status)
	x.ctx.SetContentType("application/json")
	return x.bytes(content)
}

func (x *exchange) bytes(content []byte) *body {
	return &body{exchange: x, size: len(content), write: func(w io.Writer) error {
		_, err := toClient{w}.Write(content)
		return err
	}}
}

// end runs once, however the exchange went.
func (x *exchange) end() {
	if x.reply != nil {
		x.reply.Close()
	}
	if x.unwatch != nil {
		x.unwatch()
	}
	x.client.busy = false
	x.spare()
	if errors.Is(x.cause, errClientStalled) && x.context.Err() == nil {
		x.proxy.log.Info("cut off a client that read nothing for upstream.stall_timeout", "request_id", x.requestID())
	}
	x.cancel(nil)
	if x.outcome == outcomeUpstreamError {
		x.proxy.log.Warn("a request failed", "request_id", x.requestID(), "status", x.status, "error", operatorsView(x.cause))
	}
	if x.api != nil {
		_ = x.guarded(func() error { x.account(); return nil }) // it has logged the panic
	}
	x.release()
	if x.admitted {
		x.proxy.leave()
	}
}

// operatorsView adds the cause that a client is not told.
func operatorsView(err error) string {
	if f := new(codec.Failure); errors.As(err, &f) && f.Cause != nil {
		if cause := f.Cause.Error(); !strings.HasPrefix(cause, f.Message) {
			return f.Message + ": " + cause
		}
		err = f.Cause
	}
	return err.Error()
}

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
	err := b.guarded(func() error { return b.write(w) })
	if err != nil {
		b.record(outcomeUpstreamError, err)
	}
	return int64(max(b.size, 0)), err
}

func (b *body) Close() error {
	if !b.written && b.api != nil {
		b.record(outcomeClientClosed, errClientLeft) // not even the headers could be sent
	}
	b.end()
	return nil
}
