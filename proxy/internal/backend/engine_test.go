package backend_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/proxytest"
	"thinkwire/stages/format"
)

type (
	engine   = proxytest.Engine
	handlers = map[string]http.HandlerFunc
)

const chatPath = "/v1/chat/completions"

var think = format.Lookup("qwen3")

// vocabulary is laid out as Mistral's is: the control tokens first, then the bytes.
func vocabulary() []string {
	tokens := []string{"<user>", "<bot>", "<think>", "</think>", "<seed:think>", "</seed:think>", "[THINK]", "[/THINK]"}
	for id := len(tokens); id < backend.ControlIDs; id++ {
		tokens = append(tokens, fmt.Sprintf("<unused_%d>", id))
	}
	for char := range rune(128) {
		tokens = append(tokens, string(char))
	}
	return tokens
}

// encode returns the ids that every engine of these tests gives text.
func encode(text string) (ids []int32) {
	for _, id := range (&engine{Vocabulary: vocabulary()}).Tokenize(text) {
		ids = append(ids, int32(id))
	}
	return ids
}

// A template is a chat template that shows the messages.
type template struct {
	ending         string // of a prompt, after <bot>
	opener, closer string // around an earlier thought; without them it is dropped
}

func (m template) render(request gjson.Result) (text string) {
	for message := range request.Get("messages").Values() {
		if message.Get("role").Str != "assistant" {
			text += "<user>"
		} else if text += "<bot>"; m.opener != "" && message.Get("reasoning_content").Exists() {
			text += m.opener + message.Get("reasoning_content").Str + m.closer
		}
		text += message.Get("content").Str
	}
	if request.Get("add_generation_prompt").Raw == "false" {
		return text
	}
	return text + "<bot>" + m.ending
}

// endingIn returns the template whose prompts end so.
func endingIn(ending string) func(gjson.Result) string { return template{ending: ending}.render }

// connect starts an engine, and returns the proxy's view of it.
func connect(t *testing.T, e *engine) *backend.Server {
	t.Helper()
	if e.Vocabulary == nil {
		e.Vocabulary = vocabulary()
	}
	if e.Template == nil {
		e.Template = template{}.render
	}
	base, err := url.Parse(e.Start(t).URL)
	if err != nil {
		t.Fatal(err)
	}
	settings := config.Upstream{Base: *base, Dialect: cmp.Or(e.Dialect, "vllm"), ConnectTimeout: time.Minute, ReadTimeout: time.Minute, StallTimeout: time.Minute}
	client := upstream.New(settings)
	server := backend.NewServer(client, settings, slog.New(slog.DiscardHandler), new(metrics.Counter))
	t.Cleanup(func() {
		server.Close()
		client.Close()
	})
	return server
}

func bind(server *backend.Server, prompt backend.Prompt) *backend.Session {
	s := server.Begin()
	s.Bind("m", prompt)
	return s
}

func status(code int) http.HandlerFunc { return proxytest.Reply(code, "") }

// stall answers nothing for as long as the caller waits.
func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
