package proxy

import (
	"container/list"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"thinkwire/proxy/internal/socket"
)

const (
	// evictionGrace is how long a connection may be silent before it has to make room for another.
	evictionGrace = 250 * time.Millisecond
	// acceptPause is how long a listener without room waits before it looks again.
	acceptPause = 20 * time.Millisecond
)

// A listener keeps its connections within a limit, by evicting those that have been
// idle longest. No shortage ends it: new clients wait in the kernel's queue.
type listener struct {
	net.Listener
	proxy *Proxy
	tls   *tls.Config // nil for plain HTTP
	limit func() int
	freed chan struct{} // signals that a connection has closed

	mu   sync.Mutex
	open int
	idle list.List // of *clientConn, the longest idle first
}

func (p *Proxy) newListener(ln net.Listener, limit func() int) *listener {
	return &listener{Listener: ln, proxy: p, limit: limit, freed: make(chan struct{}, 1)}
}

func (l *listener) Accept() (net.Conn, error) {
	// One connection too many is let in, so that none is evicted before a client needs its place.
	for l.count(0) > l.limit() && l.proxy.ctx.Err() == nil {
		l.makeRoom()
	}
	for again := false; ; again = true {
		conn, err := l.Listener.Accept()
		switch {
		case err == nil:
			return l.adopt(conn), nil
		case socket.IsExhausted(err):
			l.proxy.closeIdleUpstream()
		case !errors.As(err, new(syscall.Errno)): // the kernel's other errors pass too
			return nil, err
		}
		if again {
			l.proxy.warnOfOverload(err.Error())
		}
		l.makeRoom()
	}
}

func (l *listener) adopt(conn net.Conn) *clientConn {
	l.count(1)
	c := &clientConn{socket: socket.Wrap(conn), listener: l, writeTimeout: headerTimeout}
	c.Conn, c.socket.BeforeWriteWait = c.socket, c.renewDeadline
	if l.tls != nil {
		c.Conn = tls.Server(c.socket, l.tls)
	}
	return c
}

// count adds to the number of open connections, and returns it.
func (l *listener) count(more int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open += more
	return l.open
}

func (l *listener) forget() {
	l.count(-1)
	select {
	case l.freed <- struct{}{}:
	default:
	}
}

// makeRoom evicts a connection if it can, and waits a moment for any to close.
func (l *listener) makeRoom() {
	select {
	case <-l.freed:
		return
	default:
	}
	l.evict()
	select {
	case <-l.freed:
	case <-time.After(acceptPause):
	}
}

// evict ends the wait of the connection that has been idle longest. Its own goroutine
// then closes it, unless a request has just come.
func (l *listener) evict() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.idle.Front(); e != nil; e = e.Next() {
		c := e.Value.(*clientConn)
		if time.Since(c.idleSince) < evictionGrace {
			return
		}
		if c.socket.Quiet() {
			l.idle.Remove(e)
			c.evicted = true
			_ = c.SetReadDeadline(time.Unix(1, 0)) // fails only if closed
			return
		}
	}
}

// readIdle reads from a connection that has no request under way, which may be evicted meanwhile.
func (l *listener) readIdle(c *clientConn, p []byte) (int, error) {
	l.mu.Lock()
	c.idleSince = time.Now()
	place := l.idle.PushBack(c)
	l.mu.Unlock()

	n, err := c.Conn.Read(p)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.idle.Remove(place); c.evicted && err == nil {
		c.evicted = false
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout)) // fails only if closed
	}
	return n, err
}

// closeIdleUpstream frees the descriptors of the backend's pooled connections.
func (p *Proxy) closeIdleUpstream() {
	s := p.acquire()
	defer s.release()
	s.upstream.CloseIdle()
}
