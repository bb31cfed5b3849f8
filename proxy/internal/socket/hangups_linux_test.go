//go:build !386

package socket

import (
	"errors"
	"net"
	"testing"
)

func TestHangups(t *testing.T) {
	h, err := NewHangups()
	must(t, err)
	defer h.Close()
	for name, hangUp := range map[string]func(*net.TCPConn) error{
		"close":      (*net.TCPConn).Close,
		"half close": (*net.TCPConn).CloseWrite,
		"reset":      func(c *net.TCPConn) error { return errors.Join(c.SetLinger(0), c.Close()) },
		"close behind unread bytes": func(c *net.TCPConn) error {
			_, err := c.Write([]byte("GET /"))
			return errors.Join(err, c.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			talker, talkersPeer := connect(t)
			defer h.Watch(talker, func() { t.Error("bytes were taken for a hang-up") })()
			_, err := talkersPeer.Write([]byte("x"))
			must(t, err)

			c, peer := connect(t)
			h.Watch(c, func() { t.Error("a watch outlived its stop") })()
			must(t, hangUp(peer))
			left := make(chan struct{})
			defer h.Watch(c, func() { close(left) })()
			<-left
		})
	}
}

func TestHangupsDeclineWhatIsNotTCP(t *testing.T) {
	h, err := NewHangups()
	must(t, err)
	defer h.Close()
	if pipe, _ := net.Pipe(); h.Watch(Wrap(pipe), nil) != nil {
		t.Error("it claims to watch a pipe")
	}
}
