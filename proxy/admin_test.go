package proxy_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"thinkwire/proxytest"
)

func TestNotReadyWhileUsageLinesAreDropped(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "usage")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	// Each character of these headers takes six bytes in the log, which soon fills the queue.
	var names, headers []string
	for i := range 64 {
		names = append(names, "X-"+strconv.Itoa(i))
		headers = append(headers, names[i], strings.Repeat("<", 256))
	}
	p := serve(t, &engine{}, "usage_log: "+fifo+"\nusage_log_headers: ["+strings.Join(names, ",")+"]")
	ready := func() proxytest.Response { return p.Do(http.MethodGet, "/thinkwire/readyz", "") }
	for i := range 200 {
		if got := p.Chat(ask("4"), headers...); got.Content != "4" || i == 100 && ready().Status != 200 {
			t.Fatalf("request %d: got %s, and readyz says %s", i, got.Body, ready().Body)
		}
	}
	if got := ready(); got.Status != 503 || got.Body != "the usage log is dropping lines: the FIFO has no reader\n" {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
	if got := p.Do(http.MethodGet, "/thinkwire/metrics", "").Body; !strings.Contains(got, "\nthinkwire_usage_log_queued_bytes 16") {
		t.Errorf("got %s", got)
	}
	reader, err := os.Open(fifo)
	if err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(io.Discard, reader); _ = reader.Close() }()
	proxytest.Eventually(t, "it is ready again", func() bool { return ready().Status == 200 })
}
