package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"thinkwire/proxy/internal/socket"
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
	if tcp, ok := conn.(*net.TCPConn); ok {
		conn = socket.Wrap(tcp)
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
	ahead    []byte // to be read first: what the watcher read of a pipelined request

	busy bool   // with a request whose headers have been read
	head []byte // what has been read since the last request
}

func (c *clientConn) Read(p []byte) (n int, err error) {
	if len(c.ahead) == 0 {
		n, err = c.Conn.Read(p)
	} else {
		n = copy(p, c.ahead)
		c.ahead = c.ahead[n:]
	}
	if !c.busy {
		c.head = append(c.head[max(len(c.head)-usualRoom, 0):], p[:n]...)
	}
	return n, err
}

// rewind has the last n bytes of a request's headers read again, if it can.
func (c *clientConn) rewind(n int) bool {
	if len(c.head) < n {
		return false // they began in a read that belonged to the request before
	}
	c.ahead, c.head = append(c.head[len(c.head)-n:], c.ahead...), nil
	return true
}

// begin starts a request, whose reply's writes may each wait that long for the client.
func (c *clientConn) begin(patience time.Duration) {
	c.busy, c.head = true, nil
	if patience != c.patience {
		c.patience, c.renewed = patience, time.Time{}
	}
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
