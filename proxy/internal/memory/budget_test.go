package memory

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const limit = 4 << 20

func newBudget() *Budget {
	b := new(Budget)
	b.SetLimit(limit)
	return b
}

// keeping returns a hold for a reply that takes about that share of the limit.
func keeping(t *testing.T, b *Budget, share float64) *Hold {
	h := b.NewHold(t.Context())
	if err := h.Keep(int(share*limit/Copies), nil); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestRepliesAllFinishWithinTheLimitAndOneMore(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) { // which fails on a deadlock
			const largest = limit / Copies / 2
			b := newBudget()
			var all sync.WaitGroup
			for i := range uint64(40) {
				all.Go(func() {
					random, h := rand.New(rand.NewPCG(seed, i)), b.NewHold(t.Context())
					defer h.Release()
					if errors.Is(h.Admit(random.IntN(50_000), time.Second), ErrFull) {
						return
					}
					for size, end := 0, random.IntN(largest); size < end; size += random.IntN(30_000) {
						if err := h.Keep(size, nil); err != nil {
							t.Errorf("a reply failed at %d bytes: %v", size, err)
						}
						if used, _ := b.Usage(); used > limit+cost(50_000, largest) {
							t.Errorf("%d bytes are held", used)
						}
						time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
					}
				})
			}
			all.Wait()
			if used, _ := b.Usage(); used != 0 {
				t.Errorf("%d bytes were not given back", used)
			}
		})
	}
}

func TestAReplyThatWaitsGoesBeforeNewcomers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		first, _ := keeping(t, b, .6), keeping(t, b, .6)
		beats, served := 0, make(chan error)
		go func() {
			served <- b.NewHold(t.Context()).Keep(limit/Copies/2, func() (time.Time, error) {
				beats++
				return time.Now().Add(400 * time.Millisecond), nil
			})
		}()
		synctest.Wait()
		if err := b.NewHold(t.Context()).Admit(0, time.Second); !errors.Is(err, ErrFull) {
			t.Errorf("a newcomer got %v", err)
		}
		first.Release()
		if err := <-served; err != nil || beats != 3 {
			t.Errorf("the reply got %v, after %d heartbeats", err, beats)
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		keeping(t, b, .6)
		keeping(t, b, .6)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := b.NewHold(ctx).Keep(limit/Copies/2, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the reply got %v", err)
		}
		if err := b.NewHold(t.Context()).Admit(0, time.Second); err != nil {
			t.Errorf("a newcomer then got %v", err)
		}
	})
}

func TestALowerLimitLetsRunningRepliesFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		holds := []*Hold{keeping(t, b, .3), keeping(t, b, .3), keeping(t, b, .3)}
		b.SetLimit(limit / 8)
		var all sync.WaitGroup
		for _, h := range holds {
			all.Go(func() {
				defer h.Release()
				runtime.Gosched()
				if err := h.Keep(limit/Copies/2, nil); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	})
}

func TestAGrowingReplySeldomTakesTheLock(t *testing.T) {
	h, steps := newBudget().NewHold(t.Context()), 0
	for size := 0; cost(0, int64(size)) <= limit; size += 4 {
		if !h.Suits(size) {
			if steps++; h.Follow(size, nil) != nil {
				t.Fatalf("%d bytes were refused", size)
			}
		}
	}
	if steps > 40 {
		t.Errorf("it was resized %d times", steps)
	}
}
