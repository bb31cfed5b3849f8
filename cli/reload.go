package cli

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"thinkwire/config"
	"thinkwire/proxy"
	"thinkwire/stages"
)

// pollInterval is also how long a changed file must stay the same before it is
// loaded. Reading the content, unlike watching the file, follows the swapped
// links of a mounted ConfigMap.
const pollInterval = time.Second

// A watcher reloads the config file.
type watcher struct {
	source
	specs  []stages.Spec
	proxy  *proxy.Proxy
	log    *slog.Logger
	loaded []byte // what was last tried
	seen   []byte // at the last poll
}

// watch returns when it is time to shut down.
func (w *watcher) watch(ctx context.Context, signals <-chan os.Signal, failed <-chan error) error {
	var polls <-chan time.Time
	if w.Config != "" {
		polls = time.Tick(pollInterval)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-polls:
			w.poll()
		case received := <-signals:
			if received != syscall.SIGHUP {
				return nil
			}
			w.hangUp()
		}
	}
}

// drain shuts the proxy down. Meanwhile SIGHUP only reopens the usage log, and any
// other signal ends the running requests.
func (w *watcher) drain(signals <-chan os.Signal) {
	patience, cutOff := context.WithCancel(context.Background())
	defer cutOff()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.proxy.Shutdown(patience)
	}()
	for {
		select {
		case <-done:
			return
		case received := <-signals:
			if received == syscall.SIGHUP {
				w.reopenLog()
			} else {
				cutOff()
			}
		}
	}
}

func (w *watcher) poll() {
	content, err := w.read()
	if err != nil {
		return // it may be being replaced
	}
	settled := bytes.Equal(content, w.seen)
	w.seen = content
	if settled && !bytes.Equal(content, w.loaded) {
		w.reload(content, nil)
	}
}

func (w *watcher) hangUp() {
	// A rotated log must be reopened even if the config file is bad.
	if !w.reload(w.read()) {
		w.reopenLog()
	}
}

func (w *watcher) reopenLog() {
	if err := w.proxy.ReopenLog(); err != nil {
		w.log.Error("cannot reopen the usage log", "error", err)
	}
}

// reload takes the outcome of reading the file, so that a failure shows in the metrics.
func (w *watcher) reload(content []byte, err error) (ok bool) {
	var cfg *config.Config
	if err == nil {
		w.loaded = content
		cfg, err = w.parse(content, w.specs)
	}
	if err = w.proxy.Reload(cfg, err); err != nil {
		w.log.Error("the config was not reloaded; the last good one stays in use", "error", err)
		return false
	}
	w.log.Info("reloaded the config", "upstream", cfg.Upstream.URL, "stages", strings.Join(cfg.Pipeline.Names(), ","))
	logWarnings(cfg, w.log)
	return true
}
