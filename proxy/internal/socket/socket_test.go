package socket

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) (c *Conn, peer *net.TCPConn) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dialled, err := net.Dial("tcp", ln.Addr().String())
	must(t, err)
	accepted, err := ln.Accept()
	must(t, errors.Join(err, ln.Close()))
	c = Wrap(accepted)
	t.Cleanup(func() { _, _ = c.Close(), dialled.Close() })
	return c, dialled.(*net.TCPConn)
}

type sinkFunc func([]byte) error

func (f sinkFunc) Take(piece []byte) error { return f(piece) }

func TestALargeWriteWaitsAndArrivesWhole(t *testing.T) {
	c, peer := connect(t)
	sent := bytes.Repeat([]byte("0123456789abcde"), 2<<20)
	waits, written := make(chan struct{}), make(chan error)
	c.BeforeWriteWait = func() { close(waits) }
	go func() {
		_, err := c.Write(sent)
		written <- errors.Join(err, c.Close())
	}()
	<-waits
	var got []byte
	err := Wrap(peer).Deliver(sinkFunc(func(piece []byte) error { got = append(got, piece...); return nil }))
	if must(t, <-written); !errors.Is(err, io.EOF) || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes, then %v", len(got), len(sent), err)
	}
}

func TestAFloodDoesNotHideTheDeadline(t *testing.T) {
	c, peer := connect(t)
	more := func([]byte) error {
		_, err := peer.Write([]byte("x"))
		return errors.Join(err, c.SetReadDeadline(time.Unix(1, 0)))
	}
	_, err := peer.Write([]byte("x"))
	must(t, err)
	if err := c.Deliver(sinkFunc(more)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAClosedConnectionLeavesItsDescriptorAlone(t *testing.T) {
	closed, _ := connect(t)
	must(t, closed.Close())
	for range 4 {
		connect(t) // one of these gets the descriptor
	}
	if n, err := closed.Write([]byte("x")); n != 0 || !errors.Is(err, net.ErrClosed) || closed.Quiet() {
		t.Errorf("wrote %d, %v", n, err)
	}
}

func TestQuiet(t *testing.T) {
	c, peer := connect(t)
	if !c.Quiet() {
		t.Error("a new connection is not quiet")
	}
	_, err := peer.Write([]byte("ab"))
	must(t, err)
	_, err = c.Read(make([]byte, 1))
	if must(t, err); c.Quiet() {
		t.Error("it is quiet with a byte to read")
	}
	must(t, peer.Close())
	if rest, err := io.ReadAll(c); string(rest) != "b" || err != nil || c.Quiet() {
		t.Errorf("after %q, %v, it is quiet though closed", rest, err)
	}
}
