// On 386, recvfrom and sendto are no system calls of their own.

//go:build !386

package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// direct is a connection's way to the kernel.
type direct struct {
	mu   sync.Mutex // keeps fd from being closed, and reused, during a call
	fd   uintptr
	open bool

	// The argument and the result of a read.
	buf   []byte
	n     int
	errno syscall.Errno

	raw     syscall.RawConn       // nil if the connection is not TCP
	tryRead func(fd uintptr) bool // made once, as a closure for each read would allocate
}

func (d *direct) attach(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { d.fd, d.open = fd, true }) // fails only if closed
		d.raw, d.tryRead = raw, func(fd uintptr) bool {
			d.n, d.errno = transfer(syscall.SYS_RECVFROM, fd, d.buf)
			return d.errno != syscall.EAGAIN
		}
	}
}

// transfer uses the socket's own calls, which skip the file layer of read and write.
func transfer(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), syscall.MSG_NOSIGNAL, 0, 0)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.raw == nil || len(p) == 0 {
		return c.Conn.Read(p)
	}
	c.buf = p
	err := c.raw.Read(c.tryRead)
	c.buf = nil
	if err != nil {
		return 0, err
	}
	return max(c.n, 0), readError(c.n, c.errno)
}

// pieces are lent to a connection only while it has something to read. The few
// that are ever in use stay in the CPU's cache.
var pieces = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// Deliver gives sink what arrives, until that fails or a read does. Close waits
// for the sink, which must not call it.
func (c *Conn) Deliver(sink Sink) error {
	if c.raw == nil {
		return Deliver(c, sink)
	}
	var failure error
	drain := func(fd uintptr) (leave bool) {
		piece := pieces.Get().(*[16 << 10]byte)
		defer pieces.Put(piece)
		// Under a flood it leaves now and then, or a deadline or Close would go unseen.
		for range 8 {
			n, errno := transfer(syscall.SYS_RECVFROM, fd, piece[:])
			if errno == syscall.EAGAIN {
				return false
			}
			err := readError(n, errno)
			if err == nil {
				err = sink.Take(piece[:n])
			}
			if err != nil {
				failure = err
				break
			}
		}
		return true
	}
	for failure == nil {
		if err := c.raw.Read(drain); err != nil {
			return err
		}
	}
	return failure
}

func readError(n int, errno syscall.Errno) error {
	switch {
	case errno != 0:
		return os.NewSyscallError("read", errno)
	case n == 0:
		return io.EOF
	}
	return nil
}

// writeNow returns how much of p the kernel took at once. It leaves an error for
// the ordinary write to meet again.
func (d *direct) writeNow(p []byte) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.open {
		return 0
	}
	n, _ := transfer(syscall.SYS_SENDTO, d.fd, p)
	return max(n, 0)
}

// Close closes the connection.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.open = false
	c.mu.Unlock()
	return c.Conn.Close()
}

// control makes a call with the descriptor, and reports whether that succeeded.
func (d *direct) control(call func(fd uintptr) syscall.Errno) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open && call(d.fd) == 0
}

// Quiet reports whether the connection is open, with nothing to read.
func (c *Conn) Quiet() (quiet bool) {
	c.control(func(fd uintptr) syscall.Errno {
		var b byte
		_, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b)), 1, syscall.MSG_PEEK, 0, 0)
		quiet = errno == syscall.EAGAIN
		return errno
	})
	return quiet
}

// Unacknowledged reports whether the peer has yet to acknowledge some of what was written.
func (c *Conn) Unacknowledged() bool {
	var outstanding int32
	return c.control(func(fd uintptr) syscall.Errno {
		_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, fd, syscall.TIOCOUTQ, uintptr(unsafe.Pointer(&outstanding)))
		return errno
	}) && outstanding > 0
}

// DelayAcks has the kernel acknowledge every second event that is read, not each
// one. It goes back by itself at the first pause of 40 ms, so a sender that waits
// for acknowledgements is held up once at most. If it fails, the stream is only dearer.
func (c *Conn) DelayAcks() {
	c.control(func(fd uintptr) syscall.Errno {
		var off int32
		_, _, errno := syscall.RawSyscall6(syscall.SYS_SETSOCKOPT, fd, syscall.IPPROTO_TCP, syscall.TCP_QUICKACK,
			uintptr(unsafe.Pointer(&off)), unsafe.Sizeof(off), 0)
		return errno
	})
}
