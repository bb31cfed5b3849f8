package cli

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"thinkwire/proxytest"
)

// start runs the proxy until it is signalled, and returns its URL and where its exit status will be.
func start(t *testing.T, upstream, settings string, stderr io.Writer) (url string, status <-chan int) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = ln.Close()
	path, exited := write(t, filepath.Join(t.TempDir(), "proxy.yaml"), settings), make(chan int, 1)
	args := []string{"--config", path, "--listen", ln.Addr().String(), "--upstream", upstream, "--log-level", "debug"}
	go func() { exited <- run(t.Context(), args, builtIn(io.Discard, stderr)) }()
	proxytest.Eventually(t, "it listens", func() bool {
		conn, err := net.Dial("tcp", ln.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return "http://" + ln.Addr().String(), exited
}

func signalSelf(s syscall.Signal) { _ = syscall.Kill(os.Getpid(), s) }

func unreadPipe(t *testing.T) io.Writer {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	return w
}

func TestLogsThatNobodyReadsHoldNothingUp(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "usage")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	url, status := start(t, new(proxytest.Engine).Start(t).URL, "usage_log: "+fifo, unreadPipe(t))
	signalSelf(syscall.SIGHUP)
	if got := fetch(t, http.DefaultClient, url+"/v1/chat/completions", proxytest.Ask("4")); got.Status != 200 {
		t.Errorf("got %+v", got)
	}
	signalSelf(syscall.SIGTERM)
	if got := proxytest.Await(t, "it has exited", status); got != 1 {
		t.Errorf("status %d, with a line unwritten", got)
	}
}

func TestAFailureToStartDoesNotWaitForStandardError(t *testing.T) {
	if status := run(context.Background(), []string{"--config", "/nonexistent.yaml"}, builtIn(io.Discard, unreadPipe(t))); status != 1 {
		t.Errorf("status %d", status)
	}
}

func TestTheUsageLogIsRotatedDuringADrain(t *testing.T) {
	arrived := make(chan struct{})
	engine := &proxytest.Engine{Handlers: proxytest.OnChat(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})}
	usage := filepath.Join(t.TempDir(), "usage.jsonl")
	var said proxytest.Buffer
	url, status := start(t, engine.Start(t).URL, "usage_log: "+usage, &said)
	go func() {
		if response, err := http.Post(url+"/v1/chat/completions", "application/json", strings.NewReader(proxytest.Ask("4"))); err == nil {
			_ = response.Body.Close()
		}
	}()
	proxytest.Await(t, "the request is running", arrived)
	signalSelf(syscall.SIGTERM)
	proxytest.Eventually(t, "it drains", func() bool { return strings.Contains(said.String(), "draining") })
	if err := os.Remove(usage); err != nil {
		t.Fatal(err)
	}
	signalSelf(syscall.SIGHUP)
	proxytest.Eventually(t, "the log is reopened", func() bool { _, err := os.Stat(usage); return err == nil })
	signalSelf(syscall.SIGTERM)
	got := proxytest.Await(t, "it has exited", status)
	if lines, _ := os.ReadFile(usage); got != 0 || strings.Count(string(lines), "\n") != 1 {
		t.Errorf("status %d, and the new file has %q", got, lines)
	}
}
