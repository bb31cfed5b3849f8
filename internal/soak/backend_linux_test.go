package soak

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"thinkwire/proxytest"
)

// A backend plays each request's plan as vLLM without parsers would. It can be restarted on its port.
type backend struct {
	ledger   *ledger
	lookups  proxytest.Engine
	address  string
	server   *http.Server
	running  atomic.Int32
	restarts excuse
}

type socketKey struct{}

func startBackend(t *testing.T, l *ledger) *backend {
	b := &backend{ledger: l, lookups: proxytest.Engine{Opened: true, CallFormat: "hermes", RefusesTools: true}}
	b.start(t)
	t.Cleanup(b.stop)
	return b
}

func (b *backend) start(t *testing.T) {
	ln, err := net.Listen("tcp", cmp.Or(b.address, "127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: b, ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, socketKey{}, conn)
	}}
	b.address, b.server = ln.Addr().String(), server
	go func() { _ = server.Serve(ln) }()
}

func (b *backend) stop() { _ = b.server.Close() }

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.running.Add(1)
	defer b.running.Add(-1)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := gjson.GetManyBytes(body, "stream", "stream_options", "tools", "tool_choice")
	_, marked, _ := bytes.Cut(body, []byte(mark))
	digits, _, _ := bytes.Cut(marked, []byte(" "))
	number, err := strconv.Atoi(string(digits))
	refused := request[2].Exists() && request[3].Str != "none" && r.URL.Path == chatRoute
	if refused {
		body = []byte(`{"tools":[{}]}`) // all look-ups would wait while the engine read a huge prompt
	}
	if err != nil || refused || r.URL.Path == "/tokenize" {
		r.Body = io.NopCloser(bytes.NewReader(body))
		b.lookups.ServeHTTP(w, r)
		return
	}
	e := b.ledger.entry(number)
	defer e.watchRestarts(&b.restarts)()
	if e.generations.Add(1); e.gate != nil {
		e.reachPause()
		<-e.gate
	}
	g := generation{entry: e, w: w, request: r}
	g.total, g.running = request[1].Get("include_usage").Bool(), request[1].Get("continuous_usage_stats").Bool()
	if request[0].Bool() {
		g.stream()
	} else {
		g.whole()
	}
}

// A token is a piece of text and its id.
type token struct {
	text string
	id   int
}

func (p plan) tokens() []token {
	const wordID = 1000
	tokens := append(slices.Repeat([]token{{p.word(), wordID}}, p.thoughts), token{"</think>", proxytest.CloserID})
	for _, text := range p.answer() {
		tokens = append(tokens, token{text, wordID})
	}
	return append(tokens, token{"", proxytest.EOSID})
}

func (p plan) usage(completion int) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, p.promptTokens(), completion, p.promptTokens()+completion)
}

func (p plan) promptIDs() string {
	return fmt.Sprintf(`"prompt_token_ids":[%s%d]`, strings.Repeat("9,", p.promptTokens()-1), proxytest.OpenerID)
}

// choice returns the tokens as a choice of a stream, or of a whole reply.
func (p plan) choice(key string, tokens ...token) string {
	var text strings.Builder
	ids, finish := make([]string, len(tokens)), "null"
	for i, t := range tokens {
		if ids[i] = strconv.Itoa(t.id); t.id == proxytest.EOSID {
			finish = `"stop"`
		}
		text.WriteString(t.text)
	}
	if !p.hasStages() {
		return fmt.Sprintf(`"choices":[{"index":0,"text":%q,"finish_reason":%s}]`, text.String(), finish)
	}
	return fmt.Sprintf(`"choices":[{"index":0,%q:{"content":%q},"finish_reason":%s,"token_ids":[%s]}]`, key, text.String(), finish, strings.Join(ids, ","))
}

func object(members ...string) string {
	return `{"id":"c","model":"m",` + strings.Join(members, ",") + "}"
}

func event(members ...string) string { return "data: " + object(members...) + "\n\n" }

// wholeReply returns the backend's reply, and how many tokens it generated for that.
func (p plan) wholeReply() (string, int) {
	tokens := p.tokens()
	switch p.route {
	case embeddingsRoute, rerankRoute:
		return object(`"data":[`+strings.Repeat("0.25,", 100*p.thoughts)+p.word()+"]", p.usage(0)), 0
	case completionsRoute:
		return object(p.choice("message", tokens...), p.usage(len(tokens))), len(tokens)
	}
	return object(p.choice("message", tokens...), p.usage(len(tokens)), p.promptIDs()), len(tokens)
}

// A generation is one reply being played.
type generation struct {
	*entry
	w              http.ResponseWriter
	request        *http.Request
	total, running bool // which usage was asked for
}

func (g generation) whole() {
	if g.pause() {
		reply, tokens := g.wholeReply()
		g.w.Header().Set("Content-Type", "application/json")
		g.w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		g.deliver(reply, tokens)
	}
}

func (g generation) stream() {
	g.w.Header().Set("Content-Type", "text/event-stream")
	if g.hasStages() {
		g.deliver(event(g.choice("delta"), g.promptIDs()), 0)
	}
	tokens := g.tokens()
	for i, t := range tokens {
		if i == g.thoughts && !g.pause() {
			return
		}
		members := []string{g.choice("delta", t)}
		if g.running {
			members = append(members, g.usage(i+1))
		}
		g.deliver(event(members...), i+1)
	}
	if g.total {
		g.deliver(event(`"choices":[]`, g.usage(len(tokens))), len(tokens))
	}
	g.deliver("data: [DONE]\n\n", len(tokens))
}

// deliver sends text, and notes that the reply has then come to that many tokens.
func (g generation) deliver(text string, tokens int) {
	g.written.Store(int32(tokens))
	if _, err := io.WriteString(g.w, text); err == nil && http.NewResponseController(g.w).Flush() == nil {
		g.answered.Store(true)
	}
}

// unacknowledged returns how many of the bytes written may not have reached the proxy's socket.
func (g generation) unacknowledged() (bytes int) {
	if raw, err := g.request.Context().Value(socketKey{}).(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { bytes, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }) // fails only if closed
	}
	return bytes
}

// pause is where a fault strikes, after the thought. It reports whether the reply goes on.
func (g generation) pause() bool {
	for g.fault == clientLeaves && g.request.Context().Err() == nil && g.unacknowledged() > 0 {
		time.Sleep(time.Millisecond)
	}
	g.reachPause()
	switch g.fault {
	case backendBreaks:
		panic(http.ErrAbortHandler)
	case backendStalls, clientLeaves:
		<-g.request.Context().Done()
		return false
	}
	return true
}
