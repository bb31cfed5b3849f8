package proxytest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 20 * time.Second

// A Proxy is a running proxy with a usage log.
type Proxy struct {
	*proxy.Proxy
	URL    string
	Client *http.Client

	t        testing.TB
	upstream string
	usageLog string
	specs    []stages.Spec
	logs     Buffer
	stop     func()
}

// Start serves in front of upstream, with the settings in YAML, until the test
// ends. Any extra stages take the default place of an [all.Extra].
func Start(t testing.TB, upstream, settings string, extra ...stages.Spec) *Proxy {
	t.Helper()
	extras := make([]all.Extra, len(extra))
	for i, spec := range extra {
		extras[i].Spec = spec
	}
	return StartWith(t, upstream, settings, extras...)
}

// StartWith is [Start] for stages that have a place of their own.
func StartWith(t testing.TB, upstream, settings string, extras ...all.Extra) *Proxy {
	t.Helper()
	specs, err := all.With(extras...)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{t: t, upstream: upstream, usageLog: filepath.Join(t.TempDir(), "usage.jsonl"), specs: specs}
	cfg, err := p.Config(settings)
	if err != nil {
		t.Fatal(err)
	}
	if p.Proxy, err = proxy.New(cfg, slog.New(slog.NewTextHandler(&p.logs, nil))); err != nil {
		t.Fatal(err)
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p.URL = "http://" + ln.Addr().String()
	p.Client = &http.Client{Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 256}, Timeout: Patience}
	served := make(chan error, 1)
	go func() { served <- p.Serve(ln) }()
	p.stop = sync.OnceFunc(func() {
		p.Client.CloseIdleConnections()
		p.Shutdown(context.Background())
		_ = ln.Close() // in case Serve had not begun
		<-served
	})
	t.Cleanup(p.stop)
	return p
}

// Config loads settings as Start does, for a reload.
func (p *Proxy) Config(settings string) (*config.Config, error) {
	if !strings.Contains(settings, "usage_log:") {
		settings += "\nusage_log: " + p.usageLog
	}
	return config.Parse("test.yaml", []byte(settings), config.Flags{Upstream: p.upstream}, p.specs)
}

// Stop drains the proxy.
func (p *Proxy) Stop() { p.stop() }

// Logs returns what the proxy has told the operator.
func (p *Proxy) Logs() string { return p.logs.String() }

// Send makes a request, with headers as names and values in turn. The caller reads the reply.
func (p *Proxy) Send(method, target, body string, headers ...string) *http.Response {
	p.t.Helper()
	request, err := http.NewRequest(method, p.URL+target, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := p.Client.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	return response
}

// A Response is a reply that has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
	Cut    bool // the connection broke before the body's end
}

// Do is Send, and reads the reply.
func (p *Proxy) Do(method, target, body string, headers ...string) Response {
	p.t.Helper()
	return Read(p.Send(method, target, body, headers...))
}

// Read reads and closes a reply.
func Read(response *http.Response) Response {
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(content), err != nil}
}

// UsageLines waits until the usage log has n lines, and returns them.
func (p *Proxy) UsageLines(n int) (lines []gjson.Result) {
	p.t.Helper()
	Eventually(p.t, "the usage log has its lines", func() bool {
		content, _ := os.ReadFile(p.usageLog)
		lines = nil
		for line := range strings.Lines(string(content)) {
			if strings.HasSuffix(line, "\n") {
				lines = append(lines, gjson.Parse(line))
			}
		}
		return len(lines) >= n
	})
	if len(lines) != n {
		p.t.Fatalf("the usage log has %d lines, want %d", len(lines), n)
	}
	return lines
}

// Eventually waits for something that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Await returns the next value of c.
func Await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(Patience):
		t.Fatalf("gave up waiting until %s", what)
		panic("unreachable")
	}
}

// A Buffer collects what several goroutines write.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
