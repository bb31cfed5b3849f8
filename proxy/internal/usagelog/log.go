// Package usagelog writes one JSON line for each request. Whatever becomes of the
// disk or the reader, nobody waits for it, and no line goes missing in silence.
package usagelog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

const (
	// maxQueued is how many bytes may wait to be written: about 25,000 lines.
	maxQueued = 16 << 20
	// maxBatch is the most that a pipe on Linux takes whole or not at all, so that
	// neither another writer nor the process's end can tear a line.
	maxBatch      = 4 << 10
	retryInterval = 100 * time.Millisecond
	// These bound the waits for a disk or a reader that has stopped answering.
	openTimeout  = time.Second
	closeTimeout = 3 * time.Second
)

var errSlow = errors.New("its disk or reader is not keeping up")

// A Log is safe for concurrent use.
type Log struct {
	log     *slog.Logger
	dropped *metrics.Counter

	mu      sync.Mutex
	changed sync.Cond
	queue   [][]byte
	// Each file has a goroutine of its own, so that one that hangs can be replaced.
	current *file
	taken   map[*file][][]byte // has an entry for as long as that goroutine runs
	size    int                // of the lines in queue and taken
	closed  bool

	failure   error // of the last write
	warned    time.Time
	lost      int // in this spell of dropping
	abandoned int // by Close
}

// New returns a Log, whose lines wait until it is opened.
func New(log *slog.Logger, dropped *metrics.Counter) *Log {
	l := &Log{log: log, dropped: dropped, taken: map[*file][][]byte{}}
	l.changed.L = &l.mu
	return l
}

// Open switches to the file at path, or to standard output for "-". If that cannot
// be opened yet, lines wait for it. If it cannot be opened at all, or path is empty,
// the log goes on as it was, for the requests that are under way.
func (l *Log) Open(path string) error {
	if path == "" {
		return nil
	}
	l.mu.Lock()
	previous := l.current
	l.mu.Unlock()

	next, opened := &file{path: path}, make(chan error, 1)
	open := sync.OnceValue(func() error { return next.openAfter(previous) })
	go func() { opened <- open() }()
	select {
	case err := <-opened:
		if errors.Is(err, errSameFile) {
			return nil
		} else if err != nil && !isPassing(err) {
			return err
		}
	case <-time.After(openTimeout):
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.current = next
	}
	l.taken[next] = nil
	l.changed.Broadcast()
	go func() {
		_ = open() // if it has failed, each write tries again
		l.feed(next)
	}()
	return nil
}

// Write queues a line, or drops it if the queue is full.
func (l *Log) Write(r *Record) {
	line := r.line()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size+len(line) > maxQueued {
		l.dropped.Inc()
		if l.lost++; l.lost == 1 {
			l.log.Error("the usage log is dropping lines; thinkwire_usage_log_dropped_total counts them", "cause", l.cause())
		}
		return
	}
	l.queue, l.size = append(l.queue, line), l.size+len(line)
	l.changed.Broadcast()
}

// Queued returns how many bytes wait to be written.
func (l *Log) Queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// Dropping returns an error from when a line is dropped until half of the queue has
// been written. The error names no path.
func (l *Log) Dropping() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == 0 {
		return nil
	}
	cause := l.cause()
	if withPath, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = withPath.Err
	}
	return fmt.Errorf("the usage log is dropping lines: %w", cause)
}

// Close waits a short time for the queue to be written, and puts what is left of it
// into the program's log.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.await(closeTimeout, func() bool { return l.size == 0 })
	l.current, l.closed = nil, true
	l.changed.Broadcast()
	l.await(5*retryInterval, func() bool { return len(l.taken) == 0 })

	l.endDropping()
	left := l.queue
	for _, lines := range l.taken {
		left = slices.Concat(lines, left)
	}
	if l.abandoned = len(left); l.abandoned == 0 {
		return
	}
	l.dropped.Add(len(left))
	l.log.Error("the usage log did not take its last lines, which follow", "lines", len(left), "cause", l.cause())
	for _, line := range left {
		l.log.Error("unwritten usage", "record", json.RawMessage(bytes.TrimSpace(line)))
	}
}

// Abandoned returns how many lines Close could not write.
func (l *Log) Abandoned() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.abandoned
}

// feed writes the queue to f for as long as that is the current file.
func (l *Log) feed(f *file) {
	for batch := l.take(f); batch != nil; batch = l.take(f) {
		written, err := f.write(batch)
		if l.settle(f, written, err); err != nil {
			time.Sleep(retryInterval)
		}
	}
	f.close()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = slices.Insert(l.queue, 0, l.taken[f]...)
	delete(l.taken, f)
	l.changed.Broadcast()
}

// take waits for lines to write to f, and returns nil once that has been replaced.
// Lines that f has failed to take come again.
func (l *Log) take(f *file) [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.current == f && len(l.taken[f])+len(l.queue) == 0 {
		l.changed.Wait()
	}
	if l.current != f {
		return nil
	}
	if len(l.taken[f]) == 0 {
		n := 1
		for size := len(l.queue[0]); n < len(l.queue) && size+len(l.queue[n]) <= maxBatch; n++ {
			size += len(l.queue[n])
		}
		l.taken[f] = slices.Clone(l.queue[:n])
		clear(l.queue[:n])
		l.queue = l.queue[n:]
	}
	return l.taken[f]
}

// settle records the outcome of a write.
func (l *Log) settle(f *file, written int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.taken[f][:written] {
		l.size -= len(line)
	}
	l.taken[f], l.failure = l.taken[f][written:], err
	if err != nil && time.Since(l.warned) > time.Minute {
		l.warned = time.Now()
		l.log.Warn("the usage log cannot be written; its lines wait", "cause", err)
	}
	if l.size <= maxQueued/2 {
		l.endDropping()
	}
	l.changed.Broadcast()
}

// The callers of what follows hold mu.

func (l *Log) endDropping() {
	if l.lost > 0 {
		l.log.Error("usage log lines were lost", "lines", l.lost)
		l.lost = 0
	}
}

func (l *Log) cause() error { return cmp.Or(l.failure, errSlow) }

func (l *Log) await(timeout time.Duration, done func() bool) {
	late := false
	timer := time.AfterFunc(timeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		late = true
		l.changed.Broadcast()
	})
	defer timer.Stop()
	for !done() && !late {
		l.changed.Wait()
	}
}
