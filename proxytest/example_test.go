package proxytest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"thinkwire/proxytest"
)

// The last message is the engine's script: it generates a token for each part.
func ExampleEngine() {
	engine := &proxytest.Engine{Parser: true}
	body := proxytest.Ask("<think>|Two| and| two.|</think>|Four.", proxytest.Streamed)

	recorder := httptest.NewRecorder()
	engine.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))

	reply := proxytest.ParseChat(proxytest.Read(recorder.Result()))
	fmt.Printf("%q, then %q, in %s tokens\n", reply.Reasoning, reply.Content, reply.Usage.Get("completion_tokens"))
	// Output: "Two and two.", then "Four.", in 7 tokens
}
