package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"thinkwire/proxytest"
)

const billed = "[route,model,outcome,prompt_tokens,cached_tokens,completion_tokens,estimated]"

func wantBilled(t *testing.T, p *proxytest.Proxy, want string) {
	t.Helper()
	if line := p.UsageLines(1)[0]; line.Get(billed).Raw != want {
		t.Errorf("the usage log has %s, want %s", line.Get(billed).Raw, want)
	}
}

// leaveAt reads a reply up to the line that has text, and then closes the connection.
func leaveAt(t *testing.T, response *http.Response, text string) {
	t.Helper()
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), text) {
		if !lines.Scan() {
			t.Fatalf("the reply has no %s", text)
		}
	}
	_ = response.Body.Close()
}

func TestOtherRoutesPassUnchangedAndAreBilled(t *testing.T) {
	t.Parallel()
	vectors := `{"data":[` + strings.Repeat(`{"embedding":[0.5,-1e-3]},`, 9000) + `{}],"model":"m","usage":{"prompt_tokens":7,"total_tokens":7}}`
	for _, test := range []struct{ route, request, reply, want string }{
		{"/v1/completions", `{"model":"m","prompt":"a"}`, `{"choices":[{"text":"b"}],` + usage(4, `"prompt_tokens_details":{"cached_tokens":2}`) + "}", `5,2,4`},
		{"/v1/embeddings", `{"input":"` + strings.Repeat("a", 100_000) + `","model":"m"}`, vectors, `7,null,0`},
		{"/invocations", `{"model":"m","input":"a"}`, vectors, `7,null,0`},
		{"/v1/rerank", `{"model":"m"}`, `{"results":[],"usage":{"total_tokens":9}}`, `9,null,0`},
		{"/v1/rerank", `{"model":"m"}`, `[{"meta_info":{"prompt_tokens":3}},{"meta_info":{"prompt_tokens":4}}]`, `7,null,0`},
		{"/api/generate", `not JSON`, "{\"model\":\"m\",\"response\":\"a\"}\n{\"prompt_eval_count\":2,\"eval_count\":3}\n", `2,null,3`},
		{"/v1/completions", `{"model":"cheap","model":"m"}`, `{` + usage(4) + "}", `5,null,4`},
		{"/score", `{"model":"m"}`, `{}`, `null,null,null`},
	} {
		e := &engine{Handlers: map[string]http.HandlerFunc{test.route: proxytest.Reply(200, test.reply)}}
		p := serve(t, e, "")
		if got := p.Do(http.MethodPost, test.route, test.request); got.Body != test.reply {
			t.Errorf("%s: got %.200s", test.route, got.Body)
		}
		if sent := e.Requests(test.route)[0].Body.Raw; sent != test.request && test.request[0] == '{' {
			t.Errorf("%s: the backend got %.200s", test.route, sent)
		}
		wantBilled(t, p, fmt.Sprintf(`[%q,"m","ok",%s,false]`, test.route, test.want))
	}
}

func TestSGLangsOwnRoutesAreBilledInEachForm(t *testing.T) {
	t.Parallel()
	sequence := func(index, prompt, completion int) string {
		return fmt.Sprintf(`{"text":"a","meta_info":{"prompt_tokens":%d,"completion_tokens":%d},"index":%d}`, prompt, completion, index)
	}
	for _, test := range []struct {
		method, route, want string
		handler             http.HandlerFunc
	}{
		{http.MethodPost, "/generate", "7,null,3", proxytest.Events(sequence(0, 3, 1), sequence(1, 4, 1), sequence(0, 3, 2), "[DONE]")},
		{http.MethodPut, "/generate", "3,null,2", proxytest.Reply(200, sequence(0, 3, 2))},
		{http.MethodPost, "/vertex_generate", "null,null,null", proxytest.Reply(200, `{"predictions":[`+sequence(0, 3, 2)+"]}")},
	} {
		t.Run(test.method+test.route, func(t *testing.T) {
			t.Parallel()
			p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{test.route: test.handler}}, "")
			p.Do(test.method, test.route, `{"model":"m"}`)
			wantBilled(t, p, fmt.Sprintf(`[%q,"m","ok",%s,false]`, test.route, test.want))
		})
	}
}

func completion(index int, more ...string) string {
	return strings.TrimSuffix(fmt.Sprintf(`{"choices":[{"index":%d,"text":"t%d"}],%s`, index, index, strings.Join(more, ",")), ",") + "}"
}

func TestAStreamOfCompletionsHasOnlyTheUsageThatItsClientAskedFor(t *testing.T) {
	t.Parallel()
	events := []string{completion(0, usage(1)), completion(0, usage(2)), totals(2), "[DONE]"}
	for options, want := range map[string][]string{
		`null`:                   {completion(0), completion(0), "[DONE]"},
		`{"include_usage":true}`: {completion(0), completion(0), totals(2), "[DONE]"},
		`{"include_usage":true,"continuous_usage_stats":true}`: events,
	} {
		e := &engine{Handlers: map[string]http.HandlerFunc{"/v1/completions": proxytest.Events(events...)}}
		p := serve(t, e, "")
		got := p.Do(http.MethodPost, "/v1/completions", `{"model":"m","stream":true,"stream_options":`+options+"}")
		if want := "data: " + strings.Join(want, "\n\ndata: ") + "\n\n"; got.Body != want {
			t.Errorf("%s: got %s", options, got.Body)
		}
		if sent := e.Requests("/v1/completions")[0].Body; sent.Get("stream_options.[include_usage,continuous_usage_stats]").Raw != "[true,true]" {
			t.Errorf("%s: the backend got %s", options, sent.Raw)
		}
		wantBilled(t, p, `["/v1/completions","m","ok",5,null,2,false]`)
	}
}

func TestSGLangsCompletionsKeepTheirUsageOfNull(t *testing.T) {
	t.Parallel()
	e := &engine{Dialect: "sglang", Handlers: map[string]http.HandlerFunc{"/v1/completions": proxytest.Events(completion(0, usage(1)), totals(1))}}
	if got := serve(t, e, "").Do(http.MethodPost, "/v1/completions", `{"model":"m","stream":true}`); got.Body != "data: "+completion(0, `"usage":null`)+"\n\n" {
		t.Errorf("got %s", got.Body)
	}
}

func TestCompletionsGoWithoutTheUsageIfThatIsRefused(t *testing.T) {
	t.Parallel()
	var e *engine
	e = &engine{Handlers: map[string]http.HandlerFunc{"/v1/completions": func(w http.ResponseWriter, r *http.Request) {
		if seen := e.Requests("/v1/completions"); seen[len(seen)-1].Body.Get("stream_options").Exists() {
			proxytest.Reply(400, `{"error":"unknown field"}`)(w, r)
		} else {
			proxytest.Events(completion(0), completion(0), "[DONE]")(w, r)
		}
	}}}
	p := serve(t, e, "")
	p.Do(http.MethodPost, "/v1/completions", `{"model":"m","stream":true}`)
	wantBilled(t, p, `["/v1/completions","m","ok",null,null,2,true]`)
	if got := p.Do(http.MethodPost, "/v1/completions", `{"model":"m","stream":true}`); got.Status != 200 || len(e.Requests("/v1/completions")) != 3 {
		t.Errorf("got %d after %d requests", got.Status, len(e.Requests("/v1/completions")))
	}
}

func TestAbandonedCompletionsAreBilled(t *testing.T) {
	t.Parallel()
	stopped := make(chan struct{}, 1)
	events := []string{completion(0, usage(1)), completion(1, usage(1)), completion(0, usage(2)), completion(2, usage(3))}
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{"/v1/completions": endlessly(stopped, events...)}}, "")
	leaveAt(t, p.Send(http.MethodPost, "/v1/completions", `{"model":"m","prompt":["a","b"],"n":2,"stream":true}`), "t2")
	proxytest.Await(t, "the backend is stopped", stopped)
	wantBilled(t, p, `["/v1/completions","m","client_closed",10,null,6,false]`)
}

func TestAnAbandonedThoughtOnOllamasOwnRoutesIsBilled(t *testing.T) {
	t.Parallel()
	for route, line := range map[string]string{
		"/api/chat": `{"message":{"content":"","thinking":"%s"}}`, "/api/generate": `{"response":"","thinking":"%s"}`,
	} {
		p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{route: func(w http.ResponseWriter, r *http.Request) {
			proxytest.Write(w, fmt.Sprintf(line+"\n"+line+"\n", "first", "last"))
			<-r.Context().Done()
		}}}, "")
		leaveAt(t, p.Send(http.MethodPost, route, `{"model":"m"}`), "last")
		wantBilled(t, p, fmt.Sprintf(`[%q,"m","client_closed",null,null,2,true]`, route))
	}
}

func TestARouteThatEnforceRefusesHasALine(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine), enforce)
	p.Do(http.MethodPost, "/v1/completions", `{"model":"m"}`)
	if line := p.UsageLines(1)[0]; line.Get("[route,status,outcome]").Raw != `["/v1/completions",403,"refused"]` {
		t.Errorf("the usage log has %s", line.Raw)
	}
}

func TestAnAbandonedWholeReplyIsBilledWithNoSetting(t *testing.T) {
	t.Parallel()
	for route, request := range map[string]string{
		chatRoute: ask(""), proxytest.Messages: ask(""), proxytest.Responses: proxytest.AskOn(proxytest.Responses, "", `"store":false`),
	} {
		ctx, leave := context.WithCancel(t.Context())
		stopped := make(chan struct{}, 1)
		p := scriptedChat(t, "", func(w http.ResponseWriter, r *http.Request) {
			proxytest.Events(with(content(""), `"prompt_token_ids":[4,5,6]`), content("<think>", ids(0)), content("a", ids(9)))(w, r)
			// These are more than the sockets hold, so the proxy has read the tokens when they are written.
			proxytest.Write(w, strings.Repeat(":"+strings.Repeat(" ", 1<<16)+"\n\n", 200))
			leave()
			endlessly(stopped)(w, r)
		})
		post, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+route, strings.NewReader(request))
		if response, err := p.Client.Do(post); err == nil {
			t.Fatalf("got %+v", proxytest.Read(response))
		}
		proxytest.Await(t, "the backend is stopped", stopped)
		wantBilled(t, p, fmt.Sprintf(`[%q,"m","client_closed",3,null,2,false]`, route))
	}
}

func TestAWholeReplyIsNotStreamedWhereThatWouldChangeIt(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		dialect, settings, member string
		streams                   bool
	}{
		{"vllm", "", `"echo":false`, true},
		{"vllm", "", `"return_token_ids":true`, true},
		{"vllm", "upstream: {always_stream: false}", `"n":1`, false},
		{"vllm", "stages: {reasoning_split: }", `"n":1`, false},
		{"vllm", "", `"prompt_logprobs":1`, false},
		{"vllm", "upstream: {always_stream: true}", `"use_beam_search":true`, false},
		{"vllm", "", tools, false},
		{"vllm", "upstream: {always_stream: true}", tools, true},
		{"vllm", "", `"logprobs":true`, true},
		{"vllm", "", `"logprobs":true,"stop":"END"`, true},
		{"vllm", "", `"logprobs":true,"stop":"END","include_reasoning":false`, false},
		{"sglang", "", `"n":1`, true},
		{"sglang", "", `"logprobs":true`, false},
		{"sglang", "", `"return_token_ids":true`, false},
		{"sglang", "", `"return_hidden_states":true`, false},
		{"openai", "", `"n":1`, false},
	} {
		e := &engine{Dialect: test.dialect, Lenient: true}
		if got := serve(t, e, test.settings).Chat(ask("Four", test.member)); got.Content != "Four" || e.LastChat().Get("stream").Bool() != test.streams {
			t.Errorf("%+v: got %s for %s", test, got.Body, e.LastChat().Raw)
		}
	}
}

func TestAStopStringKeepsAWholeReplyFromAParserOfStreams(t *testing.T) {
	t.Parallel()
	e := &engine{Opened: true, Parser: true, Script: script("a|</think>|Four")}
	p := serve(t, e, "")
	for _, member := range []string{`"n":1`, `"stop":"END"`} { // the first reply shows the parser
		if got := p.Chat(ask("", member)); got.Status != http.StatusOK || e.LastChat().Get("stream").Bool() != (member == `"n":1`) {
			t.Errorf("got %s for %s", got.Body, e.LastChat().Raw)
		}
	}
}

func TestAClientThatLeavesAtTheFinishIsBilledInFull(t *testing.T) {
	t.Parallel()
	for route, last := range map[string]string{chatRoute: content("a", stop), "/v1/completions": `{"choices":[{"text":"a",` + stop + `}]}`} {
		left := make(chan struct{})
		p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{route: func(w http.ResponseWriter, r *http.Request) {
			proxytest.Events(last)(w, r)
			<-left
			proxytest.Events(totals(2, `"prompt_tokens_details":{"cached_tokens":3}`), "[DONE]")(w, r)
		}}}, "")
		leaveAt(t, p.Send(http.MethodPost, route, ask("", `"stream":true`)), "stop")
		p.Do(http.MethodGet, "/thinkwire/healthz", "") // by when the proxy has seen the client go
		close(left)
		if line := p.UsageLines(1)[0]; line.Get("[prompt_tokens,cached_tokens,completion_tokens]").Raw != "[5,3,2]" {
			t.Errorf("%s: the usage log has %s", route, line.Raw)
		}
	}
}

func TestAnAbandonedStreamOfAStoredResponseHasItsPrompt(t *testing.T) {
	t.Parallel()
	stopped := make(chan struct{}, 1)
	e := &engine{Handlers: map[string]http.HandlerFunc{proxytest.Responses: endlessly(stopped, `{"type":"response.output_text.delta","delta":"Four"}`)}}
	p := serve(t, e, "upstream: {responses: native}")
	leaveAt(t, p.Send(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed)), "Four")
	wantBilled(t, p, fmt.Sprintf(`["/v1/responses","m","client_closed",%d,null,1,true]`, len(e.Tokenize("user: assistant:"))))
}

var responseInProgress = proxytest.Reply(200, `{"id":"resp_1","model":"m","status":"in_progress","output":[]}`)

func TestAResponseInTheBackgroundIsBilledWhenItIsDone(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{
		proxytest.Responses: responseInProgress,
		proxytest.Responses + "/resp_1": func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method != http.MethodGet || r.Header.Get("Authorization") != "Bearer k":
				proxytest.Reply(401, "{}")(w, r)
			case polls.Add(1) < 3:
				responseInProgress(w, r)
			default:
				proxytest.Reply(200, `{"id":"resp_1","model":"m","status":"completed","usage":{"input_tokens":5,"output_tokens":2},`+
					`"output":[{"type":"message","content":[{"type":"output_text","text":"4"}]}]}`)(w, r)
			}
		},
	}}, "")
	p.Do(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", `"background":true`), "Authorization", "Bearer k")
	if line := p.UsageLines(1)[0]; line.Get("[route,outcome,finish_reason,prompt_tokens,completion_tokens]").Raw != `["/v1/responses","ok","completed",5,2]` {
		t.Errorf("the usage log has %s", line.Raw)
	}
}

// The race detector sees it if the asking reads the request, which by then is the connection's next.
func TestAskingAfterAResponseLeavesLaterRequestsAlone(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{
		proxytest.Responses: responseInProgress,
		proxytest.Responses + "/resp_1": func(w http.ResponseWriter, r *http.Request) {
			if polls.Add(1) < 3 {
				responseInProgress(w, r)
			}
		},
	}}, teams+"drain_timeout: 10ms")
	p.Do(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", `"background":true`), "X-Api-Key", "research-key")
	for polls.Load() < 3 {
		if got := p.Do(http.MethodGet, "/thinkwire/metrics", "", "X-Api-Key", "customer-key"); got.Status != http.StatusOK {
			t.Fatalf("got %d %s", got.Status, got.Body)
		}
	}
}

func TestAResponseInTheBackgroundIsBilledIfItsClientLeavesBeforeItHasTheID(t *testing.T) {
	t.Parallel()
	const queued = `{"id":"resp_1","model":"m","status":"queued","output":[]}`
	for form, answer := range map[string]http.HandlerFunc{
		proxytest.Whole: proxytest.Reply(200, queued),
		blocksStreamed:  proxytest.NamedEvents(`{"type":"response.created","response":` + queued + "}"),
	} {
		ctx, leave := context.WithCancel(t.Context())
		p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{
			proxytest.Responses: func(w http.ResponseWriter, r *http.Request) {
				leave()
				time.Sleep(100 * time.Millisecond) // for the proxy to see that
				answer(w, r)
			},
			proxytest.Responses + "/resp_1": proxytest.Reply(200, `{"id":"resp_1","status":"completed","usage":{"input_tokens":5,"output_tokens":2},"output":[]}`),
		}}, "")
		post, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+proxytest.Responses, strings.NewReader(proxytest.AskOn(proxytest.Responses, "", `"background":true`, form)))
		if response, err := p.Client.Do(post); err == nil {
			t.Fatalf("got %+v", proxytest.Read(response))
		}
		if line := p.UsageLines(1)[0]; line.Get("[prompt_tokens,completion_tokens]").Raw != `[5,2]` {
			t.Errorf("%s: the usage log has %s", form, line.Raw)
		}
	}
}

func TestAFoldedReplyHasTheEmptyMembersOfAWholeOne(t *testing.T) {
	t.Parallel()
	got := serve(t, &engine{Version: "0.10.2"}, "").Chat(ask(""))
	if members := got.Events[0].Get("[prompt_logprobs,choices.0.stop_reason,choices.0.message.[content,reasoning_content,tool_calls]]").Raw; members != `[null,null,["",null,[]]]` {
		t.Errorf("got %s", got.Body)
	}
}

func TestAFoldedReplyIsSplitAsAWholeOne(t *testing.T) {
	t.Parallel()
	thought := func(text string, id int) string { return delta(`"reasoning":`+quote(text), ids(id)) }
	begun := []string{with(content(""), `"prompt_token_ids":[0]`), thought("a", 7)}
	spelled := []string{thought(" <", 7), thought("b</th", 8), thought("ink>", 9), thought("Four", 7)}
	closer := content("", ids(1))
	for name, test := range map[string]struct {
		events  []string
		members []string
		want    want
	}{
		"a closer in ordinary tokens": {append(spelled, content("", ids(2), stop), totals(6)), nil, want{"a <b", "Four", -1}},
		"and the real one in the answer": {
			append(spelled, closer, content("5", ids(7, 2), stop), totals(8)), nil, want{"a <b", "Four</think>5", -1},
		},
		"which hiding takes for the end": {
			append(spelled, closer, content("5", ids(7, 2), stop), totals(8)), []string{`"include_reasoning":false`}, want{"", "5", 5},
		},
		"also with no answer after it": {
			append(spelled, closer, content("", ids(2), stop), totals(7)), []string{`"include_reasoning":false`}, want{"", "", 5},
		},
		"repeated closers": {
			[]string{closer, content("</think>", ids(1)), content("</th", ids(1)), content("ink>", ids(7)), content("</think>5</think>", ids(7, 2), stop), totals(7)},
			nil, want{"a", "5</think>", 1},
		},
		"an answer that only begins like one": {[]string{closer, content("</t", ids(7)), content("", ids(2), stop), totals(4)}, nil, want{"a", "</t", 1}},
	} {
		t.Run(name, func(t *testing.T) {
			backend := proxytest.Events(slices.Concat(begun, test.events, []string{"[DONE]"})...)
			test.want.check(t, scriptedChat(t, "", backend).Chat(ask("", test.members...)))
		})
	}
}

func TestAFoldedReplyKeepsTheAnswerAfterAnEmptyThought(t *testing.T) {
	t.Parallel()
	thought := func(text string) string { return delta(`"reasoning":`+quote(text), ids(7)) }
	backend := proxytest.Events(with(content(""), `"prompt_token_ids":[0]`), thought("</"), thought("think>"), thought("4"), content("", ids(2), stop), totals(4), "[DONE]")
	want{"", "4", 0}.check(t, scriptedChat(t, "", backend).Chat(ask("")))
}

func TestAFoldedReplyHidesACallThatWasDraftedInTheThought(t *testing.T) {
	t.Parallel()
	backend := proxytest.Events(with(content(""), `"prompt_token_ids":[0]`), delta(`"reasoning":"a"`, ids(7)),
		delta(`"tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":"f","arguments":"{\"x\":\"SECRET\"}"}}]`, ids(7)),
		content("</th", ids(8)), content("ink>", ids(9)), content("4", ids(7, 2), stop), totals(6), "[DONE]")
	got := scriptedChat(t, "upstream: {always_stream: true}", backend).
		Chat(ask("", `"include_reasoning":false`, `"tools":[{"type":"function","function":{"name":"f"}}]`))
	if got.Content != "4" || strings.Contains(got.Body, "SECRET") {
		t.Errorf("got %s", got.Body)
	}
}

func TestARequestThatNamesNoModelIsBilledToTheBackendsFirst(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine), "")
	if p.Chat(`{"messages":[{"role":"user","content":"4"}]}`); p.UsageLines(1)[0].Get("model").Str != "m" {
		t.Errorf("the usage log has %s", p.UsageLines(1)[0].Raw)
	}
}

func TestAReplyThatIsTooLargeOrOddlyCountedIsBilled(t *testing.T) {
	t.Parallel()
	large := with(`{"choices":[{"message":{"content":"`+strings.Repeat("a", 9000)+`"}}]}`, usage(4))
	for name, handler := range map[string]http.HandlerFunc{
		"too large": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(large)))
			proxytest.Reply(200, large)(w, r)
		},
		"too large, in chunks": proxytest.Reply(200, large),
		"floats":               proxytest.Reply(200, `{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":5.0,"completion_tokens":4.0}}`),
		"zeros at the end":     proxytest.Events(content("a", stop), totals(4), `{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}`, "[DONE]"),
	} {
		p := scriptedChat(t, "limits: {reply_body: 4KiB}", handler)
		p.Do(http.MethodPost, chatRoute, ask(""))
		if line := p.UsageLines(1)[0]; line.Get("[prompt_tokens,completion_tokens]").Raw != "[5,4]" {
			t.Errorf("%s: the usage log has %s", name, line.Raw)
		}
	}
}

func TestThePromptsIDsAreRemovedFromAChoiceToo(t *testing.T) {
	t.Parallel()
	backend := proxytest.Events(content("4", ids(7, 2), stop, `"prompt_token_ids":[1234]`), totals(2), "[DONE]")
	if got := scriptedChat(t, "", backend).Chat(ask("", proxytest.Streamed)); got.Content+got.Reasoning != "4" || strings.Contains(got.Body, "1234") {
		t.Errorf("got %s", got.Body)
	}
}
