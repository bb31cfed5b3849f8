package proxy_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"thinkwire/proxytest"
	"thinkwire/stages"
)

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	e := &engine{}
	p := serve(t, e, "limits: {request_body: 64KiB, nesting: 16}")
	for body, cause := range map[string]string{
		``:                          "not valid JSON",
		`[1]`:                       "must be a JSON object",
		`{"stream":tru}`:            "not valid JSON",
		`{"t":NaN}`:                 "not valid JSON",
		"{\"a\":\"\xff\"}":          "UTF-8",
		strings.Repeat("[", 60_000): "limits.nesting",
		ask("", hide, `"\u0069nclude_reasoning":true`): "include_reasoning appears more than once",
		ask("", `"Stream":true`):                       "stream must be written in lower case",
		ask("", `"stream":"yes"`):                      "stream must be true or false",
		ask("", `"n":1.5`):                             "n must be a whole number",
		ask("", `"n":1e9`):                             "n must be at most",
		ask("", `"thinking_token_budget":-2`):          "thinking_token_budget must be 0 or more, or -1",
		ask("", `"reasoning":{"max_tokens":-2}`):       "reasoning.max_tokens must be 0 or more, or -1",
		ask("", `"stop":[1]`):                          "stop must be a string",
		ask("", `"stream_options":{"include_usage":true,"include_usage":false}`): "stream_options.include_usage appears more than once",
		ask(strings.Repeat("x", 70_000)):                                         "limits.request_body",
	} {
		status := map[bool]int{true: 413, false: 400}[cause == "limits.request_body"]
		if got := p.Chat(body); got.Status != status || !strings.Contains(got.Error.Get("message").Str, cause) {
			t.Errorf("%.60s: got %d %s", body, got.Status, got.Body)
		}
	}
	if sent := e.Requests(chatRoute); len(sent) > 0 {
		t.Errorf("the backend got %s", sent[0].Body.Raw)
	}
}

func TestRequestsAsPeopleSaveThem(t *testing.T) {
	e := &engine{Opened: true}
	p := serve(t, e, "")
	const body = "\uFEFF{\r\n\t\"mod\\u0065l\": \"m\",\r\n\t\"x\": 1.50, \"x\": 2, \"max_tokens\": \"9\", \"n\": 1.0, \"tools\": null,\r\n" +
		"\t\"messages\": [{\"role\": \"user\", \"content\": \"a|</think>|4\"}]\r\n}\r\n"
	for _, target := range []string{chatRoute, chatRoute + "?api-version=1", "/v1/chat/%63ompletions"} {
		want{"a", "4", 1}.check(t, proxytest.ParseChat(p.Do(http.MethodPost, target, body, "Expect", "100-continue")))
	}
	if sent := e.LastChat().Raw; !strings.Contains(sent, `"x": 1.50, "x": 2`) {
		t.Errorf("the backend got %s", sent)
	}
}

func TestLargeHeaders(t *testing.T) {
	e := &engine{}
	p := serve(t, e, "")
	for _, size := range []int{10, 1900, 3000, 20_000, 10, 40_000} {
		token := strings.Repeat("t", size)
		got := p.Chat(ask("4", proxytest.Streamed), "Authorization", token)
		if sent := e.Requests(chatRoute); size > 32<<10 != (got.Status == 431) || got.Status != 431 && (got.Content != "4" || sent[len(sent)-1].Header.Get("Authorization") != token) {
			t.Errorf("%d bytes: got %d %s", size, got.Status, got.Body)
		}
	}
}

func TestAnOversizedBodyIsRefusedBeforeItIsSent(t *testing.T) {
	p := serve(t, &engine{}, "limits: {request_body: 1KiB}")
	for _, start := range []string{"Content-Length: 9000000000\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + strings.Repeat("x", 2000)} {
		conn := dial(t, p)
		_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\n%s", chatRoute, start)
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("%.20s: got %v, %v", start, response, err)
		}
	}
}

func TestTheLimitOnRequests(t *testing.T) {
	h := newHeld(opening, closing...)
	p := serve(t, h.engine(), "limits: {requests: 1}")
	first := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	if got := p.Chat(ask("")); got.Status != 503 || !strings.Contains(got.Body, "limits.requests") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
	if got := p.Do(http.MethodGet, "/thinkwire/metrics", ""); !strings.Contains(got.Body, "thinkwire_active_requests 1\n") {
		t.Errorf("got %s", got.Body)
	}
	close(h.release)
	want{"abc", "4", 3}.check(t, proxytest.ParseChat(proxytest.Read(first)))
}

// A faulty stage panics at a request for seven choices, or at a word in a reply.
type faulty struct{}

func (faulty) Init(stages.Pipeline) error { return nil }

func (faulty) Prepare(r *stages.Request) error {
	if r.Choices == 7 {
		panic("in Prepare")
	}
	return nil
}

func (faulty) Filter(*stages.Request) stages.Filter {
	return func(c *stages.Chunk) {
		if len(c.Spans) > 0 && string(c.Spans[0].Text) == "boom" {
			panic("in Filter")
		}
	}
}

func TestAPanicCostsOneRequest(t *testing.T) {
	spec := stages.Spec{Name: "faulty", Core: true, New: func() stages.Stage { return new(faulty) }}
	p := proxytest.Start(t, new(engine).Start(t).URL, "", spec)
	for _, request := range []string{ask("4", `"n":7`), ask("boom"), ask("a|boom", proxytest.Streamed)} {
		if got := p.Chat(request); got.Error.Get("code").Int() != 500 || got.Done {
			t.Errorf("%s: got %d %s", request, got.Status, got.Body)
		}
	}
	want{"", "4", 0}.check(t, p.Chat(ask("4")))
	p.UsageLines(4)
}
