package proxy_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"thinkwire/proxytest"
)

// longReply returns an engine whose replies have that many choices and tokens, whole or streamed.
func longReply(choices, tokens int) *proxytest.Engine {
	const step = 50 // tokens in an event
	thought := tokens / step * 3 / 4
	piece := func(i int) (text, list string) {
		switch i {
		case 0:
			return "<think>", "0"
		case thought:
			return "</think>", "1"
		}
		return strings.Repeat(" word", step), strings.Repeat(",100000", step)[1:]
	}
	var whole, streamed []string
	var text, list []string
	for i := range tokens / step {
		t, l := piece(i)
		text, list = append(text, t), append(list, l)
	}
	const prompt = `"prompt_token_ids":[7,8,9]`
	for c := range choices {
		whole = append(whole, fmt.Sprintf(`{"index":%d,"message":{"content":%q},"finish_reason":"length","token_ids":[%s]}`, c, strings.Join(text, ""), strings.Join(list, ",")))
		streamed = append(streamed, fmt.Sprintf(`{"choices":[{"index":%d,"delta":{"role":"assistant"}}],%s}`, c, prompt))
	}
	for i := range text {
		finish := "null"
		if i == len(text)-1 {
			finish = `"length"`
		}
		for c := range choices {
			streamed = append(streamed, fmt.Sprintf(`{"choices":[{"index":%d,"delta":{"content":%q},"finish_reason":%s,"token_ids":[%s]}]}`, c, text[i], finish, list[i]))
		}
	}
	generated := choices * ((len(text)-2)*step + 2)
	body := []byte(`{"choices":[` + strings.Join(whole, ",") + "]," + prompt + "," + usage(generated) + "}")
	events := []byte("data: " + strings.Join(append(streamed, totals(generated), "[DONE]"), "\n\ndata: ") + "\n\n")
	return &proxytest.Engine{Vocabulary: []string{"<think>", "</think>"}, Handlers: map[string]http.HandlerFunc{chatRoute: func(w http.ResponseWriter, r *http.Request) {
		if request, _ := io.ReadAll(r.Body); bytes.Contains(request, []byte(`"stream":true`)) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(events)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}}}
}

var wholeOrFolded = map[string]string{"whole": "upstream: {always_stream: false}\n", "folded": "upstream: {always_stream: true}\n"}

func metric(p *proxytest.Proxy, name string) int {
	_, rest, _ := strings.Cut(p.Do(http.MethodGet, "/thinkwire/metrics", "").Body, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return -1
	}
	return int(n)
}

const heldBytes = "thinkwire_memory_held_bytes"

func TestWholeRepliesThatComeAtOnceTakeTurns(t *testing.T) {
	const clients, limit = 8, 4 << 20 // a reply takes more than half of it
	e := longReply(8, 6000).Start(t)
	for name, settings := range wholeOrFolded {
		var all sync.WaitGroup
		all.Add(clients)
		gate := proxytest.Engine{Vocabulary: e.Vocabulary, Handlers: map[string]http.HandlerFunc{chatRoute: func(w http.ResponseWriter, r *http.Request) {
			all.Done()
			all.Wait()
			e.Handlers[chatRoute](w, r)
		}}}
		p := serve(t, &gate, settings+"limits: {memory: 4MiB}")
		replies := make(chan proxytest.Response, clients)
		for range clients {
			go func() { replies <- p.Do(http.MethodPost, chatRoute, ask("", `"n":8,"return_token_ids":true`)) }()
		}
		for len(replies) < clients {
			if held := metric(p, heldBytes); held > 2*limit {
				t.Fatalf("%s: %d bytes are held", name, held)
			}
		}
		for range clients {
			if got := <-replies; got.Status != http.StatusOK || strings.Count(got.Body, " word") != 8*118*50 {
				t.Errorf("%s: got status %d and %.200s", name, got.Status, got.Body)
			}
		}
		proxytest.Eventually(t, "all is given back", func() bool { return metric(p, heldBytes) == 0 })
	}
}

func TestAReplyThatCanNeverFitNamesTheLimit(t *testing.T) {
	e := longReply(8, 6000).Start(t)
	for name, settings := range wholeOrFolded {
		got := proxytest.Start(t, e.URL, settings+"limits: {memory: 1MiB}").Do(http.MethodPost, chatRoute, ask("", `"n":8,"return_token_ids":true`))
		if got.Status != http.StatusBadGateway || !strings.Contains(got.Body, "limits.memory") {
			t.Errorf("%s: got %d %.200s", name, got.Status, got.Body)
		}
	}
}

func TestWhatAStreamKeepsIsCounted(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for name, c := range map[string]struct{ route, request, stream string }{
		"an unfinished event":     {chatRoute, ask("", proxytest.Streamed), "data: " + long},
		"one of completions":      {"/v1/completions", `{"model":"m","stream":true}`, "data: " + long},
		"text that may be hidden": {chatRoute, ask("", proxytest.Streamed, hide), "data: " + content(long) + "\n\n"},
		"reasoning to restore":    {chatRoute, ask("", proxytest.Streamed, tools), "data: " + delta(`"reasoning":`+quote(long)) + "\n\n"},
		"text for a done event":   {"/v1/responses", `{"model":"m","input":"","stream":true,"store":false}`, "data: " + content("<think></think>"+long) + "\n\n"},
	} {
		backend := func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			rawStream(c.stream)(w, r)
			<-r.Context().Done()
		}
		p := serve(t, &proxytest.Engine{Dialect: "openai", Handlers: map[string]http.HandlerFunc{chatRoute: backend, "/v1/completions": backend}}, "heartbeat: {interval: 20ms}")
		response := p.Send(http.MethodPost, c.route, c.request)
		proxytest.Eventually(t, name+" is counted", func() bool { return metric(p, heldBytes) > 3*len(long) })
		_ = response.Body.Close()
		proxytest.Eventually(t, name+" is given back", func() bool { return metric(p, heldBytes) == 0 })
	}
}

func TestTheLoopGuardsDetectorIsCounted(t *testing.T) {
	p := serve(t, &engine{Opened: true, Handlers: map[string]http.HandlerFunc{chatRoute: endlessly(make(chan struct{}, 1), content("thought", ids(9)))}},
		"stages: {reasoning_split: {start: inside}, loop_guard: }")
	response := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	defer func() { _ = response.Body.Close() }()
	proxytest.Eventually(t, "it is counted beside the request", func() bool { return metric(p, heldBytes) > (32+48)<<10 })
}

func TestAStalledUploadHoldsOnlyWhatHasArrived(t *testing.T) {
	p, request := serve(t, new(engine), "limits: {memory: 16MiB}"), ask(strings.Repeat("a", 2<<20), proxytest.Unstreamed)
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintf(conn, "POST /v1/completions HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", len(request), request[:10_000])
	proxytest.Eventually(t, "it is admitted", func() bool { return metric(p, heldBytes) > 0 })
	if got := p.Do(http.MethodPost, "/v1/completions", request); got.Status == http.StatusServiceUnavailable {
		t.Errorf("got %s", got.Body)
	}
}

func TestRestoredReasoningHasItsShareOfTheLimit(t *testing.T) {
	for settings, want := range map[string]int{
		"limits: {memory: 1GiB}":  (1024 - 64) << 20,
		"limits: {memory: 64MiB}": 48 << 20,
		"limits: {memory: 64MiB}\nstages: {reasoning_split: , history: {restore: false}}": 64 << 20,
	} {
		if got := metric(serve(t, new(proxytest.Engine), settings), "thinkwire_memory_limit_bytes"); got != want {
			t.Errorf("under %q requests may hold %d bytes, want %d", settings, got, want)
		}
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestARequestsContentEncoding(t *testing.T) {
	e, request := new(proxytest.Engine), ask("<think>|a|</think>|4")
	p := serve(t, e, "limits: {request_body: 1MiB, memory: 2MiB}")
	whole := gzipped(request)
	for name, c := range map[string]struct {
		encoding, body string
		status         int
		says           string
	}{
		"gzip":           {"gzip", whole, 200, `"content":"4"`},
		"in capitals":    {"GZIP", whole, 200, `"content":"4"`},
		"in two members": {"x-gzip", gzipped(request[:9]) + gzipped(request[9:]), 200, `"content":"4"`},
		"identity":       {"identity", request, 200, `"content":"4"`},
		"a bomb":         {"gzip", strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 100), 413, "limits.request_body"},
		"past memory":    {"gzip", gzipped(ask(strings.Repeat("a", 900_000))), 413, "limits.memory"},
		"cut short":      {"gzip", whole[:len(whole)-4], 400, "Content-Encoding"},
		"not gzip":       {"gzip", request, 400, "Content-Encoding"},
		"zstd":           {"zstd", request, 415, "zstd"},
		"twice":          {"gzip, gzip", gzipped(whole), 415, "gzip, gzip"},
	} {
		if got := p.Do(http.MethodPost, chatRoute, c.body, "Content-Encoding", c.encoding); got.Status != c.status || !strings.Contains(got.Body, c.says) {
			t.Errorf("%s: got %d %s; want %d and %s", name, got.Status, got.Body, c.status, c.says)
		}
	}
}
