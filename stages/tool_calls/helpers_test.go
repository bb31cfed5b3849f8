package toolcalls_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"thinkwire/proxytest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	)
}

const chat = "/v1/chat/completions"

var routes = []string{chat, proxytest.Responses, proxytest.Messages}

// writeTool is the function that most tests offer.
const writeTool = `[{"name":"write","parameters":{"type":"object","properties":{"path":{"type":"string"},"mode":{"type":"integer"}}}}]`

// settings names the stages, with those options for tool_calls.
func settings(options string) string {
	return "stages: {reasoning_split: , tool_calls: {" + options + "}, token_count: , usage_injection: , include_reasoning: }\n"
}

// serve starts a proxy before an engine that generates the tokens in a request's last message.
func serve(t *testing.T, e *proxytest.Engine, settings string) *proxytest.Proxy {
	e.Script = func(request gjson.Result, _ int) (tokens []string) {
		message := request.Get("messages.@reverse.0.content")
		for token := range gjson.Parse(cmp.Or(message.Str, message.Get("0.text").Str)).Values() {
			tokens = append(tokens, token.Str)
		}
		return tokens
	}
	return proxytest.Start(t, e.Start(t).URL, settings)
}

// A request is the same on every route.
type request struct {
	tokens    []string
	functions string // a JSON list; writeTool by default
	members   []string
	limit     int
}

func bars(script string, members ...string) request {
	return request{tokens: strings.Split(script, "|"), members: members}
}

func (r request) on(route string, stream bool) string {
	var tools []string
	for f := range gjson.Parse(cmp.Or(r.functions, writeTool)).Values() {
		tools = append(tools, map[string]string{
			chat:                `{"type":"function","function":` + f.Raw + "}",
			proxytest.Responses: `{"type":"function",` + f.Raw[1:],
			proxytest.Messages:  `{"name":` + f.Get("name").Raw + `,"input_schema":` + cmp.Or(f.Get("parameters").Raw, "{}") + "}",
		}[route])
	}
	members := append([]string{fmt.Sprintf(`"stream":%t,"tools":[%s]`, stream, strings.Join(tools, ","))}, r.members...)
	if r.limit > 0 {
		members = append(members, fmt.Sprintf(`%q:%d`, cmp.Or(map[string]string{proxytest.Responses: "max_output_tokens"}[route], "max_tokens"), r.limit))
	}
	script, _ := json.Marshal(r.tokens)
	if route == chat {
		return proxytest.Ask(string(script), members...)
	}
	return proxytest.AskOn(route, string(script), members...)
}

// A result is a reply in the words of chat.
type result struct {
	reasoning, answer string
	calls             []string // each a name, a space and the arguments
	finish            string
}

func (r result) equals(other result) bool {
	parsed := func(r result) (values []any) {
		for _, call := range r.calls {
			name, arguments, _ := strings.Cut(call, " ")
			var value any = arguments
			_ = json.Unmarshal([]byte(arguments), &value)
			values = append(values, name, value)
		}
		return append(values, strings.TrimSpace(r.reasoning), strings.TrimSpace(r.answer), r.finish)
	}
	return reflect.DeepEqual(parsed(r), parsed(other))
}

func (r request) send(t *testing.T, p *proxytest.Proxy, route string, stream bool) (got result, body string) {
	t.Helper()
	if route == chat {
		reply := p.Chat(r.on(route, stream))
		for _, call := range reply.Calls {
			got.calls = append(got.calls, call.Name+" "+call.Arguments)
		}
		got.reasoning, got.answer, got.finish = reply.Reasoning, reply.Content, reply.Finish
		return got, reply.Body
	}
	reply := p.Blocks(route, r.on(route, stream))
	for _, block := range reply.List {
		switch kind, text, _ := strings.Cut(block, ": "); kind {
		case "reasoning":
			got.reasoning += text
		case "answer":
			got.answer += text
		default:
			got.calls = append(got.calls, text)
		}
	}
	reason := cmp.Or(reply.Final.Get("status").Str, reply.Final.Get("stop_reason").Str, reply.Final.Get("delta.stop_reason").Str)
	got.finish = map[string]string{
		"completed": "stop", "incomplete": "length", "end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "tool_use": "tool_calls",
	}[reason]
	if reason == "completed" && got.calls != nil {
		got.finish = "tool_calls"
	}
	return got, reply.Body
}

// expect makes the request on every route, streamed and whole.
func (r request) expect(t *testing.T, p *proxytest.Proxy, want result) {
	t.Helper()
	for _, route := range routes {
		for _, stream := range []bool{true, false} {
			if got, body := r.send(t, p, route, stream); !got.equals(want) {
				t.Errorf("%q on %s:\ngot  %q\nwant %q in\n%.2000s", r.tokens, route, got, want, body)
				return
			}
		}
	}
}

func metrics(p *proxytest.Proxy) string { return p.Do(http.MethodGet, "/thinkwire/metrics", "").Body }
