package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

// These tests hold for both of the APIs whose replies are lists of blocks.

const (
	blocksStreamed = `"stream":true`
	blocksTools    = `"tools":[{"type":"function","name":"get_weather","input_schema":{}}]`
	writtenCall    = `<tool_call>|{"name":"get_weather","arguments":|{"city":|"Paris"}}|</tool_call>`
	blocksCall     = `call: get_weather {"city":"Paris"}`
)

var (
	blocksRoutes = []string{proxytest.Responses, proxytest.Messages}
	blocksForms  = []string{blocksStreamed, proxytest.Whole}
)

func forBothAPIs(t *testing.T, test func(t *testing.T, route string)) {
	for _, route := range blocksRoutes {
		t.Run(strings.TrimPrefix(route, "/v1/"), func(t *testing.T) { test(t, route) })
	}
}

func wantBlocks(t *testing.T, got proxytest.Blocks, want ...string) {
	t.Helper()
	if !slices.Equal(got.List, want) {
		t.Errorf("got %q, want %q in\n%s", got.List, want, got.Body)
	}
}

func wantBlocksCount(t *testing.T, got proxytest.Blocks, count int, estimated bool) {
	t.Helper()
	if got.Count != count || got.Estimated != estimated {
		t.Errorf("got %d reasoning tokens (estimated: %t), want %d (%t)", got.Count, got.Estimated, count, estimated)
	}
}

func TestBlocksAreSplitAndCounted(t *testing.T) {
	t.Parallel()
	const (
		opens, opened = "<think>|\n|Two| and| two|\n|</think>|\n\n|Four|.", "Two| and| two|\n|</think>|\n\n|Four|."
		off           = `"chat_template_kwargs":{"enable_thinking":false}`
		limit         = `"max_tokens":2,"max_output_tokens":2`
	)
	split := []string{"reasoning: Two and two", "answer: Four."}
	for _, test := range []struct {
		name, script, members string
		opened                bool
		want                  []string
		count                 int
	}{
		{name: "the model opens", script: opens, want: split, count: 5},
		{name: "the prompt opens", script: opened, opened: true, want: split, count: 4},
		{name: "truncated", script: opened, opened: true, members: limit, want: []string{"reasoning: Two and"}, count: 2},
		{name: "truncated in a marker", script: "Two|</thi|nk>", opened: true, members: limit, want: []string{"reasoning: Two</thi"}, count: 2},
		{name: "thinking off", script: "Four|.", opened: true, members: off, want: []string{"answer: Four."}},
		{name: "thinking off, with a call", script: "Four|.|" + writtenCall, opened: true, members: off + "," + blocksTools, want: []string{"answer: Four.", blocksCall}},
		{name: "no reasoning", script: "Four|<think>|.", want: []string{"answer: Four<think>."}},
		{name: "an empty block", script: "<think>|</think>|Four", want: []string{"answer: Four"}},
		{name: "no answer", script: "Two|</think>", opened: true, want: []string{"reasoning: Two"}, count: 1},
		{name: "hidden", script: opens, members: `"include_reasoning":false`, want: split[1:], count: 5},
	} {
		for _, dialect := range []string{"vllm", "llamacpp"} {
			t.Run(test.name+"/"+dialect, func(t *testing.T) {
				engine := (&proxytest.Engine{Dialect: dialect, Opened: test.opened, Escape: true, ToolParser: true}).Start(t)
				p := proxytest.Start(t, engine.URL, "")
				for _, route := range blocksRoutes {
					for _, form := range blocksForms {
						got := p.Blocks(route, proxytest.AskOn(route, test.script, strings.TrimSuffix(form+","+test.members, ",")))
						wantBlocks(t, got, test.want...)
						wantBlocksCount(t, got, test.count, false)
					}
				}
			})
		}
	}
}

// scriptedChat starts a proxy whose backend answers on its chat route with handler.
func scriptedChat(t *testing.T, settings string, handler http.HandlerFunc) *proxytest.Proxy {
	return serve(t, &engine{Handlers: proxytest.OnChat(handler)}, settings)
}

func TestBlocksHideEveryCopy(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "ollama", "openai"} {
		for _, parser := range []bool{false, true} {
			e := (&engine{Dialect: dialect, Opened: true, Parser: parser, ToolParser: true}).Start(t)
			for settings, wish := range map[string]string{"": hide, strings.Replace(enforce, "split: ", "split: {format: think}", 1): `"include_reasoning":true`} {
				p := proxytest.Start(t, e.URL, settings)
				for _, route := range blocksRoutes {
					for _, form := range blocksForms {
						got := p.Blocks(route, proxytest.AskOn(route, "sec|ret|</think>|Four|"+writtenCall, form, wish, blocksTools))
						wantBlocks(t, got, "answer: Four", blocksCall)
						if strings.Contains(got.Body, "secret") || got.Count <= 0 {
							t.Errorf("%s: the reasoning shows, or is not counted, in\n%s", dialect, got.Body)
						}
					}
				}
			}
		}
	}
}

func TestBlocksThatBreakOffGetTheirTextAndAnError(t *testing.T) {
	t.Parallel()
	const chatError = `{"error":{"message":"failed at secret","code":500}}`
	held := []string{"reasoning: secret</th"}
	for _, test := range []struct {
		name, settings string
		ending, want   []string
		message        string
	}{
		{"no ending", "", nil, held, "ended before"},
		{"an error", "", []string{chatError, "[DONE]"}, held, "failed at secret"},
		{"an abort", "", []string{delta("", `"finish_reason":"abort"`), "[DONE]"}, held, "gave up"},
		{"an unreadable event", "", []string{`{"choices":[{"delta":{"content":"`, content("4", stop), "[DONE]"}, held, "could not be understood"},
		{"hidden", enforce, []string{chatError}, nil, "withheld"},
		{"hidden, and the closer may be lost", enforce, []string{`{"content":"</think>`, content("4", stop), "[DONE]"}, nil, "could not be understood"},
	} {
		t.Run(test.name, func(t *testing.T) {
			forBothAPIs(t, func(t *testing.T, route string) {
				p := scriptedChat(t, test.settings, proxytest.Events(append([]string{content("<think>secret</th")}, test.ending...)...))
				got := p.Blocks(route, proxytest.AskOn(route, "", blocksStreamed))
				wantBlocks(t, got, test.want...)
				if !strings.Contains(got.Error.Get("error.message").Str, test.message) || got.Ended || strings.Contains(strings.ToLower(got.Body), "done") {
					t.Errorf("want an error with %q and no ending, got\n%s", test.message, got.Body)
				}
				if test.want == nil && strings.Contains(got.Body, "secret") {
					t.Errorf("the reasoning shows in\n%s", got.Body)
				}
				if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "upstream_error" || line.Get("reasoning_tokens").Int() == 0 {
					t.Errorf("the usage log has %s", line.Raw)
				}
			})
		})
	}
}

func TestBlocksGetHeartbeats(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ route, style, want string }{
		{proxytest.Responses, "comment", ": keep-alive\n\n"},
		{proxytest.Messages, "comment", ": keep-alive\n\n"},
		{proxytest.Responses, "chunk", "event: response.in_progress\n"},
		{proxytest.Messages, "chunk", "event: ping\ndata: {\"type\":\"ping\"}\n\n"},
	} {
		t.Run(test.route+"/"+test.style, func(t *testing.T) {
			heard := make(chan struct{})
			p := scriptedChat(t, "heartbeat: {interval: 5ms, style: "+test.style+"}", func(w http.ResponseWriter, r *http.Request) {
				proxytest.Events(content("<think>Hm"))(w, r)
				select {
				case <-heard:
				case <-r.Context().Done():
				}
			})
			response := p.Send(http.MethodPost, test.route, proxytest.AskOn(test.route, "", blocksStreamed))
			var seen string
			for buffer := make([]byte, 4096); !strings.Contains(seen[max(strings.Index(seen, `"Hm"`), 0):], test.want) || !strings.Contains(seen, `"Hm"`); {
				n, err := response.Body.Read(buffer)
				if seen += string(buffer[:n]); err != nil {
					t.Fatalf("no heartbeat in %q: %v", seen, err)
				}
			}
			close(heard)
			rest := proxytest.Read(response)
			rest.Body = seen + rest.Body
			got := proxytest.ParseBlocks(test.route, rest)
			if wantBlocks(t, got, "reasoning: Hm"); len(got.Faults) > 0 {
				t.Errorf("%q in\n%s", got.Faults, got.Body)
			}
		})
	}
}

func TestBlocksHaveTheirUsageAndAreInTheUsageLog(t *testing.T) {
	t.Parallel()
	const cached = `"prompt_tokens_details":{"cached_tokens":3}`
	for route, want := range map[string][2]string{
		proxytest.Responses: {`[5,3,4,9]`, `["/v1/responses","ok","completed",5,3,4,1,false,"ids"]`},
		proxytest.Messages:  {`[2,3,4]`, `["/v1/messages","ok","end_turn",5,3,4,1,false,"ids"]`},
	} {
		p := scriptedChat(t, "", proxytest.Events(content("<think>", ids(0)), content("a", ids(9)), content("</think>", ids(1)), content("", ids(2), stop), totals(4, cached), "[DONE]"))
		for i, form := range blocksForms {
			got := p.Blocks(route, proxytest.AskOn(route, "", form))
			if usage := got.Final.Get("usage.[input_tokens,input_tokens_details.cached_tokens,cache_read_input_tokens,output_tokens,total_tokens]").Raw; usage != want[0] {
				t.Errorf("%s: the usage is %s, want %s", route, usage, want[0])
			}
			line := p.UsageLines(i + 1)[i]
			const fields = "[route,outcome,finish_reason,prompt_tokens,cached_tokens,completion_tokens,reasoning_tokens,estimated,source]"
			if id := line.Get("response_id").Str; line.Get(fields).Raw != want[1] || id == "" || !strings.Contains(got.Body, id) {
				t.Errorf("%s: the usage log has %s", route, line.Raw)
			}
		}
	}
}

func TestBlocksRequestsUnderEnforcedHiding(t *testing.T) {
	t.Parallel()
	p := serve(t, (&engine{Opened: true, Stores: true}).WithAPIs(), enforce)
	const trailing = `[{"role":"user","content":"Hi"},{"role":"assistant","content":"</think>"}]`
	for _, test := range []struct {
		method, target, body string
		status               int
	}{
		{"POST", proxytest.Responses, `{"model":"m","input":"a"}`, 200},
		{"POST", proxytest.Responses, `{"model":"m","input":"a","previous_response_id":"resp_1"}`, 200},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"function_call_output","call_id":"c","output":"1"}]}`, 200},
		{"POST", proxytest.Responses, `{"model":"m","input":"a","background":true}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":` + trailing + `}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","store":false,"input":` + trailing + `}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"reasoning","summary":[{"type":"summary_text","text":"a"}]}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"item_reference","id":"msg_1"}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"role":"user","role":"assistant","content":"a"}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":"a","reasoning":{"effort":"none","effort":"high"}}`, 400},
		{"POST", proxytest.Messages, `{"model":"m","messages":` + trailing + `}`, 400},
		{"POST", proxytest.Messages, proxytest.Ask("a", `"thinking":{"type":"disabled","type":"adaptive"}`), 400},
		{"POST", proxytest.Messages, proxytest.Ask("a", `"chat_template_kwargs":{"add_generation_prompt":false}`), 400},
		{"POST", proxytest.Messages + "/count_tokens", `{"model":"m","messages":` + trailing + `}`, 200},
		{"GET", "/v1/responses/resp_1", "", 403},
		{"GET", "/v1/responses/resp_1?stream=true&starting_after=0", "", 403},
		{"POST", "/v1/responses/resp_1/cancel", "{}", 403},
	} {
		got := p.Do(test.method, test.target, test.body)
		if got.Status != test.status {
			t.Errorf("%s %s %s: got %d %s, want %d", test.method, test.target, test.body, got.Status, got.Body, test.status)
		}
		if anthropic := strings.HasPrefix(got.Body, `{"type":"error","error":{"type":"invalid_request_error"`); anthropic != (test.target == proxytest.Messages) {
			t.Errorf("%s: the error has the wrong shape: %s", test.target, got.Body)
		}
	}
}

func TestBlocksKeepMarkersThatAreSpecialTokens(t *testing.T) {
	t.Parallel()
	markers := []string{"[THINK]", "[/THINK]"}
	p := serve(t, &engine{Markers: markers, Special: markers}, strings.Replace(enforce, "split: ", "split: {format: mistral}", 1))
	for _, route := range blocksRoutes {
		wantBlocks(t, p.Blocks(route, proxytest.AskOn(route, "[THINK]|Hm|[/THINK]|Four")), "answer: Four")
	}
}

func TestBlocksHaveCallsInAnyShapeThatServersSend(t *testing.T) {
	t.Parallel()
	piece := func(members, name, arguments string) string {
		return delta(`"tool_calls":[{` + members + `"function":{"name":` + quote(name) + `,"arguments":` + quote(arguments) + `}}]`)
	}
	const first, second = `"index":0,"id":"a",`, `"index":1,"id":"b",`
	both := []string{`call: f {"x":1}`, `call: g {"y":2}`}
	for name, test := range map[string]struct{ events, want []string }{
		"alternating":             {[]string{piece(first, "f", `{"x"`), piece(second, "g", `{"y"`), piece(`"index":0,`, "", `:1}`), piece(`"index":1,`, "", `:2}`)}, both},
		"one index":               {[]string{piece(first, "f", `{"x":1}`), piece(`"index":0,"id":"b",`, "g", `{"y":2}`)}, both},
		"one index, no arguments": {[]string{piece(first, "f", ""), piece(`"index":0,"id":"b",`, "g", `{"y":2}`)}, []string{"call: f {}", both[1]}},
		"one index, no id":        {[]string{piece(`"index":0,`, "f", `{"x":1}`), piece(`"index":0,`, "f", `{"x":1}`)}, []string{both[0], both[0]}},
		"no index or id":          {[]string{piece("", "f", `{"x"`), piece("", "", `:1}`), piece("", "g", `{"y":2}`)}, both},
		"a repeated name":         {[]string{piece(first, "f", ""), piece(first, "f", `{"x"`), piece(first, "f", `:1}`)}, both[:1]},
		"a name in pieces":        {[]string{piece(first, "ge", ""), piece(`"index":0,`, "t", `{}`)}, []string{"call: get {}"}},
		"no arguments":            {[]string{piece(first, "f", ""), piece(second, "g", `{"y":2}`)}, []string{"call: f {}", both[1]}},
		"blanks beside them":      {[]string{content("\n\n"), piece(first, "f", `{"x":1}`), content("\n"), piece(second, "g", `{"y":2}`), content("\n")}, both},
		"blanks before text":      {[]string{content("\n"), content("Now"), content(" "), piece(first, "f", `{"x":1}`)}, []string{"answer: \nNow", both[0]}},
		"text within":             {[]string{piece(first, "f", `{"x"`), content("Done."), piece(`"index":0,`, "", `:1}`)}, []string{"answer: Done.", both[0]}},
	} {
		t.Run(name, func(t *testing.T) {
			p := scriptedChat(t, "upstream: {always_stream: true}", proxytest.Events(append(test.events, delta("", `"finish_reason":"tool_calls"`), "[DONE]")...))
			for _, route := range blocksRoutes {
				for _, form := range blocksForms {
					wantBlocks(t, p.Blocks(route, proxytest.AskOn(route, "", form, blocksTools)), test.want...)
				}
			}
		})
	}
}

func TestBlocksHaveTheCallsThatAStageFinds(t *testing.T) {
	t.Parallel()
	const harmony = "<¦channel¦>|analysis|<¦message¦>|Look| up|<¦end¦>|<¦start¦>|assistant|<¦channel¦>|commentary to=functions.get_weather|<¦message¦>|{\"city\":|\"Paris\"}"
	p := serve(t, &engine{Script: script(harmony), Markers: []string{"<|channel|>", "<|end|>", "<|message|>", "<|start|>"}}, core("format: gpt_oss"))
	for _, form := range blocksForms {
		onChat := p.Chat(ask("", form, `"stream_options":`+map[string]string{blocksStreamed: `{"include_usage":true}`, proxytest.Whole: "null"}[form], tools))
		for _, route := range blocksRoutes {
			got := p.Blocks(route, proxytest.AskOn(route, "", form, blocksTools))
			wantBlocks(t, got, "reasoning: Look up", blocksCall)
			wantBlocksCount(t, got, onChat.Count, onChat.Estimated)
		}
	}
}

func TestBlocksKeepABudget(t *testing.T) {
	t.Parallel()
	think := func(request gjson.Result, _ int) []string {
		if request.Get("continue_final_message").Bool() {
			return []string{"Four"}
		}
		return strings.Split("a|b|c|d|e|f|</think>|Late", "|")
	}
	for _, test := range []struct{ route, settings, member string }{
		{proxytest.Responses, "stages: {reasoning_split: , thinking_budget: {max_tokens: 3}, token_count: , usage_injection: }", `"metadata":{}`},
		{proxytest.Responses, "", `"thinking_token_budget":3`},
		{proxytest.Messages, "", `"thinking":{"type":"enabled","budget_tokens":3}`},
	} {
		// A backend that stores gets the request over chat all the same, as that asks for no state.
		p := serve(t, (&engine{Opened: true, Stores: true, Script: think}).WithAPIs(), test.settings)
		for _, form := range blocksForms {
			got := p.Blocks(test.route, proxytest.AskOn(test.route, "", form, test.member))
			wantBlocks(t, got, "reasoning: abc", "answer: Four")
			wantBlocksCount(t, got, 3, false)
		}
	}
}

func TestBlocksErrorsHaveTheirOwnShapes(t *testing.T) {
	t.Parallel()
	const tooLong = `{"error":{"message":"This model's maximum context length is 4096 tokens. However, your request has 5000 input tokens.","code":400}}`
	for _, test := range []struct {
		route  string
		status int
		body   string
		want   string
	}{
		{proxytest.Messages, 400, tooLong, `["invalid_request_error","prompt is too long: 5000 tokens > 4096 maximum"]`},
		{proxytest.Messages, 401, `{"error":"Unauthorized"}`, `["authentication_error","Unauthorized"]`},
		{proxytest.Messages, 429, `{"detail":"slow down"}`, `["rate_limit_error","slow down"]`},
		{proxytest.Messages, 502, `Bad "Gateway"`, `["api_error","Bad \"Gateway\""]`},
		{proxytest.Responses, 400, tooLong, `["invalid_request_error",` + quote(gjson.Get(tooLong, "error.message").Str) + `,"context_length_exceeded"]`},
		{proxytest.Responses, 404, `{"error":{"message":"gone","code":"model_not_found"}}`, `["invalid_request_error","gone","model_not_found"]`},
		{proxytest.Responses, 404, `{"object":"error","message":"no such model"}`, `["invalid_request_error","no such model","invalid_request_error"]`},
	} {
		p := scriptedChat(t, "", proxytest.Reply(test.status, test.body))
		for _, form := range blocksForms {
			got := p.Blocks(test.route, proxytest.AskOn(test.route, "", form, `"max_tokens":9`))
			if said := got.Error.Get("error.[type,message,code]").Raw; got.Status != test.status || said != test.want {
				t.Errorf("%s: got %d %s, want %d %s", test.route, got.Status, said, test.status, test.want)
			}
		}
	}
}

// The writers differ in their words for how a reply ended.
var endings = map[string]string{
	"stop": "stop", "end_turn": "stop", "stop_sequence": "stop", "completed": "stop", "tool_calls": "stop", "tool_use": "stop",
	"length": "length", "max_tokens": "length", "incomplete": "length",
}

func TestAnyReplyIsTheSameThroughAllThreeWriters(t *testing.T) {
	t.Parallel()
	pieces := []string{"<think>", "</think>", "</th", "ink>", "<", "\n", "\n\n", " ", "Two", "four", "é", `"`, `\`, "🦩", "END", writtenCall}
	for _, dialect := range []string{"vllm", "sglang", "dynamo"} {
		for _, opened := range []bool{false, true} {
			e := (&engine{Dialect: dialect, Opened: opened, ToolParser: true, Lenient: true}).Start(t)
			for piece := range strings.SplitSeq(strings.Join(pieces, "|"), "|") {
				e.ID(piece)
			}
			p := proxytest.Start(t, e.URL, core("format: think, start: "+map[bool]string{true: "inside", false: "outside"}[opened]))
			rapid.Check(t, func(t *rapid.T) {
				text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "tokens"), "|")
				steps := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 4).Draw(t, "steps")
				e.Set(func() { e.Steps, e.Escape = steps, len(steps)%2 == 0 })
				form, limit := rapid.SampledFrom(forms).Draw(t, "form"), rapid.IntRange(1, 40).Draw(t, "limit")
				members := []string{form, fmt.Sprintf(`"max_tokens":%d,"max_output_tokens":%[1]d`, limit), rapid.SampledFrom([]string{hide, `"stop":["END"]`, `"seed":1`}).Draw(t, "member")}

				c := p.Chat(ask(text, append(members, tools)...))
				var calls []string
				for _, call := range c.Calls {
					calls = append(calls, call.Name+" "+call.Arguments)
				}
				// Whitespace that stands alone beside a call is no block.
				answer := func(text string) string {
					if len(c.Calls) > 0 {
						return strings.Join(strings.Fields(text), "")
					}
					return text
				}
				want := fmt.Sprintf("%q %q %q %s %d %d %d %t", c.Reasoning, answer(c.Content), calls, endings[c.Finish],
					c.Usage.Get("prompt_tokens").Int(), c.Usage.Get("completion_tokens").Int(), c.Count, c.Estimated)
				for _, route := range blocksRoutes {
					b := p.Blocks(route, proxytest.AskOn(route, text, append(members, blocksTools)...))
					said, calls := map[string]string{}, []string(nil)
					for _, entry := range b.List {
						if kind, text, _ := strings.Cut(entry, ": "); kind != "call" {
							said[kind] += text
						} else if name, input, _ := strings.Cut(text, " "); gjson.Get(input, "INVALID_JSON").Exists() {
							calls = append(calls, name+" "+gjson.Get(input, "INVALID_JSON").Str)
						} else {
							calls = append(calls, text)
						}
					}
					got := fmt.Sprintf("%q %q %q %s %d %d %d %t", said["reasoning"], answer(said["answer"]), calls, endings[b.Final.Get("[status,stop_reason,delta.stop_reason].0").Str],
						b.Final.Get("usage.input_tokens").Int(), b.Final.Get("usage.output_tokens").Int(), b.Count, b.Estimated)
					if got != want {
						t.Fatalf("%s %s gives %s, and chat %s\n%s\n%s", dialect, route, got, want, b.Body, c.Body)
					}
				}
			})
		}
	}
}

func TestBlocksWithoutAFinishReasonAreNotCalledCompleteInMidCall(t *testing.T) {
	t.Parallel()
	forBothAPIs(t, func(t *testing.T, route string) {
		for event, want := range map[string]string{
			content("4"): "stop",
			delta(`"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{"}}]`): "length",
			delta(""): "",
		} {
			got := scriptedChat(t, "", proxytest.Events(event, "[DONE]")).Blocks(route, proxytest.AskOn(route, "", blocksStreamed))
			if ending := endings[got.Final.Get("[status,delta.stop_reason].0").Str]; ending != want || got.Error.Exists() != (want == "") {
				t.Errorf("want the ending %q in\n%s", want, got.Body)
			}
		}
	})
}
