package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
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

// largeBody is the most memory that a body gets on the word of its Content-Length.
const largeBody = 1 << 20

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

// readBody returns a whole body of at most limit bytes. One of a stated size is left in
// the socket until there is memory for all of it. A large one then holds only what has
// arrived, or a few clients that stall could turn all others away.
func (x *exchange) readBody(limit int) ([]byte, error) {
	size := max(x.ctx.Request.Header.ContentLength(), -1)
	if size > limit {
		return nil, x.bodyTooLarge()
	}
	if err := x.reserve(max(size, 0)); err != nil {
		return nil, err
	}
	if size > largeBody {
		size = -1
		_ = x.reserve(0) // less is never refused
	}
	content, err := x.buffers.ReadAll(x.upload(), size, limit, x.reserve)
	if errors.Is(err, bytebuf.ErrPastLimit) {
		err = x.bodyTooLarge()
	}
	return content, err
}

func (x *exchange) bodyTooLarge() error {
	return api.Failf(fasthttp.StatusRequestEntityTooLarge, "the request's body is larger than limits.request_body (%v)", x.config.Limits.RequestBody)
}

// readContent returns a body that the proxy has to understand, without its Content-Encoding.
func (x *exchange) readContent() ([]byte, error) {
	header, limit := &x.ctx.Request.Header, int(x.config.Limits.RequestBody)
	switch encoding := string(bytes.Join(header.PeekAll(fasthttp.HeaderContentEncoding), []byte(", "))); strings.ToLower(encoding) {
	case "", "identity":
		return x.readBody(limit)
	case "gzip", "x-gzip":
		compressed, err := x.readBody(limit)
		if err != nil {
			return nil, err
		}
		header.Del(fasthttp.HeaderContentEncoding)
		return x.inflate(compressed, limit)
	default:
		x.ctx.Response.Header.Set(fasthttp.HeaderAcceptEncoding, "gzip")
		return nil, api.Failf(fasthttp.StatusUnsupportedMediaType, "the request's Content-Encoding is %.40q, and the proxy reads only gzip", encoding)
	}
}

// inflate measures a body before it keeps any of it, so that one past the limit takes no memory.
func (x *exchange) inflate(compressed []byte, limit int) ([]byte, error) {
	var size int64
	src, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(src, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, api.Failf(fasthttp.StatusBadRequest, "the request's body is not the gzip that its Content-Encoding says: %v", err)
	case size > int64(limit):
		return nil, x.bodyTooLarge()
	}
	if err := x.reserve(max(int(size), len(compressed))); err != nil {
		return nil, err
	}
	content := make([]byte, size)
	_ = src.Reset(bytes.NewReader(compressed)) // it has been read once
	_, err = io.ReadFull(src, content)
	return content, err
}
