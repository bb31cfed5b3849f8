// Package load sends requests on a schedule, and tallies their replies.
package load

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"thinkwire/bench/internal/reply"
)

// reconnectPause keeps a closed loop from spinning against a server that is down.
const reconnectPause = 50 * time.Millisecond

type run struct {
	client   *Client
	workload *Workload
	schedule Schedule
	start    time.Time
	open     gauge
	backlog  chan struct{} // a place for each request that may await its headers
	ended    atomic.Int64

	mu    sync.Mutex
	tally *Tally
	// Seconds that the tallied requests were under way, and those that an
	// interruption dropped. Many streams for days would overflow a Duration.
	tallied, dropped float64
}

// Run sends requests on a schedule that has been validated. If ctx ends first,
// those under way are left out of the tally, and their time out of its rates.
// It calls progress often, from one goroutine, with the share of the schedule
// that is over.
func Run(ctx context.Context, client *Client, workload *Workload, schedule Schedule, progress func(share float64)) *Tally {
	r := &run{client: client, workload: workload, schedule: schedule, tally: NewTally()}
	r.backlog = make(chan struct{}, cmp.Or(schedule.Backlog, schedule.Concurrency))
	r.start = time.Now()
	stopWatching := watchStrain(func() {
		progress(schedule.share(int(r.ended.Load()), time.Since(r.start)))
	})
	if schedule.Rate > 0 {
		r.openLoop(ctx)
	} else {
		r.closedLoop(ctx)
	}
	r.tally.elapsed = time.Since(r.start)
	r.tally.lost = lostTime(r.tally.elapsed, r.tallied, r.dropped)
	r.tally.peakOpen = r.open.peak
	r.tally.strain = stopWatching()
	return r.tally
}

// lostTime returns the part of elapsed that went into dropped requests. Ending
// the clock at the last reply instead would still count the others' half-done work.
func lostTime(elapsed time.Duration, tallied, dropped float64) time.Duration {
	if dropped == 0 {
		return 0
	}
	return time.Duration(float64(elapsed) * (dropped / (tallied + dropped)))
}

func (r *run) closedLoop(ctx context.Context) {
	var (
		workers sync.WaitGroup
		next    atomic.Int64
	)
	defer workers.Wait()
	stagger := r.schedule.Ramp / time.Duration(r.schedule.Concurrency)
	for worker := range r.schedule.Concurrency {
		offset := time.Duration(worker) * stagger
		if !r.schedule.admits(int(next.Load()), offset) || !sleep(ctx, offset-time.Since(r.start)) {
			return
		}
		workers.Go(func() {
			for ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if !r.schedule.admits(i, time.Since(r.start)) {
					return
				}
				if fault := r.send(ctx, i, time.Time{}); fault != nil && fault.Kind == reply.Connection {
					sleep(ctx, reconnectPause)
				}
			}
		})
	}
}

// openLoop times each request from when it was due, so that a stall counts
// against every request that it held up.
func (r *run) openLoop(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	room := make(chan struct{}, r.schedule.Concurrency)
	sent := 0
	for i, offset := range r.schedule.arrivals() {
		due := r.start.Add(offset)
		if !sleep(ctx, time.Until(due)) {
			return
		}
		if len(room) == cap(room) {
			r.tally.heldBack++ // no other goroutine touches this field
		}
		room <- struct{}{} // the end of ctx makes room too
		requests.Go(func() {
			r.send(ctx, i, due)
			<-room
		})
		sent++
	}
	// Rates are taken over the whole duration, also if no request is due near its end.
	if sent != r.schedule.Requests {
		sleep(ctx, r.schedule.Duration-time.Since(r.start))
	}
}

// send makes and tallies request number i. It is timed from due or, if that
// is zero, from when its body is ready.
func (r *run) send(ctx context.Context, i int, due time.Time) *reply.Fault {
	r.backlog <- struct{}{} // the end of ctx makes room too
	req := r.workload.request(r.client.Model(), i)
	sent := time.Now()
	if due.IsZero() {
		due = sent
	}
	got, fault := r.client.exchange(ctx, req, &r.open, func() { <-r.backlog })
	end := time.Now()
	underWay := end.Sub(sent).Seconds()
	if fault != nil && ctx.Err() != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.dropped += underWay
		return nil // the interruption is to blame, not the target
	}
	var verdict reply.Verdict
	if fault == nil {
		verdict, fault = got.Check(&req.Request, r.client.endpoint.Expect)
	}
	endsEarly := fault == nil && r.workload.answer(req, got)

	r.ended.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tallied += underWay; endsEarly {
		r.tally.shortSessions++
	}
	if fault != nil {
		r.tally.addFault(*fault)
	} else {
		r.tally.addReply(got, verdict, due, end.Sub(due))
		if r.client.endpoint.Limits.metBy(got, due) {
			r.tally.good++
		}
	}
	return fault
}

// sleep returns false if ctx has ended, or ends before the time is up.
func sleep(ctx context.Context, duration time.Duration) bool {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
