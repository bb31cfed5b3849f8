package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

var errClientLeft = errors.New("the client left")

type listener struct {
	net.Listener
	tls *tls.Config // nil for plain HTTP
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if l.tls != nil {
		conn = tls.Server(conn, l.tls)
	}
	return &clientConn{Conn: conn, patience: headerTimeout}, nil
}

// A clientConn is a client's connection. It adds what fasthttp lacks: word of
// the client leaving, and a deadline on each write instead of on the whole reply.
type clientConn struct {
	net.Conn

	patience time.Duration // for a client that does not read
	written  time.Time     // when the last write began
	mu       sync.Mutex    // orders cutShort and the renewal of the deadline
	renewed  time.Time
	cut      bool

	watching sync.WaitGroup
	ahead    []byte // what the watcher read: the start of a pipelined request
}

func (c *clientConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

func (c *clientConn) Write(p []byte) (int, error) {
	// Renewing the deadline for every event would cost a timer update each time.
	if c.written = time.Now(); c.written.Sub(c.renewed) > c.patience/8 {
		c.mu.Lock()
		if c.renewed = c.written; !c.cut {
			_ = c.SetWriteDeadline(c.written.Add(c.patience + c.patience/8)) // fails only if closed
		}
		c.mu.Unlock()
	}
	return c.Conn.Write(p)
}

// tolerate sets how long a write may wait for the client.
func (c *clientConn) tolerate(patience time.Duration) {
	if patience != c.patience {
		c.patience, c.renewed = patience, time.Time{}
	}
}

// cutShort gives pending and later reads and writes a last moment. It may be
// called from any goroutine.
func (c *clientConn) cutShort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = true
	_ = c.SetDeadline(time.Now().Add(farewell))
}

// watch calls left when the client closes the connection, or its own half of it.
// Nothing else may read until unwatch has returned.
func (c *clientConn) watch(left func()) {
	const maxAhead = 4 << 10
	_ = c.SetReadDeadline(time.Time{})
	c.watching.Go(func() {
		for b := make([]byte, 16); len(c.ahead) < maxAhead; {
			n, err := c.Conn.Read(b)
			if c.ahead = append(c.ahead, b[:n]...); errors.Is(err, os.ErrDeadlineExceeded) {
				return
			} else if err != nil {
				left()
				return
			}
		}
	})
}

func (c *clientConn) unwatch() {
	_ = c.SetReadDeadline(time.Unix(1, 0))
	c.watching.Wait()
}
