package proxy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

type engine = proxytest.Engine

func TestSplittingAndCounting(t *testing.T) {
	gemma := []string{"<|channel>", "<channel|>"}
	harmony := []string{"<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|return|>", "<|call|>", "<|constrain|>"}
	for _, tc := range []struct {
		name     string
		engine   *engine
		settings string
		tokens   string
		members  string
		want     want
	}{
		{"the template opens the block", &engine{Opened: true}, "", "hm|</think>|4", "", want{"hm", "4", 1}},
		{"the template closes the block", &engine{Opened: true}, "", "4", `"reasoning_effort":"none"`, want{"", "4", 0}},
		{"a marker spans two chunks", &engine{Opened: true}, "", "hm<|/think>4", "", want{"hm", "4", 1}},
		{"the answer mentions the opener", &engine{}, "", "Use the |<think>| tag here", "", want{"", "Use the <think> tag here", 0}},
		{"the reasoning quotes the closer", &engine{Opened: true}, "", "the| </|think|>| tag|</think>|4", "", want{"the ", " tag</think>4", 2}},
		{"the limit falls inside the thought", &engine{Opened: true}, "", "a|b|c", `"max_tokens":2`, want{"ab", "", 2}},
		{"markers and the end token are not counted", &engine{}, "", "<think>|a|b|</think>|4", "", want{"ab", "4", 2}},
		{"one chunk holds both kinds", &engine{Opened: true, Steps: []int{1, 3}}, "", "a|b|</think>|4", "", want{"ab", "4", 2}},
		{"characters of several tokens", &engine{Opened: true}, "", "思|考|中", `"max_tokens":3`, want{"思考中", "", 3}},
		{"padding is trimmed and counted", &engine{}, "", "\n|<think>|\n|a|\n\n|b|\n|</think>|\n\n|  4\n", "", want{"a\n\nb", "  4\n", 5}},
		{"padding is kept", &engine{}, core("whitespace: keep"), "\n|<think>|\n|a|</think>|\n|4", "", want{"\na", "\n4", 2}},
		{"a repeated opener", &engine{Opened: true}, "", "<think>|a|<think>|</think>|4", "", want{"a<think>", "4", 2}},
		{"every opener begins a block", &engine{}, core("format: basic"), "a|<think>|b|</think>|c|<think>|d", "", want{"bd", "ac", 2}},
		{"nothing splits", &engine{}, core("format: none"), "<think>|a|</think>", "", want{"", "<think>a</think>", 0}},
		{"the stop string is the closer", &engine{Opened: true}, "", "a|b|</think>|4", `"stop":"</think>"`, want{"ab", "", 2}},
		{"a stop string in the thought", &engine{Opened: true}, "", "a|Q|:|b", `"stop":["Q:"]`, want{"a", "", 3}},
		{"the backend has split", &engine{Opened: true, Parser: true}, "", "hm|</think>|4", "", want{"hm", "4", 1}},
		{"an old parser drops the markers' ids", &engine{Version: "0.10.2", Parser: true}, "", "<think>|a|b|</think>|4", "", want{"ab", "4", 2}},
		{"an old parser drops an empty block", &engine{Version: "0.10.2", Opened: true, Parser: true}, "", "</think>|4", "", want{"", "4", 0}},
		{"a tool parser takes the closer", &engine{Opened: true, Special: []string{"</think>"}}, "", "hm|</think>|4", tools, want{"hm", "4", 1}},
		{"JSON is forced from the first token", &engine{Opened: true}, "", ` {"a"|:1}`, `"response_format":{"type":"json_object"}`, want{"", ` {"a":1}`, 0}},
		{"the backend ignores the schema", &engine{Opened: true}, "", "hm|</think>|{}", `"response_format":{"type":"json_object"}`, want{"hm", "{}", 1}},
		{"a choice is forced", &engine{Opened: true}, "", "yes", `"structured_outputs":{"choice":["yes"]}`, want{"", "yes", 0}},
		{"the backend ignores an old field", &engine{Opened: true}, "", "hm|</think>|yes", `"guided_choice":["hm"]`, want{"hm", "yes", 1}},
		{"a regex leaves the start state", &engine{Opened: true}, "", "a", `"structured_outputs":{"regex":"a"}`, want{"a", "", 1}},
		{"a tool opener ends the block", &engine{Root: "qwen3", Opened: true}, "", "hm|<tool_call>|{}", tools, want{"hm", "<tool_call>{}", 1}},
		{"but not without tools", &engine{Root: "qwen3", Opened: true}, "", "hm|<tool_call>", "", want{"hm<tool_call>", "", 2}},
		{"the operator's markers of several tokens", &engine{}, core(`markers: {open: "[[t]]", close: "[[/t]]"}`), "[[|t]]|a|b[|[/t|]]4", "", want{"ab", "4", 2}},
		{
			"special markers are asked for", &engine{Markers: gemma, Special: append(gemma, "<turn|>")}, "",
			"<¦channel>|thought|\n|hm|<channel¦>|4|<turn¦>| <b> a[1] <¦", "", want{"hm", "4 <b> a[1] <|", 1},
		},
		{
			"Harmony", &engine{Markers: harmony, Special: harmony}, "",
			"<¦channel¦>|analysis|<¦message¦>|a|b|<¦end¦>|<¦start¦>|assistant|<¦channel¦>|final|<¦message¦>|4", "", want{"ab", "4", 2},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.engine.Script = script(tc.tokens)
			p := serve(t, tc.engine, tc.settings)
			for _, form := range forms {
				tc.want.check(t, p.Chat(ask("", slices.DeleteFunc([]string{form, tc.members}, func(m string) bool { return m == "" })...)))
			}
		})
	}
}

func TestHarmonyCallsBecomeToolCalls(t *testing.T) {
	markers := []string{"<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|constrain|>"}
	e := &engine{Markers: markers, Special: markers}
	e.Script = script(`<¦channel¦>|analysis|<¦message¦>|hm|<¦end¦>|<¦start¦>|assistant|<¦channel¦>|commentary| to=functions|.f |<¦constrain¦>|json|<¦message¦>|{"a"|:1}`)
	p := serve(t, e, "")
	for _, form := range forms {
		got := p.Chat(ask("", form, tools))
		want{"hm", "", 1}.check(t, got)
		if !slices.Equal(got.Calls, []proxytest.Call{{Name: "f", Arguments: `{"a":1}`}}) || got.Finish != "tool_calls" {
			t.Errorf("got %v and finish %q", got.Calls, got.Finish)
		}
	}
}

func TestEachChoiceHasItsOwnMachine(t *testing.T) {
	p := serve(t, &engine{Opened: true}, "")
	for _, form := range forms {
		got := p.Chat(ask("a|</think>|0||b|c|d||</think>|2", form, `"n":3`))
		var texts []string
		for _, choice := range got.Choices {
			texts = append(texts, choice.Reasoning+"/"+choice.Content)
		}
		if !slices.Equal(texts, []string{"a/0", "bcd/", "/2"}) || got.Count != 4 || got.Estimated {
			t.Errorf("got %q and %d tokens", texts, got.Count)
		}
	}
}

func TestContinuedMessageDecidesTheStart(t *testing.T) {
	p := serve(t, &engine{Script: script("a|</think>|4")}, "")
	for prefill, w := range map[string]want{
		"<think>" + strings.Repeat("long ", 20): {"a", "4", 1},
		"<think>x</think>So":                    {"", "a</think>4", 0},
		"So":                                    {"", "a</think>4", 0},
	} {
		w.check(t, p.Chat(`{"model":"m","continue_final_message":true,"add_generation_prompt":false,"messages":[{"role":"assistant","content":`+quote(prefill)+`}]}`))
	}
}

func TestFieldNames(t *testing.T) {
	for _, tc := range []struct {
		field  string
		parser bool
		want   string
	}{
		{"auto", false, `{"reasoning_content":"hm"}`},
		{"auto", true, `{"content":"","reasoning":"hm"}`},
		{"reasoning", false, `{"reasoning":"hm"}`},
		{"reasoning_content", true, `{"content":"","reasoning_content":"hm"}`},
		{"both", false, `{"reasoning":"hm","reasoning_content":"hm"}`},
	} {
		p := serve(t, &engine{Opened: true, Parser: tc.parser}, core("field: "+tc.field))
		if got := p.Chat(ask("hm|</think>|4", proxytest.Streamed)).Events[1].Get("choices.0.delta").Raw; got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestWholeReplyShape(t *testing.T) {
	p := serve(t, &engine{}, "upstream: {always_stream: false}")
	for tokens, message := range map[string]string{
		"<think>|a|</think>":    `{"content":null,"role":"assistant","reasoning_content":"a"}`,
		"<think>|\n|</think>|4": `{"content":"4","role":"assistant"}`,
		"":                      `{"content":"","role":"assistant"}`,
	} {
		if got := p.Chat(ask(tokens)).Events[0].Get("choices.0.message").Raw; got != message {
			t.Errorf("%q: got %s, want %s", tokens, got, message)
		}
	}
}

// literal serves those events from a current vLLM whose prompt opens the block.
func literal(t *testing.T, settings string, events ...string) *proxytest.Proxy {
	return serve(t, &engine{Opened: true, Handlers: proxytest.OnChat(proxytest.Events(events...))}, settings)
}

func TestAnEventWithBothKindsBecomesTwo(t *testing.T) {
	both := with(delta(`"role":"assistant","content":"a</think>4","x":1`, stop, ids(7, proxytest.CloserID, 8, proxytest.EOSID)), `"y":[2]`)
	got := literal(t, "", both, "[DONE]").Chat(ask("", `"stream":true,"return_token_ids":true`))
	const envelope = `data: {"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":%s}],"y":[2]}` + "\n\n"
	want := fmt.Sprintf(envelope, `{"role":"assistant","reasoning_content":"a"},"logprobs":null,"token_ids":[7,1],"finish_reason":null`) +
		fmt.Sprintf(envelope, `{"content":"4","x":1},"finish_reason":"stop","token_ids":[8,2]`) + "data: [DONE]\n\n"
	if got.Body != want {
		t.Errorf("got\n%swant\n%s", got.Body, want)
	}
}

func TestUnchangedEventsLeaveByteForByte(t *testing.T) {
	const stream = ": hello\r\n\r\nid: 1\nevent: message\ndata:{ \"choices\" : [{\"delta\":{\"content\":\"a \\u003c b\"}}],\ndata: \"n\":1e3 }\n\n" +
		"data: not JSON\n\ndata: {\"choices\":[],\"ext\":1}\n\ndata: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"
	e := &engine{Dialect: "openai", Handlers: proxytest.OnChat(rawStream(stream))}
	if got := serve(t, e, "").Do("POST", chatRoute, ask("", `"stream":true`)); got.Body != stream {
		t.Errorf("got %q", got.Body)
	}
}

func TestABackendsCallEndsReasoning(t *testing.T) {
	call := `"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{}"}}]`
	got := literal(t, "", content("hm", ids(7)), content("<", ids(8)), delta(call, ids(9, 10)), delta("", `"finish_reason":"tool_calls"`, ids(proxytest.EOSID)), totals(5), "[DONE]").
		Chat(ask("", proxytest.Streamed, tools))
	want{"hm<", "", 2}.check(t, got)
	if len(got.Calls) != 1 || got.Finish != "tool_calls" {
		t.Errorf("got %v and finish %q", got.Calls, got.Finish)
	}
}

func TestALostCloserIsReportedOnce(t *testing.T) {
	p := literal(t, "", content("hm"), content("4", stop), "[DONE]")
	for range 2 {
		p.Chat(ask("", proxytest.Streamed, tools))
	}
	if n := strings.Count(p.Logs(), "turn on its reasoning parser"); n != 1 {
		t.Errorf("told %d times:\n%s", n, p.Logs())
	}
}
