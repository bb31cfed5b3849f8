package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/socket"
)

var errClientStalled = fmt.Errorf("%w: it stopped reading", relay.ErrClientLeft)

// lingerTimeout is how long a client that is refused may go on sending its body.
const lingerTimeout = 5 * time.Second

// A clientConn is a client's connection. It adds what fasthttp lacks: word of
// the client leaving, and a deadline on each write instead of on the whole reply.
type clientConn struct {
	net.Conn // socket, or TLS over it
	socket   *socket.Conn
	listener *listener

	mu           sync.Mutex    // orders cutShort and the renewal of the deadline
	writeTimeout time.Duration // for a client that does not read
	cut          bool

	uploading atomic.Bool // it may still be sending a body that will not be read
	closed    atomic.Bool

	// These are under the listener's lock while the connection is idle.
	idleSince time.Time
	evicted   bool

	ahead []byte // to be read first: the start of a pipelined or rewound request
	busy  bool   // with a request whose headers have been read
	head  []byte // what has been read since the last request
}

func (c *clientConn) Read(p []byte) (n int, err error) {
	switch {
	case len(c.ahead) > 0:
		n = copy(p, c.ahead)
		c.ahead = c.ahead[n:]
	case c.busy:
		n, err = c.Conn.Read(p)
	default:
		n, err = c.listener.readIdle(c, p)
	}
	if !c.busy {
		c.head = append(c.head[max(len(c.head)-usualHeaderSize, 0):], p[:n]...)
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
func (c *clientConn) begin(writeTimeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy, c.head, c.writeTimeout = true, nil, writeTimeout
}

func (c *clientConn) renewDeadline() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.cut {
		_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout)) // fails only if closed
	}
}

// cutShort gives pending and later reads and writes a last moment. It may be
// called from any goroutine.
func (c *clientConn) cutShort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = true
	_ = c.SetDeadline(time.Now().Add(cutOffGrace))
}

// Close lets a client finish a body that was refused. Closing with input unread
// would reset the connection, and many clients would never see the refusal.
func (c *clientConn) Close() error {
	if c.uploading.Swap(false) && c.Conn.(interface{ CloseWrite() error }).CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout)) // fails only if closed
		discarded := make([]byte, 16<<10)
		for err := error(nil); err == nil; {
			_, err = c.listener.readIdle(c, discarded)
		}
	}
	if !c.closed.Swap(true) {
		defer c.listener.forget()
	}
	return c.Conn.Close()
}

// toClient tells a copy's failure to write from its failure to read.
type toClient struct{ io.Writer }

func (w toClient) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, errClientStalled
	}
	return n, relay.ErrClientLeft
}
