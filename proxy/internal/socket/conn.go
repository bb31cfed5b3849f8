// Package socket makes a TCP connection that carries many small events cheaper,
// on Linux. docs/performance.md has the gains.
//
// Its reads and writes do not tell the scheduler that they might block, which on
// a non-blocking socket they cannot. Otherwise every event that ends an idle
// spell also wakes the runtime's monitor thread.
package socket

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
)

// A Conn is a connection for one reader and one writer at a time. Any goroutine
// may close it.
type Conn struct {
	direct
	net.Conn

	// BeforeWriteWait, if set, is called before a write waits for the peer. It is
	// the place to set a deadline, as a write that need not wait heeds none.
	// That deadline ends a write only if the peer has taken nothing by then.
	BeforeWriteWait func()
}

// Wrap takes conn over. One that is not TCP works too, at the usual cost.
func Wrap(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.attach(conn)
	return c
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written = c.writeNow(p); written < len(p) && err == nil; {
		var n int
		n, err = c.writeWaiting(p[written:])
		written += n
	}
	return written, err
}

// writeWaiting may write less than p without an error.
func (c *Conn) writeWaiting(p []byte) (int, error) {
	if c.BeforeWriteWait == nil {
		return c.Conn.Write(p)
	}
	c.BeforeWriteWait()
	n, err := c.Conn.Write(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// The kernel wakes a writer only once megabytes are free, which takes a slow reader long.
		if n += c.writeNow(p[n:]); n > 0 {
			err = nil
		}
	}
	return n, err
}

// CloseWrite closes the sending half of a TCP connection.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// A Sink takes the pieces of a stream as they arrive. Each is on loan, and may be overwritten.
type Sink interface {
	Take(piece []byte) error
}

// Deliver is [Conn.Deliver] for any reader, at the cost of a buffer of its own.
func Deliver(src io.Reader, sink Sink) error {
	piece := make([]byte, 4<<10)
	for {
		n, err := src.Read(piece)
		if n > 0 {
			err = cmp.Or(sink.Take(piece[:n]), err)
		}
		if err != nil {
			return err
		}
	}
}
