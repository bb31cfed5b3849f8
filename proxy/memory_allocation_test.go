// The race detector makes sync.Pool drop what it is given.

//go:build !race

package proxy_test

import (
	"io"
	"net/http"
	"runtime"
	"testing"

	"thinkwire/proxytest"
)

// All that is allocated, garbage included, is a bound on the peak that no collection's timing can move.
func TestAWholeReplyTakesAtMostFourTimesItsSize(t *testing.T) {
	e := longReply(16, 32_000).Start(t)
	for name, settings := range wholeOrFolded {
		p := proxytest.Start(t, e.URL, settings)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		response := p.Send(http.MethodPost, chatRoute, ask("", `"n":16,"return_token_ids":true`))
		size, _ := io.Copy(io.Discard, response.Body)
		runtime.ReadMemStats(&after)
		times := float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
		if t.Logf("%s: %.2f times %d bytes", name, times, size); size < 6e6 || times > 4 {
			t.Errorf("%s: a reply of %d bytes took %.1f times that", name, size, times)
		}
		if line := p.UsageLines(1)[0]; line.Get("reasoning_tokens").Int() != 16*479*50 || line.Get("estimated").Bool() {
			t.Errorf("%s: the count is wrong in %s", name, line.Raw)
		}
	}
}
