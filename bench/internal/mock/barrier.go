package mock

import (
	"context"
	"sync"
)

// A barrier lets its callers go on in groups.
type barrier struct {
	size int // of a group

	mu      sync.Mutex
	waiting int
	full    chan struct{} // of the group that is gathering
}

// await returns once the caller's group is full, or false if ctx ends first.
func (b *barrier) await(ctx context.Context) bool {
	if b.size <= 1 {
		return true
	}
	b.mu.Lock()
	if b.full == nil {
		b.full = make(chan struct{})
	}
	full := b.full
	if b.waiting++; b.waiting == b.size {
		close(full)
		b.waiting, b.full = 0, nil
	}
	b.mu.Unlock()

	select {
	case <-full:
		return true
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.full == full {
			b.waiting--
		}
		return false
	}
}
