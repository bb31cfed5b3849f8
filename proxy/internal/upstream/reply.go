package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/valyala/fasthttp"
)

// A Reply is the backend's answer. Reading it gives the body, without framing.
type Reply struct {
	client *Client
	conn   *conn
	ctx    context.Context
	keep   func() bool // stops ctx from closing conn; false if it already has

	response *fasthttp.Response
	body     io.Reader // nil if there is none
	ended    bool
	spoiled  bool // the connection cannot be used again
}

func (r *Reply) readHeader(head bool) error {
	r.response = fasthttp.AcquireResponse()
	r.response.StreamBody, r.response.SkipBody = true, head
	err := r.response.Read(r.conn.reader)
	if isTooSmall(err) {
		r.conn.reader = bufio.NewReaderSize(r.conn.reader, headerRoom)
		r.response.StreamBody, r.response.SkipBody = true, head
		err = r.response.Read(r.conn.reader)
	}
	if isTooSmall(err) {
		return fmt.Errorf("the backend's reply has more than %d bytes of headers", headerRoom)
	} else if err != nil {
		// fasthttp's error quotes what it read, which may be generated text.
		return errors.New("the backend closed the connection, or did not answer in HTTP/1.1")
	}
	r.response.Header.SetNoDefaultContentType(true)
	r.body = r.response.BodyStream()
	r.ended = r.body == nil || r.response.Header.ContentLength() == 0
	return nil
}

func isTooSmall(err error) bool {
	var small *fasthttp.ErrSmallBuffer
	return errors.As(err, &small)
}

// Header is valid until Close.
func (r *Reply) Header() *fasthttp.ResponseHeader { return &r.response.Header }

// Buffered reports whether some of the body has already arrived.
func (r *Reply) Buffered() bool { return r.conn.reader.Buffered() > 0 }

// OnWait has f called before each read of the socket, and again at the time
// that it returns, if that is not zero and nothing has come by then. Its error
// ends the read.
func (r *Reply) OnWait(f func() (wake time.Time, err error)) { r.conn.onWait = f }

func (r *Reply) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.body.Read(p)
	r.ended = err == io.EOF //nolint:errorlint // a wrapped EOF is a body that was cut short
	if err != nil && !r.ended {
		err = cmp.Or(context.Cause(r.ctx), r.conn.timedOut, err)
	}
	return n, err
}

// Close gives the connection back if the body was read to its end, and closes
// it otherwise. It may be called more than once.
func (r *Reply) Close() {
	if r.conn == nil {
		return
	}
	if r.keep() && r.ended && !r.spoiled && !r.Header().ConnectionClose() && !r.Buffered() {
		r.client.pool.put(r.conn)
	} else {
		r.conn.close()
	}
	if r.response != nil {
		fasthttp.ReleaseResponse(r.response)
	}
	r.conn, r.response, r.ended = nil, nil, true
}
