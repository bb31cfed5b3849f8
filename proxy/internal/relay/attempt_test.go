package relay_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"thinkwire/proxytest"
)

func TestWhenARequestIsSentAgain(t *testing.T) {
	for _, test := range []struct {
		name, route string
		status      int
		message     string
		again       bool
	}{
		{"an addition is named", "/v1/chat/completions", 400, "return_token_ids is unknown", true},
		{"nothing is named", "/v1/chat/completions", 422, "no", true},
		{"a crash names an addition", "/v1/chat/completions", 500, "KeyError: return_token_ids", true},
		{"a crash", "/v1/chat/completions", 500, "no", false},
		{"it is not allowed", "/v1/chat/completions", 403, "return_token_ids", false},
		{"it has generated", "/v1/chat/completions", 400, "cannot read a</think>", false},
		{"the client's own limit", "/v1/chat/completions", 400, "max_tokens is beyond the context length", false},
		{"a translated limit", proxytest.Messages, 400, "max_tokens is beyond the context length", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			var asked atomic.Int32
			e := &proxytest.Engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
				if asked.Add(1) == 1 {
					proxytest.Reply(test.status, `{"error":"`+test.message+`"}`)(w, r)
				} else {
					proxytest.Reply(http.StatusOK, `{"choices":[{"message":{"content":"4"},"finish_reason":"stop"}]}`)(w, r)
				}
			})}
			got := proxytest.Start(t, e.Start(t).URL, "").Do(http.MethodPost, test.route, proxytest.Ask("Hi", `"max_tokens":9`))
			if want := map[bool]int{true: http.StatusOK, false: test.status}[test.again]; got.Status != want || (asked.Load() == 2) != test.again {
				t.Errorf("got %d %s after %d requests", got.Status, got.Body, asked.Load())
			}
		})
	}
}
