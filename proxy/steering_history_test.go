package proxy_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// tokenizeRunes and detokenizeRunes take each character for a token.
func tokenizeRunes(show func(message gjson.Result) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := readJSON(r)
		text := body.Get("prompt").Str
		for message := range body.Get("messages").Values() {
			text += "turn:" + show(message)
		}
		writeRunes(w, text)
	}
}

func readJSON(r *http.Request) gjson.Result {
	content, _ := io.ReadAll(r.Body)
	return gjson.ParseBytes(content)
}

func writeRunes(w http.ResponseWriter, text string) {
	_ = json.NewEncoder(w).Encode(map[string]any{"tokens": []rune(text)})
}

func detokenizeRunes(w http.ResponseWriter, r *http.Request) {
	var request struct{ Tokens []rune }
	_ = json.NewDecoder(r.Body).Decode(&request)
	_ = json.NewEncoder(w).Encode(map[string]string{"prompt": string(request.Tokens)})
}

// withTemplate returns a vLLM whose template shows what show picks of each message.
func withTemplate(show func(message gjson.Result) string) *proxytest.Engine {
	return &proxytest.Engine{Handlers: map[string]http.HandlerFunc{"/tokenize": tokenizeRunes(show), "/detokenize": detokenizeRunes}}
}

func TestHistoryReachesTheTemplateOnce(t *testing.T) {
	const (
		inField  = `{"role":"assistant","content":"b","reasoning":"a"}`
		inLegacy = `{"role":"assistant","content":"b","reasoning_content":"a"}`
		inline   = `{"role":"assistant","content":"<think>\na\n</think>\n\nb"}`
		twice    = `{"role":"assistant","content":"<think>a</think>b","reasoning":"a","reasoning_content":"a"}`
	)
	reads := func(key string) *proxytest.Engine {
		return withTemplate(func(message gjson.Result) string { return message.Get(key).Str })
	}
	for name, tc := range map[string]struct {
		engine *proxytest.Engine
		want   string
	}{
		"a template that reads the field":   {reads("reasoning"), inField},
		"a template that reads the content": {reads("content"), inline},
		"a template that reads neither":     {reads("role"), inField},
		"a vllm that drops both fields":     {&proxytest.Engine{Version: "0.10.2"}, inline},
		"llamacpp":                          {&proxytest.Engine{Dialect: "llamacpp"}, inLegacy},
		"ollama":                            {&proxytest.Engine{Dialect: "ollama"}, inField},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, tc.engine, "stages: {reasoning_split: {format: think}, history: }")
			for _, turn := range []string{inField, inLegacy, inline, twice} {
				p.Chat(`{"model":"m","messages":[` + turn + `,{"role":"user","content":"c"}]}`)
				checkSent(t, tc.engine.LastChat(), map[string]string{"messages.0": tc.want})
			}
		})
	}
}

func TestHistoryShapes(t *testing.T) {
	const user = `{"role":"user","content":"<think>q</think>r"}`
	for name, tc := range map[string]struct {
		engine         *proxytest.Engine
		messages, want string // "" for unchanged
	}{
		"parts": {&proxytest.Engine{},
			`{"role":"assistant","content":[{"type":"text","text":"<think>a</think>b"}],"x":1},` + user,
			`{"role":"assistant","content":[{"type":"text","text":"b"}],"x":1,"reasoning":"a"},` + user},
		"a call without content": {&proxytest.Engine{Version: "0.10.2"},
			`{"role":"assistant","content":null,"reasoning":"a","tool_calls":[]},` + user,
			`{"role":"assistant","content":"<think>\na\n</think>\n\n","tool_calls":[]},` + user},
		"no text part": {&proxytest.Engine{Version: "0.10.2"},
			`{"role":"assistant","content":[],"reasoning":"a"},` + user,
			`{"role":"assistant","content":[{"type":"text","text":"<think>\na\n</think>\n\n"}]},` + user},
		"the prompt had the opener": {&proxytest.Engine{Opened: true},
			`{"role":"assistant","content":"a</think>b"},` + user, `{"role":"assistant","content":"b","reasoning":"a"},` + user},
		"a block that differs from the field": {&proxytest.Engine{},
			`{"role":"assistant","content":"<think>c</think>b","reasoning":"a"},` + user, `{"role":"assistant","content":"b","reasoning":"a\nc"},` + user},
		"a field that abridges the block": {&proxytest.Engine{},
			`{"role":"assistant","content":"<think>a c</think>b","reasoning":"a"},` + user, `{"role":"assistant","content":"b","reasoning":"a c"},` + user},
		"a quoted closer":     {engine: &proxytest.Engine{}, messages: `{"role":"assistant", "content":"a</think>b"}, ` + user},
		"a continued message": {engine: &proxytest.Engine{Dialect: "llamacpp"}, messages: user + `,{"role":"assistant","content":"<think>a"}`},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.want == "" {
				tc.want = tc.messages
			}
			serve(t, tc.engine, steering("history: ")).Chat(`{"model":"m","messages":[` + tc.messages + `]}`)
			checkSent(t, tc.engine.LastChat(), map[string]string{"messages": "[" + tc.want + "]"})
		})
	}
}

func TestHistoryRefusesARepeatedKey(t *testing.T) {
	p := serve(t, &proxytest.Engine{}, steering("history: "))
	got := p.Chat(`{"model":"m","messages":[{"role":"assistant","reasoning":"a","reasoning":"b"},{"role":"user","content":"c"}]}`)
	if got.Status != 400 || !strings.Contains(got.Body, "messages.reasoning appears more than once") {
		t.Errorf("got %d: %s", got.Status, got.Body)
	}
}

func TestHistoryLeavesAQuotedCloserInTheAnswer(t *testing.T) {
	e := &proxytest.Engine{Opened: true}
	serve(t, e, steering("history: ")).Chat(`{"model":"m","messages":[` +
		`{"role":"assistant","reasoning_content":"plan","content":"Close it with </think> and go on."},{"role":"user","content":"4"}]}`)
	if sent := e.LastChat().Get("messages.0.content").Str; !strings.HasSuffix(sent, "Close it with </think> and go on.") {
		t.Errorf("the backend got %q", sent)
	}
}
