package backend_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxytest"
)

func delta(members string) string { return `{"choices":[{"delta":{` + members + "}}]}" }

func TestHasParserBeforeAnyReply(t *testing.T) {
	ollama := func(template, modelfile, capability string) *engine {
		show := fmt.Sprintf(`{"template":%q,"modelfile":%q,"capabilities":[%q]}`, template, modelfile, capability)
		return &engine{Dialect: "ollama", Handlers: handlers{"/api/show": proxytest.Reply(http.StatusOK, show)}}
	}
	llamacpp := func(process, field string) *engine {
		props := proxytest.Reply(http.StatusOK, `{"chat_template":"<think>","media_marker":"`+process+`"}`)
		return &engine{Dialect: "llamacpp", Handlers: handlers{"/props": props, chatPath: proxytest.Events(delta(`"` + field + `":"Hm"`))}}
	}
	off := backend.Prompt{Arguments: map[string]string{"enable_thinking": "false"}}
	for name, tc := range map[string]struct {
		engine *engine
		prompt backend.Prompt
		want   bool
	}{
		"Ollama takes markers from the template": {ollama("{{ .Thinking }}", "", "thinking"), backend.Prompt{}, true},
		"or has a parser for the model":          {ollama("{{ .Prompt }}", "FROM x\nPARSER qwen3", "thinking"), backend.Prompt{}, true},
		"which may be for tools alone":           {ollama("{{ .Prompt }}", "FROM x\nPARSER qwen3-coder", "tools"), backend.Prompt{}, false},
		"a capability that nothing backs":        {ollama("<think>", "", "thinking"), backend.Prompt{}, false},
		"llama.cpp splits a trial":               {llamacpp("a", "reasoning_content"), backend.Prompt{}, true},
		"which says nothing of thinking off":     {llamacpp("a", "reasoning_content"), off, false},
		"it leaves the trial in the text":        {llamacpp("a", "content"), backend.Prompt{}, false},
		"its restart could go unseen":            {llamacpp("", "reasoning_content"), backend.Prompt{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := bind(connect(t, tc.engine), tc.prompt).HasParser(); got != tc.want {
				t.Errorf("got %v", got)
			}
		})
	}

	t.Run("Ollama runs none with thinking off", func(t *testing.T) {
		server := connect(t, ollama("{{ .Thinking }}", "", "thinking"))
		bind(server, backend.Prompt{}).SawParser()
		if bind(server, backend.Prompt{Effort: "none"}).HasParser() {
			t.Error("got true")
		}
	})
	t.Run("each process of llama.cpp gets one trial", func(t *testing.T) {
		e := llamacpp("a", "reasoning_content")
		server := connect(t, e)
		for _, next := range []*engine{llamacpp("a", "reasoning_content"), llamacpp("b", "content")} {
			if !bind(server, backend.Prompt{}).HasParser() || len(e.Requests(chatPath)) != 1 {
				t.Errorf("no parser, or %d trials", len(e.Requests(chatPath)))
			}
			e.Set(func() { e.Handlers = next.Handlers })
			server.Doubt()
		}
		if bind(server, backend.Prompt{}).HasParser() {
			t.Error("the parser outlasted its process")
		}
	})
}

func TestAParserThatWasSeenIsForgottenOnDoubt(t *testing.T) {
	server := connect(t, &engine{})
	bind(server, backend.Prompt{}).SawParser()
	before := bind(server, backend.Prompt{}).HasParser()
	server.Doubt()
	if after := bind(server, backend.Prompt{}).HasParser(); !before || after {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestTryGate(t *testing.T) {
	const old, counted = "0.15.1", `{"usage":{"completion_tokens_details":{"reasoning_tokens":0}}}`
	events, hello := proxytest.Events, delta(`"content":"Hello"`)
	takesNoArguments := func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "chat_template_kwargs").Exists() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		events(counted)(w, r)
	}
	for name, tc := range map[string]struct {
		version, ending string
		reply           http.HandlerFunc
		gated, known    bool
	}{
		"a reasoning field":             {old, "", events(delta(`"reasoning":"Hm"`)), true, true},
		"a count":                       {"", "", events(hello, counted), true, true},
		"no count, where one would be":  {"", "", events(hello), false, true},
		"an opener in the text":         {old, "", events(delta(`"content":"<seed:think>"`)), false, true},
		"text after an open prompt":     {old, "<think>", events(hello), false, true},
		"no text after an open prompt":  {old, "<think>", events(delta(`"content":"\n"`)), false, false},
		"a model that did not think":    {old, "", events(hello), false, false},
		"an error in the stream":        {"", "", events(hello, `{"error":{"code":500}}`), false, false},
		"no events":                     {"", "", events(), false, false},
		"template arguments are denied": {"", "", takesNoArguments, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			e := &engine{Version: tc.version, Template: endingIn(tc.ending), Handlers: handlers{chatPath: tc.reply}}
			if gated, known := bind(connect(t, e), backend.Prompt{}).TryGate(); gated != tc.gated || known != tc.known {
				t.Errorf("got %v, %v", gated, known)
			}
		})
	}
}
