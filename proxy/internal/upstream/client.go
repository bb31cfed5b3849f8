// Package upstream talks HTTP/1.1 to the backend over its own pool of
// connections. fasthttp's client will not do: it cannot be cancelled while it
// waits for headers, which for a whole reply is all of the generation.
package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/proxy/internal/socket"
)

// The ways in which the backend can fail, beyond those of the network.
var (
	ErrUnreachable = errors.New("cannot connect to the backend")
	ErrLate        = errors.New("the backend did not answer within upstream.read_timeout")
	ErrStalled     = errors.New("the backend was silent for longer than upstream.stall_timeout")
)

// A Client is safe for concurrent use.
type Client struct {
	settings config.Upstream
	address  string
	tls      *tls.Config // nil for plain HTTP
	pool     pool
	writers  sync.Pool

	losses            atomic.Int64
	closedAfterStream atomic.Int64 // when a request was last lost to that, in Unix seconds
}

// New returns a Client. It does not connect yet.
func New(settings config.Upstream) *Client {
	c := &Client{settings: settings}
	port := "80"
	if settings.Base.Scheme == "https" {
		port, c.tls = "443", &tls.Config{ServerName: settings.Base.Hostname(), RootCAs: settings.Roots}
	}
	c.address = net.JoinHostPort(settings.Base.Hostname(), cmp.Or(settings.Base.Port(), port))
	c.writers.New = func() any { return bufio.NewWriterSize(nil, 16<<10) }
	return c
}

// Close closes the idle connections, and those in use when they come back.
func (c *Client) Close() { c.pool.close() }

// Losses counts the signs that the backend may have been restarted: a refused
// connection, or a pooled one that the other side closed.
func (c *Client) Losses() int64 {
	if c.pool.dropDead() {
		c.losses.Add(1)
	}
	return c.losses.Load()
}

// A Request is what to send. Do sets the header's host, target and length.
type Request struct {
	Header *fasthttp.RequestHeader
	Target string // path and query, below the upstream's prefix
	Body   []byte

	// Upload, if set, takes the place of Body. It has UploadSize bytes, or that is negative.
	Upload     io.Reader
	UploadSize int

	// Idempotent marks a POST that generates nothing, and so may arrive twice.
	Idempotent bool

	// Heartbeat, if set, runs from the wait for the headers on.
	Heartbeat Heartbeat
}

func (r *Request) isIdempotent() bool { return r.Idempotent || r.Header.IsGet() || r.Header.IsHead() }

// Do sends a request and waits for the reply's headers. Cancelling ctx, at any
// time until the reply is closed, does what [Reply.HangUp] does.
//
// If a pooled connection closes without an answer, a request that may generate is
// sent again only if the backend cannot have read it.
func (c *Client) Do(ctx context.Context, r Request) (*Reply, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	r.Header.SetHost(c.settings.Base.Host)
	r.Header.SetRequestURI(c.settings.Base.EscapedPath() + r.Target)
	r.Header.SetNoDefaultContentType(true)
	if r.Upload != nil {
		r.Header.SetContentLength(max(r.UploadSize, -1))
	} else if len(r.Body) > 0 || r.Header.IsPost() || r.Header.IsPut() || r.Header.IsPatch() {
		r.Header.SetContentLength(len(r.Body))
	}

	// An upload cannot be sent twice, so it does not risk a pooled connection.
	if r.Upload == nil {
		if conn := c.pool.take(); conn != nil {
			reply, err := c.exchange(ctx, conn, r)
			if !errors.Is(err, errNoAnswer) {
				return reply, err
			}
			if c.losses.Add(1); conn.afterStream && !errors.Is(err, errUndelivered) {
				c.closedAfterStream.Store(time.Now().Unix())
			}
			if !errors.Is(err, errUndelivered) && !r.isIdempotent() {
				return nil, err
			}
		}
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	return c.exchange(ctx, conn, r)
}

func (c *Client) dial(parent context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(parent, c.settings.ConnectTimeout)
	defer cancel()
	tcp, err := c.connect(ctx)
	if err != nil {
		if parent.Err() != nil {
			return nil, context.Cause(parent)
		}
		if !socket.IsExhausted(err) { // which says nothing about the backend
			c.losses.Add(1)
		}
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	conn := newConn(tcp.(*net.TCPConn))
	if c.tls != nil {
		conn.await(c.settings.ConnectTimeout)
		secured := tls.Client(conn, c.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			conn.close()
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		conn.stream = secured
	}
	return conn, nil
}

func (c *Client) exchange(ctx context.Context, conn *conn, r Request) (*Reply, error) {
	reply := &Reply{client: c, conn: conn, ctx: ctx, keep: context.AfterFunc(ctx, conn.hangUp), spoiled: true}
	conn.await(c.settings.ReadTimeout)
	reply.SetHeartbeat(r.Heartbeat)
	sendErr := c.send(conn, r)
	var upload *uploadError
	if errors.As(sendErr, &upload) {
		reply.Close()
		return nil, upload.error
	}
	// A backend that refuses a body may stop reading it, and still answer.
	if err := reply.readHeader(r.Header.IsHead()); err != nil {
		// The backend's FIN acknowledges all that it had received. A reset does not, and so proves nothing.
		if errors.Is(err, errNoAnswer) && (sendErr != nil || errors.Is(err, io.EOF) && conn.Unacknowledged()) {
			err = errUndelivered
		}
		reply.Close()
		return nil, cmp.Or(context.Cause(ctx), conn.gaveUp, err)
	}
	conn.afterStream = IsEventStream(reply.Header().ContentType())
	reply.spoiled = sendErr != nil || conn.afterStream && reply.mayCloseUnannounced()
	conn.awaitBody(c.settings.StallTimeout, conn.afterStream)
	reply.SetHeartbeat(r.Heartbeat)
	return reply, nil
}

func (c *Client) send(conn *conn, r Request) error {
	w := c.writers.Get().(*bufio.Writer)
	w.Reset(conn.stream)
	defer func() {
		w.Reset(nil)
		c.writers.Put(w)
	}()
	// A bufio.Writer remembers its first error and returns it from Flush.
	_ = r.Header.Write(w)
	_, _ = w.Write(r.Body)
	if r.Upload == nil {
		return w.Flush()
	}
	upload := uploadReader{src: r.Upload, w: w, conn: conn, timeout: c.settings.ReadTimeout}
	if r.UploadSize >= 0 {
		_, err := io.Copy(struct{ io.Writer }{w}, upload) // without ReadFrom, which reads into the buffer being flushed
		return cmp.Or(err, w.Flush())
	}
	chunked := httputil.NewChunkedWriter(w)
	if _, err := io.Copy(chunked, upload); err != nil {
		return err
	}
	_ = chunked.Close()
	_, _ = w.WriteString("\r\n")
	return w.Flush()
}

// An uploadError is the client's fault, not the backend's.
type uploadError struct{ error }

// An uploadReader passes on what it has before it waits for more.
type uploadReader struct {
	src     io.Reader
	w       *bufio.Writer
	conn    *conn
	timeout time.Duration
}

func (u uploadReader) Read(p []byte) (int, error) {
	if err := u.w.Flush(); err != nil {
		return 0, err
	}
	n, err := u.src.Read(p)
	u.conn.allow(u.timeout) // the client's time is not the backend's
	if err != nil && !errors.Is(err, io.EOF) {
		err = &uploadError{err}
	}
	return n, err
}
