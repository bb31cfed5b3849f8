package backend

import (
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages/format"
)

type object = map[string]any

var (
	think = format.Lookup("qwen3")
	// special holds the fake tokenizer's first ids. Any other byte is controlIDs past its value.
	special = []string{"<user>", "<bot>", "<think>", "</think>", "<seed:think>", "</seed:think>", "[THINK]", "[/THINK]"}
)

// A fake is a server of one model, "m". Change it only through swap.
type fake struct {
	dialect, version string
	ending           string    // of a prompt, after <bot>
	markers          [2]string // around an earlier thought; without them it is dropped
	spells           bool      // its tokenizer makes no special token out of text
	replies          map[string]any

	mu    sync.Mutex
	calls map[string]int
}

// A stall is a reply that waits until it is closed.
type stall chan struct{}

func (f *fake) start(t *testing.T) *Server {
	t.Helper()
	f.calls = map[string]int{}
	listener := httptest.NewServer(f)
	base, _ := url.Parse(listener.URL)
	settings := config.Upstream{Base: *base, Dialect: cmp.Or(f.dialect, "vllm"), ConnectTimeout: time.Minute, ReadTimeout: time.Minute, StallTimeout: time.Minute}
	client := upstream.New(settings)
	server := NewServer(client, settings, slog.New(slog.DiscardHandler), new(metrics.Counter))
	t.Cleanup(func() {
		server.Close()
		client.Close()
		listener.Close()
	})
	return server
}

func bind(server *Server, prompt Prompt) *Session {
	s := server.Begin()
	s.Bind("m", prompt)
	return s
}

func (f *fake) swap(change func(*fake)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(f)
}

func (f *fake) callsTo(path string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[path]
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch reply := f.reply(r.URL.Path, gjson.ParseBytes(body)).(type) {
	case int:
		w.WriteHeader(reply)
	case string:
		_, _ = io.WriteString(w, reply)
	case stall:
		select {
		case <-reply:
		case <-r.Context().Done():
		}
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (f *fake) reply(path string, body gjson.Result) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[path]++
	if answer, depends := f.replies[path].(func(gjson.Result) any); depends {
		return answer(body)
	} else if reply, set := f.replies[path]; set {
		return reply
	}
	switch path {
	case "/v1/models":
		return object{"data": []object{{"id": "m"}}}
	case "/version":
		return object{"version": cmp.Or(f.version, "0.35.0")}
	case "/tokenize":
		if body.Get("messages").Exists() {
			return object{"tokens": encode(f.render(body), false)}
		}
		return object{"tokens": encode(body.Get("prompt").Str+body.Get("content").Str, f.spells)}
	case "/detokenize":
		return object{"prompt": decode(idsOf(body.Get("tokens")))}
	case "/props":
		return object{"chat_template": f.markers[0] + f.ending}
	case "/apply-template":
		return object{"prompt": f.render(body)}
	}
	return http.StatusNotFound
}

func (f *fake) render(request gjson.Result) (text string) {
	for message := range request.Get("messages").Values() {
		if message.Get("role").Str != "assistant" {
			text += "<user>"
		} else if text += "<bot>"; f.markers[0] != "" && message.Get("reasoning_content").Exists() {
			text += f.markers[0] + message.Get("reasoning_content").Str + f.markers[1]
		}
		text += message.Get("content").Str
	}
	if request.Get("add_generation_prompt").Raw == "false" {
		return text
	}
	return text + "<bot>" + f.ending
}

func encode(text string, spells bool) (ids []int32) {
	for text != "" {
		id := slices.IndexFunc(special, func(token string) bool { return strings.HasPrefix(text, token) })
		if id < 0 || spells {
			ids, text = append(ids, controlIDs+int32(text[0])), text[1:]
		} else {
			ids, text = append(ids, int32(id)), text[len(special[id]):]
		}
	}
	return ids
}

func decode(ids []int32) (text string) {
	for _, id := range ids {
		switch {
		case id >= controlIDs:
			text += string(id - controlIDs)
		case int(id) < len(special):
			text += special[id]
		}
	}
	return text
}
