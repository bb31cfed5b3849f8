package load

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

// A Schedule says when requests are sent. At its end no more are begun, and
// those under way are awaited.
type Schedule struct {
	// Concurrency is the number of requests kept under way. With a Rate it is
	// the most there may be; the wait for room counts in a request's times.
	Concurrency int `json:"concurrency"`
	// Rate makes the loop open: requests come due at random, this many a
	// second on the whole, however slow the replies are.
	Rate float64 `json:"rate,omitzero"`
	// Round chooses those times, which are the same for every target.
	Round int `json:"-"`
	// Ramp spreads the first requests of a closed loop over this time.
	Ramp time.Duration `json:"ramp_ns,omitzero"`
	// Backlog, if above 0, is the most requests that may await their reply's headers.
	// Streams then open as fast as the target takes them, and no faster.
	Backlog int `json:"backlog,omitzero"`

	// The schedule ends at whichever of these is set and comes first.
	Duration time.Duration `json:"duration_ns,omitzero"`
	Requests int           `json:"requests,omitzero"`
}

// Validate returns an error for a schedule that cannot be kept or has no end.
func (s Schedule) Validate() error {
	rateInRange := s.Rate >= 0.001 && s.Rate <= 1e6 // false for NaN too
	endless := s.Duration == 0 && s.Requests == 0
	switch {
	case s.Concurrency < 1:
		return errors.New("--concurrency must be at least 1")
	case s.Rate != 0 && !rateInRange:
		return errors.New("--rate must be from 0.001 to 1000000")
	case s.Duration < 0 || s.Requests < 0 || endless:
		return errors.New("--duration or --requests must be above 0, and neither below")
	case s.Ramp < 0 || s.Duration > 0 && s.Ramp > s.Duration:
		return errors.New("--ramp must be from 0 to the duration")
	case s.Backlog < 0:
		return errors.New("--backlog must not be negative")
	case s.Ramp > 0 && s.Rate > 0:
		return errors.New("--ramp is for a closed loop, not for --rate")
	}
	return nil
}

// Level returns the rate of an open loop, or the concurrency of a closed one.
func (s Schedule) Level() float64 { return cmp.Or(s.Rate, float64(s.Concurrency)) }

// Warmup returns a schedule with the same intensity that lasts for duration.
func (s Schedule) Warmup(duration time.Duration) Schedule {
	s.Duration, s.Requests, s.Ramp = duration, 0, min(s.Ramp, duration)
	return s
}

// arrivals yields when each request of an open loop is due. They are Poisson times, given
// their number: left to chance, that would be a third off for a load of ten requests.
func (s Schedule) arrivals() iter.Seq2[int, time.Duration] {
	span := cmp.Or(s.Duration.Seconds(), float64(s.Requests)/s.Rate)
	count := max(int(math.Round(span*s.Rate)), 1)
	return func(yield func(int, time.Duration) bool) {
		random, at := rand.New(rand.NewPCG(1, uint64(s.Round))), 0.0
		for i := 0; i < count && (s.Requests == 0 || i < s.Requests); i++ {
			if i > 0 { // the earliest of those that are left, each of which is uniform
				at += (span - at) * (1 - math.Pow(random.Float64(), 1/float64(count-i)))
			}
			if !yield(i, time.Duration(at*float64(time.Second))) {
				return
			}
		}
	}
}

// admits reports whether request number i, due at that offset, is to be sent.
func (s Schedule) admits(i int, offset time.Duration) bool {
	return (s.Requests == 0 || i < s.Requests) && (s.Duration == 0 || offset < s.Duration)
}

// share returns how much of the schedule is over, from 0 to 1.
func (s Schedule) share(ended int, elapsed time.Duration) float64 {
	var share float64
	if s.Requests > 0 {
		share = float64(ended) / float64(s.Requests)
	}
	if s.Duration > 0 {
		share = max(share, elapsed.Seconds()/s.Duration.Seconds())
	}
	return min(share, 1)
}
