package logqueue

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func newQueue(w io.Writer, limit int) (q *Queue) {
	q = New(w, limit, func(dropped int) { _, _ = fmt.Fprintf(q, "-%d\n", dropped) })
	return q
}

func TestDroppedLinesAreReportedWhereTheyAreMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		q := newQueue(w, 8)
		for i := range 10 {
			_, _ = fmt.Fprintln(q, i)
		}
		var got bytes.Buffer
		go func() { _, _ = io.Copy(&got, r) }()
		synctest.Wait()
		_, _ = fmt.Fprintln(q, "next")
		q.Close()
		_ = w.Close()
		if synctest.Wait(); got.String() != "0\n1\n2\n3\n-6\nnext\n" {
			t.Errorf("got %q", &got)
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestALineIsCompletedAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got strings.Builder
		q := newQueue(writerFunc(func(p []byte) (int, error) {
			if got.WriteByte(p[0]); len(p) > 1 {
				return 1, syscall.ENOSPC
			}
			return 1, nil
		}), 100)
		_, _ = fmt.Fprintln(q, "one")
		_, _ = fmt.Fprintln(q, "two")
		if q.Close(); got.String() != "one\ntwo\n" {
			t.Errorf("got %q", &got)
		}
	})
}

func TestCloseDoesNotWaitLong(t *testing.T) {
	for name, tc := range map[string]struct {
		perLine time.Duration
		err     error
		want    time.Duration
	}{
		"stalled": {time.Minute, nil, closeStall},
		"closed":  {0, syscall.EPIPE, closeStall},
		"slow":    {closeStall / 3, nil, closeTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(writerFunc(func([]byte) (int, error) { time.Sleep(tc.perLine); return 0, tc.err }), 1000)
			for range 50 {
				_, _ = fmt.Fprintln(q, "line")
			}
			began := time.Now() // on the bubble's clock
			if q.Close(); time.Since(began) != tc.want {
				t.Errorf("%s: waited %v", name, time.Since(began))
			}
			time.Sleep(time.Hour)
		})
	}
}
