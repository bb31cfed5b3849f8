package proxy_test

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func TestABudgetEndsInAnAnswer(t *testing.T) {
	const long, two = "a|b|c|d|</think>|late", `"thinking_token_budget":2`
	const prefill = "messages.1.content"
	for _, tc := range []struct {
		name, options, script, members string
		engine                         *proxytest.Engine
		want                           want
		finish                         string
		completion                     int64
		sent                           map[string]string
	}{
		{name: "the request's", members: two + `,"temperature":0.5,"max_tokens":9,"min_tokens":3,"request_id":"r",` + tools,
			want: want{"ab", "xy", 2}, completion: 5, sent: map[string]string{
				prefill: `"<think>\nab\n</think>\n\n"`, "continue_final_message": "true", "add_generation_prompt": "false",
				"temperature": "0.5", "max_tokens": "7", "min_tokens": "1", "tools.0.function.name": `"f"`,
				"thinking_token_budget": "", "request_id": "",
			}},
		{name: "the smallest", options: "max_tokens: 3", members: `"reasoning":{"max_tokens":1},"thinking":{"type":"enabled","budget_tokens":2}`,
			want: want{"a", "xy", 1}, completion: 4, sent: map[string]string{"reasoning": "", "thinking": `{"type":"enabled"}`}},
		{name: "the operator's", options: "max_tokens: 1", members: two, want: want{"a", "xy", 1}, completion: 4},
		{name: "-1 is none", members: `"thinking_token_budget":-1`, want: want{"abcd", "late", 4}, completion: 7, sent: map[string]string{prefill: ""}},
		{name: "-1 does not lift the operator's", options: "max_tokens: 1", members: `"thinking_token_budget":-1`,
			want: want{"a", "xy", 1}, completion: 4, sent: map[string]string{"thinking_token_budget": ""}},
		{name: "a reserve", options: "answer_reserve: 1", members: `"max_completion_tokens":4`,
			want: want{"abc", "x", 3}, finish: "length", completion: 4, sent: map[string]string{"max_completion_tokens": "1", "max_tokens": ""}},
		{name: "no token is left", engine: &proxytest.Engine{Opened: true, Dialect: "sglang", Steps: []int{3}}, members: two + `,"max_tokens":3`,
			want: want{"abc", "", 3}, finish: "length", completion: 3, sent: map[string]string{prefill: ""}},
		{name: "zero", members: `"thinking_token_budget":0`, want: want{"", "xy", 0}, completion: 3,
			sent: map[string]string{prefill: `"<think>\n...\n</think>\n\n"`}},
		{name: "zero waits for the prompt's size", engine: &proxytest.Engine{Opened: true, Dialect: "sglang"},
			members: `"thinking_token_budget":0`, want: want{"a", "xy", 1}, completion: 4},
		{name: "a message is not counted", options: "message: ' Enough.'", members: two,
			want: want{"ab Enough.", "xy", 2}, completion: 5, sent: map[string]string{prefill: `"<think>\nab Enough.\n</think>\n\n"`}},
		{name: "the budget fires after thinking has ended", options: "message: Enough.", script: "a|b|</think>|Hello| there|!",
			members: `"thinking_token_budget":4`, want: want{"ab", "Hello there!", 2}, completion: 7, sent: map[string]string{prefill: ""}},
		{name: "the model opens the block", engine: &proxytest.Engine{}, script: "<think>|\n|" + long, members: two,
			want: want{"a", "xy", 2}, completion: 6, sent: map[string]string{prefill: `"<think>\na\n</think>\n\n"`}},
		{name: "behind a parser", engine: &proxytest.Engine{Opened: true, Parser: true}, options: "message: '!'", members: two,
			want: want{"ab!", "xy", 2}, completion: 5, sent: map[string]string{prefill: `"<think>\nab!\n</think>\n\n"`}},
		{name: "stops carry over", members: two + `,"stop":["b","y"]`, want: want{"ab", "x", 2}, completion: 4, sent: map[string]string{"stop": ""}},
		{name: "a stop at the closer ends the reply", script: "thinking|-held back|c|</think>", members: two + `,"stop":"</think>"`,
			want: want{"thinking-he", "", 2}, completion: 2, sent: map[string]string{prefill: ""}},
		{name: "a quoted opener", script: "a |<think>|c|d|</think>|late", members: two,
			want: want{"a <think>", "xy", 2}, completion: 5, sent: map[string]string{prefill: `"<think>\na < think>\n</think>\n\n"`}},
		{name: "a constraint carries over unwrapped", members: two + `,"structured_outputs":{"regex":"xy"}`,
			want: want{"ab", "xy", 2}, completion: 5, sent: map[string]string{"structured_outputs.regex": `"xy"`, "response_format": ""}},
		{name: "a closed prompt is not paused", script: "x", members: two + `,"reasoning_effort":"none"`,
			want: want{"", "x", 0}, completion: 2, sent: map[string]string{"thinking_token_budget": ""}},
		{name: "sglang has the opener", engine: &proxytest.Engine{Opened: true, Dialect: "sglang"}, members: two,
			want: want{"ab", "xy", 2}, completion: 5, sent: map[string]string{prefill: `"ab\n</think>\n\n"`, "add_generation_prompt": ""}},
		{name: "sglang lacks the opener", engine: &proxytest.Engine{Dialect: "sglang"}, script: "<think>|" + long, members: two,
			want: want{"ab", "xy", 2}, completion: 6, sent: map[string]string{prefill: `"<think>\nab\n</think>\n\n"`}},
		{name: "llamacpp", engine: &proxytest.Engine{Opened: true, Dialect: "llamacpp"}, options: "message: '!'", members: two,
			want: want{"ab!", "xy", 2}, completion: 5,
			sent: map[string]string{prefill: `""`, "messages.1.reasoning_content": `"ab!\n</think>\n\n"`, "thinking_budget_tokens": ""}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if tc.engine == nil {
				tc.engine = &proxytest.Engine{Opened: true}
			}
			if tc.script == "" {
				tc.script = long
			}
			if tc.finish == "" {
				tc.finish = "stop"
			}
			tc.engine.Script = steeredScript(tc.script, "x|y")
			tc.engine.Start(t)
			for _, others := range []string{"answer_stop: , structured_output: ", "structured_output: "} {
				p := proxytest.Start(t, tc.engine.URL, steering(others+", thinking_budget: {"+tc.options+"}"))
				for _, form := range forms {
					got := p.Chat(ask("", form, tc.members))
					tc.want.check(t, got)
					checkSteeredUsage(t, got, tc.finish, tc.completion)
					checkSent(t, tc.engine.LastChat(), tc.sent)
				}
			}
		})
	}
}

func TestTheBackendsOwnBudgetIsUsed(t *testing.T) {
	for _, tc := range []struct {
		name       string
		engine     *proxytest.Engine
		vllm, cpp  string
		continuing bool
	}{
		{name: "vllm with a parser", engine: &proxytest.Engine{Parser: true}, vllm: "0"},
		{name: "vllm without", engine: &proxytest.Engine{}, continuing: true},
		{name: "an older vllm", engine: &proxytest.Engine{Parser: true, Version: "0.15.1"}, continuing: true},
		{name: "llamacpp, which ignores 0", engine: &proxytest.Engine{Dialect: "llamacpp"}, cpp: "1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.engine.Opened, tc.engine.Script = true, steeredScript("a|b|</think>|c", "c")
			p := serve(t, tc.engine, steering("thinking_budget: "))
			p.Chat(ask("")) // shows the parser
			p.Chat(ask("", `"reasoning":{"max_tokens":0,"effort":"low"}`))
			last := tc.engine.LastChat()
			checkSent(t, last, map[string]string{"thinking_token_budget": tc.vllm, "thinking_budget_tokens": tc.cpp, "reasoning": `{"effort":"low"}`})
			if isContinuation(last) != tc.continuing {
				t.Errorf("the last request was %s", last.Raw)
			}
		})
	}
}

func TestTheBackendsOwnBudgetIsAnAction(t *testing.T) {
	for _, e := range []*engine{{Opened: true, Parser: true}, {Opened: true, Dialect: "llamacpp"}} {
		p := serve(t, e, steering("thinking_budget: "))
		p.Chat(ask("a|</think>|4")) // shows the parser
		lines := 1
		for budget, want := range map[string]string{"3": `["budget"]`, "4": `["budget"]`, "5": "[]"} {
			for _, form := range forms {
				p.Chat(ask("a|b|c|</think>|4", form, `"thinking_token_budget":`+budget))
				if lines++; p.UsageLines(lines)[lines-1].Get("actions").Raw != want || isContinuation(e.LastChat()) {
					t.Errorf("%s, %s, a budget of %s: the usage log has %s", e.Dialect, form, budget, p.UsageLines(lines)[lines-1].Raw)
				}
			}
		}
	}
}

func TestARequestThatCannotBeBudgetedIsRefused(t *testing.T) {
	isClients := func(r proxytest.Seen) bool { return r.Body.Get("messages.0.content").Str == "a" } // and no trial
	cutsReasoning := withTemplate(func(gjson.Result) string { return "" })
	for reason, tc := range map[string]struct {
		engine  *proxytest.Engine
		members string
	}{
		"n is above 1":       {&proxytest.Engine{}, `"n":2`},
		"with echo":          {&proxytest.Engine{}, `"echo":true`},
		"grammar":            {&proxytest.Engine{Dialect: "llamacpp", Opened: true}, `"grammar":"root ::= \"a\""`},
		"cannot continue":    {&proxytest.Engine{Dialect: "ollama"}, proxytest.Whole},
		"its chat template ": {cutsReasoning, proxytest.Whole},
	} {
		t.Run(reason, func(t *testing.T) {
			got := serve(t, tc.engine, steering("thinking_budget: {max_tokens: 5}")).Chat(ask("a", tc.members))
			if got.Status != 400 || !strings.Contains(got.Error.Raw, reason) || slices.ContainsFunc(tc.engine.Requests(chatRoute), isClients) {
				t.Errorf("got %d: %s", got.Status, got.Body)
			}
		})
	}
}

func TestARequestThatWillNotThinkIsNotRefused(t *testing.T) {
	for _, opened := range []bool{false, true} {
		p := serve(t, &proxytest.Engine{Opened: opened}, steering("thinking_budget: {max_tokens: 5}"))
		if got := p.Chat(ask("a", `"n":2,"chat_template_kwargs":{"enable_thinking":false}`)); got.Content != "a" {
			t.Errorf("opened %v: got %s", opened, got.Body)
		}
	}
}

func TestALookUpThatShowsAClosedBlockDoesNotLiftTheBudget(t *testing.T) {
	e := withTemplate(func(message gjson.Result) string {
		if message.Get("role").Str == "assistant" {
			return message.Get("content").Str
		}
		return "<think></think>"
	})
	e.Script = steeredScript("<think>|a|b|c|</think>|late", "4")
	p := serve(t, e, "stages: {reasoning_split: {format: qwen3}, thinking_budget: {max_tokens: 2}}")
	for _, members := range []string{proxytest.Whole, proxytest.Streamed, `"reasoning_effort":"high"`} {
		if got := p.Chat(ask("", members)); got.Reasoning != "ab" || got.Content != "4" {
			t.Errorf("%s: got %s", members, got.Body)
		}
	}
	// What cannot have a budget is refused only if it asks for reasoning.
	for members, status := range map[string]int{`"n":2`: 200, `"n":2,"reasoning_effort":"high"`: 400} {
		if got := p.Chat(ask("", members)); got.Status != status {
			t.Errorf("%s: got %d %s", members, got.Status, got.Body)
		}
	}
	if !strings.Contains(p.Logs(), "without a budget if n is above 1") {
		t.Errorf("the operator was told %q", p.Logs())
	}
}

func TestABackendThatIgnoresItsBudgetIsPaused(t *testing.T) {
	e := &proxytest.Engine{Dialect: "llamacpp", Opened: true, Script: steeredScript(strings.Repeat("a|", 50)+"</think>|late", "4")}
	want{strings.Repeat("a", 34), "4", 34}.check(t, serve(t, e, steering("thinking_budget: {max_tokens: 2}")).Chat(ask("")))
	checkSent(t, e.Requests(chatRoute)[0].Body, map[string]string{"thinking_budget_tokens": "2"})
}

func TestAParserThatNoReplyHasShownKeepsTheBudgetOfSeveralChoices(t *testing.T) {
	e := &proxytest.Engine{Opened: true, Parser: true}
	serve(t, e, steering("thinking_budget: {max_tokens: 2}")).Chat(ask("a|</think>|4", `"n":2`))
	checkSent(t, e.LastChat(), map[string]string{"n": "2", "thinking_token_budget": "2"})
}

func TestAContinuationCannotOpenAnotherBlock(t *testing.T) {
	for dialect, sent := range map[string]map[string]string{
		"vllm":   {"bad_words": `["x","<think>"]`, "logit_bias": "null"},
		"sglang": {"bad_words": `["x"]`, "logit_bias.@values": "[-100]"},
	} {
		e := &proxytest.Engine{Dialect: dialect, Script: steeredScript("<think>|a|b|</think>|late", "4")}
		p := serve(t, e, "stages: {reasoning_split: {format: basic}, thinking_budget: {max_tokens: 1}}")
		if got := p.Chat(ask("", `"bad_words":["x"],"logit_bias":null`)); got.Reasoning != "a" || got.Content != "4" {
			t.Errorf("%s: got %s", dialect, got.Body)
		}
		checkSent(t, e.LastChat(), sent)
	}
}

func TestGPTOSSIsContinuedFromAMessageOfReasoning(t *testing.T) {
	thought := func(text string) string { return delta(`"reasoning":`+quote(text), ids(7)) }
	e := &proxytest.Engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); isContinuation(gjson.ParseBytes(body)) {
			proxytest.Events(content("4", ids(8)), delta("", ids(9), stop), totals(2), "[DONE]")(w, r)
		} else {
			proxytest.Events(with(thought("a"), `"prompt_token_ids":[9]`), thought("b"), thought("c"), content("late", ids(8), stop), "[DONE]")(w, r)
		}
	})}
	p := serve(t, e, "stages: {reasoning_split: {format: gpt_oss}, thinking_budget: {max_tokens: 2}}")
	for _, form := range forms {
		if got := p.Chat(ask("", form)); got.Reasoning != "ab" || got.Content != "4" {
			t.Errorf("got %s", got.Body)
		}
		checkSent(t, e.LastChat(), map[string]string{
			"messages.1": `{"role":"assistant","content":"","reasoning":"ab"}`, "bad_words": `["<|channel|>analysis"]`,
			"continue_final_message": "", "thinking_token_budget": "",
		})
	}
}

// pausedEngine thinks until it is stopped, and has then serve the continuation.
func pausedEngine(stopped chan<- struct{}, then http.HandlerFunc) *proxytest.Engine {
	first := endlessly(stopped, with(content("secret", ids(7)), `"prompt_token_ids":[8,0]`), content(" plan", ids(7)))
	return &proxytest.Engine{Opened: true, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Request-Id"), "-2") {
			then(w, r)
		} else {
			first(w, r)
		}
	})}
}

func TestAContinuationIsPartOfTheFirstReply(t *testing.T) {
	other := func(event string) string { return strings.Replace(event, `"id":"c"`, `"id":"other"`, 1) }
	stopped := make(chan struct{}, 1)
	e := pausedEngine(stopped, proxytest.Events(
		other(with(delta(`"role":"assistant"`), `"prompt_token_ids":[8,0,4242,4242,1],"prompt_text":"secret plan"`)),
		other(content("x", ids(9), stop)), other(totals(1, `"prompt_tokens_details":{"cached_tokens":4242}`)), "[DONE]",
	)).Start(t)
	const budget = "thinking_budget: {max_tokens: 2}"
	hidden := proxytest.Start(t, e.URL, steering(budget))
	enforced := proxytest.Start(t, e.URL, strings.Replace(enforce, "{", "{"+budget+", ", 1))
	for i, p := range []*proxytest.Proxy{hidden, hidden, enforced, enforced} {
		got := p.Chat(ask("", forms[i%len(forms)], hide, `"return_token_ids":true`))
		want{"", "x", 2}.check(t, got)
		checkSteeredUsage(t, got, "stop", 3)
		for _, leak := range []string{"other", "4242", "secret", "[7"} {
			if strings.Contains(got.Body, leak) || got.Usage.Get("prompt_tokens").Int() != 2 {
				t.Errorf("%q, or the second prompt's size, is in %s", leak, got.Body)
			}
		}
		proxytest.Await(t, "the first generation is stopped", stopped)
	}
}

func TestAFailedContinuationEndsInAnError(t *testing.T) {
	const quoting = `{"error":{"message":"cannot continue secret plan","type":"BadRequestError","code":400}}`
	for name, then := range map[string]http.HandlerFunc{
		"refused": proxytest.Reply(400, quoting), "an error event": proxytest.Events(quoting, "[DONE]"), "cut": proxytest.Events(),
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, pausedEngine(make(chan struct{}, 1+len(forms)), then), steering("thinking_budget: {max_tokens: 2}"))
			if got := p.Chat(ask("", proxytest.Streamed)); got.Reasoning != "secret plan" || !got.Error.Exists() || got.Finish != "" {
				t.Errorf("got %s", got.Body)
			}
			for _, form := range forms {
				if got := p.Chat(ask("", form, hide)); !got.Error.Exists() || strings.Contains(got.Body, "secret") {
					t.Errorf("hidden: got %s", got.Body)
				}
			}
			for _, line := range p.UsageLines(1 + len(forms)) {
				if line.Get("reasoning_tokens").Int() != 2 || line.Get("outcome").Str != "upstream_error" {
					t.Errorf("logged %s", line.Raw)
				}
			}
		})
	}
}

func TestABudgetIsRefusedWhereItWouldBeLostSilently(t *testing.T) {
	parser := map[string]http.HandlerFunc{"/model_info": proxytest.Reply(200, `{"reasoning_parser":"qwen3"}`)}
	for reason, tc := range map[string]struct {
		engine           *proxytest.Engine
		settings, member string
	}{
		"withhold the reasoning": {&proxytest.Engine{Opened: true, Parser: true, Version: "0.15.1"}, "stages: {reasoning_split: , thinking_budget: }", hide},
		"wait for another end":   {&proxytest.Engine{Dialect: "sglang", Opened: true, Handlers: parser}, steering("thinking_budget: "), `"response_format":{"type":"json_object"}`},
	} {
		if got := serve(t, tc.engine, tc.settings).Chat(ask("a|b|c", `"thinking_token_budget":1`, tc.member)); got.Status != 400 || !strings.Contains(got.Body, reason) {
			t.Errorf("got %d %s", got.Status, got.Body)
		}
	}
}

func TestAParserIsForgottenWhenTheBackendMayHaveRestarted(t *testing.T) {
	e := &proxytest.Engine{Opened: true, Parser: true, Script: steeredScript("a|b|c|</think>|4", "4")}
	p := serve(t, e, steering("thinking_budget: "))
	p.Chat(ask(""))
	e.Set(func() { e.Handlers = proxytest.OnChat(proxytest.Events(content("a"))) })
	p.Chat(ask("", proxytest.Streamed))
	e.Set(func() { e.Handlers, e.Parser = nil, false })
	want{"a", "4", 1}.check(t, p.Chat(ask("", `"thinking_token_budget":1`)))
}

func TestHeartbeatsGoOnWhileAContinuationIsAwaited(t *testing.T) {
	release := make(chan struct{})
	p := serve(t, &proxytest.Engine{Opened: true, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !isContinuation(gjson.ParseBytes(body)) {
			proxytest.Events(opening...)(w, r)
			return
		}
		<-release
		proxytest.Events(content("4", ids(8, 2), stop), "[DONE]")(w, r)
	})}, steering("thinking_budget: {max_tokens: 1}")+"heartbeat: {interval: 10ms}")
	response := p.Send(http.MethodPost, chatRoute, ask("", proxytest.Streamed))
	replies := bufio.NewReader(response.Body)
	for _, text := range []string{`"a"`, "keep-alive", "keep-alive"} {
		readUntil(t, replies, text)
	}
	close(release)
	readUntil(t, replies, "[DONE]")
	proxytest.Read(response)
}
