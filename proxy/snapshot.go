package proxy

import (
	"sync/atomic"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/upstream"
)

// A snapshot is one loaded config and the backend that it names.
type snapshot struct {
	config *config.Config
	*backendLink
}

// A backendLink is the way to one backend and what has been learned about it. It
// outlives reloads that leave the upstream's settings alone, and is closed by
// its last user.
type backendLink struct {
	upstream *upstream.Client
	backend  *backend.Server
	users    atomic.Int64
	unused   chan struct{}
}

func (p *Proxy) newSnapshot(cfg *config.Config, previous *snapshot) *snapshot {
	s := &snapshot{config: cfg}
	if previous != nil && sameUpstream(previous.config.Upstream, cfg.Upstream) {
		s.backendLink = previous.backendLink
	} else {
		l := &backendLink{upstream: upstream.New(cfg.Upstream), unused: make(chan struct{}, 1)}
		l.backend = backend.NewServer(l.upstream, cfg.Upstream, p.log, p.metrics.lookupFailures)
		p.retiring.Go(func() {
			<-l.unused
			l.backend.Close()
			l.upstream.Close()
		})
		s.backendLink = l
	}
	s.users.Add(1)
	return s
}

func sameUpstream(a, b config.Upstream) bool {
	sameRoots := a.Roots.Equal(b.Roots)
	a.Roots, a.AlwaysStream, a.Responses = b.Roots, b.AlwaysStream, b.Responses
	return sameRoots && a == b
}

// acquire returns the current snapshot, which the caller must release.
func (p *Proxy) acquire() *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.users.Add(1)
	return p.current
}

func (l *backendLink) release() {
	if l.users.Add(-1) == 0 {
		select {
		case l.unused <- struct{}{}:
		default: // a request that came during shutdown finds it closed already
		}
	}
}

// Identify asks the backend what it is, without waiting for a request to need
// that. The answer is logged, as it is whenever it changes.
func (p *Proxy) Identify() error {
	s := p.acquire()
	defer s.release()
	_, err := s.backend.Identity()
	return err
}
