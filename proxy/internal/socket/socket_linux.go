package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Wrap returns a connection for one reader and one writer at a time.
func Wrap(tcp *net.TCPConn) net.Conn {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return tcp
	}
	c := &conn{Conn: tcp, raw: raw}
	c.read = func(fd uintptr) bool { return c.in.try(syscall.SYS_READ, fd) }
	c.write = func(fd uintptr) bool { return c.out.try(syscall.SYS_WRITE, fd) }
	return c
}

type conn struct {
	net.Conn
	raw         syscall.RawConn
	in, out     call
	read, write func(fd uintptr) bool // made once, as a closure for each call would allocate
}

// A call is the argument and the result of one read or write.
type call struct {
	buf   []byte
	n     int
	errno syscall.Errno
}

// try reports whether the call is over. If not, the poller waits for the socket.
func (c *call) try(trap, fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&c.buf[0])), uintptr(len(c.buf)))
		if errno != syscall.EINTR {
			c.n, c.errno = int(n), errno
			return errno != syscall.EAGAIN
		}
	}
}

func (c *call) result(name string, err error) (int, error) {
	switch c.buf = nil; {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, os.NewSyscallError(name, c.errno)
	}
	return c.n, nil
}

func (c *conn) Read(p []byte) (int, error) {
	if c.in.buf = p; len(p) == 0 {
		return 0, nil
	}
	n, err := c.in.result("read", c.raw.Read(c.read))
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		c.out.buf = p[written:]
		n, err = c.out.result("write", c.raw.Write(c.write))
		written += n
	}
	return written, err
}

// DelayAcks has the kernel acknowledge every second event that is read, not each
// one. It goes back by itself at the first pause of 40 ms, so a sender that waits
// for acknowledgements is held up once at most.
func DelayAcks(tcp *net.TCPConn) {
	if raw, err := tcp.SyscallConn(); err == nil {
		// Without it the stream is only dearer.
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 0) })
	}
}
