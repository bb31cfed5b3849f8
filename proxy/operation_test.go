package proxy_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"thinkwire/proxytest"
)

func TestTheUsageLine(t *testing.T) {
	p := literal(t, "usage_log_headers: [X-Customer, X-Absent]", append(opening[:4:4], closing[0], totals(6, `"prompt_tokens_details":{"cached_tokens":2}`), "[DONE]")...)
	p.Chat(ask("private", `"stream":true`), "Authorization", "Bearer sk-1", "X-Request-Id", "r\"1", "X-Customer", strings.Repeat("c", 300))
	line := p.UsageLines(1)[0]
	got := line.Raw
	for _, varying := range []string{"time", "id", "first_token_ms", "first_answer_ms", "duration_ms"} {
		if line.Get(varying).Type == 0 {
			t.Errorf("no %s in %s", varying, line.Raw)
		}
		got, _ = sjson.Delete(got, varying)
	}
	want := `{"v":1,"request_id":"r\"1","response_id":"c","route":"/v1/chat/completions","model":"m","key":"0f2c10bf3d128c71","team":null,` +
		`"headers":{"X-Customer":"` + strings.Repeat("c", 256) + `"},"status":200,"outcome":"ok","finish_reason":"stop",` +
		`"prompt_tokens":5,"cached_tokens":2,"completion_tokens":6,"reasoning_tokens":3,"estimated":false,"why_estimated":null,"source":"ids",` +
		`"format":"qwen3","format_from":"template","start":"inside","start_from":"prompt_ids","split_by":"proxy","tool_calls":0,"actions":[]}`
	if strings.TrimSpace(got) != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestARequestIDReachesBothSides(t *testing.T) {
	e := &engine{}
	p := serve(t, e, "")
	id := p.Chat(ask("4")).Header.Get("X-Request-Id")
	if line := p.UsageLines(1)[0]; id == "" || e.Requests(chatRoute)[0].Header.Get("X-Request-Id") != id || line.Get("id").Str != id || line.Get("request_id").Str != id {
		t.Errorf("the client has %q, and the log %s", id, line.Raw)
	}
}

func TestMetrics(t *testing.T) {
	p := serve(t, &engine{Opened: true}, "")
	p.Chat(ask("a|b|</think>|4"))
	p.Chat(`{"model":"never answered","stream":1}`)
	p.Chat(`{"model":"a\"}\n\\,b=","messages":[]}`)
	for i := range 150 {
		p.Chat(fmt.Sprintf(`{"model":"m%d","messages":[]}`, i))
	}
	p.UsageLines(153)
	got := p.Do(http.MethodGet, "/thinkwire/metrics", "").Body
	for _, line := range []string{
		`thinkwire_requests_total{route="/v1/chat/completions",model="m",outcome="ok"} 1`,
		`thinkwire_requests_total{route="/v1/chat/completions",model="other",outcome="refused"} 1`,
		`thinkwire_requests_total{route="/v1/chat/completions",model="other",outcome="ok"} 52`,
		`thinkwire_requests_total{route="/v1/chat/completions",model="a_}__,b=",outcome="ok"} 1`,
		`thinkwire_tokens_total{model="m",kind="reasoning"} 2`,
		`thinkwire_tokens_total{model="m",kind="completion"} 5`,
		`thinkwire_replies_total{model="m",source="ids",exact="true",start_from="prompt_ids"} 1`,
		`thinkwire_reasoning_tokens_bucket{model="m",le="16"} 1`,
		`thinkwire_first_answer_token_seconds_count{model="m"} 1`,
		`# TYPE thinkwire_first_token_seconds histogram`,
		`thinkwire_config_reload_ok 1`,
	} {
		if strings.Count(got, line+"\n") != 1 {
			t.Errorf("want one line %s", line)
		}
	}
}

func TestHealthAndReadiness(t *testing.T) {
	backend := httptest.NewServer(&engine{Key: "k", Handlers: map[string]http.HandlerFunc{"/metrics": proxytest.Reply(200, "the backend's")}})
	p := proxytest.Start(t, backend.URL, "")
	status := func(path string) int { return p.Do(http.MethodGet, path, "").Status }
	if status("/thinkwire/healthz") != 200 || status("/thinkwire/readyz") != 200 || p.Do(http.MethodGet, "/metrics", "").Body != "the backend's" {
		t.Error("not healthy with the backend up")
	}
	backend.Close()
	if status("/thinkwire/healthz") != 200 || status("/thinkwire/readyz") != 503 {
		t.Error("ready with the backend down")
	}
}

func TestReload(t *testing.T) {
	h := newHeld(opening, closing...)
	p := serve(t, h.engine(), "")
	running := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	if err := p.Reload(p.Config(enforce + "\nupstream: {stall_timeout: 1m}")); err != nil {
		t.Fatal(err)
	}
	close(h.release)
	want{"abc", "4", 3}.check(t, proxytest.ParseChat(proxytest.Read(running)))

	for _, bad := range []string{"stages: {nonsense: }", "listen: 127.0.0.1:1", "usage_log: /nonexistent/usage.jsonl"} {
		if p.Reload(p.Config(bad)) == nil {
			t.Errorf("%q was loaded", bad)
		}
	}
	want{"", "4", 3}.check(t, p.Chat(ask("", proxytest.Streamed)))
	p.UsageLines(2)
	for _, err := range []error{errors.New("bad"), nil} {
		cfg, _ := p.Config("")
		_ = p.Reload(cfg, err)
		if got := p.Do(http.MethodGet, "/thinkwire/metrics", "").Body; strings.Contains(got, "thinkwire_config_reload_ok 1\n") != (err == nil) {
			t.Errorf("after error %v: %s", err, got)
		}
	}
}

func TestDrain(t *testing.T) {
	h := newHeld(opening, closing...)
	p := serve(t, h.engine(), "")
	running := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	stopped := make(chan struct{})
	go func() { p.Stop(); close(stopped) }()
	proxytest.Eventually(t, "it is not ready", func() bool { return p.Do(http.MethodGet, "/thinkwire/readyz", "").Status == 503 })
	if got := p.Chat(ask("")); got.Status != 503 || p.Do(http.MethodGet, "/thinkwire/healthz", "").Status != 200 {
		t.Errorf("a new request got %d", got.Status)
	}
	close(h.release)
	want{"abc", "4", 3}.check(t, proxytest.ParseChat(proxytest.Read(running)))
	proxytest.Await(t, "it has stopped", stopped)
	p.UsageLines(2)
}

func TestDrainTimeout(t *testing.T) {
	h := newHeld(opening)
	p := serve(t, h.engine(), "drain_timeout: 50ms")
	running := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	proxytest.Await(t, "the backend has sent its events", h.arrived)
	p.Stop()
	got := proxytest.ParseChat(proxytest.Read(running))
	if !strings.Contains(got.Error.Raw, "shutting down") || got.Done || p.UsageLines(1)[0].Get("reasoning_tokens").Int() != int64(len(got.Reasoning)) {
		t.Errorf("got %s", got.Body)
	}
}
