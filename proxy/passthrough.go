package proxy

import (
	"errors"
	"io"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/upstream"
)

// smallUpload is the most that is read ahead on a route that no stage handles,
// so that the request can use a pooled connection and be sent again.
const smallUpload = 64 << 10

// passThrough relays a request and its reply untouched, each as it comes.
func (x *exchange) passThrough() *body {
	var r upstream.Request
	var err error
	if length := x.ctx.Request.Header.ContentLength(); length == -1 || length > smallUpload {
		r.Upload, r.UploadSize, err = x.upload(), length, x.reserve(0)
	} else {
		r.Body, err = x.readBody(smallUpload)
	}
	if err != nil {
		return x.fail(outcomeRefused, api.AsFailure(err))
	}
	if x.meter != nil && r.Upload != nil {
		r.Upload = io.TeeReader(r.Upload, x.meter.Request())
	} else if x.meter != nil {
		_, _ = x.meter.Request().Write(r.Body)
	}
	return x.forward(r)
}

// forward sends a request to the client's own target, and passes the reply on as it is.
func (x *exchange) forward(r upstream.Request) *body { return x.passReply(x.sendOn(r)) }

func (x *exchange) sendOn(r upstream.Request) (err error) {
	r.Target = targetOf(x.ctx)
	x.reply, err = x.send(x.context, r, func(h *fasthttp.RequestHeader) {
		if x.meter != nil {
			h.Del(fasthttp.HeaderAcceptEncoding) // the reply has to be read
		}
	})
	return err
}

// passReply answers with the backend's reply, or with the error that came in its place.
func (x *exchange) passReply(err error) *body {
	if f, ok := errors.AsType[*api.Failure](err); ok && f.Status != fasthttp.StatusBadGateway {
		return x.fail(outcomeRefused, f)
	} else if err != nil {
		return x.fail(outcomeUpstreamError, relay.Explain(err))
	}
	x.hold.DropRequest()
	x.copyReplyHeader(x.reply)
	header := x.reply.Header()
	if upstream.IsEventStream(header.ContentType()) {
		markStream(&x.ctx.Response.Header)
	}
	size := max(header.ContentLength(), -1)
	if size >= 0 && x.meter != nil {
		x.reply.Linger()
	}
	x.ctx.Response.ImmediateHeaderFlush = size >= 0 || x.meter != nil || !x.reply.Buffered()
	return &body{exchange: x, size: size, write: func(w io.Writer) error {
		if size >= 0 {
			w = x.client // fasthttp flushes each chunk, but not the pieces of a body of known length
		}
		if x.meter != nil {
			return x.meterReply(toClient{w})
		}
		_, err := io.Copy(toClient{w}, x.reply)
		return err
	}}
}
