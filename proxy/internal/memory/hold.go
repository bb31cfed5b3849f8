package memory

import (
	"context"
	"time"
)

const (
	// Overhead is what any request takes: two connections, a stack and the state of its stages.
	Overhead = 32 << 10
	// Copies is how many times its size a body or a reply takes while it is being edited.
	Copies = 4
	// small is the size of a body or a reply for which Overhead has room.
	small = 2 << 10
)

// A Heartbeat is called during a wait, and again at the time that it returns. Its error ends the wait.
type Heartbeat = func() (next time.Time, err error)

// A Hold is one request's share of a [Budget]. One goroutine uses it.
type Hold struct {
	request, reply int64 // bytes that there is room for, without their copies

	budget *Budget
	ctx    context.Context
	limit  int64 // as it was when the request came
	size   int64 // under the budget's lock
}

// NewHold returns an empty hold, whose waits end with ctx.
func (b *Budget) NewHold(ctx context.Context) *Hold {
	_, limit := b.Usage()
	return &Hold{budget: b, ctx: ctx, limit: limit}
}

func cost(request, reply int64) int64 {
	return Overhead + Copies*(max(request-small, 0)+max(reply-small, 0))
}

// Admit makes room for a request with a body of that size, and waits for at most patience.
// It may be called again as more of the body becomes known.
func (h *Hold) Admit(body int, patience time.Duration) error {
	size := cost(int64(body), 0)
	if size > forNewcomers(h.limit) {
		return ErrTooLarge
	}
	if c := h.budget.resize(h, size, true); c != nil {
		ctx, cancel := context.WithTimeoutCause(h.ctx, patience, ErrFull)
		defer cancel()
		if err := h.budget.await(ctx, c, nil); err != nil {
			return err
		}
	}
	h.request, h.reply = int64(body), 0
	return nil
}

// IsOutgrownBy reports whether an edited body is much larger than the one that was admitted.
func (h *Hold) IsOutgrownBy(body int) bool { return int64(body) > h.request+h.request/4+16<<10 }

// DropRequest gives back the room for the body.
func (h *Hold) DropRequest() {
	if h.request > small {
		h.budget.resize(h, cost(0, h.reply), false)
	}
	h.request = 0
}

// Keep makes room for that much of the reply, in place of what it kept before. It waits
// for its turn, with heartbeats unless that is nil.
func (h *Hold) Keep(reply int, heartbeat Heartbeat) error {
	if cost(0, int64(reply)) > h.limit {
		return ErrTooLarge
	}
	if c := h.budget.resize(h, cost(h.request, int64(reply)), false); c != nil {
		if err := h.budget.await(h.ctx, c, heartbeat); err != nil {
			return err
		}
	}
	h.reply = int64(reply)
	return nil
}

// Suits reports, without a lock, whether the hold may stay as it is for that much of the reply.
func (h *Hold) Suits(reply int) bool {
	return int64(reply) <= max(h.reply, small) && int64(reply) >= h.reply/4
}

// Follow is [Hold.Keep] for a reply that grows. It takes more than that, to suit it for a while.
func (h *Hold) Follow(reply int, heartbeat Heartbeat) error {
	most := (h.limit-Overhead)/Copies + small
	return h.Keep(max(reply, int(min(int64(reply+max(reply/8, min(reply, 16<<10))), most))), heartbeat)
}

// Release gives everything back.
func (h *Hold) Release() { h.budget.resize(h, 0, false) }
