//go:build !386

package socket

import (
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Hangups reports the peers that close their connection, or their half of it. One
// goroutine does so for all, where a read would take a goroutine's stack for each.
type Hangups struct {
	epoll *os.File
	raw   syscall.RawConn
	done  chan struct{}

	mu      sync.Mutex
	last    int32            // numbers the watches, as a descriptor may be reused before its event is read
	watches map[int32]func() // called with mu held, so none is called after its stop
}

// NewHangups returns a Hangups, which the caller must close.
func NewHangups() (*Hangups, error) {
	fd, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = syscall.SetNonblock(fd, true) // has the runtime's poller wait for it; fails only on a bad descriptor
	h := &Hangups{epoll: os.NewFile(uintptr(fd), "hangups"), done: make(chan struct{}), watches: map[int32]func(){}}
	h.raw, _ = h.epoll.SyscallConn() // fails only on a nil file
	go func() {
		defer close(h.done)
		_ = h.raw.Read(h.dispatch) // until Close
	}()
	return h, nil
}

// dispatch reports the hang-ups so far, and asks to wait for more.
func (h *Hangups) dispatch(epoll uintptr) (finished bool) {
	var events [64]syscall.EpollEvent
	for {
		n, _ := syscall.EpollWait(int(epoll), events[:], 0) // without a wait, no signal interrupts it
		if n <= 0 {
			return false
		}
		h.mu.Lock()
		for _, event := range events[:n] {
			if left := h.watches[event.Fd]; left != nil {
				left()
			}
		}
		h.mu.Unlock()
	}
}

// Watch calls left, which must not block, once c's peer has hung up, unless stop
// is called first. It returns nil if it cannot watch c.
func (h *Hangups) Watch(c *Conn, left func()) (stop func()) {
	h.mu.Lock()
	h.last++
	id := h.last
	h.watches[id] = left
	h.mu.Unlock()

	stop = func() {
		h.control(syscall.EPOLL_CTL_DEL, c, id) // closing either descriptor does the same
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watches, id)
	}
	if !h.control(syscall.EPOLL_CTL_ADD, c, id) {
		stop()
		return nil
	}
	return stop
}

func (h *Hangups) control(operation uintptr, c *Conn, id int32) (ok bool) {
	_ = h.raw.Control(func(epoll uintptr) { // not ok if it is closed
		ok = c.control(func(fd uintptr) syscall.Errno {
			event := syscall.EpollEvent{Events: syscall.EPOLLRDHUP | syscall.EPOLLONESHOT, Fd: id}
			_, _, errno := syscall.RawSyscall6(syscall.SYS_EPOLL_CTL, epoll, operation, fd, uintptr(unsafe.Pointer(&event)), 0, 0)
			return errno
		})
	})
	return ok
}

// Close ends all watches.
func (h *Hangups) Close() {
	_ = h.epoll.Close()
	<-h.done
}
