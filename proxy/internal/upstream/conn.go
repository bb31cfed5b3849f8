package upstream

import (
	"bufio"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"thinkwire/proxy/internal/socket"
)

// A connection's buffer is small, as it is held for a whole stream. It grows to
// headerRoom only for a reply whose headers need that.
const (
	usualRoom  = 1 << 10
	headerRoom = 64 << 10
)

// streamingReads is after how many reads a reply is taken for a stream whose first tokens are out.
const streamingReads = 16

// A conn is one connection to the backend. It sits beneath the bufio.Reader, so
// it knows the moment at which a reader is about to wait.
type conn struct {
	socket *net.TCPConn
	stream net.Conn // socket, or TLS over it
	reader *bufio.Reader

	idleSince time.Time

	answered bool // a byte of the reply has come
	reads    int
	deadline time.Time     // for the headers
	stall    time.Duration // the longest silence after them; 0 before
	armed    time.Time     // the socket's read deadline
	timedOut error
	onWait   func() (wake time.Time, err error)
}

func newConn(tcp *net.TCPConn) *conn {
	c := &conn{socket: tcp, stream: socket.Wrap(tcp)}
	c.reader = bufio.NewReaderSize(c, usualRoom)
	return c
}

// close may be called from any goroutine.
func (c *conn) close() { _ = c.socket.Close() }

// await starts an exchange, whose headers must come within timeout.
func (c *conn) await(timeout time.Duration) {
	c.answered, c.reads, c.stall, c.onWait = false, 0, 0, nil
	c.deadline = time.Now().Add(timeout)
	c.armed = c.deadline
	_ = c.socket.SetDeadline(c.deadline) // fails only if closed, which the write will show
}

// tolerate moves on to the body, in which only silence counts.
func (c *conn) tolerate(stall time.Duration) { c.stall = stall }

// Read moves the socket's deadline only when it has passed or is too late, so a
// flowing stream does not touch a timer for each event.
func (c *conn) Read(p []byte) (int, error) {
	var giveUp time.Time
	for {
		var wake time.Time
		if c.onWait != nil {
			var err error
			if wake, err = c.onWait(); err != nil {
				return 0, err
			}
		}
		now := time.Now()
		if giveUp.IsZero() {
			if giveUp = c.deadline; c.stall > 0 {
				giveUp = now.Add(c.stall)
			}
		}
		if !now.Before(giveUp) {
			if c.timedOut = ErrLate; c.stall > 0 {
				c.timedOut = ErrStalled
			}
			return 0, c.timedOut
		}
		if wake.IsZero() || giveUp.Before(wake) {
			wake = giveUp
		}
		if wake.Before(c.armed) || !c.armed.After(now) {
			c.armed = wake
			_ = c.socket.SetReadDeadline(wake) // as above
		}
		n, err := c.stream.Read(p)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			c.answered = c.answered || n > 0
			if c.reads++; c.reads == streamingReads {
				socket.DelayAcks(c.socket)
			}
			return n, err
		}
	}
}

// alive reports whether an idle connection is still open, and silent.
func (c *conn) alive() (alive bool) {
	raw, err := c.socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, err := syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		alive = errors.Is(err, syscall.EAGAIN)
	}) == nil && alive
}
