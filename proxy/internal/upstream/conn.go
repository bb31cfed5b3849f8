package upstream

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"thinkwire/proxy/internal/socket"
)

// streamingReads is after how many reads a reply is taken for a stream whose first tokens are out.
const streamingReads = 16

// A conn is one connection to the backend. It sits beneath TLS, and keeps the time.
type conn struct {
	sink    socket.Sink
	waiting time.Time // since when the reader has been
	reads   int       // small ones in a row
	prelude prelude

	*socket.Conn
	stream io.ReadWriter // the conn itself, or TLS over it

	deadline   time.Time     // for the first token
	stall      time.Duration // the longest silence after it; 0 before the headers
	generating func() bool   // nil if the reader cannot tell
	heartbeat  Heartbeat
	gaveUp     error // what ended a wait: a timeout, or the heartbeat

	tcp         *net.TCPConn
	idleSince   time.Time
	afterStream bool // its latest reply is one
}

// A Heartbeat is called during a wait for the backend, by the goroutine that waits: at
// the time that it last returned, and maybe sooner. Its error ends the wait.
type Heartbeat func() (next time.Time, err error)

func newConn(tcp *net.TCPConn) *conn {
	c := &conn{Conn: socket.Wrap(tcp), tcp: tcp}
	c.stream = c
	return c
}

// hangUp stops the backend. On Linux, what has arrived can still be read, and nothing
// that comes later. It may be called from any goroutine.
func (c *conn) hangUp() {
	_ = c.tcp.SetLinger(0) // only a reset frees a backend that is stuck in a write
	_ = c.tcp.CloseRead()  // first, or an answer to the closing could pass for the reply's end
	_ = c.tcp.CloseWrite()
}

// close may be called from any goroutine.
func (c *conn) close() {
	_ = c.tcp.CloseWrite() // stops the backend now: Close waits for a reader that is writing to its client
	_ = c.Close()
}

// await starts an exchange, whose first token must come within timeout.
func (c *conn) await(timeout time.Duration) {
	c.reads, c.stall, c.heartbeat = 0, 0, nil
	c.allow(timeout)
}

// allow counts the time for the first token from now.
func (c *conn) allow(timeout time.Duration) {
	c.deadline = time.Now().Add(timeout)
	_ = c.SetDeadline(c.deadline) // fails only if closed, which the write will show
}

// awaitBody moves on from the headers, which a server sends before a request has left its queue.
func (c *conn) awaitBody(stall time.Duration, isEventStream bool) {
	c.stall, c.prelude = stall, prelude{hasComments: isEventStream}
	c.wakeAt(earlier(c.deadline, time.Now().Add(stall)))
}

// limit returns when the wait must end, and with what error.
func (c *conn) limit() (time.Time, error) {
	if c.stall > 0 && c.prelude.over && (c.generating == nil || c.generating()) {
		return c.waiting.Add(c.stall), ErrStalled
	}
	return c.deadline, ErrLate
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (c *conn) wakeAt(t time.Time) { _ = c.SetReadDeadline(t) } // fails only if closed, which the read will show

// wake runs when the socket's deadline has passed, and sets the next. So a flowing
// stream does not touch a timer for each event.
func (c *conn) wake() error {
	now := time.Now()
	next, timeout := c.limit()
	if !now.Before(next) {
		c.gaveUp = timeout
		return timeout
	}
	if c.stall > 0 {
		next = earlier(next, now.Add(c.stall)) // the first token may come at any time, and a stall after it
	}
	if c.heartbeat != nil {
		beat, err := c.heartbeat()
		if err != nil {
			c.gaveUp = err
			return err
		}
		next = earlier(next, beat)
	}
	c.wakeAt(next)
	return nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.waiting = time.Now()
	for {
		n, err := c.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			c.count(n)
			return n, err
		}
		if err := c.wake(); err != nil {
			return 0, err
		}
	}
}

// deliver gives sink what arrives, until that fails or a read does.
func (c *conn) deliver(sink socket.Sink) error {
	if c.stream != c {
		return socket.Deliver(c.stream, sink)
	}
	c.sink, c.waiting = sink, time.Now()
	defer func() { c.sink = nil }()
	for {
		if err := c.Deliver(c); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if err := c.wake(); err != nil {
			return err
		}
	}
}

// Take implements [socket.Sink].
func (c *conn) Take(piece []byte) error {
	err := c.sink.Take(piece)
	c.waiting = time.Now() // what a slow client took is not the backend's silence
	c.count(len(piece))
	return err
}

// count begins anew after a large read, such as of a prompt's ids, as that is no stream of tokens yet.
func (c *conn) count(size int) {
	const large = 8 << 10
	if c.reads++; size >= large {
		c.reads = 0
	} else if c.reads == streamingReads {
		c.DelayAcks()
	}
}
