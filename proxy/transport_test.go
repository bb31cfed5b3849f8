package proxy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"thinkwire/proxytest"
)

func dial(t *testing.T, p *proxytest.Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func post(w io.Writer, protocol, body string) {
	_, _ = fmt.Fprintf(w, "POST %s %s\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", chatRoute, protocol, len(body), body)
}

// readUntil reads a stream up to the line that holds text.
func readUntil(t *testing.T, r *bufio.Reader, text string) {
	t.Helper()
	for {
		line, err := r.ReadString('\n')
		if err != nil {
			t.Fatalf("no %q before %v", text, err)
		}
		if strings.Contains(line, text) {
			return
		}
	}
}

// A held is a backend that sends some events, and more once it is released.
type held struct {
	first, rest      []string
	arrived, aborted chan struct{}
	release          chan struct{}
}

func newHeld(first []string, rest ...string) *held {
	return &held{first, rest, make(chan struct{}, 100), make(chan struct{}, 100), make(chan struct{})}
}

func (h *held) engine() *engine { return &engine{Opened: true, Handlers: proxytest.OnChat(h.serve)} }

func (h *held) serve(w http.ResponseWriter, r *http.Request) {
	if h.first != nil {
		proxytest.Events(h.first...)(w, r)
	}
	h.arrived <- struct{}{}
	select {
	case <-h.release:
		proxytest.Events(h.rest...)(w, r)
	case <-r.Context().Done():
		h.aborted <- struct{}{}
	}
}

var (
	opening = []string{with(content(""), `"prompt_token_ids":[9,9,0]`), content("a", ids(7)), content("b", ids(7)), content("c", ids(7))}
	closing = []string{content("</think>4", ids(1, 8, 2), stop), totals(6), "[DONE]"}
)

func TestOtherRoutesPassUntouched(t *testing.T) {
	e := &engine{Handlers: map[string]http.HandlerFunc{"/pre/a//b/../Qwen/Q": func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header()["Content-Type"] = nil
		w.Header().Set("Connection", "X-Hop")
		w.Header().Set("X-Hop", "1")
		w.Header().Set("X-Long", strings.Repeat("x", 20_000))
		w.WriteHeader(http.StatusTeapot)
		proxytest.Write(w, "<think>x</think>")
	}}}
	p := proxytest.Start(t, e.Start(t).URL+"/pre/v1/", "")
	const target = "/a//b/../Qwen%2FQ?x=%20&x"
	got := p.Do(http.MethodPut, target, "not JSON", "Authorization", "Bearer k", "Connection", "X-Mine", "X-Mine", "1", "Cookie", "a=1; b=2", "X-Request-Id", "r1")

	seen := e.Requests("/pre/a")[0]
	if seen.Method != http.MethodPut || seen.Target != "/pre"+target || seen.Header.Get("Authorization") != "Bearer k" ||
		seen.Header.Get("Cookie") != "a=1; b=2" || seen.Header.Get("X-Mine") != "" || seen.Header.Get("X-Request-Id") != "r1" {
		t.Errorf("the backend saw %+v", seen)
	}
	if got.Status != http.StatusTeapot || got.Body != "<think>x</think>" || len(got.Header["Set-Cookie"]) != 2 || got.Header.Get("X-Request-Id") != "r1" {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"X-Hop", "Content-Type", "Server"} {
		if got.Header.Get(name) != "" {
			t.Errorf("the reply has %s", name)
		}
	}
	if metrics := p.Do(http.MethodGet, "/thinkwire/metrics", "").Body; strings.Contains(metrics, "thinkwire_requests_total") {
		t.Errorf("it was counted:\n%s", metrics)
	}
}

func TestARedirectDoesNotLeadAroundTheProxy(t *testing.T) {
	e := &engine{Opened: true}
	e.Handlers = map[string]http.HandlerFunc{chatRoute + "/": func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host+chatRoute, http.StatusTemporaryRedirect)
	}}
	want{"a", "4", 1}.check(t, proxytest.ParseChat(serve(t, e, "").Do(http.MethodPost, chatRoute+"/", ask("a|</think>|4"))))
}

func TestRepliesWithoutABody(t *testing.T) {
	e := &engine{Handlers: map[string]http.HandlerFunc{"/empty": proxytest.Reply(204, ""), "/sized": proxytest.Reply(200, "12345")}}
	p := serve(t, e, "")
	for range 2 {
		if got := p.Do(http.MethodHead, "/sized", ""); got.Header.Get("Content-Length") != "5" || got.Cut {
			t.Errorf("HEAD: %+v", got)
		}
		if got := p.Do(http.MethodDelete, "/empty", ""); got.Status != 204 || got.Cut {
			t.Errorf("204: %+v", got)
		}
	}
}

func TestUploadsAndDownloadsAreStreamed(t *testing.T) {
	const size = 3 << 20
	block := bytes.Repeat([]byte("0123456789abcdef"), size/16)
	began := make(chan struct{}, 1)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began <- struct{}{}
		received, _ := io.ReadAll(r.Body)
		if r.ContentLength > 0 {
			w.Header().Set("Content-Length", fmt.Sprint(len(received)))
		}
		_, _ = w.Write(received)
	}))
	t.Cleanup(backend.Close)
	p := proxytest.Start(t, backend.URL, "limits: {request_body: 1KiB}")

	for _, length := range []int64{size, -1} {
		source, sink := io.Pipe()
		go func() {
			_, _ = sink.Write(block[:size/2])
			<-began // the backend has the request while half of it is unsent
			_, _ = sink.Write(block[size/2:])
			_ = sink.Close()
		}()
		request, _ := http.NewRequest(http.MethodPost, p.URL+"/v1/audio/transcriptions", source)
		request.ContentLength = length
		request.Header.Set("Content-Type", "multipart/form-data; boundary=x")
		response, err := p.Client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if got := proxytest.Read(response); sha256.Sum256([]byte(got.Body)) != sha256.Sum256(block) {
			t.Errorf("length %d: %d bytes came back", length, len(got.Body))
		}
	}
}

func TestEachEventIsSentAsItComes(t *testing.T) {
	for _, target := range []string{chatRoute, "/v1/completions"} {
		h := newHeld(opening, closing...)
		p := serve(t, &engine{Opened: true, Handlers: map[string]http.HandlerFunc{target: h.serve}}, "")
		response := p.Send(http.MethodPost, target, ask("", proxytest.Streamed))
		readUntil(t, bufio.NewReader(response.Body), `"c"}`)
		close(h.release)
		if got := proxytest.Read(response); got.Header.Get("X-Accel-Buffering") != "no" || got.Header.Get("Cache-Control") != "no-cache" || got.Cut {
			t.Errorf("%s: got %+v", target, got)
		}
	}
}

func TestConnectionsAreKeptAlive(t *testing.T) {
	var connections atomic.Int32
	backend := httptest.NewUnstartedServer(&engine{})
	backend.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	backend.Start()
	t.Cleanup(backend.Close)

	// The requests are pipelined, so the watcher meets their bytes.
	conn := dial(t, proxytest.Start(t, backend.URL, ""))
	replies := bufio.NewReader(conn)
	for round := range 3 {
		for _, form := range forms {
			post(conn, "HTTP/1.1", ask("<think>|a|</think>|4", form))
		}
		for range forms {
			response, err := http.ReadResponse(replies, nil)
			if err != nil {
				t.Fatalf("round %d: %v", round, err)
			}
			want{"a", "4", 1}.check(t, proxytest.ParseChat(proxytest.Read(response)))
		}
	}
	if n := connections.Load(); n != 1 {
		t.Errorf("%d connections to the backend", n)
	}
}

func TestHTTP10ClientsGetNoChunks(t *testing.T) {
	conn := dial(t, serve(t, &engine{}, ""))
	post(conn, "HTTP/1.0", ask("<think>|a|</think>|4", proxytest.Streamed))
	raw, _ := io.ReadAll(conn)
	head, body, _ := strings.Cut(string(raw), "\r\n\r\n")
	if strings.Contains(head, "Transfer-Encoding") || !strings.HasPrefix(body, "data: ") || !strings.HasSuffix(body, "data: [DONE]\n\n") {
		t.Errorf("got %q", raw)
	}
}

func TestABrokenStreamLooksBroken(t *testing.T) {
	begin := "data: " + content("The ans</th") + "\n\n"
	for name, tc := range map[string]struct {
		settings, message string
		handler           http.HandlerFunc
	}{
		"a clean end":   {"", "ended before", rawStream(begin)},
		"half an event": {"", "ended before", rawStream(begin + `data: {"choices":[{"del`)},
		"a reset": {"", "broke", func(w http.ResponseWriter, r *http.Request) {
			rawStream(begin)(w, r)
			panic(http.ErrAbortHandler)
		}},
		"silence":      {"upstream: {stall_timeout: 200ms}\nheartbeat: {interval: 20ms}", "upstream.stall_timeout", newHeld([]string{content("The ans</th")}).serve},
		"a huge event": {"limits: {event: 1KiB}", "limits.event", rawStream(begin + "data: " + strings.Repeat("x", 4096))},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, &engine{Opened: true, Handlers: proxytest.OnChat(tc.handler)}, tc.settings)
			got := p.Chat(ask("", proxytest.Streamed))
			if got.Reasoning != "The ans</th" || got.Finish != "" || got.Done || !got.Cut || !strings.Contains(got.Error.Get("message").Str, tc.message) {
				t.Errorf("got %s", got.Body)
			}
			if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "upstream_error" || line.Get("reasoning_tokens").Int() == 0 {
				t.Errorf("logged %s", line.Raw)
			}
		})
	}
}

func TestTheBackendsErrorsPassThrough(t *testing.T) {
	const refusal = `{"error": {"message": "too long", "code": 400}}`
	for _, settings := range []string{"heartbeat: {interval: 1ms}", enforce} {
		p := serve(t, &engine{Handlers: proxytest.OnChat(proxytest.Reply(400, refusal))}, settings)
		if got := p.Chat(ask("", proxytest.Streamed)); got.Status != 400 || got.Body != refusal || p.UsageLines(1)[0].Get("outcome").Str != "refused" {
			t.Errorf("got %d %s", got.Status, got.Body)
		}
	}
	p := literal(t, "", content("a<"), refusal, "[DONE]")
	got := p.Chat(ask("", proxytest.Streamed))
	if got.Reasoning != "a<" || !strings.HasSuffix(got.Body, refusal+"\n\ndata: [DONE]\n\n") || got.Cut || p.UsageLines(1)[0].Get("outcome").Str != "upstream_error" {
		t.Errorf("got %s", got.Body)
	}
}

func TestABackendThatIsDownOrLate(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	p := proxytest.Start(t, gone.URL, "")
	if got := p.Chat(ask("")); got.Status != 502 || strings.Contains(got.Body, "127.0.0.1") || !strings.Contains(p.Logs(), "refused") {
		t.Errorf("down: got %d %s", got.Status, got.Body)
	}
	p = serve(t, newHeld(nil).engine(), "upstream: {read_timeout: 200ms}")
	if got := p.Chat(ask("")); got.Status != 504 || !strings.Contains(got.Body, "upstream.read_timeout") {
		t.Errorf("late: got %d %s", got.Status, got.Body)
	}
}

func TestHeartbeats(t *testing.T) {
	for style, beat := range map[string]string{"comment": ": keep-alive", "chunk": `"delta":{},"finish_reason":null`} {
		h := newHeld(opening, closing...)
		p := serve(t, h.engine(), "heartbeat: {interval: 10ms, style: "+style+"}")
		response := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed, hide))
		var all bytes.Buffer
		r := bufio.NewReader(io.TeeReader(response.Body, &all))
		for range 3 {
			readUntil(t, r, beat)
		}
		close(h.release)
		got := proxytest.Read(response)
		got.Body = all.String() + got.Body
		want{"", "4", 3}.check(t, proxytest.ParseChat(got))
	}
}

func TestCompressedAndMalformedReplies(t *testing.T) {
	const whole = `{"choices":[{"message":{"content":"a</think>4"},"finish_reason":"stop"}]}`
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, whole)
	_ = z.Close()
	for _, tc := range []struct {
		encoding, body, member string
		status                 int
		holds                  string
	}{
		{"gzip", zipped.String(), hide, 200, `"content":"4"`},
		{"gzip", whole, hide, 502, "error"},
		{"br", whole, hide, 502, "compressed"},
		{"", whole[:40], proxytest.Whole, 200, whole[:40]},
		{"", whole[:40], hide, 502, "could not be understood"},
		{"", strings.Repeat(" ", 5000) + whole, proxytest.Whole, 502, "limits.reply_body"},
	} {
		e := &engine{Opened: true, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", tc.encoding)
			proxytest.Reply(200, tc.body)(w, r)
		})}
		got := serve(t, e, "limits: {reply_body: 4KiB}").Do(http.MethodPost, chatRoute, ask("", tc.member), "Accept-Encoding", "gzip")
		if got.Status != tc.status || !strings.Contains(got.Body, tc.holds) || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("%s %.20q: got %+v", tc.encoding, tc.body, got)
		}
		if asked := e.Requests(chatRoute)[0].Header.Get("Accept-Encoding"); asked != "" {
			t.Errorf("asked for %s", asked)
		}
	}
}

func TestABodyOfKnownLengthIsSentAsItComes(t *testing.T) {
	read := make(chan struct{})
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{"/slow": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		proxytest.Write(w, "ab\n")
		<-read
		proxytest.Write(w, "cd")
	}}}, "")
	response := p.Send(http.MethodGet, "/slow", "")
	readUntil(t, bufio.NewReader(response.Body), "ab")
	close(read)
	if got := proxytest.Read(response); got.Body != "cd" || got.Cut || response.ContentLength != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestAReplyWithPartsMissingIsAnError(t *testing.T) {
	for name, tc := range map[string]struct {
		settings, members string
		events            []string
	}{
		"a choice that never began": {"", `"stream":true,"n":2`, []string{content("a", stop)}},
		"an event that is no JSON":  {"upstream: {always_stream: true}", proxytest.Whole, []string{content("do "), content("not ", `"x":-Infinity`), content("go", stop), "[DONE]"}},
	} {
		if got := literal(t, tc.settings, tc.events...).Chat(ask("", tc.members)); got.Error.Get("code").Int() != 502 {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
}

func TestAServerThatHangsUpAfterStreamsLosesNoRequestToThat(t *testing.T) {
	t.Parallel()
	for server, lost := range map[string]int{"llama.cpp": 0, "unknown": 1} {
		p := scriptedChat(t, "stages: {}", func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer func() { _ = conn.Close() }()
			body := "data: " + content("4", stop) + "\n\n"
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nServer: %s\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n%s", server, len(body), body)
			if next, err := http.ReadRequest(buffered.Reader); err == nil {
				_, _ = io.Copy(io.Discard, next.Body)
			}
		})
		for range 6 {
			if p.Do(http.MethodPost, chatRoute, ask("", proxytest.Streamed)).Status != http.StatusOK {
				lost--
			}
		}
		if lost < 0 {
			t.Errorf("%s: %d requests too many were lost", server, -lost)
		}
	}
}
