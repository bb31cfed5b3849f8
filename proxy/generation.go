package proxy

import (
	"sync/atomic"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/upstream"
)

// A generation is one loaded config and the backend that it names.
type generation struct {
	config *config.Config
	guards bool
	*link
}

// A link is the way to one backend and what has been learned about it. It
// outlives reloads that leave the upstream's settings alone, and is closed by
// its last user.
type link struct {
	upstream *upstream.Client
	backend  *backend.Server
	users    atomic.Int64
	unused   chan struct{}
}

func (p *Proxy) newGeneration(cfg *config.Config, previous *generation) *generation {
	g := &generation{config: cfg, guards: cfg.Guards()}
	if previous != nil && sameUpstream(previous.config.Upstream, cfg.Upstream) {
		g.link = previous.link
	} else {
		l := &link{upstream: upstream.New(cfg.Upstream), unused: make(chan struct{}, 1)}
		l.backend = backend.NewServer(l.upstream, cfg.Upstream, p.log, p.metrics.lookupFailures)
		p.retiring.Go(func() {
			<-l.unused
			l.backend.Close()
			l.upstream.Close()
		})
		g.link = l
	}
	g.users.Add(1)
	return g
}

func sameUpstream(a, b config.Upstream) bool {
	sameRoots := a.Roots.Equal(b.Roots)
	a.Roots, a.AlwaysStream = b.Roots, b.AlwaysStream
	return sameRoots && a == b
}

// acquire returns the current generation, which the caller must release.
func (p *Proxy) acquire() *generation {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.users.Add(1)
	return p.current
}

func (l *link) release() {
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
	g := p.acquire()
	defer g.release()
	_, err := g.backend.Identity()
	return err
}
