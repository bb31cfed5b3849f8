package bytebuf

import (
	"bytes"
	"testing"
)

func TestALeaseWastesAQuarterAtMost(t *testing.T) {
	for size := minLeased; size <= maxLeased; size += 1 + size/64 {
		pool, capacity := classOf(size)
		if same, _ := classOf(capacity); capacity < size || capacity > size+size/4 || same != pool {
			t.Fatalf("%d bytes get a buffer of %d, which goes back to its own pool: %v", size, capacity, same == pool)
		}
		if next, _ := classOf(capacity + 1); next == pool {
			t.Fatalf("buffers of %d bytes share a pool with larger ones", capacity)
		}
	}
}

func TestLeasedBuffersAreApartUntilTheyAreWiped(t *testing.T) {
	var lease Lease
	first, second := append(lease.Take(3), "one"...), append(lease.Take(3), "two"...)
	if string(first) != "one" || string(second) != "two" {
		t.Errorf("got %q and %q", first, second)
	}
	if lease.Return(); !bytes.Equal(first, make([]byte, 3)) {
		t.Errorf("%q is left", first)
	}
}
