package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"time"
)

const (
	startTimeout = 15 * time.Second
	pollInterval = 20 * time.Millisecond
	outputGrace  = time.Second // for the proxy's last output, once it has ended
)

// A proxy is a running thinkwire process.
type proxy struct {
	url    string
	kill   context.CancelFunc
	ended  chan struct{}
	output bytes.Buffer // may be read once ended is closed
}

// startProxy returns when the proxy answers. It is killed when ctx ends.
func startProxy(ctx context.Context, binary, upstream string) (*proxy, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	p := &proxy{url: "http://" + address, kill: kill, ended: make(chan struct{})}
	cmd := exec.CommandContext(ctx, binary, "--upstream", upstream, "--listen", address)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, outputGrace
	if err := cmd.Start(); err != nil {
		kill()
		return nil, fmt.Errorf("cannot start the proxy: %w", err)
	}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // it is killed in the end; an early exit shows as not being ready
	}()
	if err := p.awaitReady(ctx); err != nil {
		p.stop()
		return nil, fmt.Errorf("%s: %w\n%s", binary, err, bytes.TrimSpace(p.output.Bytes()))
	}
	return p, nil
}

func (p *proxy) stop() {
	p.kill()
	<-p.ended
}

func (p *proxy) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %v", startTimeout))
	defer cancel()
	for !p.healthy(ctx) {
		select {
		case <-time.After(pollInterval):
		case <-p.ended:
			return errors.New("ended before it was ready")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (p *proxy) healthy(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/thinkwire/healthz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
