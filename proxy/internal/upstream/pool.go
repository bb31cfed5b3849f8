package upstream

import (
	"slices"
	"sync"
	"time"
)

const (
	// MaxIdle is below the 5 s after which vLLM's server closes an idle connection,
	// so that a connection that is found closed is a sign of a restart.
	MaxIdle = 4 * time.Second
	// maxReuse is the age up to which one is used again. A server whose event loop is busy
	// can run its keep-alive timer before it reads a request that came in time, and such a
	// request cannot be shown to be unread.
	maxReuse = 1500 * time.Millisecond
)

// A pool holds idle connections, the most recently used last.
type pool struct {
	mu      sync.Mutex
	idle    []*conn
	sweeper *time.Timer // runs while there are any
	closed  bool
}

func (p *pool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropDeadLocked()
	last := len(p.idle) - 1
	if last < 0 || time.Since(p.idle[last].idleSince) > maxReuse {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	c.idleSince, c.heartbeat, c.generating = time.Now(), nil, nil
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(MaxIdle, p.sweep)
	}
}

// dropDead closes connections until the next to be taken is fit for use, and
// reports whether the backend had closed any.
func (p *pool) dropDead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dropDeadLocked()
}

func (p *pool) dropDeadLocked() (found bool) {
	p.expireLocked(MaxIdle)
	for last := len(p.idle) - 1; last >= 0 && !p.idle[last].Quiet(); last-- {
		p.idle[last].close()
		p.idle, found = slices.Delete(p.idle, last, last+1), true
	}
	return found
}

func (p *pool) expireLocked(age time.Duration) {
	n := 0
	for ; n < len(p.idle) && time.Since(p.idle[n].idleSince) >= age; n++ {
		p.idle[n].close()
	}
	p.idle = slices.Delete(p.idle, 0, n)
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expireLocked(MaxIdle)
	if p.sweeper = nil; len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(MaxIdle/4, p.sweep)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.expireLocked(0)
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
}
