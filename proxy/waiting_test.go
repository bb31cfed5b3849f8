package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"thinkwire/proxytest"
)

func TestARequestThatTheBackendHasReadIsNotSentAgain(t *testing.T) {
	for _, route := range []string{chatRoute, "/v1/completions"} {
		var calls atomic.Int32
		p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{route: func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
			proxytest.Reply(200, `{"choices":[{"message":{"content":"4"},"finish_reason":"stop"}]}`)(w, r)
		}}}, "")
		first, second := p.Do(http.MethodPost, route, ask("")), p.Do(http.MethodPost, route, ask(""))
		if first.Status != 200 || second.Status != 502 || calls.Load() != 2 {
			t.Errorf("%s: got %d and %d from %d calls", route, first.Status, second.Status, calls.Load())
		}
	}
}

// queued is a backend whose request, after the start of its stream, waits for that long.
func queued(start string, wait time.Duration, rest ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		proxytest.Write(w, start)
		select {
		case <-time.After(wait):
			proxytest.Events(rest...)(w, r)
		case <-r.Context().Done():
		}
	}
}

func TestReadTimeoutCoversTheWaitForTheFirstToken(t *testing.T) {
	role := "data: " + delta(`"role":"assistant","content":""`) + "\n\n"
	for name, tc := range map[string]struct{ route, start, request string }{
		"headers":                {chatRoute, "", ask("", proxytest.Streamed)},
		"comments":               {chatRoute, ": queued\n\n", ask("", proxytest.Streamed)},
		"a role":                 {chatRoute, role, ask("", proxytest.Streamed)},
		"a role, folded":         {chatRoute, role, ask("")},
		"a role, for Messages":   {proxytest.Messages, role, proxytest.AskOn(proxytest.Messages, "", `"stream":true`)},
		"comments, passed as is": {"/other", ": queued\r\n\r\n", "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			get := func(settings string, h http.HandlerFunc) proxytest.Response {
				e := &engine{Handlers: map[string]http.HandlerFunc{chatRoute: h, "/other": h}}
				return serve(t, e, "upstream: {always_stream: true, "+settings+"}").Do(http.MethodPost, tc.route, tc.request)
			}
			// The end comes in the same write as the token, so no stall can follow that.
			answer := content("four", stop) + "\n\ndata: [DONE]"
			if got := get("stall_timeout: 300ms", queued(tc.start, 700*time.Millisecond, answer)); got.Cut || !strings.Contains(got.Body, "four") {
				t.Errorf("a wait in the queue: got %+v", got)
			}
			for key, start := range map[string]string{"read_timeout": tc.start, "stall_timeout": tc.start + "data: " + content("four") + "\n\n"} {
				got := get(key+": 300ms", queued(start, time.Hour))
				if named := strings.Contains(got.Body, "upstream."+key); !named && (tc.route != "/other" || !got.Cut) {
					t.Errorf("%s: got %+v", key, got)
				}
			}
		})
	}
}

func TestAContinuationMayWaitInTheQueueToo(t *testing.T) {
	var calls atomic.Int32
	e := &engine{Opened: true, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			proxytest.Events(opening...)(w, r)
			return
		}
		queued("data: "+content("")+"\n\n", 700*time.Millisecond, content("4", ids(8, 2), stop)+"\n\ndata: [DONE]")(w, r)
	})}
	p := serve(t, e, "upstream: {stall_timeout: 300ms}\nstages: {reasoning_split: , thinking_budget: {max_tokens: 2}}")
	if got := p.Chat(ask("", proxytest.Streamed)); got.Content != "4" || got.Cut || calls.Load() != 2 {
		t.Errorf("after %d calls: got %s", calls.Load(), got.Body)
	}
}

func TestAStreamHasItsHeadersWhileItsFirstTextIsHeld(t *testing.T) {
	t.Parallel()
	p := serve(t, &engine{Dialect: "openai", Handlers: map[string]http.HandlerFunc{chatRoute: endlessly(make(chan struct{}, 1), content("secret"))}},
		"heartbeat: {interval: 1h}")
	p.Client.Timeout = 5 * time.Second
	_ = p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed, hide)).Body.Close()
}
