package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"thinkwire/proxytest"
)

func TestAClientThatLeavesStopsTheBackendAndIsCounted(t *testing.T) {
	for _, tc := range []struct {
		name, settings, form string
		first                []string
		logged               string
	}{
		{"in a silent stream", "", proxytest.Streamed, opening, "[200,3,3,3,false]"},
		{"before the headers", "", proxytest.Streamed, nil, "[499,null,null,null,false]"},
		{"waiting for a whole reply", "", proxytest.Whole, nil, "[499,null,null,null,false]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHeld(tc.first)
			p := serve(t, h.engine(), tc.settings)
			conn := dial(t, p)
			post(conn, "HTTP/1.1", ask("", tc.form))
			proxytest.Await(t, "the backend has the request", h.arrived)
			if tc.first != nil {
				readUntil(t, bufio.NewReader(conn), `"c"}`)
			}
			_ = conn.Close()
			proxytest.Await(t, "the backend is stopped", h.aborted)
			line := p.UsageLines(1)[0]
			if got := line.Get("[status,prompt_tokens,completion_tokens,reasoning_tokens,estimated]").Raw; got != tc.logged || line.Get("outcome").Str != "client_closed" {
				t.Errorf("logged %s", line.Raw)
			}
		})
	}
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	stopped := make(chan struct{})
	p := serve(t, &engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		defer close(stopped)
		for event := content(strings.Repeat("x", 1<<16)); r.Context().Err() == nil; {
			proxytest.Events(event)(w, r)
		}
	})}, "upstream: {stall_timeout: 300ms, dialect: openai}")
	post(dial(t, p), "HTTP/1.1", ask("", proxytest.Streamed))
	proxytest.Await(t, "the backend is stopped", stopped)
	if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "client_closed" || !strings.Contains(p.Logs(), "stall_timeout") {
		t.Errorf("logged %s and %s", line.Raw, p.Logs())
	}
}

func TestAClientThatClosesItsHalfAndStopsReadingIsCutOff(t *testing.T) {
	var sent atomic.Int64
	p := serve(t, &engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		for event := content(strings.Repeat("x", 1<<16)); r.Context().Err() == nil; sent.Add(1) {
			proxytest.Events(event)(w, r)
		}
	})}, "upstream: {stall_timeout: 1h, dialect: openai}")
	conn := dial(t, p)
	post(conn, "HTTP/1.1", ask("", proxytest.Streamed))
	for before := int64(0); before == 0 || sent.Load() > before; time.Sleep(100 * time.Millisecond) {
		before = sent.Load() // until every buffer on the way is full
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "client_closed" {
		t.Errorf("logged %s", line.Raw)
	}
}

func TestAClientThatLeavesWithAllOfAReplyCostsNoConnection(t *testing.T) {
	var connections atomic.Int32
	backend := httptest.NewUnstartedServer(proxytest.Reply(200, "12345"))
	backend.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	backend.Start()
	t.Cleanup(backend.Close)
	p := proxytest.Start(t, backend.URL, "")
	const requests = 300
	for range requests {
		conn := dial(t, p)
		_, _ = io.WriteString(conn, "GET /sized HTTP/1.1\r\nHost: x\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil || proxytest.Read(response).Body != "12345" {
			t.Fatalf("got %v, %v", response, err)
		}
		_ = conn.Close()
	}
	// A request may come before the one before it has given its connection back.
	if n := connections.Load(); n > 8 {
		t.Errorf("%d connections to the backend for %d requests", n, requests)
	}
}

func TestASlowUploadIsNotTheBackendsDelay(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received, _ := io.ReadAll(r.Body)
		_, _ = w.Write(received)
	}))
	t.Cleanup(backend.Close)
	conn := dial(t, proxytest.Start(t, backend.URL, "upstream: {read_timeout: 1s}"))
	_, _ = io.WriteString(conn, "POST /upload HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
	time.Sleep(1200 * time.Millisecond)
	_, _ = io.WriteString(conn, "1\r\nb\r\n0\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := proxytest.Read(response); got.Body != "ab" {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}

func TestAReplyThatDidNotReachTheClientIsNotLoggedAsOK(t *testing.T) {
	last := with(content(strings.Repeat("x", 12<<20), stop), usage(1))
	t.Run("its last write stalls", func(t *testing.T) {
		p := literal(t, "upstream: {stall_timeout: 1s, dialect: openai}", last, "[DONE]")
		post(dial(t, p), "HTTP/1.1", ask("", proxytest.Streamed))
		if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "client_closed" {
			t.Errorf("logged %s", line.Raw)
		}
	})
	t.Run("it leaves before the folding", func(t *testing.T) {
		sent := make(chan struct{})
		p := serve(t, &engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
			// The comment is too long for the buffers, so the proxy has read what precedes it.
			proxytest.Events(content("a", stop), totals(1)+"\n\n:"+strings.Repeat("x", 12<<20))(w, r)
			close(sent)
			<-r.Context().Done()
		})}, "upstream: {always_stream: true, dialect: openai}")
		conn := dial(t, p)
		post(conn, "HTTP/1.1", ask(""))
		proxytest.Await(t, "the backend has sent its usage", sent)
		_ = conn.(*net.TCPConn).CloseWrite()
		if line := p.UsageLines(1)[0]; line.Get("[status,outcome,completion_tokens]").Raw != `[499,"client_closed",1]` {
			t.Errorf("logged %s", line.Raw)
		}
	})
}

func TestAClientThatReadsSlowlyIsNotCutOff(t *testing.T) {
	p := literal(t, "upstream: {stall_timeout: 1s, dialect: openai}", content(strings.Repeat("x", 12<<20), stop), "[DONE]")
	body := p.Send("POST", chatRoute, ask("", proxytest.Streamed)).Body
	defer func() { _ = body.Close() }()
	for range 25 {
		if _, err := io.CopyN(io.Discard, body, 64<<10); err != nil {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	if rest, err := io.ReadAll(body); err != nil || !strings.HasSuffix(string(rest), "[DONE]\n\n") {
		t.Errorf("got %d bytes more, %v", len(rest), err)
	}
}

func TestAClientThatSendsAllBeforeItReadsSeesARefusal(t *testing.T) {
	for _, tc := range []struct {
		settings, route string
		status          int
	}{
		{"limits: {request_body: 1KiB}", chatRoute, 413},
		{"stages: {reasoning_split: , include_reasoning: {default: false, enforce: true}}", "/v1/completions", 403},
	} {
		conn, body := dial(t, serve(t, &engine{}, tc.settings)), strings.Repeat("x", 12<<20)
		if _, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", tc.route, len(body), body); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(conn)
		if err != nil || !strings.HasPrefix(string(got), fmt.Sprint("HTTP/1.1 ", tc.status)) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
