// Package backend learns what the upstream server is and how its models behave.
// It owns every look-up and the bounded caches that keep steady traffic from
// paying for them.
package backend

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"thinkwire/config"
	"thinkwire/proxy/internal/upstream"
)

const (
	maxModels = 256
	maxShapes = 128 // of prompts, for each model
	// A restart goes unseen once no idle connection is left for it to break.
	quietGap = upstream.MaxIdle
	// refreshEvery catches a change behind a load balancer, where no gap shows.
	refreshEvery = time.Minute
)

// A Server is what is known about the backend. It is safe for concurrent use.
type Server struct {
	client   *upstream.Client
	settings config.Upstream
	log      *slog.Logger
	failures *metrics.Counter

	ctx       context.Context // of all look-ups
	cancel    context.CancelFunc
	lookups   sync.WaitGroup
	keyNotice sync.Once

	// The identity and each model's sample are checked again whenever they are
	// in doubt. All else hangs off a model that is filed under both, so it is
	// learned anew exactly when one of them changes or a connection was lost.
	identities cache[*Identity]
	samples    cache[rendering]
	health     cache[error]

	mu        sync.Mutex
	models    map[string]*model
	announced string
	notices   map[string]bool
	refusals  map[refusalKey]refusal
	notes     map[uint64]string // by the hash of a stored response's id
	losses    int64
	lastSeen  time.Time
	doubted   time.Time
	forgot    time.Time
}

// NewServer returns a Server that counts its failed look-ups in failures.
func NewServer(client *upstream.Client, settings config.Upstream, log *slog.Logger, failures *metrics.Counter) *Server {
	s := &Server{client: client, settings: settings, log: log, failures: failures}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.identities.limit, s.samples.limit, s.health.limit = 1, maxModels, 1
	return s
}

// Close ends the look-ups that are under way. No request may be.
func (s *Server) Close() {
	s.cancel()
	s.lookups.Wait()
}

// Identity asks the server what it is, or returns what it last said. If it never
// has, the error comes with the identity to go by.
func (s *Server) Identity() (*Identity, error) {
	return s.identity(&Session{server: s, lookupBudget: lookupBudget})
}

func (s *Server) identity(session *Session) (*Identity, error) {
	id, err := s.identities.get(session, "", s.freshness(), func() (*Identity, error) { return s.identify(s.ctx) })
	if err != nil {
		id = &Identity{Dialect: dialectNamed(s.settings.Dialect, "", "")}
	}
	return id, err
}

// freshness looks for signs of a restart since the last request.
func (s *Server) freshness() freshness {
	losses, now := s.client.Losses(), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if losses != s.losses {
		s.losses, s.models = losses, nil
		s.doubted, s.forgot = now, now
	}
	if now.Sub(s.lastSeen) > quietGap {
		s.doubted = now
	}
	s.lastSeen = now
	return freshness{since: s.doubted, refresh: refreshEvery}
}

// forget drops all that is known of the models.
func (s *Server) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.models, s.doubted, s.forgot = nil, time.Now(), time.Now()
}

// forgotten returns when the models were last dropped.
func (s *Server) forgotten() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forgot
}

// Doubt has the next request check what is known, after a reply that failed.
func (s *Server) Doubt() { s.doubtUnlessWithin(0) }

func (s *Server) doubtUnlessWithin(recently time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.doubted) >= recently {
		s.doubted = now
	}
}

func (s *Server) modelFor(key string) *model {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.models[key]
	if m == nil {
		m = newModel()
		s.models = insert(s.models, maxModels, key, m)
	}
	return m
}

func (s *Server) notice(model, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := model + "\x00" + message; !s.notices[key] && len(s.notices) < maxModels {
		s.notices = insert(s.notices, maxModels, key, true)
		s.log.Warn(message, "model", model)
	}
}
