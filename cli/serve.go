package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"thinkwire/config"
	"thinkwire/internal/logqueue"
	"thinkwire/proxy"
)

type serveCommand struct {
	source
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. debug explains how each reply was split and counted."`
	LogFormat string     `default:"text" enum:"text,json" help:"text or json."`
}

// How much of the program's log may wait for standard error. At shutdown that has to
// hold a full queue of usage lines too.
const (
	logQueueSize         = 1 << 20
	shutdownLogQueueSize = 48 << 20
)

func (s *serveCommand) Run(ctx context.Context, prog program) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)
	signal.Ignore(syscall.SIGPIPE) // a closed standard output costs log lines, not the streams

	var log *slog.Logger
	queue := logqueue.New(prog.err, logQueueSize, func(dropped int) {
		log.Error("lines of this log were dropped while standard error took none", "lines", dropped)
	})
	defer queue.Close()
	log, prog.err = s.logger(queue), queue
	slog.SetDefault(log) // or a library's own logging would wait for standard error

	if err := s.serve(ctx, prog, signals, log, queue); err != nil {
		prog.fail(err) // through the queue
		return errReported
	}
	return nil
}

func (s *serveCommand) serve(ctx context.Context, prog program, signals <-chan os.Signal, log *slog.Logger, queue *logqueue.Queue) error {
	content, err := s.read()
	if err != nil {
		return err
	}
	cfg, err := s.parse(content, prog.specs)
	if err != nil {
		return err
	}
	logWarnings(cfg, log)
	p, err := proxy.New(cfg, log)
	if err != nil {
		return err
	}

	var background sync.WaitGroup
	defer background.Wait()
	failed, err := listen(prog, p, cfg, log)
	if err != nil {
		p.Shutdown(ctx)
		return err
	}
	background.Go(func() { introduce(p, cfg, log) })
	watcher := &watcher{source: s.source, specs: prog.specs, proxy: p, log: log, loaded: content, seen: content}
	err = watcher.watch(ctx, signals, failed)

	log.Info("draining; a second signal ends the running requests at once")
	queue.SetLimit(shutdownLogQueueSize)
	watcher.drain(signals)
	if err == nil && p.UnwrittenUsage() > 0 {
		return errReported
	}
	return err
}

func (s *serveCommand) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func logWarnings(cfg *config.Config, log *slog.Logger) {
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
}

// listen starts to serve, and returns where a server's failure will be reported.
func listen(prog program, p *proxy.Proxy, cfg *config.Config, log *slog.Logger) (<-chan error, error) {
	clients, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	if err := refuseLoop(cfg, cfg.Listen, clients.Addr().String()); err != nil {
		_ = clients.Close()
		return nil, err
	}
	failed := make(chan error, 2)
	if cfg.AdminListen != "" {
		admin, err := net.Listen("tcp", cfg.AdminListen)
		if err != nil {
			_ = clients.Close()
			return nil, fmt.Errorf("admin_listen: %w", err)
		}
		log.Info("serving metrics and health", "url", "http://"+admin.Addr().String())
		go func() { failed <- p.ServeAdmin(admin) }()
	}
	scheme := "http"
	if cfg.TLS.Certificate != nil {
		scheme = "https"
	}
	log.Info("listening", "url", scheme+"://"+clients.Addr().String(), "upstream", cfg.Upstream.URL,
		"stages", strings.Join(cfg.Pipeline.Names(), ","), "enforced_hiding", hidingOf(cfg), "version", prog.version)
	if off := coreStagesOff(cfg, prog.specs); off != "" {
		log.Info("the config leaves core stages off", "stages", off)
	}
	go func() { failed <- p.Serve(clients) }()
	return failed, nil
}

// refuseLoop fails if the upstream is one of the proxy's own addresses.
func refuseLoop(cfg *config.Config, own ...string) error {
	if host := cfg.Upstream.Base.Host; slices.Contains(own, host) {
		return fmt.Errorf("upstream.url is the proxy's own address, %s; give it the backend's", host)
	}
	return nil
}

// introduce asks the backend what it is, which the proxy then logs.
func introduce(p *proxy.Proxy, cfg *config.Config, log *slog.Logger) {
	if err := p.Identify(); err != nil {
		log.Warn("the backend does not answer yet; requests get 502 until it does", "upstream", cfg.Upstream.URL, "error", err)
	}
}
