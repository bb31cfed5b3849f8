package history

import (
	"bytes"
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"thinkwire/internal/bytebuf"
	"thinkwire/stages"
)

// A memory holds the reasoning of turns, and forgets first what was used longest ago. It has no
// goroutine, and its bounds come with each use, so a reload has nothing to stop or to hand over.
type memory struct {
	ceiling atomic.Int64 // its share of limits.memory; 0 until the proxy has said

	mu    sync.Mutex
	byKey map[stages.Digest]*list.Element
	byUse list.List // of *thought, the latest first
	size  int
}

type bounds struct {
	size int
	age  time.Duration // since the last use
}

type thought struct {
	key  stages.Digest
	text []byte // never changed
	used time.Time
}

// overhead covers a thought, its element of the list and its share of a map that
// deletions have left sparse.
const overhead = 512

func (t *thought) size() int { return cap(t.text) + overhead }

// put keeps a copy of text, unless that alone is too large.
func (m *memory) put(key stages.Digest, text []byte, b bounds) {
	t := &thought{key: key, text: bytes.Clone(text)}
	m.mu.Lock()
	defer m.mu.Unlock()
	if earlier := m.byKey[key]; earlier != nil {
		m.remove(earlier)
	}
	if t.size() > b.size {
		return
	}
	if m.byKey == nil {
		m.byKey = map[stages.Digest]*list.Element{}
	}
	t.used = time.Now()
	m.byKey[key], m.size = m.byUse.PushFront(t), m.size+t.size()
	m.trim(b)
}

func (m *memory) get(key stages.Digest, b bounds) (text string, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trim(b)
	element := m.byKey[key]
	if element == nil {
		return "", false
	}
	m.byUse.MoveToFront(element)
	t := element.Value.(*thought)
	t.used = time.Now()
	return bytebuf.View(t.text), true
}

func (m *memory) trim(b bounds) {
	for oldest := m.byUse.Back(); oldest != nil; oldest = m.byUse.Back() {
		if m.size <= b.size && time.Since(oldest.Value.(*thought).used) < b.age {
			return
		}
		m.remove(oldest)
	}
}

func (m *memory) remove(element *list.Element) {
	t := m.byUse.Remove(element).(*thought)
	delete(m.byKey, t.key)
	m.size -= t.size()
}
