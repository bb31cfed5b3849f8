package history

import (
	"encoding/binary"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"thinkwire/stages"
)

func key(n int) (d stages.Digest) {
	binary.BigEndian.PutUint64(d[:], uint64(n))
	return d
}

func (m *memory) has(n int, b bounds) bool {
	_, found := m.get(key(n), b)
	return found
}

func TestMemoryForgetsWhatWasUsedLongestAgo(t *testing.T) {
	m, b := new(memory), bounds{2 * (overhead + 64), time.Hour}
	m.put(key(1), make([]byte, 64), b)
	m.put(key(2), make([]byte, 64), b)
	m.put(key(2), make([]byte, 64), b)
	m.has(1, b)
	m.put(key(3), make([]byte, 64), b)
	m.put(key(4), make([]byte, b.size), b) // too large, so it pushes nothing out
	for n, want := range []bool{1: true, 2: false, 3: true, 4: false} {
		if got := m.has(n, b); got != want {
			t.Errorf("has %d: got %v", n, got)
		}
	}
}

func TestMemoryExpiresAfterTheLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, b := new(memory), bounds{1 << 20, time.Hour}
		m.put(key(1), []byte("a"), b)
		m.put(key(2), []byte("b"), b)
		time.Sleep(40 * time.Minute)
		m.has(1, b)
		time.Sleep(40 * time.Minute)
		if !m.has(1, b) || m.has(2, b) {
			t.Error("want only the one that was used")
		}
		if time.Sleep(time.Hour); m.has(1, b) || m.size != 0 {
			t.Errorf("%d bytes are left", m.size)
		}
	})
}

func TestMemoryCountsItsOverhead(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	b := bounds{4 << 20, time.Hour}
	for _, size := range []int{0, 17, 1025, 33 << 10} {
		m, text, before := new(memory), make([]byte, size), heap()
		for n := range 20 * b.size / (size + overhead) {
			m.put(key(n), text, b)
		}
		if used := heap() - before; used > b.size {
			t.Errorf("thoughts of %d bytes take %d, want at most %d", size, used, b.size)
		}
		runtime.KeepAlive(m)
	}
}
