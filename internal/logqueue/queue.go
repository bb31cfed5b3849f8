// Package logqueue stands between a program and its log, so that a pipe that nobody
// reads or a full disk costs log lines and holds nothing else up.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	retryInterval = 100 * time.Millisecond
	// Close waits for closeTimeout, but for no single line longer than closeStall.
	closeStall   = time.Second
	closeTimeout = 5 * time.Second
)

// A Queue is an [io.Writer] that never waits. Each Write is a line, which is
// written whole or dropped whole. It is safe for concurrent use.
type Queue struct {
	report func(dropped int)

	mu      sync.Mutex
	lines   [][]byte // the first is being written
	size    int
	limit   int
	dropped int // since the last report

	queued, written, closed chan struct{}
}

// New returns a Queue that holds limit bytes for w. Once full, it drops lines until w
// has taken half of that. Then it calls report, which may write to it.
func New(w io.Writer, limit int, report func(dropped int)) *Queue {
	q := &Queue{
		report: report, limit: limit,
		queued: make(chan struct{}, 1), written: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go q.run(w)
	return q
}

// SetLimit changes how many bytes may wait.
func (q *Queue) SetLimit(limit int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = limit
}

func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropped > 0 || q.size >= q.limit {
		q.dropped++
		return len(line), nil
	}
	q.lines, q.size = append(q.lines, bytes.Clone(line)), q.size+len(line)
	notify(q.queued)
	return len(line), nil
}

// Close gives the lines that wait a short time to be written.
func (q *Queue) Close() {
	defer close(q.closed)
	for timeout := time.After(closeTimeout); q.first() != nil; {
		select {
		case <-q.written:
		case <-time.After(closeStall):
			return
		case <-timeout:
			return
		}
	}
}

func (q *Queue) run(w io.Writer) {
	for {
		select {
		case <-q.queued:
		case <-q.closed:
			return
		}
		for line := q.first(); line != nil; line = q.first() {
			if !q.deliver(w, line) {
				return
			}
			if dropped := q.resume(); dropped > 0 {
				q.report(dropped) // before the line leaves the queue, or Close might not wait for this one
			}
			q.removeFirst()
		}
	}
}

// deliver waits out failures, and reports false if the queue was closed first.
func (q *Queue) deliver(w io.Writer, line []byte) bool {
	for {
		n, err := w.Write(line)
		if err == nil {
			return true
		}
		line = line[n:]
		select {
		case <-time.After(retryInterval):
		case <-q.closed:
			return false
		}
	}
}

func (q *Queue) first() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		return nil
	}
	return q.lines[0]
}

// resume frees the room of the first line. If that ends a spell of dropping, it
// returns how many lines were dropped.
func (q *Queue) resume() (dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size -= len(q.lines[0]); q.size <= q.limit/2 {
		dropped, q.dropped = q.dropped, 0
	}
	return dropped
}

func (q *Queue) removeFirst() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines[0], q.lines = nil, q.lines[1:]
	notify(q.written)
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
