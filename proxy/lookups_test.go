package proxy_test

import (
	"net/http"
	"testing"

	"thinkwire/proxytest"
)

func TestTheFirstHiddenReplyKeepsItsAnswerAfterAnEmptyThought(t *testing.T) {
	show := proxytest.Reply(http.StatusOK, `{"template":"<think>{{ .Thinking }}</think>","capabilities":["thinking"]}`)
	e := &engine{Dialect: "ollama", Opened: true, Parser: true, Handlers: map[string]http.HandlerFunc{"/api/show": show}}
	if got := serve(t, e, "").Chat(ask("</think>|4", proxytest.Streamed+`,"include_reasoning":false`)); got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
}
