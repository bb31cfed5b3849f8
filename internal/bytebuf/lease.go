package bytebuf

import (
	"math/bits"
	"sync"
)

// A Lease is the large buffers that one request has in use. Reusing them spares the collector, which
// would otherwise run every few requests. A Lease that is never returned is simply collected, and
// a nil one lends buffers that are never reused.
type Lease struct{ taken []*[]byte }

// Sizes go up in steps of a quarter or less, from minLeased to maxLeased.
const (
	minLeased = 1 << 10
	maxLeased = 8 << 20
)

var leased [4 * 24]sync.Pool

// classOf returns the pool for buffers of at least that size, and the size that they have.
func classOf(size int) (_ *sync.Pool, capacity int) {
	last := max(size, minLeased) - 1
	shift := bits.Len(uint(last)) - 3
	return &leased[4*shift+last>>shift&3], (last>>shift + 1) << shift
}

// Take returns an empty buffer with room for size bytes.
func (l *Lease) Take(size int) []byte {
	if l == nil || size > maxLeased {
		return make([]byte, 0, size)
	}
	pool, capacity := classOf(size)
	buf, _ := pool.Get().(*[]byte)
	if buf == nil {
		buf = new(make([]byte, capacity))
	}
	*buf = (*buf)[:size]
	l.taken = append(l.taken, buf)
	return (*buf)[:0:size]
}

// Return gives all the buffers back, so nothing that borrows from them may be used again.
// Their start is wiped, which makes such a mistake show in any test.
func (l *Lease) Return() {
	for _, buf := range l.taken {
		clear((*buf)[:min(len(*buf), MaxKept)])
		pool, _ := classOf(cap(*buf))
		pool.Put(buf)
	}
	l.taken = nil
}
