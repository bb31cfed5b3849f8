package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/relay"
)

const (
	// patience is how long a request that does not fit waits for room.
	patience   = time.Second
	retryAfter = "1" // seconds
)

// An overload is the cause of a refusal that will pass. It names the limit.
type overload string

const (
	limitRequests    overload = "requests"
	limitMemory      overload = "memory"
	limitDescriptors overload = "descriptors"
)

func (o overload) Error() string { return "out of " + string(o) }

func overloaded(limit overload, format string, args ...any) *api.Failure {
	f := api.Failf(fasthttp.StatusServiceUnavailable, format, args...)
	f.Cause = limit
	return f
}

func outOfDescriptors() *api.Failure {
	return overloaded(limitDescriptors, "the proxy is at its limit of %d open files (ulimit -n), of which a request takes two", currentCapacity().descriptors)
}

// admit counts a request in, or says why not.
func (p *Proxy) admit(limit int) *api.Failure {
	c := currentCapacity()
	turn, admitted := p.enter(min(limit, c.requests), c.spare/2)
	if turn != nil {
		select {
		case <-turn:
		case <-time.After(patience):
		}
		admitted = !p.stopWaiting(turn)
	}
	switch {
	case admitted:
		return nil
	case p.isDraining():
		return errShutdown
	case c.requests < limit:
		return outOfDescriptors()
	}
	return overloaded(limitRequests, "the proxy is at its limit of %d requests at once (limits.requests)", limit)
}

// enter admits a request, or gives it a turn to wait for. Few may wait, so that their
// connections leave room to refuse the others at once, and to answer health checks.
func (p *Proxy) enter(limit, maxWaiting int) (turn chan struct{}, admitted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.maxActive = limit; {
	case p.draining:
	case p.active < limit:
		p.active++
		return nil, true
	case len(p.waiting) < maxWaiting:
		turn = make(chan struct{})
		p.waiting = append(p.waiting, turn)
	}
	return turn, false
}

// admitHealthCheck counts a request in whatever the limits, so that a proxy that is full is not taken for dead.
// It reports false if several have come that way already.
func (p *Proxy) admitHealthCheck() bool {
	const most = 4
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.draining || p.healthChecks == most {
		return false
	}
	p.active++
	p.healthChecks++
	return true
}

// stopWaiting reports whether turn had not come.
func (p *Proxy) stopWaiting(turn chan struct{}) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, turn)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	return i >= 0
}

// leave hands a request's place to the one that has waited longest.
func (p *Proxy) leave(isHealthCheck bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isHealthCheck {
		p.healthChecks--
	}
	if len(p.waiting) > 0 && p.active <= p.maxActive && !p.draining {
		close(p.waiting[0])
		p.waiting = slices.Delete(p.waiting, 0, 1)
	} else if p.active--; p.active == 0 && p.draining {
		close(p.drained)
	}
}

// reserve takes the memory for a request whose body has, so far, that size.
func (x *exchange) reserve(body int) error {
	switch err := x.hold.Admit(body, patience); {
	case err == nil:
		return nil
	case errors.Is(err, memory.ErrFull):
		return overloaded(limitMemory, "the proxy is at its limit of %v of memory for requests and replies (limits.memory)", x.proxy.memoryLimit(x.config))
	case errors.Is(err, memory.ErrTooLarge):
		return api.Failf(fasthttp.StatusRequestEntityTooLarge, "the request's body is too large for limits.memory (%v)", x.proxy.memoryLimit(x.config))
	}
	return relay.Explain(context.Cause(x.context))
}

// noteOverload reports whether f is a refusal that will pass. If so, the client and the operator are told.
func (x *exchange) noteOverload(f *api.Failure) bool {
	limit, ok := f.Cause.(overload) //nolint:errorlint // one that is wrapped came in mid-reply
	if ok {
		x.ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, retryAfter)
		x.proxy.metrics.overloads[limit].Inc()
		x.proxy.warnOfOverload(f.Message)
	}
	return ok
}

func (p *Proxy) warnOfOverload(reason string) {
	const warnEvery = time.Minute
	if last, now := p.warnedOfOverload.Load(), time.Now().UnixNano(); now-last > int64(warnEvery) && p.warnedOfOverload.CompareAndSwap(last, now) {
		p.log.Warn("overloaded, so clients wait or get 503", "reason", reason)
	}
}
