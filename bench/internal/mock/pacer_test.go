package mock

import (
	"testing"
	"time"
)

func TestLockstepBeginsEveryReplyOnAStep(t *testing.T) {
	const step = 40 * time.Millisecond
	s, err := New(Options{Lockstep: true, Pace: step / 2, TokensPerChunk: 2, Prefill: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		s.started = s.started.Add(-7 * time.Millisecond)
		asked := time.Now()
		if first := s.newPacer().first; first.Sub(s.started)%step != 0 || first.Before(asked.Add(time.Millisecond)) {
			t.Errorf("the first token is due %v after the start, and %v after the request", first.Sub(s.started), first.Sub(asked))
		}
	}
}
