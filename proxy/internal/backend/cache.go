package backend

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

var errSlow = errors.New("the look-up is still under way")

// A cache holds the results of look-ups. Each is fetched once, in the
// background, however many requests wait for it.
type cache[V any] struct {
	mu      sync.Mutex
	limit   int
	entries map[string]*entry[V]
}

type entry[V any] struct {
	value V
	known bool // value is from a look-up that worked
	err   error

	began, retry time.Time     // of the last look-up; when to try again after a failure
	done         chan struct{} // non-nil while one runs
}

// freshness says when a cached value is looked up again. Until the new one
// comes, or if it never does, the old one serves.
type freshness struct {
	since   time.Time     // an older value is in doubt, so the request waits
	refresh time.Duration // an older value is renewed without waiting; 0 for never
}

// get returns the value for key, and waits for fetch as long as the session's lookupBudget lasts.
func (c *cache[V]) get(s *Session, key string, fresh freshness, fetch func() (V, error)) (V, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, now := c.entry(key), time.Now()
	doubted := e.began.Before(fresh.since)
	aged := fresh.refresh > 0 && now.Sub(e.began) > fresh.refresh
	failed := (!e.known || e.err != nil) && !now.Before(e.retry)
	if e.done == nil && (doubted || aged || failed) {
		e.began, e.done = now, make(chan struct{})
		if e.known && !doubted && !failed {
			e.began = now.Add(-lookupBudget) // nobody waits for it
		}
		s.server.lookups.Go(func() { c.fill(e, fetch) })
	}
	if done, until := e.done, e.began.Add(lookupBudget); done != nil {
		c.mu.Unlock()
		s.wait(done, until)
		c.mu.Lock()
	}
	switch {
	case e.known:
		return e.value, nil
	case e.done != nil:
		return e.value, errSlow
	}
	return e.value, e.err
}

func (c *cache[V]) fill(e *entry[V], fetch func() (V, error)) {
	value, err := recovering(fetch)
	c.mu.Lock()
	defer c.mu.Unlock()
	e.err, e.retry = err, time.Now().Add(retryAfter(err))
	if err == nil {
		e.value, e.known = value, true
	}
	close(e.done)
	e.done = nil
}

// recovering keeps a panic in a look-up, which has a goroutine of its own, from ending the process.
func recovering[V any](fetch func() (V, error)) (value V, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in a look-up: %v", recovered)
		}
	}()
	return fetch()
}

func (c *cache[V]) entry(key string) *entry[V] {
	e := c.entries[key]
	if e == nil {
		e = new(entry[V])
		c.entries = insert(c.entries, c.limit, key, e)
	}
	return e
}

// insert adds to a map of at most limit entries, dropping any other for room.
func insert[K comparable, V any](m map[K]V, limit int, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	for other := range m {
		if len(m) < limit {
			break
		}
		delete(m, other)
	}
	m[key] = value
	return m
}
