package proxy

import (
	"errors"
	"os"
	"sync"
	"time"
)

// watch calls left when the client closes the connection, or its own half of it.
// Nothing else may read until stop has returned.
func (c *clientConn) watch(left func()) (stop func()) {
	// A client may end TLS and leave the socket open, which only a read shows.
	if c.Conn == c.socket {
		if stop := c.listener.proxy.hangups.Watch(c.socket, left); stop != nil {
			return stop
		}
	}
	var reading sync.WaitGroup
	_ = c.SetReadDeadline(time.Time{}) // fails only if closed, which the read will show
	reading.Go(func() {
		if c.readAhead() {
			left()
		}
	})
	return func() {
		_ = c.SetReadDeadline(time.Unix(1, 0))
		reading.Wait()
	}
}

// readAhead reads until its deadline, and keeps what it gets of a pipelined request.
func (c *clientConn) readAhead() (ended bool) {
	const maxAhead = 4 << 10
	for b := make([]byte, 16); len(c.ahead) < maxAhead; {
		n, err := c.Conn.Read(b)
		c.ahead = append(c.ahead, b[:n]...)
		if err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return false
}
