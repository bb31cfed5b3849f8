// Package soak runs the proxy as a process of its own under mixed traffic and spells
// of trouble, and then holds its usage log against what the backend delivered.
package soak

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"thinkwire/proxytest"
)

const clients = 64

type soak struct {
	t       *testing.T
	ledger  ledger
	backend *backend
	proxy   *process
	client  *http.Client

	ended, admitted, turnedAway atomic.Int64 // requests
	overloads                   excuse
	reloads, rotations          int
}

// TestSoak has each spell once in about 2,000 requests, or goes on until as many have been admitted as
// THINKWIRE_SOAK says. Only that run floods the proxy, and waits for idle connections and workers to go.
func TestSoak(t *testing.T) {
	requests, err := strconv.ParseInt(cmp.Or(os.Getenv("THINKWIRE_SOAK"), "0"), 10, 64)
	must(t, err)
	s := &soak{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: time.Minute}}
	s.backend = startBackend(t, &s.ledger)
	s.proxy = startProcess(t, "http://"+s.backend.address)
	before := s.proxy.footprint()

	spells, calm := []func(){s.reload, s.fillDisk, s.restartBackend, s.stallLogs, s.takeDescriptors}, int64(200)
	if requests > 0 {
		spells, calm = append(spells, s.floodWithStreams, s.floodWithPrompts), 1000
	}
	s.underTraffic(func() {
		for round := 0; (round < len(spells) || s.admitted.Load() < requests) && !t.Failed(); round++ {
			s.awaitRequests(calm)
			spells[round%len(spells)]()
		}
		s.awaitRequests(calm)
	})
	proxytest.Eventually(t, "all requests have ended", func() bool {
		return s.backend.running.Load() == 0 && s.proxy.metric("active_requests", "")+s.proxy.metric("memory_held_bytes", "") == 0
	})
	counted := map[string]int64{}
	for _, kind := range tokenKinds {
		counted[kind] = s.proxy.metric("tokens_total", `kind="`+kind+`"`)
	}
	if s.client.CloseIdleConnections(); requests > 0 && !t.Failed() {
		s.awaitFootprint(before)
	}
	peak := s.proxy.stop()
	if t.Logf("the peak of memory was %d MiB", peak); peak >= memoryLimitMiB {
		t.Errorf("that is not under %d MiB", memoryLimitMiB)
	}
	if logged := s.ledger.audit(t, s.proxy.folder); !maps.Equal(logged, counted) {
		t.Errorf("the metrics have the tokens %v", counted)
	}
}

func (s *soak) underTraffic(run func()) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for range clients {
		running.Go(func() {
			for ctx.Err() == nil && !s.t.Failed() {
				if s.request(s.ledger.add(func(*plan) {})) == turnedAway {
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
	run()
}

// request fails the test if the reply is wrong, or if it fails for no reason.
func (s *soak) request(e *entry) result {
	defer s.ended.Add(1)
	stopWatching, overloaded := e.watchRestarts(&s.backend.restarts), s.overloads.watch()
	var err error
	e.result, err = ask(s.client, s.proxy.url, e)
	stopWatching()
	switch {
	case err != nil:
		s.t.Errorf("%+v: %v", e.plan, err)
	case e.result == turnedAway && !overloaded() && !e.restarted.Load():
		s.t.Errorf("%+v was turned away with no overload", e.plan)
	case e.result == failed && !e.restarted.Load() && e.fault != backendBreaks && e.fault != backendStalls:
		s.t.Errorf("%+v failed with a sound backend", e.plan)
	case e.result == turnedAway:
		s.turnedAway.Add(1)
	default:
		s.admitted.Add(1)
	}
	return e.result
}

func (s *soak) awaitFootprint(before footprint) {
	// The server starts two goroutines of its own, and history keeps the thought of each call.
	most := footprint{before.goroutines + 2, before.descriptors, before.heapKiB + 1024}
	for _, e := range s.ledger.entries {
		if e.calls && e.result == served {
			most.heapKiB += 1 + len(e.thought())>>10
		}
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		after := s.proxy.footprint()
		if after.goroutines <= most.goroutines && after.descriptors <= most.descriptors && after.heapKiB <= most.heapKiB {
			s.t.Logf("began with %+v and ended with %+v", before, after)
			return
		}
		if time.Now().After(deadline) {
			s.t.Errorf("began with %+v and ended with %+v, not within %+v", before, after, most)
			return
		}
	}
}
