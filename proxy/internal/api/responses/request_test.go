package responses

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

// plain is a server that stores nothing, and takes whatever a translation chooses.
type plain struct{ api.Server }

func (plain) Dialect() *backend.Dialect            { return new(backend.Dialect) }
func (plain) Bind(string, backend.Prompt) []string { return nil }
func (plain) RecallRefusals(uint64)                {}
func (plain) SetPrompt(backend.Prompt)             {}
func (plain) KeepsLateSystem() bool                { return true }

func parseFor(route, raw string) (*api.Request, error) {
	body, err := api.CheckBody([]byte(raw), 64)
	if err != nil {
		return nil, err
	}
	r, err := parse(body, plain{}, api.Options{ID: "1", Nesting: 64, ReplyBody: 1 << 20, Responses: route})
	r.Send = r.Asked
	return r, err
}

// chatRequest returns the translation of a body, as no stage has edited it.
func chatRequest(raw string) (gjson.Result, error) {
	r, err := parseFor("chat", raw)
	if err != nil {
		return gjson.Result{}, err
	}
	r.Asked.Budget, r.Send.Budget = stages.Budget{}, stages.Budget{}
	sent, err := r.Codec.Encode(&r.Request)
	return gjson.ParseBytes(sent.Write(nil)), err
}

func request(items string, members ...string) string {
	return "{" + strings.Join(append(members, `"model":"m","input":[`+items+"]"), ",") + "}"
}

const (
	hi   = `{"role":"user","content":"Hi"}`
	turn = `{"type":"reasoning","summary":[{"type":"summary_text","text":"short"}],"content":[{"type":"reasoning_text","text":"Hm"}]},` +
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Wait"}]},` +
		`{"type":"function_call","call_id":"a","namespace":"notes","name":"find","arguments":"{\"q\":1}"},` +
		`{"type":"custom_tool_call","call_id":"b","name":"patch","input":"a\"b"},` +
		`{"type":"function_call_output","call_id":"a","output":"1"},{"type":"custom_tool_call_output","call_id":"b","output":[{"type":"input_text","text":"2"}]}`
	tools = `"tools":[{"type":"function","name":"f","parameters":{}},{"type":"web_search"},` +
		`{"type":"custom","name":"patch","description":"P","format":{"type":"grammar","syntax":"lark","definition":"start: X"}},` +
		`{"type":"namespace","name":"notes","description":"N","tools":[{"type":"function","name":"find","description":"F"}]},` +
		`{"type":"tool_search","execution":"client"}]`
)

func TestTranslation(t *testing.T) {
	for _, test := range []struct{ name, request, path, want string }{
		{"a string", `{"model":"m","input":"Hi"}`, "messages", "[" + hi + "]"},
		{"one system message", request(`{"role":"developer","content":"b"},`+hi+`,{"role":"developer","content":"c"}`, `"instructions":"a"`),
			"messages", `[{"role":"system","content":"a\nb"},` + hi + `,{"role":"system","content":"c"}]`},
		{"a turn is one message", request(hi + "," + turn), "messages.[1,2.content,3.content]", `[{"role":"assistant","content":"Wait","reasoning_content":"Hm","tool_calls":[` +
			`{"id":"a","type":"function","function":{"name":"notes__find","arguments":"{\"q\":1}"}},` +
			`{"id":"b","type":"function","function":{"name":"patch","arguments":"{\"input\":\"a\\\"b\"}"}}]},"1","2"]`},
		{"a summary alone", request(hi + `,{"type":"reasoning","summary":[{"type":"summary_text","text":"s"}],"content":null},` + hi), "messages.1.reasoning_content", `"s"`},
		{"an image", request(`{"role":"user","content":[{"type":"input_image","image_url":"data:,","detail":"original"}]}`), "messages.0.content", `[{"type":"image_url","image_url":{"url":"data:,"}}]`},
		{"an unfinished message", request(hi + `,{"role":"assistant","content":"a","status":"incomplete"}`), "continue_final_message", "true"},
		{"tools", request(hi, tools), "tools.#.function.[name,description]",
			`[["f",""],["patch","P\n\nThe input must follow this lark grammar:\nstart: X"],["notes__find","N\n\nF"],["tool_search",""]]`},
		{"tools in the input", request(`{"type":"additional_tools","tools":[{"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec"}]}]},` + hi +
			`,{"type":"tool_search_call","call_id":"a","arguments":{"q":1}},{"type":"tool_search_output","call_id":"a","tools":[{"type":"function","name":"g"}]}`),
			"[tools.#.function.name,messages.1.tool_calls.0.function.arguments,messages.2.content]", `[["exec","g"],"{\"q\":1}","These tools can be called: g"]`},
		{"one tool", request(hi, tools, `"tool_choice":{"type":"custom","name":"patch"},"parallel_tool_calls":false`), "[tool_choice.function.name,parallel_tool_calls]", `["patch",false]`},
		{"some tools", request(hi, tools, `"tool_choice":{"type":"allowed_tools","mode":"required","tools":[{"type":"function","name":"f"}]}`), "[tools.#.function.name,tool_choice]", `[["f"],"required"]`},
		{"a schema", request(hi, `"text":{"verbosity":"low","format":{"type":"json_schema","name":"n","strict":true,"schema":{}}}`), "response_format.json_schema", `{"name":"n","schema":{},"strict":true}`},
		{"limits", request(hi, `"max_output_tokens":9,"reasoning":{"effort":"high","summary":"auto"},"top_logprobs":2`), "[max_tokens,reasoning_effort,logprobs,top_logprobs]", `[9,"high",true,2]`},
		{"hints go", request(hi, `"store":true,"include":["reasoning.encrypted_content"],"prompt_cache_key":"k","tool_choice":"auto","tools":[{"type":"web_search"}]`), "@keys", `["model","messages"]`},
	} {
		sent, err := chatRequest(test.request)
		if got := sent.Get(test.path).Raw; err != nil || got != test.want {
			t.Errorf("%s: got %s, %v; want %s", test.name, got, err, test.want)
		}
	}
}

func TestWhatCannotBeCarriedIsNamed(t *testing.T) {
	for raw, member := range map[string]string{
		`{"model":"m"}`:                                                             "input",
		request(`{"type":"web_search_call"}`):                                       "input[0].type",
		request(`{"type":"function_call"}`):                                         "input[0].call_id",
		request(`{"role":"critic","content":""}`):                                   "input[0].role",
		request(`{"role":"user","content":[{"type":"input_file"}]}`):                "input[0].content[0].type",
		request(`{"role":"user","content":[{"type":"input_image","file_id":"f"}]}`): "input[0].content[0].image_url",
		request(hi, `"tools":[{"type":"local_shell"}]`):                             "tools[0].type",
		request(hi, `"tools":[{"type":"web_search"}],"tool_choice":"required"`):     "tool_choice",
		request(hi, `"tool_choice":"sometimes"`):                                    "tool_choice",
		request(hi, `"previous_response_id":"r"`):                                   "previous_response_id",
		request(hi, `"tools":[{"type":"function","name":"a__b"},{"type":"namespace","name":"a","tools":[{"type":"function","name":"b"}]}]`): "tools[1].tools[0].name",
	} {
		if _, err := chatRequest(raw); err == nil || gjson.GetBytes(errorBody(api.AsFailure(err)), "error.param").Str != member {
			t.Errorf("%s: got %v, want an error about %s", raw, err, member)
		}
	}
}

func FuzzTranslation(f *testing.F) {
	f.Add(request(hi+","+turn, tools, `"text":{"format":{"type":"json_object"}}`))
	f.Fuzz(func(t *testing.T, raw string) {
		if sent, err := chatRequest(raw); err == nil && (!json.Valid([]byte(sent.Raw)) || !sent.Get("messages").IsArray()) {
			t.Fatalf("sent %s", sent.Raw)
		}
	})
}

func BenchmarkTranslation(b *testing.B) {
	for _, items := range []int{1000, 10000} {
		raw := request(hi+strings.Repeat(","+turn, items/6), tools)
		b.Run(strconv.Itoa(items), func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				if _, err := chatRequest(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
