// Package proxy is the server: it relays each request to the backend, and runs
// those on the routes that it handles through the stages.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/socket"
	"thinkwire/proxy/internal/usagelog"
)

const (
	headerTimeout = 15 * time.Second
	// idleTimeout is above the minute for which load balancers keep a connection.
	idleTimeout = 2 * time.Minute
	// fasthttp holds a buffer of the size of the largest headers for as long as a
	// stream lasts. So a connection gets usualHeaderSize, and moves to a server with
	// maxHeaderSize when a request needs that.
	usualHeaderSize = 2 << 10
	maxHeaderSize   = 32 << 10
	// cutOffGrace is how long a request that is cut off has to say so.
	cutOffGrace = time.Second
)

var errShutdown = &api.Failure{Status: fasthttp.StatusServiceUnavailable, Message: "the proxy is shutting down"}

// A Proxy serves one backend.
type Proxy struct {
	log      *slog.Logger
	metrics  *metricSet
	usageLog *usagelog.Log
	hangups  *socket.Hangups
	server   *fasthttp.Server
	admin    *fasthttp.Server

	memory    memory.Budget
	available int64 // memory, to the whole process

	// ctx is the parent of every request's. Cancelling it cuts them off.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu           sync.Mutex
	current      *snapshot
	active       int
	maxActive    int
	healthChecks int             // of the active, those that the limits did not apply to
	waiting      []chan struct{} // for a place among the active, the longest first
	draining     bool
	drained      chan struct{} // closed once draining, with nothing active
	retiring     sync.WaitGroup
	shutdown     sync.Once

	certificate      atomic.Pointer[tls.Certificate]
	warnedOfOverload atomic.Int64 // when, in Unix nanoseconds
}

// New returns a Proxy. The backend need not be up. It sets the soft memory limit of the process, unless GOMEMLIMIT does.
func New(cfg *config.Config, log *slog.Logger) (*Proxy, error) {
	available, err := memory.Available()
	if err != nil {
		return nil, fmt.Errorf("cannot tell how much memory there is: %w", err)
	}
	hangups, err := socket.NewHangups()
	if err != nil {
		return nil, err
	}
	p := &Proxy{log: log, hangups: hangups, available: available, drained: make(chan struct{})}
	p.metrics = newMetricSet(p.activeRequests, &p.memory)
	p.usageLog = usagelog.New(log, p.metrics.usageLogDropped)
	p.metrics.set.NewGauge("thinkwire_usage_log_queued_bytes", func() float64 { return float64(p.usageLog.Queued()) })
	if err := p.usageLog.Open(cfg.UsageLog); err != nil {
		p.usageLog.Close()
		hangups.Close()
		return nil, fmt.Errorf("usage_log: %w", err)
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.current = p.newSnapshot(cfg, nil)
	p.setLimits(cfg)
	p.certificate.Store(cfg.TLS.Certificate)
	p.server, p.admin = p.newServer(p.handle, usualHeaderSize), p.newServer(p.handleAdminListener, maxHeaderSize)
	roomy := p.newServer(p.handle, maxHeaderSize)
	p.server.HeaderReceived, roomy.HeaderReceived = p.skipStrangersBody, p.skipStrangersBody
	p.server.ErrorHandler = func(ctx *fasthttp.RequestCtx, err error) {
		if client := ctx.Conn().(*clientConn); isTooSmall(err) && client.rewind(usualHeaderSize) {
			_ = roomy.ServeConn(client) // it has told the client what was wrong
			return
		}
		refuseMalformed(ctx, err)
	}
	return p, nil
}

func (p *Proxy) newServer(handler fasthttp.RequestHandler, room int) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:      handler,
		ErrorHandler: refuseMalformed,
		Logger:       quietLogger{p.log},

		// WriteTimeout would cover a whole stream; clientConn times each write instead.
		ReadTimeout:     headerTimeout,
		IdleTimeout:     idleTimeout,
		ReadBufferSize:  room,
		WriteBufferSize: 1 << 10,
		Concurrency:     1 << 24, // limits.requests gives the better refusal

		// The handler reads each body itself, and only where it needs it.
		StreamRequestBody:            true,
		MaxRequestBodySize:           1,
		DisablePreParseMultipartForm: true,

		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		CloseOnShutdown:       true,
		SecureErrorLogMessage: true,
	}
}

// quietLogger takes fasthttp's reports, most of which are of clients that left.
type quietLogger struct{ log *slog.Logger }

func (l quietLogger) Printf(format string, args ...any) {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		l.log.Debug(fmt.Sprintf(format, args...))
	}
}

// Serve answers the clients of ln until [Proxy.Shutdown], with TLS if that is configured.
func (p *Proxy) Serve(ln net.Listener) error {
	clients := p.newListener(ln, p.maxClients)
	if p.certificate.Load() != nil {
		clients.tls = &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.certificate.Load(), nil },
		}
	}
	return p.server.Serve(clients)
}

// ServeAdmin answers /metrics, /healthz and /readyz on ln, in plain HTTP.
func (p *Proxy) ServeAdmin(ln net.Listener) error {
	return p.admin.Serve(p.newListener(ln, maxAdminClients))
}

// Reload takes the outcome of loading the config again. If it is good, new
// requests use it and the usage log is reopened; running ones finish as they
// began. Otherwise nothing changes but thinkwire_config_reload_ok.
func (p *Proxy) Reload(cfg *config.Config, err error) error {
	if err == nil {
		err = p.apply(cfg)
	}
	p.metrics.reloadOK.Store(err == nil)
	return err
}

func (p *Proxy) apply(cfg *config.Config) error {
	old := p.acquire()
	defer old.release()
	switch was := old.config; {
	case cfg.Listen != was.Listen, cfg.AdminListen != was.AdminListen:
		return errors.New("a change of listen or admin_listen needs a restart")
	case (cfg.TLS.Certificate == nil) != (was.TLS.Certificate == nil):
		return errors.New("turning tls on or off needs a restart")
	}
	if err := p.usageLog.Open(cfg.UsageLog); err != nil {
		return fmt.Errorf("usage_log: %w", err)
	}
	p.certificate.Store(cfg.TLS.Certificate)
	next := p.newSnapshot(cfg, old)
	p.setLimits(cfg)
	p.mu.Lock()
	replaced := p.current
	p.current = next
	p.mu.Unlock()
	replaced.release()
	return nil
}

// ReopenLog opens the usage log again by its name, as after a rotation.
func (p *Proxy) ReopenLog() error {
	s := p.acquire()
	defer s.release()
	return p.usageLog.Open(s.config.UsageLog)
}

// Shutdown refuses new requests and waits for the running ones, for at most
// drain_timeout or until ctx ends. It cuts off those that remain, and returns
// when every one of them is in the usage log. A further call only waits for the first.
func (p *Proxy) Shutdown(ctx context.Context) { p.shutdown.Do(func() { p.drain(ctx) }) }

func (p *Proxy) drain(ctx context.Context) {
	p.mu.Lock()
	last := p.current
	if p.draining = true; p.active == 0 {
		close(p.drained)
	}
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, last.config.DrainTimeout)
	defer cancel()
	select {
	case <-p.drained:
	case <-ctx.Done():
		p.log.Warn("cutting off the requests that are still running", "requests", p.activeRequests())
	}
	p.cancel(errShutdown)
	<-p.drained

	closing, cancel := context.WithTimeout(context.Background(), cutOffGrace)
	defer cancel()
	// An error means a client that still has not sent its headers.
	_, _ = p.server.ShutdownWithContext(closing), p.admin.ShutdownWithContext(closing)
	last.release()
	p.retiring.Wait()
	p.hangups.Close()
	p.usageLog.Close()
}

func (p *Proxy) activeRequests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.active
}

func (p *Proxy) isDraining() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.draining
}
