package proxy_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func TestIDsThatOnlyTheProxyAskedForDoNotCountAgainstTheLimitForEvents(t *testing.T) {
	t.Parallel()
	const promptTokens = 100_000
	for _, settings := range []string{"", "observe: true\n"} {
		e := &engine{Template: func(request gjson.Result) string {
			return strings.Repeat("x", int(request.Get("seed").Int())) + "<think>"
		}}
		p := serve(t, e, settings+"limits: {event: 64KiB}")
		got := p.Chat(proxytest.Ask("a|b|</think>|c", proxytest.Streamed, `"seed":99999`))
		if !got.Done || !strings.HasSuffix(got.Content, "c") || got.Events[0].Get("prompt_token_ids").IsArray() {
			t.Errorf("with %q, got %.500s", settings, got.Body)
		}
		if line := p.UsageLines(1)[0]; line.Get("prompt_tokens").Int() != promptTokens || line.Get("reasoning_tokens").Int() != 2 {
			t.Errorf("with %q, the usage log has %s", settings, line.Raw)
		}
	}
}
