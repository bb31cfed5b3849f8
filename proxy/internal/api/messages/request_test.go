package messages

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// plain is a server that takes whatever a translation chooses.
type plain struct{ api.Server }

func (plain) Dialect() *backend.Dialect            { return new(backend.Dialect) }
func (plain) Bind(string, backend.Prompt) []string { return nil }
func (plain) RecallRefusals(uint64)                {}
func (plain) KeepsLateSystem() bool                { return true }

// translate returns the chat request for a body, as no stage has edited it.
func translate(raw string) (gjson.Result, error) {
	body, err := api.CheckBody([]byte(raw), 64)
	if err != nil {
		return gjson.Result{}, err
	}
	r, err := parse(body, plain{}, api.Options{})
	if err != nil {
		return gjson.Result{}, err
	}
	r.Asked.Budget = stages.Budget{}
	r.Send = r.Asked
	sent, err := r.Codec.Encode(&r.Request)
	return gjson.ParseBytes(sent.Write(nil)), err
}

func request(messages string, members ...string) string {
	return "{" + strings.Join(append(members, `"model":"m","messages":[`+messages+"]"), ",") + "}"
}

const (
	hi    = `{"role":"user","content":"Hi"}`
	image = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}`
	calls = `{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"x"},{"type":"redacted_thinking","data":"x"},` +
		`{"type":"text","text":"Wait"},{"type":"tool_use","id":"a","name":"f","input":{"n": 1e400}},{"type":"tool_use","id":"b","name":"g"}]}`
	tool = `"tools":[{"name":"f","description":"F","input_schema":{"type":"object"},"strict":true,"cache_control":{}},{"type":"web_search_20250305","name":"web_search"}]`
)

func TestTranslation(t *testing.T) {
	const chatImage = `{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}`
	for _, test := range []struct{ name, request, path, want string }{
		{"the billing line goes", request(hi, `"system":[{"type":"text","text":"x-anthropic-billing-header: cch=1"},{"type":"text","text":"a"},{"type":"text","text":"b"}]`),
			"messages", `[{"role":"system","content":"a\nb"},` + hi + "]"},
		{"and what follows it stays", request(hi, `"system":"x-anthropic-billing-header: cch=1\na"`), "messages.0.content", `"a"`},
		{"one block is a string", request(`{"role":"user","content":[{"type":"text","text":"Hi","cache_control":{"type":"ephemeral"}}]}`), "messages", "[" + hi + "]"},
		{"a late system message", request(hi + `,{"role":"system","content":"a"}`), "messages.1", `{"role":"system","content":"a"}`},
		{"text stays text", request(`{"role":"user","content":"\"}],\"n\":2 \u0000"}`), "[messages.0.content,n]", `["\"}],\"n\":2 \u0000"]`},
		{"an image", request(`{"role":"user","content":[` + image + `,{"type":"text","text":"Hi"}]}`), "messages.0.content", "[" + chatImage + `,{"type":"text","text":"Hi"}]`},
		{"a document", request(`{"role":"user","content":[{"type":"document","title":"T","source":{"type":"text","data":"D"}}]}`), "messages.0.content", `"T\nD"`},
		{"a turn", request(hi + "," + calls + "," + hi), "messages.1", `{"role":"assistant","content":"Wait","reasoning_content":"Hm","tool_calls":[` +
			`{"id":"a","type":"function","function":{"name":"f","arguments":"{\"n\": 1e400}"}},{"id":"b","type":"function","function":{"name":"g","arguments":"{}"}}]}`},
		{"results come first, and their images after them", request(hi + "," + calls + `,{"role":"user","content":[{"type":"text","text":"Go"},` +
			`{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"1"},` + image + `]},{"type":"tool_result","tool_use_id":"b","content":"no","is_error":true}]}`),
			"messages.[2,3,4,5]", `[{"role":"tool","tool_call_id":"a","content":"1"},{"role":"tool","tool_call_id":"b","content":"Error:\nno"},` +
				`{"role":"user","content":[` + chatImage + `,{"type":"text","text":"Go"}]}]`},
		{"a prefill", request(hi + `,{"role":"assistant","content":"{"}`), "[continue_final_message,add_generation_prompt]", "[true,false]"},
		{"tools", request(hi, tool), "tools", `[{"type":"function","function":{"name":"f","description":"F","parameters":{"type":"object"},"strict":true}}]`},
		{"any tool, once", request(hi, tool, `"tool_choice":{"type":"any","disable_parallel_tool_use":true}`), "[tool_choice,parallel_tool_calls]", `["required",false]`},
		{"one tool", request(hi, tool, `"tool_choice":{"type":"tool","name":"f"}`), "tool_choice.function.name", `"f"`},
		{"no tool", request(hi, tool, `"tool_choice":{"type":"none"}`), "tool_choice", `"none"`},
		{"a choice among none", request(hi, `"tool_choice":{"type":"none"}`), "[tool_choice,tools]", "[]"},
		{"limits", request(hi, `"max_tokens":9,"stop_sequences":["x"],"top_k":2`), "[max_tokens,stop,top_k]", `[9,["x"],2]`},
		{"a schema", request(hi, `"output_config":{"effort":"low","format":{"type":"json_schema","schema":{}}}`), "[reasoning_effort,response_format]",
			`["low",{"type":"json_schema","json_schema":{"name":"output","schema":{}}}]`},
		{"no thinking", request(hi, `"thinking":{"type":"disabled"},"output_config":{"effort":"low"}`), "[chat_template_kwargs.enable_thinking,reasoning_effort]", "[false]"},
		{"the template's own switch wins", request(hi, `"thinking":{"type":"adaptive"},"chat_template_kwargs":{"thinking":false}`), "chat_template_kwargs", `{"thinking":false}`},
		{"hints go", request(hi, `"metadata":{},"context_management":{},"n":2,"echo":true`), "@keys", `["model","messages"]`},
	} {
		sent, err := translate(test.request)
		if got := sent.Get(test.path).Raw; err != nil || got != test.want {
			t.Errorf("%s: got %s, %v; want %s", test.name, got, err, test.want)
		}
	}
}

func TestWhatCannotBeCarriedIsNamed(t *testing.T) {
	user := func(block string) string { return request(hi + `,{"role":"user","content":[` + block + "]}") }
	for raw, member := range map[string]string{
		`{"model":"m"}`:                                                        "messages ",
		request(`"Hi"`):                                                        "messages[0] ",
		request(`{"role":"tool","content":"a"}`):                               "messages[0].role ",
		request(`{"role":"user"}`):                                             "messages[0].content ",
		request(`{"role":"user","content":{"a":1}}`):                           "messages[0].content ",
		user(`{"type":"text","text":"a","text":"b"}`):                          "messages[1].content[0].text ",
		user(`{"type":"container_upload"}`):                                    "messages[1].content[0].type ",
		user(`{"type":"tool_result"}`):                                         "messages[1].content[0].tool_use_id ",
		user(`{"type":"image","source":{"type":"file"}}`):                      "messages[1].content[0].source.type ",
		user(`{"type":"document","source":{"type":"base64"}}`):                 "messages[1].content[0].source ",
		request(hi, `"max_tokens":0`):                                          "max_tokens ",
		request(hi, `"stop_sequences":[1]`):                                    "stop_sequences ",
		request(hi, `"tools":[{"type":"bash_20250124","name":"bash"}]`):        "tools[0].type ",
		request(hi, tool, `"tool_choice":{"type":"tool","name":"web_search"}`): "tools[1].type ",
		request(hi, `"tool_choice":{"type":"any"}`):                            "tool_choice ",
		request(hi, `"output_config":{"format":{"type":"grammar"}}`):           "output_config.format.type ",
	} {
		if _, err := translate(raw); err == nil || !strings.HasPrefix(err.Error(), member) {
			t.Errorf("%s: got %v, want an error about %s", raw, err, member)
		}
	}
}

func TestAPromptThatIsTooLongIsWordedAsAnthropicDoes(t *testing.T) {
	for message, want := range map[string]string{
		"request (5000 tokens) exceeds the available context size (4096 tokens)": "prompt is too long: 5000 tokens > 4096 maximum",
		"length is 4096 tokens, but the prompt contains 90000 characters":        "prompt is too long: length is 4096 tokens, but the prompt contains 90000 characters",
		"Context size has been exceeded.":                                        "prompt is too long: Context size has been exceeded.",
	} {
		if got := tooLong(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzTranslation(f *testing.F) {
	f.Add(request(hi+","+calls+`,{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[`+image+`]}]}`, tool, `"thinking":{"type":"enabled"}`))
	f.Fuzz(func(t *testing.T, raw string) {
		if sent, err := translate(raw); err == nil && (!json.Valid([]byte(sent.Raw)) || !sent.Get("messages").IsArray()) {
			t.Fatalf("sent %s", sent.Raw)
		}
	})
}

func BenchmarkTranslation(b *testing.B) {
	for _, items := range []int{1000, 10000} {
		raw := request(hi+strings.Repeat(","+calls+`,{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"1"}]}`, items/2), tool)
		b.Run(strconv.Itoa(items), func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				if _, err := translate(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
