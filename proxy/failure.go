package proxy

import (
	"errors"
	"fmt"
	"net"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
	"thinkwire/stages"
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

func failure(status int, format string, args ...any) *codec.Failure {
	return &codec.Failure{Status: status, Message: fmt.Sprintf(format, args...)}
}

// refusal turns a stage's or a codec's objection to a request into a failure.
func refusal(err error) *codec.Failure {
	var refused *stages.Refusal
	if errors.As(err, &refused) && refused.Unavailable {
		return failure(fasthttp.StatusServiceUnavailable, "%v", err)
	}
	return failure(fasthttp.StatusBadRequest, "%v", err)
}

// upstreamFailure words a fault of the backend for the client, who is not told
// the backend's address.
func upstreamFailure(err error) *codec.Failure {
	f := &codec.Failure{Status: fasthttp.StatusBadGateway, Message: "the connection to the backend broke", Cause: err}
	var worded *codec.Failure
	switch {
	case errors.As(err, &worded):
		return worded
	case errors.Is(err, upstream.ErrLate), errors.Is(err, upstream.ErrStalled):
		f.Status, f.Message = fasthttp.StatusGatewayTimeout, err.Error()
	case errors.Is(err, upstream.ErrUnreachable):
		f.Message = upstream.ErrUnreachable.Error()
	case errors.Is(err, sse.ErrEventTooLarge):
		f.Message = "an event from the backend is larger than limits.event"
	case errors.Is(err, codec.ErrTooLarge), errors.Is(err, codec.ErrHeldTooMuch), errors.Is(err, codec.ErrUnreadable), errors.Is(err, codec.ErrUnfinished):
		f.Message = err.Error()
	}
	return f
}

// refuseMalformed answers a request whose headers could not be read.
func refuseMalformed(ctx *fasthttp.RequestCtx, err error) {
	f := failure(fasthttp.StatusBadRequest, "the request is not valid HTTP")
	var network net.Error
	switch {
	case isTooSmall(err):
		f = failure(fasthttp.StatusRequestHeaderFieldsTooLarge, "the request's headers are larger than %d bytes", headerRoom)
	case errors.As(err, &network) && network.Timeout():
		f = failure(fasthttp.StatusRequestTimeout, "the request's headers did not arrive within %v", headerTimeout)
	}
	ctx.SetStatusCode(f.Status)
	ctx.SetContentType("application/json")
	ctx.SetBody(codec.OpenAIError(f.Status, f.Message))
}

func isTooSmall(err error) bool {
	var small *fasthttp.ErrSmallBuffer
	return errors.As(err, &small)
}
