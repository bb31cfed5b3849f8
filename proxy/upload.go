package proxy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/relay"
)

// A body must keep coming: never more than bodyTimeout of silence, and on the
// whole at minBodyRate bytes a second.
const (
	bodyTimeout = 15 * time.Second
	minBodyRate = 4 << 10
)

// An upload reads a request's body. At its end it starts to watch the client.
type upload struct {
	*exchange
	src     io.Reader
	missing int // bytes of the stated length
	// credit is how long the client may still take. Time that the backend takes
	// to accept an upload is not the client's.
	credit time.Duration
}

var errBodyBrokeOff = &api.Failure{Status: fasthttp.StatusBadRequest, Message: "the request's body broke off", Cause: relay.ErrClientLeft}

func (x *exchange) upload() *upload {
	src := x.ctx.RequestBodyStream()
	if src == nil {
		src = bytes.NewReader(nil)
	}
	return &upload{exchange: x, src: src, missing: x.ctx.Request.Header.ContentLength(), credit: bodyTimeout}
}

func (u *upload) Read(p []byte) (int, error) {
	if u.unwatch != nil {
		return 0, io.EOF
	}
	if u.context.Err() != nil {
		return 0, errShutdown
	}
	began := time.Now()
	_ = u.client.SetReadDeadline(began.Add(u.credit)) // fails only if closed, which the read will show
	n, err := u.src.Read(p)
	u.missing -= n
	u.credit = min(u.credit-time.Since(began)+time.Duration(n)*time.Second/minBodyRate, bodyTimeout)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF) && u.missing <= 0:
		u.watch()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = api.Failf(fasthttp.StatusRequestTimeout, "the request's body arrived too slowly")
	default:
		err = errBodyBrokeOff
	}
	return n, err
}

// readBody returns a whole body of at most limit bytes.
func (x *exchange) readBody(limit int) ([]byte, error) {
	content, err := bytebuf.ReadAll(x.upload(), max(x.ctx.Request.Header.ContentLength(), -1), limit)
	if errors.Is(err, bytebuf.ErrPastLimit) {
		err = api.Failf(fasthttp.StatusRequestEntityTooLarge, "the request's body is larger than limits.request_body (%v)", x.config.Limits.RequestBody)
	}
	return content, err
}
