package soak

import (
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"thinkwire/proxytest"
)

const usageLog = "usage.jsonl"

// An excuse says when some failure is to be expected. It is odd during a spell.
type excuse struct{ atomic.Int64 }

func (x *excuse) during(spell func()) {
	x.Add(1)
	defer x.Add(1)
	spell()
}

// watch returns what reports whether there has been a spell since the call.
func (x *excuse) watch() func() bool {
	was := x.Load()
	return func() bool { return was%2 == 1 || x.Load() != was }
}

// Each spell lasts until the proxy shows that it has been hit, while the clients go on.

func (s *soak) reload() {
	s.reloads++
	s.proxy.configure(s.reloads)
	s.proxy.signal(syscall.SIGHUP)
}

func (s *soak) restartBackend() {
	s.backend.restarts.during(func() {
		s.backend.stop()
		s.backend.start(s.t)
		s.awaitRequests(clients)
	})
}

// fillDisk lets the usage log grow by only a part of a line.
func (s *soak) fillDisk() {
	var size int64
	proxytest.Eventually(s.t, "there is a usage log", func() bool {
		info, err := os.Stat(s.proxy.path(usageLog))
		if err == nil {
			size = info.Size()
		}
		return err == nil
	})
	defer s.proxy.lower(unix.RLIMIT_FSIZE, uint64(size)+100)()
	s.awaitBacklog()
}

// stallLogs makes the usage log a FIFO, and reads neither that nor standard error.
func (s *soak) stallLogs() {
	s.proxy.logStall.Lock()
	defer s.proxy.logStall.Unlock()
	path, fifoPath := s.proxy.path(usageLog), s.proxy.path("fifo")
	must(s.t, unix.Mkfifo(fifoPath, 0o600))
	fifo, err := os.OpenFile(fifoPath, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(s.t, err)
	defer func() { _ = fifo.Close() }()
	must(s.t, os.Link(path, s.nextLog()))
	must(s.t, os.Rename(fifoPath, path))
	s.reload()
	s.awaitBacklog()

	must(s.t, os.Remove(path))
	s.reload()
	taken, err := io.ReadAll(fifo)
	must(s.t, err)
	must(s.t, os.WriteFile(s.nextLog(), taken, 0o600))
}

func (s *soak) nextLog() string {
	s.rotations++
	return s.proxy.path(usageLog + "." + strconv.Itoa(s.rotations))
}

func (s *soak) awaitBacklog() {
	const backlog = 128 << 10
	queued := func() int64 { return s.proxy.metric("usage_log_queued_bytes", "") }
	from := queued()
	proxytest.Eventually(s.t, "lines wait for the usage log", func() bool { return queued() > from+backlog })
}

func (s *soak) takeDescriptors() {
	s.overload(func() {
		defer s.proxy.lower(unix.RLIMIT_NOFILE, 8)()
		until := s.turnedAway.Load() + clients/2
		proxytest.Eventually(s.t, "clients are turned away", func() bool { return s.turnedAway.Load() >= until })
	})
}

// floodWithStreams opens more than the descriptors allow.
func (s *soak) floodWithStreams() {
	s.overload(func() { s.flood(descriptorLimit*3/4, 0) })
}

// floodWithPrompts sends, at once, more than the memory would hold.
func (s *soak) floodWithPrompts() {
	s.overload(func() { s.flood(memoryLimitMiB<<20/hugePrompt, hugePrompt) })
}

func (s *soak) overload(spell func()) {
	s.overloads.during(func() {
		before := s.turnedAway.Load()
		if spell(); s.turnedAway.Load() == before {
			s.t.Error("nobody was turned away, so this was no overload")
		}
	})
}

// flood holds its requests open until each has been refused or has reached the backend.
func (s *soak) flood(requests, padding int) {
	var placed, ended sync.WaitGroup
	gate := make(chan struct{})
	for range requests {
		e := s.ledger.add(func(p *plan) { p.fault, p.gate, p.padding = noFault, gate, max(p.padding, padding) })
		placed.Go(func() { <-e.paused.Done() })
		ended.Go(func() { s.request(e); e.reachPause() })
	}
	placed.Wait()
	close(gate)
	ended.Wait()
}

func (s *soak) awaitRequests(more int64) {
	until := s.ended.Load() + more
	proxytest.Eventually(s.t, "requests end", func() bool { return s.ended.Load() >= until || s.t.Failed() })
}
