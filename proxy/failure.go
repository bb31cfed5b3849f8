package proxy

import (
	"errors"
	"net"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/relay"
)

// The outcomes of a request, in metrics and the usage log.
const (
	outcomeOK            = "ok"
	outcomeClientClosed  = "client_closed"
	outcomeUpstreamError = "upstream_error"
	outcomeRefused       = "refused"
)

// statusClientClosed is logged for a client that left before it had a status.
const statusClientClosed = 499

// refuseMalformed answers a request whose headers could not be read.
func refuseMalformed(ctx *fasthttp.RequestCtx, err error) {
	f := api.Failf(fasthttp.StatusBadRequest, "the request is not valid HTTP")
	var network net.Error
	switch {
	case isTooSmall(err):
		f = api.Failf(fasthttp.StatusRequestHeaderFieldsTooLarge, "the request's headers are larger than %d bytes", maxHeaderSize)
	case ctx.Conn().(*clientConn).evicted:
		f = api.Failf(fasthttp.StatusServiceUnavailable, "the proxy has as many connections as its open files (ulimit -n) and limits.memory allow, and this one was silent")
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, retryAfter)
	case errors.As(err, &network) && network.Timeout():
		f = api.Failf(fasthttp.StatusRequestTimeout, "the request's headers did not arrive within %v", headerTimeout)
	}
	ctx.SetStatusCode(f.Status)
	ctx.SetContentType("application/json")
	ctx.SetBody(api.ChatError(f))
}

func isTooSmall(err error) bool { return errors.As(err, new(*fasthttp.ErrSmallBuffer)) }

// record notes how the exchange went wrong. The first cause stands.
func (x *exchange) record(outcome string, cause error) {
	if errors.Is(cause, relay.ErrClientLeft) {
		outcome = outcomeClientClosed
	} else if f, ok := errors.AsType[*api.Failure](cause); ok && x.noteOverload(f) {
		outcome = outcomeRefused
	}
	if x.outcome == "" {
		x.outcome, x.cause = outcome, cause
	}
}

// fail answers with one of the proxy's own errors.
func (x *exchange) fail(outcome string, f *api.Failure) *body {
	x.record(outcome, f)
	format := api.ChatError
	if x.route != nil {
		format = x.route.api.Error
	}
	x.ctx.SetStatusCode(f.Status)
	x.ctx.SetContentType("application/json")
	return x.bytes(format(f))
}

// operatorsView adds the cause that a client is not told.
func operatorsView(err error) string {
	if f := new(api.Failure); errors.As(err, &f) && f.Cause != nil {
		if cause := f.Cause.Error(); !strings.HasPrefix(cause, f.Message) {
			return f.Message + ": " + cause
		}
		err = f.Cause
	}
	return err.Error()
}
