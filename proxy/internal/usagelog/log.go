// Package usagelog writes one JSON line for each request. A slow or full disk
// never holds a request up, and no line goes missing without being counted.
package usagelog

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

const (
	// maxPending is what may wait for the disk: about 30,000 lines.
	maxPending = 16 << 20
	// closeTimeout bounds the wait for a disk that has stopped answering.
	closeTimeout = 10 * time.Second
)

// A Log is safe for concurrent use.
type Log struct {
	log     *slog.Logger
	dropped *metrics.Counter

	mu       sync.Mutex
	pending  []byte
	inFlight int            // lines that the writer has taken
	next     io.WriteCloser // to switch to
	warned   time.Time

	wake    chan struct{}
	closing chan struct{}
	done    chan struct{}
}

// New returns a Log, which must be opened before a line is written.
func New(log *slog.Logger, dropped *metrics.Counter) *Log {
	l := &Log{log: log, dropped: dropped, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	go l.run()
	return l
}

// Open switches to the file at path, or to standard output for "-". If it fails, or
// path is empty, the log goes on as it was, for the requests that are under way.
func (l *Log) Open(path string) error {
	var next io.WriteCloser
	switch path {
	case "":
		return nil
	case "-":
		next = standardOutput{}
	default:
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return err
		}
		next = file
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next != nil {
		_ = l.next.Close() // nothing was written to it
	}
	l.next = next
	l.signal()
	return nil
}

// Write queues a line.
func (l *Log) Write(r *Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) >= maxPending {
		l.drop(1, "the usage log is not keeping up")
		return
	}
	l.pending = append(l.pending, r.line()...)
	l.signal()
}

// Close writes what is queued.
func (l *Log) Close() {
	close(l.closing)
	select {
	case <-l.done:
	case <-time.After(closeTimeout):
		l.mu.Lock()
		defer l.mu.Unlock()
		l.warned = time.Time{} // there is no later chance to say it
		l.drop(l.inFlight+countLines(l.pending), "the usage log did not take its last lines")
	}
}

func (l *Log) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// drop counts lost lines, and says so at most once a minute. The caller holds mu.
func (l *Log) drop(lines int, why any) {
	l.dropped.Add(lines)
	if time.Since(l.warned) > time.Minute {
		l.warned = time.Now()
		l.log.Error("usage log lines were lost; thinkwire_usage_log_dropped_total counts them", "lines", lines, "cause", why)
	}
}

func (l *Log) run() {
	defer close(l.done)
	var out sink
	defer out.use(nil)
	for last := false; !last; {
		select {
		case <-l.wake:
		case <-l.closing:
			last = true
		}
		l.mu.Lock()
		batch, next := l.pending, l.next
		l.pending, l.next, l.inFlight = nil, nil, countLines(batch)
		l.mu.Unlock()

		if next != nil {
			out.use(next)
		}
		lost, err := out.write(batch)
		l.mu.Lock()
		l.inFlight = 0
		if lost > 0 {
			l.drop(lost, err)
		}
		l.mu.Unlock()
	}
}

func countLines(lines []byte) int { return bytes.Count(lines, []byte("\n")) }

// A sink is the open file, which only the writer's goroutine touches.
type sink struct {
	w    io.WriteCloser
	torn bool // the last write ended within a line
}

func (s *sink) use(w io.WriteCloser) {
	if s.w != nil {
		_ = s.w.Close() // each write has reported its own error
	}
	*s = sink{w: w}
}

// write returns the number of lines that were not written whole.
func (s *sink) write(lines []byte) (lost int, err error) {
	if len(lines) == 0 {
		return 0, nil
	}
	if s.torn {
		if _, err := s.w.Write([]byte("\n")); err != nil {
			return countLines(lines), err
		}
	}
	n, err := s.w.Write(lines)
	whole := bytes.LastIndexByte(lines[:n], '\n') + 1
	s.torn = whole < n && !takeBack(s.w, n-whole)
	return countLines(lines[n:]), err
}

// takeBack cuts the part of a line that fitted on a full disk off the file's end.
func takeBack(w io.Writer, n int) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	end, err := file.Seek(0, io.SeekCurrent)
	return err == nil && file.Truncate(end-int64(n)) == nil
}

type standardOutput struct{}

func (standardOutput) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (standardOutput) Close() error                { return nil }
