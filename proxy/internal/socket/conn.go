// Package socket makes a TCP connection that carries many small events cheaper,
// on Linux. docs/performance.md has the gains.
//
// Its reads and writes do not tell the scheduler that they might block, which on
// a non-blocking socket they cannot. Otherwise every event that ends an idle
// spell also wakes the runtime's monitor thread.
package socket

import (
	"cmp"
	"io"
	"net"
)

// A Conn is a connection for one reader and one writer at a time. Any goroutine
// may close it.
type Conn struct {
	direct
	net.Conn

	// BeforeWriteWait, if set, is called before a write waits for the peer. It is
	// the place to set a deadline, as a write that need not wait heeds none.
	BeforeWriteWait func()
}

// Wrap takes conn over. One that is not TCP works too, at the usual cost.
func Wrap(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.attach(conn)
	return c
}

func (c *Conn) Write(p []byte) (int, error) {
	written := c.writeNow(p)
	if written == len(p) {
		return written, nil
	}
	if c.BeforeWriteWait != nil {
		c.BeforeWriteWait()
	}
	n, err := c.Conn.Write(p[written:])
	return written + n, err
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
