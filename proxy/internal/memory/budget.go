// Package memory shares a number of bytes among the requests under way.
//
// A request that is being read is a newcomer: it waits briefly, and is then refused.
// One that is generating waits as long as it takes, and goes first. So that those
// cannot all wait for each other, one of them at a time may overdraw the budget.
package memory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// The reasons why a [Hold] does not grow, other than the end of its context.
var (
	ErrFull     = errors.New("other requests hold the memory")
	ErrTooLarge = errors.New("more memory than one request may have")
)

// A Budget is safe for concurrent use. Its zero value has a limit of 0.
type Budget struct {
	mu        sync.Mutex
	limit     int64
	used      int64
	overdrawn *Hold // does not count against the limit, and so never waits

	generating, newcomers []*claim // in order of arrival
}

// A claim is the wish of a hold to have another size.
type claim struct {
	hold    *Hold
	size    int64
	granted chan struct{}
}

// SetLimit may be called at any time. Nothing that is held is taken away.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.wake()
}

// Usage returns how much is held, and the limit.
func (b *Budget) Usage() (used, limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, b.limit
}

// Requests returns how many small requests fit into limit.
func Requests(limit int64) int { return int(min(forNewcomers(limit)/Overhead, 1<<30)) }

// forNewcomers leaves room for the replies of those that were admitted.
func forNewcomers(limit int64) int64 { return limit / 4 * 3 }

// shared returns what counts against the limit.
func (b *Budget) shared() int64 {
	if b.overdrawn == nil {
		return b.used
	}
	return b.used - b.overdrawn.size
}

func (b *Budget) set(h *Hold, size int64) {
	b.used, h.size = b.used+size-h.size, size
	if size == 0 && b.overdrawn == h {
		b.overdrawn = nil
	}
}

// tryGrow resizes the hold of a generating request, if that need not wait.
func (b *Budget) tryGrow(h *Hold, size int64) bool {
	switch {
	case b.overdrawn == h, b.shared()+size-h.size <= b.limit:
	case b.overdrawn == nil, b.used-h.size <= b.limit:
		b.overdrawn = h
	default:
		return false
	}
	b.set(h, size)
	return true
}

// tryAdmit is tryGrow for a newcomer.
func (b *Budget) tryAdmit(h *Hold, size int64) bool {
	fits := len(b.generating) == 0 && b.shared()+size-h.size <= forNewcomers(b.limit)
	if fits {
		b.set(h, size)
	}
	return fits
}

// wake grants the claims that fit now.
func (b *Budget) wake() {
	b.generating = slices.DeleteFunc(b.generating, func(c *claim) bool { return c.grantIf(b.tryGrow(c.hold, c.size)) })
	b.newcomers = slices.DeleteFunc(b.newcomers, func(c *claim) bool { return c.grantIf(b.tryAdmit(c.hold, c.size)) })
}

func (c *claim) grantIf(fits bool) bool {
	if fits {
		close(c.granted)
	}
	return fits
}

// resize gives h that size, or returns a claim that waits for it.
func (b *Budget) resize(h *Hold, size int64, isNewcomer bool) *claim {
	b.mu.Lock()
	defer b.mu.Unlock()
	try, queue := b.tryGrow, &b.generating
	if isNewcomer {
		try, queue = b.tryAdmit, &b.newcomers
	}
	if size <= h.size {
		b.set(h, size)
		b.wake()
		return nil
	}
	if try(h, size) {
		return nil
	}
	c := &claim{hold: h, size: size, granted: make(chan struct{})}
	*queue = append(*queue, c)
	return c
}

// await waits until c is granted, ctx ends or heartbeat fails.
func (b *Budget) await(ctx context.Context, c *claim, heartbeat Heartbeat) (err error) {
	for err == nil {
		var due <-chan time.Time
		if heartbeat != nil {
			var next time.Time
			if next, err = heartbeat(); err != nil {
				break
			}
			due = time.After(time.Until(next))
		}
		select {
		case <-c.granted:
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-due:
		}
	}
	b.withdraw(c)
	return err
}

// withdraw takes a claim back. If it has just been granted, the hold keeps that until its release.
func (b *Budget) withdraw(c *claim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	isIt := func(other *claim) bool { return other == c }
	b.generating, b.newcomers = slices.DeleteFunc(b.generating, isIt), slices.DeleteFunc(b.newcomers, isIt)
	b.wake()
}
