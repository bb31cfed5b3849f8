package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/responses"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/meter"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/socket"
	"thinkwire/proxy/internal/upstream"
)

// An exchange is one request and its reply. One goroutine drives it: first the
// handler, and then fasthttp through [body], which ends it.
type exchange struct {
	proxy *Proxy
	*snapshot
	config *config.Config // the snapshot's, with the stages of the caller's team
	team   string         // empty for a caller that no key matches
	route  *route         // nil for a request that passes through

	ctx       *fasthttp.RequestCtx
	client    *clientConn
	id        string
	requestID string // the client's, or else id
	began     time.Time

	context        context.Context // ends when the client leaves or the proxy cuts it off
	cancel         context.CancelCauseFunc
	ignoreShutdown func() bool // keeps one from cutting the client's connection short
	admitted       bool
	healthCheck    bool // it was admitted as one
	hold           *memory.Hold
	buffers        bytebuf.Lease // the body's
	unwatch        func()        // nil until the request's body has been read

	call    *relay.Call     // on a route that the stages act on
	reply   *upstream.Reply // on any other
	meter   *meter.Meter    // if that spends tokens
	status  int
	outcome string
	cause   error // of an outcome other than ok
}

func (p *Proxy) newExchange(ctx *fasthttp.RequestCtx, s *snapshot, team *config.Team, r *route) *exchange {
	x := &exchange{proxy: p, snapshot: s, config: s.config, route: r, ctx: ctx, client: ctx.Conn().(*clientConn), id: rand.Text(), began: time.Now()}
	if team != nil {
		x.config, x.team = team.Config, team.Name
	}
	x.requestID = cmp.Or(clip(ctx.Request.Header.Peek(headerRequestID)), x.id)
	x.context, x.cancel = context.WithCancelCause(p.ctx)
	x.hold = p.memory.NewHold(x.context)
	x.ignoreShutdown = context.AfterFunc(p.ctx, x.client.cutShort)
	x.client.begin(s.config.Upstream.StallTimeout)
	return x
}

// serve runs in the handler. It leaves a body for fasthttp to write.
func (x *exchange) serve() {
	var b *body
	if err := x.Guard(func() error { b = x.respond(); return nil }); err != nil {
		x.ctx.Response.Reset()
		b = x.fail(outcomeUpstreamError, api.AsFailure(err))
	}
	if x.unwatch == nil && hasBody(&x.ctx.Request.Header) {
		x.ctx.SetConnectionClose()
		x.client.uploading.Store(true)
	}
	header := &x.ctx.Response.Header
	if x.status = header.StatusCode(); len(header.Peek(headerRequestID)) == 0 {
		header.Set(headerRequestID, x.requestID)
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

func (x *exchange) respond() *body {
	if x.config.RequireKey && x.team == "" && !needsNoKey(x.ctx) {
		x.ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
		x.client.uploading.Store(x.ctx.Request.Header.ConnectionClose()) // see skipStrangersBody
		return x.fail(outcomeRefused, errNoKey)
	}
	if isHealthCheck(x.ctx) && x.proxy.admitHealthCheck() {
		x.admitted, x.healthCheck = true, true
		x.watch()
		return x.forward(upstream.Request{})
	}
	if f := x.proxy.admit(x.config.Limits.Requests); f != nil {
		x.ctx.SetConnectionClose()
		return x.fail(outcomeRefused, f)
	}
	x.admitted = true
	switch {
	case x.config.Guards() && !isAllowed(x.ctx, x.route):
		return x.fail(outcomeRefused, errGuarded)
	case x.isForAnothersResponse():
		return x.fail(outcomeRefused, responses.ErrNotOwned)
	case x.route == nil:
		return x.passThrough()
	case x.config.Observe && x.route.observed != nil:
		return x.route.observed(x)
	}
	return x.route.serve(x)
}

// Guard runs f, and makes a panic in it cost this request alone.
func (x *exchange) Guard(f func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			x.proxy.log.Error("panic", "request_id", x.requestID, "panic", recovered, "stack", string(debug.Stack()))
			err = api.Failf(fasthttp.StatusInternalServerError, "the proxy failed on this request")
		}
	}()
	return f()
}

// watch has the backend stopped when the client leaves. The request's body must
// have been read.
func (x *exchange) watch() {
	if x.unwatch == nil {
		x.unwatch = x.client.watch(func() {
			x.cancel(relay.ErrClientLeft)
			x.client.cutShort() // one that closed only its half may never read what is being written
		})
	}
}

// send makes a request to the backend, with the client's method and headers.
func (x *exchange) send(ctx context.Context, r upstream.Request, edit func(*fasthttp.RequestHeader)) (*upstream.Reply, error) {
	pooled := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(pooled)
	r.Header = &pooled.Header
	if x.requestHeader(r.Header); edit != nil {
		edit(r.Header)
	}
	answer, err := x.upstream.Do(ctx, r)
	if socket.IsExhausted(err) {
		return nil, outOfDescriptors()
	}
	if err == nil && x.config.RequireKey && x.team != "" && answer.Header().StatusCode() == fasthttp.StatusUnauthorized {
		answer.Close() // it may quote the key, and the caller's own was good
		return nil, api.Failf(fasthttp.StatusBadGateway, "the backend does not accept the proxy's key, upstream.api_key")
	}
	return answer, err
}

// end runs once, however the exchange went.
func (x *exchange) end() {
	if x.reply != nil {
		x.reply.Close()
	}
	result := reply.Result{Usage: reply.NoUsage()}
	if x.call != nil {
		result = x.call.Close()
	} else if x.meter != nil {
		result = x.meter.Result()
	}
	if x.unwatch != nil {
		x.unwatch()
	}
	x.client.busy = false
	x.ignoreShutdown()
	if errors.Is(x.cause, errClientStalled) && x.context.Err() == nil {
		x.proxy.log.Info("cut off a client that read nothing for upstream.stall_timeout", "request_id", x.requestID)
	}
	x.cancel(nil)
	if x.outcome == outcomeUpstreamError {
		x.proxy.log.Warn("a request failed", "request_id", x.requestID, "status", x.status, "error", operatorsView(x.cause))
	}
	if x.route == nil || !x.route.billed {
		x.leave()
		return
	}
	record := x.newRecord()
	f := x.followUp(&result)
	x.ctx = nil // fasthttp gives it to another request, which a follow-up must not read
	if f != nil {
		go x.account(record, &result, f)
	} else {
		x.account(record, &result, nil)
	}
}

// leave gives back all that the exchange holds.
func (x *exchange) leave() {
	x.hold.Release()
	x.release()
	if x.admitted {
		x.proxy.leave(x.healthCheck)
	}
}
