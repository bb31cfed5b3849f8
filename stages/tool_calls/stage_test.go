package toolcalls_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
	"thinkwire/stages/toolformat"
)

const (
	written = `<tool_call>|{"name":"write",|"arguments":{"path":|"/srv/|app"}}|</tool_call>`
	read    = `write {"path":"/srv/app"}`
)

var oneCall = result{reasoning: "Hm", calls: []string{read}, finish: "tool_calls"}

// flagless is a vLLM that was started with no parser.
func flagless(format string) *proxytest.Engine {
	return &proxytest.Engine{Opened: true, RefusesTools: true, CallFormat: format}
}

func TestTrapsOfEachFamilyWithNoSettings(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"hermes", "deepseek_v31", "qwen3_coder", "glm47", "deepseek_v32", "gemma4", "lfm2", "minimax_m3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, p, random := toolformat.Lookup(name), serve(t, flagless(name), ""), rand.New(rand.NewPCG(3, 4))
			call := f.Render(toolformat.Call{Name: "write", Arguments: []byte(`{"path":"/srv/app"}`)})
			play := func(text string, want result) { request{tokens: cutUp(text, random)}.expect(t, p, want) }

			play("Hm</think>\n\nLook.\n"+call, result{"Hm", "Look.", []string{read}, "tool_calls"})
			const markers = `{"path":"a </parameter> </tool_call> </arg_value> </think> b","mode":7}`
			play("Hm</think>"+f.Render(toolformat.Call{Name: "write", Arguments: []byte(markers)}), result{"Hm", "", []string{"write " + markers}, "tool_calls"})
			fenced := "So:\n```\n" + call + "\n```\nDone."
			play("Hm</think>"+fenced, result{"Hm", fenced, nil, "stop"})
			play("Hm "+call+" No.</think>Four", result{"Hm " + call + " No.", "Four", nil, "stop"})
			play("Hm\n"+call, oneCall)

			before, after, _ := strings.Cut(call, "/srv/")
			request{tokens: []string{"Hm</think>", before + "/", "srv/" + after}, limit: 2}.expect(t, p, result{"Hm", "", nil, "length"})
		})
	}
}

func TestToolsStayInThePromptOfAServerThatRefusesThem(t *testing.T) {
	t.Parallel()
	e := flagless("hermes")
	p := serve(t, e, "")
	r := bars("Hm|</think>|" + written)
	for _, r.members = range [][]string{nil, {`"temperature":1`}} {
		if got, body := r.send(t, p, chat, true); !got.equals(oneCall) {
			t.Fatalf("got %q in\n%s", got, body)
		}
	}
	if sent := e.LastChat(); sent.Get("tool_choice").Str != "none" || sent.Get("tools.0.function.name").Str != "write" || sent.Get("chat_template_kwargs.tools.#").Int() != 1 {
		t.Errorf("the backend got %s", sent.Raw)
	}
	if n := len(e.Requests(chat)); n != 4 {
		t.Errorf("the backend got %d requests, want a refusal, a trial and two more", n)
	}
	if line := p.UsageLines(2)[1]; line.Get("[tool_calls,finish_reason,reasoning_tokens,estimated]").Raw != `[1,"tool_calls",1,false]` {
		t.Errorf("the usage log has %s", line.Raw)
	}
	bars("Hm|</think>|<tool_call>|no call|</tool_call>").send(t, p, chat, false)
	p.UsageLines(3)
	for _, sample := range []string{`thinkwire_tool_calls_total{model="m",by="proxy"} 2`, `thinkwire_unparsed_calls_total{model="m"} 1`} {
		proxytest.Eventually(t, "the metrics have "+sample, func() bool { return strings.Contains(metrics(p), sample) })
	}
}

func TestStopStringsAreKeptFromAReasoningParserThatWouldGarbleACall(t *testing.T) {
	t.Parallel()
	e := flagless("hermes")
	e.Parser = true
	p := serve(t, e, "")
	bars("Hm|</think>|"+written).expect(t, p, oneCall)
	if got, body := bars("Hm|</think>|Four|END| more", `"stop":["END"]`).send(t, p, chat, true); e.LastChat().Get("stop").Exists() || !got.equals(result{"Hm", "Four", nil, "stop"}) {
		t.Errorf("the backend got %s, and the client %s", e.LastChat().Raw, body)
	}
}

func TestAnErrorThatQuotesTheClientTeachesNothing(t *testing.T) {
	t.Parallel()
	e := &proxytest.Engine{Opened: true, ToolParser: true, CallFormat: "hermes"}
	serve(t, e, "")
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); gjson.GetBytes(body, "tool_choice").Str == "--tool-call-parser" {
			proxytest.Reply(400, `{"error":{"message":"Invalid value for tool_choice: --tool-call-parser"}}`)(w, r)
		} else {
			e.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(quoting.Close)
	p := proxytest.Start(t, quoting.URL, "")
	if got := p.Do(http.MethodPost, chat, bars("Hm", `"tool_choice":"--tool-call-parser"`).on(chat, false)); got.Status != 400 {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
	if bars("Hm", `"tool_choice":"auto"`).send(t, p, chat, false); e.LastChat().Get("tool_choice").Str != "auto" {
		t.Errorf("the backend got %s", e.LastChat().Raw)
	}
}

func TestCallsThatNobodyCanParseAreRefused(t *testing.T) {
	t.Parallel()
	p := serve(t, flagless(""), "")
	for _, route := range routes {
		if got := p.Do(http.MethodPost, route, bars("Hm|</think>|"+written).on(route, true)); got.Status != 400 || !strings.Contains(got.Body, "stages.tool_calls.format") {
			t.Errorf("%s: got %d %s", route, got.Status, got.Body)
		}
	}
}

func TestAFailedLookUpOfTheFormatIsNotTheClientsFault(t *testing.T) {
	t.Parallel()
	e := flagless("hermes")
	e.Handlers = map[string]http.HandlerFunc{"/tokenize": proxytest.Reply(503, "{}")}
	p, request := serve(t, e, ""), bars("Hm|</think>|"+written).on(chat, false)
	if got := p.Do(http.MethodPost, chat, request); got.Status != 503 || !strings.Contains(got.Body, "look-up") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
	e.Set(func() { e.Handlers = nil })
	if got := p.Chat(request); len(got.Calls) != 1 {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}

func TestMarkupThatTheBackendLeavesIsACall(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "dynamo", "openai"} {
		p := serve(t, &proxytest.Engine{Dialect: dialect, Lenient: true}, "") // which shows no format
		bars("<think>|Hm|</think>|"+written).expect(t, p, oneCall)
		bars("<think>|Hm|</think>|<tool_call>\n<function=write>\n|<parameter=mode>\n7\n</parameter>\n|</function>\n</tool_call>").
			expect(t, p, result{"Hm", "", []string{`write {"mode":7}`}, "tool_calls"})
		const other = `<tool_call>{"name":"other","arguments":{}}</tool_call>`
		bars("<think>|Hm|</think>|"+other).expect(t, p, result{"Hm", other, nil, "stop"})
	}
}

func TestTheBackendsCallsAreSentOnceComplete(t *testing.T) {
	t.Parallel()
	p := serve(t, &proxytest.Engine{Opened: true, Parser: true, ToolParser: true, CallFormat: "hermes"}, "")
	r := bars("Hm|</think>|" + written + "|" + written)
	r.expect(t, p, result{"Hm", "", []string{read, read}, "tool_calls"})
	if _, body := r.send(t, p, chat, true); strings.Count(body, `"arguments"`) != 2 {
		t.Errorf("the calls came in pieces:\n%s", body)
	}
	r.limit = 12
	r.expect(t, p, result{"Hm", "", []string{read}, "length"})

	r = bars("Hm|</think>|"+written+"|"+written, `"parallel_tool_calls":false`)
	if got, body := r.send(t, p, chat, true); !got.equals(oneCall) {
		t.Errorf("got %q in\n%s", got, body)
	}
}

func TestTheProxyTakesOverFromAParser(t *testing.T) {
	t.Parallel()
	const quoted = "```\n" + `<tool_call>{"name":"write","arguments":{}}</tool_call>` + "\n```"
	for _, dialect := range []string{"vllm", "sglang", "llamacpp"} {
		t.Run(dialect, func(t *testing.T) {
			p := serve(t, &proxytest.Engine{Dialect: dialect, Opened: true, Parser: true, ToolParser: true, CallFormat: "hermes"}, settings("parser: proxy"))
			bars("Hm|</think>|"+quoted).expect(t, p, result{"Hm", quoted, nil, "stop"})
			bars(`Hm|</think>|<tool_call>|{"name":"write","arguments":{"path":"a |</tool_call>| é"}}|</tool_call>`).
				expect(t, p, result{"Hm", "", []string{`write {"path":"a </tool_call> é"}`}, "tool_calls"})

			hidden := bars("secret|</think>|"+written, `"include_reasoning":false`)
			hidden.expect(t, p, result{"", "", []string{read}, "tool_calls"})
			for _, stream := range []bool{true, false} {
				if _, body := hidden.send(t, p, chat, stream); strings.Contains(body, "secret") || strings.Contains(body, `"logprob"`) {
					t.Errorf("the raw text shows in\n%s", body)
				}
			}
		})
	}
	old := serve(t, &proxytest.Engine{Dialect: "sglang", Version: "0.5", Opened: true, Parser: true, ToolParser: true}, settings("parser: proxy, format: hermes"))
	if got := old.Do(http.MethodPost, chat, bars("Hm|</think>|"+written).on(chat, true)); !strings.Contains(got.Body, "left tokens out") {
		t.Errorf("text was lost in silence:\n%s", got.Body)
	}
	p := serve(t, &proxytest.Engine{Dialect: "ollama", ToolParser: true}, settings("parser: proxy, format: hermes"))
	if got := p.Do(http.MethodPost, chat, bars(written).on(chat, false)); got.Status != 400 || !strings.Contains(got.Body, "parser is proxy") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}

func TestRawTextIsCountedExactly(t *testing.T) {
	t.Parallel()
	p := serve(t, &proxytest.Engine{Dialect: "sglang", Parser: true, ToolParser: true, CallFormat: "hermes"}, settings("parser: proxy"))
	// A token in brackets is held back, as it may be the end of the sequence.
	_, body := bars("<think>|Hm| |<b>| so|</think>|Now.|"+written).send(t, p, chat, true)
	if line := p.UsageLines(1)[0]; line.Get("[reasoning_tokens,estimated]").Raw != `[4,false]` {
		t.Errorf("the usage log has %s for\n%s", line.Raw, body)
	}
}

func TestRawTextKeepsWhatVLLMsLogprobsLeaveOut(t *testing.T) {
	t.Parallel()
	p := serve(t, &proxytest.Engine{Opened: true, ToolParser: true, CallFormat: "hermes"}, settings("parser: proxy"))
	bars("Hm|</think>|"+`<tool_call>|{"name":"write","arguments":{"path":"a|`+" \uFFFD|\uFFFD|b"+`"}}|</tool_call>`).
		expect(t, p, result{"Hm", "", []string{"write {\"path\":\"a \uFFFD\uFFFDb\"}"}, "tool_calls"})
	bars("Hm|</think>|a| \uFFFD").expect(t, p, result{"Hm", "a \uFFFD", nil, "stop"})
}

func TestVLLMsOwnGrammarLetsTheThoughtEnd(t *testing.T) {
	t.Parallel()
	for _, gated := range []bool{false, true} {
		e := &proxytest.Engine{Opened: true, Parser: gated, ToolParser: true, CallFormat: "hermes"}
		p, r := serve(t, e, ""), bars("Hm|</think>|"+written+"|"+written, `"parallel_tool_calls":false`)
		bars("Hm|</think>|4").send(t, p, chat, false) // shows the parser
		if got, body := r.send(t, p, chat, true); !got.equals(oneCall) || e.LastChat().Get("parallel_tool_calls").Exists() != gated {
			t.Errorf("gated %v: the backend got %s, and the client\n%s", gated, e.LastChat().Raw, body)
		}
		r.functions = strings.Replace(writeTool, `"name"`, `"strict":true,"name"`, 1)
		if got, body := r.send(t, p, chat, true); !got.equals(oneCall) || strings.Contains(e.LastChat().Raw, "triggered_tags") == gated {
			t.Errorf("gated %v: the backend got %s, and the client\n%s", gated, e.LastChat().Raw, body)
		}
	}
}

func TestTheProxyTakesOverForcedCalls(t *testing.T) {
	t.Parallel()
	const arguments = `{"path":"<tool_call>x</tool_call>"}`
	for _, dialect := range []string{"vllm", "sglang"} {
		for _, parser := range []bool{true, false} {
			e := &proxytest.Engine{Dialect: dialect, Opened: true, Parser: parser, ToolParser: true, CallFormat: "hermes"}
			config, reasoningParser := "", "null" // without one, the proxy makes the grammar in any case
			if parser {
				config, reasoningParser = settings("parser: proxy"), `"qwen3"`
			}
			e.Handlers = map[string]http.HandlerFunc{"/model_info": proxytest.Reply(200, `{"tool_call_parser":"hermes","reasoning_parser":`+reasoningParser+"}")}
			got, body := bars(`Hm|</think>|[{"name": "write", "arguments": |`+arguments+`|}]`, `"tool_choice":"required"`).send(t, serve(t, e, config), chat, true)
			if sent := e.LastChat(); !got.equals(result{"Hm", "", []string{"write " + arguments}, "tool_calls"}) ||
				!sent.Get("logprobs").Bool() || sent.Get("tool_choice").Str == "required" {
				t.Errorf("%s: got %q for %s in\n%s", dialect, got, sent.Raw, body)
			}
		}
	}
}

func TestForcedCallsFollowTheThought(t *testing.T) {
	t.Parallel()
	e := flagless("qwen3_coder")
	p := serve(t, e, "")
	for route, choices := range map[string][]string{
		chat:                {`"required"`, `{"type":"function","function":{"name":"write"}}`},
		proxytest.Responses: {`"required"`, `{"type":"function","name":"write"}`},
		proxytest.Messages:  {`{"type":"any"}`, `{"type":"tool","name":"write"}`},
	} {
		for _, choice := range choices {
			got, body := bars(`Hm|</think>|[{"name": "write", "arguments": |{"path":"/srv/app"}|}]`, `"tool_choice":`+choice).send(t, p, route, true)
			if !got.equals(oneCall) {
				t.Errorf("%s with %s: got %q in\n%s", route, choice, got, body)
			}
			if tag := e.LastChat().Get("structured_outputs.structural_tag").Str + e.LastChat().Get("response_format").Raw; !strings.Contains(tag, "/think") || !strings.Contains(tag, `"path"`) {
				t.Errorf("%s with %s: the backend got %s", route, choice, e.LastChat().Raw)
			}
		}
	}
}

func TestForcedCallsOnAnOldVLLM(t *testing.T) {
	t.Parallel()
	e := flagless("hermes")
	e.Version, e.Opened = "0.10.2", false
	p := serve(t, e, "")
	got, body := bars(`[{"name": "write", "arguments": {"path":"/srv/app"}}]`, `"tool_choice":"required"`).send(t, p, chat, true)
	if sent := e.LastChat(); !got.equals(result{"", "", []string{read}, "tool_calls"}) || sent.Get("[tool_choice,response_format.type]").Raw != `["none","json_schema"]` {
		t.Errorf("the backend got %s, and the client\n%s", sent.Raw, body)
	}
}

func TestToolChoiceOnTheBackendsOwnRoute(t *testing.T) {
	t.Parallel()
	markup := strings.ReplaceAll(written+written, "|", "")
	e := flagless("hermes")
	e.Handlers = map[string]http.HandlerFunc{proxytest.Responses: proxytest.Reply(200, `{"object":"response","status":"completed","output":[`+
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":`+strconv.Quote("Hm</think>"+markup)+`}]}]}`)}
	const native = "upstream: {responses: native}"
	p := serve(t, e, native)
	bars("Hm|</think>|"+written).send(t, p, chat, false) // shows that it has no parser
	for member, want := range map[string]result{
		`"tool_choice":"required"`:    {"Hm", "", []string{read, read}, "tool_calls"},
		`"parallel_tool_calls":false`: oneCall,
		`"tool_choice":"none"`:        {"Hm", markup, nil, "stop"},
	} {
		if got, body := bars("", member).send(t, p, proxytest.Responses, false); !got.equals(want) {
			t.Errorf("%s: got %q in\n%s", member, got, body)
		}
	}
	forced := bars(`Hm|</think>|[{"name": "write", "arguments": {"path":"/srv/app"}}]`, `"tool_choice":"required"`)
	if got, body := forced.send(t, proxytest.Start(t, e.URL, settings("")+native), proxytest.Responses, false); !got.equals(oneCall) {
		t.Errorf("a stage that is named sends a forced call over chat, but got %q in\n%s", got, body)
	}
}

func TestStrictToolsGetAGrammar(t *testing.T) {
	t.Parallel()
	e := flagless("hermes")
	r := bars("Hm|</think>|" + written)
	r.functions = strings.Replace(writeTool, `"name"`, `"strict":true,"name"`, 1)
	if got, body := r.send(t, serve(t, e, ""), chat, false); !got.equals(oneCall) {
		t.Errorf("got %q in\n%s", got, body)
	}
	if sent := e.LastChat().Raw; !strings.Contains(sent, "triggered_tags") {
		t.Errorf("the backend got %s", sent)
	}
}

func TestArgumentsCanStream(t *testing.T) {
	t.Parallel()
	p := serve(t, flagless("hermes"), settings("stream_arguments: true"))
	r := bars("Hm|</think>|" + written)
	r.expect(t, p, oneCall)
	if _, body := r.send(t, p, chat, true); strings.Count(body, `"arguments"`) < 3 {
		t.Errorf("the arguments came at once:\n%s", body)
	}
}

func TestACallPastALimitEndsTheReply(t *testing.T) {
	t.Parallel()
	p := serve(t, flagless("hermes"), "limits: {nesting: 20, reply_body: 16KiB}")
	const head = `Hm|</think>|<tool_call>|{"name":"write","arguments":{"path":|`
	for key, script := range map[string]string{
		"limits.nesting":    head + strings.Repeat("[", 30) + strings.Repeat("]", 30) + "}}|</tool_call>",
		"limits.reply_body": head + `"` + strings.Repeat(strings.Repeat("x", 1000)+"|", 20) + `"}}|</tool_call>`,
	} {
		for _, route := range routes {
			for _, stream := range []bool{true, false} {
				if got := p.Do(http.MethodPost, route, bars(script).on(route, stream)); !strings.Contains(got.Body, key) || strings.Contains(got.Body, "<tool_call>") {
					t.Errorf("%s: want an error that names %s, got %.600s", route, key, got.Body)
				}
			}
		}
	}
}

func TestAChoiceOfNoneLeavesMarkupAlone(t *testing.T) {
	t.Parallel()
	got, body := bars("Hm|</think>|"+written, `"tool_choice":"none"`).send(t, serve(t, flagless("hermes"), ""), chat, false)
	if !got.equals(result{"Hm", strings.ReplaceAll(written, "|", ""), nil, "stop"}) || gjson.Get(body, "choices.0.message.tool_calls").Exists() {
		t.Errorf("got %s", body)
	}
}

func TestACallThatAReasoningParserTookOutOfTheThoughtIsNone(t *testing.T) {
	t.Parallel()
	const call = `<tool_call>{"name":"write","arguments":{"path":"/srv/app"}}</tool_call>`
	markers := []string{"<think>", "</think>", "<tool_call>"}
	event := func(field, text string, ids ...int) string {
		list, _ := json.Marshal(ids)
		return fmt.Sprintf(`{"prompt_token_ids":[0],"choices":[{"delta":{%q:%q},"token_ids":%s}]}`, field, text, list)
	}
	begun, end := []string{event("reasoning", "Hm ", 9), event("content", call, 2, 9)}, []string{`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]"}
	for _, test := range []struct {
		rest []string
		want result
	}{
		{[]string{event("content", " No.", 9), event("content", "</think>", 1), event("content", "Four", 9)}, result{"Hm " + call + " No.", "Four", nil, "stop"}},
		{nil, oneCall},
	} {
		p := serve(t, &proxytest.Engine{Opened: true, Markers: markers, Handlers: proxytest.OnChat(proxytest.Events(slices.Concat(begun, test.rest, end)...))}, "")
		for _, route := range routes {
			if got, body := bars("").send(t, p, route, true); !got.equals(test.want) {
				t.Errorf("%s: got %q in\n%s", route, got, body)
			}
		}
	}
}

func TestTheRustFrontendsRefusalOfToolsIsUnderstood(t *testing.T) {
	t.Parallel()
	e := &proxytest.Engine{Opened: true, CallFormat: "hermes", Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "tool_choice").Str != "none" {
			proxytest.Reply(400, `{"error":{"message":"tool parsing is disabled by frontend configuration"}}`)(w, r)
			return
		}
		content, _ := json.Marshal("Hm</think>" + strings.ReplaceAll(written, "|", ""))
		proxytest.Events(`{"choices":[{"delta":{"content":`+string(content)+`},"finish_reason":"stop"}]}`, "[DONE]")(w, r)
	})}
	if got, body := bars("").send(t, serve(t, e, ""), chat, true); !got.equals(oneCall) {
		t.Errorf("got %q in\n%s", got, body)
	}
}

func TestACloserThatAServersParserLetsThroughIsNoAnswer(t *testing.T) {
	t.Parallel()
	event := func(delta string) string { return `{"choices":[{"delta":{` + delta + `}}]}` }
	call := func(index string) string {
		return event(`"tool_calls":[{"id":"c` + index + `","index":` + index + `,"function":{"name":"write","arguments":"{\"path\":\"/srv/app\"}"}}]`)
	}
	p := serve(t, &proxytest.Engine{Opened: true, CallFormat: "hermes", Handlers: proxytest.OnChat(proxytest.Events(
		event(`"reasoning":"Hm"`), call("0"), event(`"content":"</tool_call>\n"`), call("1"), `{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`, "[DONE]"))}, "")
	for _, route := range routes {
		if got, body := bars("").send(t, p, route, true); !got.equals(result{"Hm", "", []string{read, read}, "tool_calls"}) {
			t.Errorf("%s: got %q in\n%s", route, got, body)
		}
	}
}
