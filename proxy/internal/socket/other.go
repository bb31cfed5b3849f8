//go:build !linux || 386

package socket

import (
	"errors"
	"net"
	"syscall"
)

type direct struct{}

func (direct) attach(net.Conn) {}

func (direct) writeNow([]byte) int { return 0 }

// Deliver gives sink what arrives, until that fails or a read does.
func (c *Conn) Deliver(sink Sink) error { return Deliver(c, sink) }

// Quiet reports whether the connection is open, with nothing to read.
func (c *Conn) Quiet() (quiet bool) {
	tcp, ok := c.Conn.(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // not quiet if it is closed
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
}

// Unacknowledged cannot tell, and reports false.
func (*Conn) Unacknowledged() bool { return false }

// DelayAcks does nothing.
func (*Conn) DelayAcks() {}

// Hangups can watch nothing.
type Hangups struct{}

// NewHangups returns a Hangups.
func NewHangups() (*Hangups, error) { return new(Hangups), nil }

// Watch returns nil.
func (*Hangups) Watch(*Conn, func()) (stop func()) { return nil }

// Close does nothing.
func (*Hangups) Close() {}
