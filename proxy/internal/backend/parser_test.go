package backend

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

func delta(members string) string { return `data: {"choices":[{"delta":{` + members + "}}]}\n\n" }

func TestHasParserBeforeAnyReply(t *testing.T) {
	ollama := func(template, modelfile string, capabilities ...string) *fake {
		show := object{"template": template, "modelfile": modelfile, "capabilities": capabilities}
		return &fake{dialect: "ollama", replies: map[string]any{"/api/show": show}}
	}
	llamacpp := func(process, field string) *fake {
		props := object{"chat_template": "<think>", "media_marker": process}
		return &fake{dialect: "llamacpp", replies: map[string]any{"/props": props, chatPath: delta(`"` + field + `":"Hm"`)}}
	}
	off := Prompt{Arguments: map[string]string{"enable_thinking": "false"}}
	for name, tc := range map[string]struct {
		fake   *fake
		prompt Prompt
		want   bool
	}{
		"Ollama takes markers from the template": {ollama("{{ .Thinking }}", "", "thinking"), Prompt{}, true},
		"or has a parser for the model":          {ollama("{{ .Prompt }}", "FROM x\nPARSER qwen3", "thinking"), Prompt{}, true},
		"which may be for tools alone":           {ollama("{{ .Prompt }}", "FROM x\nPARSER qwen3-coder", "tools"), Prompt{}, false},
		"a capability that nothing backs":        {ollama("<think>", "", "thinking"), Prompt{}, false},
		"llama.cpp splits a trial":               {llamacpp("a", "reasoning_content"), Prompt{}, true},
		"which says nothing of thinking off":     {llamacpp("a", "reasoning_content"), off, false},
		"it leaves the trial in the text":        {llamacpp("a", "content"), Prompt{}, false},
		"its restart could go unseen":            {llamacpp("", "reasoning_content"), Prompt{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := bind(tc.fake.start(t), tc.prompt).HasParser(); got != tc.want {
				t.Errorf("got %v", got)
			}
		})
	}

	t.Run("Ollama runs none with thinking off", func(t *testing.T) {
		server := ollama("{{ .Thinking }}", "", "thinking").start(t)
		bind(server, Prompt{}).SawParser()
		if bind(server, Prompt{Effort: "none"}).HasParser() {
			t.Error("got true")
		}
	})
	t.Run("each process of llama.cpp gets one trial", func(t *testing.T) {
		f := llamacpp("a", "reasoning_content")
		server := f.start(t)
		for _, next := range []*fake{llamacpp("a", "reasoning_content"), llamacpp("b", "content")} {
			if !bind(server, Prompt{}).HasParser() || f.callsTo(chatPath) != 1 {
				t.Errorf("no parser, or %d trials", f.callsTo(chatPath))
			}
			f.swap(func(f *fake) { f.replies = next.replies })
			server.Doubt()
		}
		if bind(server, Prompt{}).HasParser() {
			t.Error("the parser outlasted its process")
		}
	})
}

func TestAParserThatWasSeenIsForgottenOnDoubt(t *testing.T) {
	server := (&fake{}).start(t)
	bind(server, Prompt{}).SawParser()
	before := bind(server, Prompt{}).HasParser()
	server.Doubt()
	if after := bind(server, Prompt{}).HasParser(); !before || after {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestTryGate(t *testing.T) {
	const old, counted = "0.15.1", `data: {"usage":{"completion_tokens_details":{"reasoning_tokens":0}}}` + "\n\n"
	hello := delta(`"content":"Hello"`)
	takesNoArguments := func(request gjson.Result) any {
		if request.Get("chat_template_kwargs").Exists() {
			return http.StatusBadRequest
		}
		return counted
	}
	for name, tc := range map[string]struct {
		version, ending string
		reply           any
		gated, known    bool
	}{
		"a reasoning field":             {old, "", delta(`"reasoning":"Hm"`), true, true},
		"a count":                       {"", "", hello + counted, true, true},
		"no count, where one would be":  {"", "", hello, false, true},
		"an opener in the text":         {old, "", delta(`"content":"<seed:think>"`), false, true},
		"text after an open prompt":     {old, "<think>", hello, false, true},
		"no text after an open prompt":  {old, "<think>", delta(`"content":"\n"`), false, false},
		"a model that did not think":    {old, "", hello, false, false},
		"an error in the stream":        {"", "", hello + `data: {"error":{"code":500}}` + "\n\n", false, false},
		"no events":                     {"", "", "", false, false},
		"template arguments are denied": {"", "", takesNoArguments, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fake{version: tc.version, ending: tc.ending, replies: map[string]any{chatPath: tc.reply}}
			if gated, known := bind(f.start(t), Prompt{}).TryGate(); gated != tc.gated || known != tc.known {
				t.Errorf("got %v, %v", gated, known)
			}
		})
	}
}
