package proxy_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

func TestHiding(t *testing.T) {
	const hiddenByDefault = "stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: {default: false}}"
	for _, tc := range []struct {
		settings, member string
		hidden           bool
	}{
		{"", hide, true},
		{"", `"reasoning":{"exclude":true}`, true},
		{"", `"include_reasonin\u0067":false`, true},
		{"", `"include_reasoning":true`, false},
		{hiddenByDefault, `"include_reasoning":null`, true},
		{hiddenByDefault, `"include_reasoning":true`, false},
		{enforce, `"include_reasoning":true`, true},
	} {
		for _, e := range []*engine{{Opened: true}, {Opened: true, Parser: true}} {
			p := serve(t, e, tc.settings)
			for _, form := range forms {
				got := p.Chat(ask("secret|s|</think>|4", form, tc.member, `"logprobs":true,"return_token_ids":true`))
				want{map[bool]string{false: "secrets"}[tc.hidden], "4", 2}.check(t, got)
				leaks := strings.Contains(got.Body, "secret") || strings.Contains(got.Body, `"reasoning"`) || len(got.IDs) != 2 || len(got.Logprobs) != 2
				if leaks == tc.hidden || got.Finish != "stop" || !strings.Contains(got.Body, `"role"`) {
					t.Errorf("%s: got %s", tc.member, got.Body)
				}
				if sent := e.LastChat(); sent.Get("include_reasoning").Type != 0 || sent.Get("reasoning").Exists() {
					t.Errorf("the flag was forwarded: %s", sent.Raw)
				}
			}
		}
	}
}

func TestHidingSurvivesAParserThatRunsAheadOfItsText(t *testing.T) {
	p := literal(t, "", delta(`"reasoning":"sec"`, ids(7)), content("ret</thi", ids(1, 8)), content("nk>4", ids(9, 2), stop), "[DONE]")
	if got := p.Chat(ask("", `"stream":true,"stop":"a long stop string"`, hide)); got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
}

func TestAnAnswerThatSoonQuotesTheCloserIsKeptWhole(t *testing.T) {
	const closer, end = 6, 7 // after the vocabulary and the opener
	events := []string{delta(`"reasoning":"a"`, ids(0, closer, 1)), content("Strip </think> first", ids(2, 3, 4, end), stop), "[DONE]"}
	e := &engine{Opened: true, Vocabulary: []string{"a", "Strip", " </", "think>", " first"}, Handlers: proxytest.OnChat(proxytest.Events(events...))}
	if got := serve(t, e, "").Chat(ask("", proxytest.Streamed, `"stop":"Observation:"`, hide)); got.Content != "Strip </think> first" {
		t.Errorf("got %s", got.Body)
	}
}

func TestEnforceRefuses(t *testing.T) {
	e := &engine{}
	p := serve(t, e, enforce)
	for _, request := range []string{
		ask("", `"chat_template":"x"`), ask("", `"echo":true`), ask("", `"add_generation_prompt":false`),
		ask("", `"chat_template_kwargs":{"add_generation_prompt":false}`), ask("", `"reasoning_format":"deepseek-legacy"`),
		`{"model":"m","messages":[{"role":"user","content":""},{"role":"assistan\u0074","content":"<think>"}]}`,
		`{"model":"m","messages":[{"role":"user","role":"assistant","content":""}]}`,
	} {
		if got := p.Chat(request); got.Status != 400 || got.Error.Get("message").Str == "" {
			t.Errorf("%s: got %d %s", request, got.Status, got.Body)
		}
	}
	if sent := e.Requests(chatRoute); len(sent) > 0 {
		t.Errorf("the backend got %s", sent[0].Body.Raw)
	}

	blind := &engine{Dialect: "openai", Root: "deepseek-r1"}
	blind.Start(t)
	for split, status := range map[string]int{"": 503, "format: deepseek_r1": 200, "start: inside": 503, "format: deepseek_r1, start: inside": 200} {
		p := proxytest.Start(t, blind.URL, strings.Replace(enforce, "reasoning_split: ", "reasoning_split: {"+split+"}", 1))
		if got := p.Chat(ask("secret|</think>|4")); got.Status != status || strings.Contains(got.Body, "secret") {
			t.Errorf("%q: got %d %s", split, got.Status, got.Body)
		}
	}
}

// rawRequest sends a request line that no client library would leave alone.
func rawRequest(t rapid.TB, p *proxytest.Proxy, method, target, body string) proxytest.Response {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", method, target, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		t.Fatal(err)
	}
	return proxytest.Read(response)
}

func TestEnforceServesOnlyKnownRoutes(t *testing.T) {
	p := serve(t, &engine{}, enforce)
	for request, allowed := range map[string]bool{
		"GET /v1/models": true, "GET /v1/models/Qwen%2FQ": true, "GET /health": true, "POST /v1/embeddings": true,
		"OPTIONS /v1/completions": true, "POST /v1/chat/completions?x=1": true,

		"POST /invocations": false, "POST /v1/completions": false, "POST /detokenize": false, "GET /v1/responses/resp_1": false,
		"GET /v1/chat/completions": false, "POST /v1/chat/completions/": false, "POST /v1/completions/../chat/completions": false,
		"GET /v1/models/../responses/1": false, "GET /v1/models/%2e%2e/slots": false, "POST /v1/models": false,
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := rawRequest(t, p, method, target, ask("4")); (got.Status == 403) == allowed {
			t.Errorf("%s: got %d", request, got.Status)
		}
	}
}

func TestNoRequestOrEventRevealsEnforcedReasoning(t *testing.T) {
	const secretID = "777777"
	e := &engine{Opened: true}
	var status int
	var reply string
	backend := func(w http.ResponseWriter, _ *http.Request) {
		e.Set(func() {
			w.Header().Set("Content-Type", map[bool]string{true: "application/json", false: "text/event-stream"}[reply[0] == '{'])
			w.WriteHeader(status)
			proxytest.Write(w, reply)
		})
	}
	e.Handlers = map[string]http.HandlerFunc{}
	targets := []string{
		chatRoute, chatRoute, chatRoute, chatRoute, "/chat/completions", "//v1/chat/completions", "/v1/chat/%63ompletions", "/V1/chat/completions",
		chatRoute + "/", chatRoute + ";x", "/v1/models/../completions", "/v1/completions", "/invocations", "http://x" + chatRoute,
	}
	for _, path := range targets {
		e.Handlers[path] = backend
	}
	p := serve(t, e, enforce)

	tokens := `"token_ids":[` + secretID + `],"logprobs":{"content":[{"token":"secret"}]}`
	events := []string{
		"data: " + delta(`"FIELD":"secret"`, tokens),
		"data: " + delta(`"FIELD":"secret","reasoning_items":[{"id":"secret"}],"new":"secret"`),
		"data: " + delta(`"content":[{"text":"secret"}]`), "data: " + delta(`"content":"","content":"secret"`),
		"data: " + content("", `"logprobs":{"tokens":["secret"]},"text":"secret","message":{"content":"secret"},"stop_reason":"secret"`),
		"data: " + with(content(""), `"sglext":{"output_ids":[[`+secretID+`]]},"nvext":{"completion_token_ids":[`+secretID+`]}`),
		`data: {"choices":[{"delta":{"content":"secret`, `data: {"choices":{"text":"secret"}}`, `data: "secret"`, `data: {"x":"secret"}`,
		`data: {"error":{"message":"cannot parse secret"}}`, `data: {"choices":[],"choices":[{"delta":{"content":"secret"}}]}`,
		": secret", "secret", "event: secret\ndata: " + content(""), "id: secret\ndata: [DONE]",
	}
	members := []string{
		`"stream":true`, `"include_reasoning":true`, `"reasoning":{"exclude":false}`, `"logprobs":true`, `"return_token_ids":true`, `"echo":true`,
		`"skip_special_tokens":true`, `"stop":["a long stop string"]`, `"guided_choice":["s"]`, `"response_format":{"type":"json_object"}`, `"n":2`, tools,
		`"separate_reasoning":false`, `"Include_Reasoning":true`,
	}
	rapid.Check(t, func(t *rapid.T) {
		next, nextStatus := "", 200
		switch rapid.IntRange(0, 5).Draw(t, "reply") {
		case 0:
			next = strings.Replace(content("secret</think>4", tokens, stop), "delta", "message", 1)
		case 1:
			next, nextStatus = `{"error":{"message":"in: secret\u003c/think\u003e"}}`, rapid.SampledFrom([]int{200, 400, 500}).Draw(t, "status")
		default:
			next = strings.Join(rapid.SliceOfN(rapid.SampledFrom(events), 1, 6).Draw(t, "events"), "\n\n") +
				rapid.SampledFrom([]string{"", "\n\n", "\n\ndata: " + content("</think>4", ids(1, 9, 2), stop) + "\n\n"}).Draw(t, "end")
		}
		next = strings.ReplaceAll(next, "FIELD", rapid.SampledFrom([]string{"content", "reasoning"}).Draw(t, "field"))
		e.Set(func() { reply, status = next, nextStatus })
		request := ask("", rapid.SliceOfN(rapid.SampledFrom(members), 0, 4).Draw(t, "members")...)
		got := rawRequest(t, p, http.MethodPost, rapid.SampledFrom(targets).Draw(t, "target"), request)
		if strings.Contains(got.Body, "secret") || strings.Contains(got.Body, secretID) {
			t.Fatalf("got %s", got.Body)
		}
	})
}

func TestEnforceDoesNotTrustWhatItHasNotSeen(t *testing.T) {
	special := []string{"[THINK]", "[/THINK]"}
	busy := map[string]http.HandlerFunc{"/v1/models": proxytest.Reply(503, "{}")}
	parser := map[string]http.HandlerFunc{"/model_info": proxytest.Reply(200, `{"reasoning_parser":"qwen3"}`)}
	var junk strings.Builder
	for i := range 40 {
		fmt.Fprintf(&junk, `"k%d":1,`, i)
	}
	for name, tc := range map[string]struct {
		engine                *engine
		split, tokens, member string
	}{
		"template arguments that the look-up left out": {
			&engine{Dialect: "sglang"}, "", "secret|</think>|4", `"chat_template_kwargs":{` + junk.String() + `"thinking":true}`,
		},
		"a marker in a long argument": {
			&engine{Dialect: "sglang"}, "", "secret|</think>|4", `"chat_template_kwargs":{"prefix":"a long text that ends with <think>"}`,
		},
		"a grammar that the parser holds back": {
			&engine{Dialect: "sglang", Opened: true, Handlers: parser}, "", "[secret|</think>|[]",
			`"separate_reasoning":false,"response_format":{"type":"json_schema","json_schema":{"schema":{"type":"array"}}}`,
		},
		"a choice that the reply does not begin with": {
			&engine{Opened: true}, "", "secret|</think>|yes", `"structured_outputs":{"choice":["yes"]}`,
		},
		"special markers on a server that has not said what it is": {
			&engine{Markers: special, Special: special, Handlers: busy}, "format: mistral, start: outside", "[THINK]|secret|[/THINK]|4", `"n":1`,
		},
		"tokens that run ahead of a spelled opener": {
			&engine{}, "format: basic", "a long first answer |<th|ink>|secret|secret", `"logprobs":true,"stop":"a long stop string"`,
		},
	} {
		tc.engine.Script = script(tc.tokens)
		p := serve(t, tc.engine, strings.Replace(enforce, "reasoning_split: ", "reasoning_split: {"+tc.split+"}", 1))
		if got := p.Chat(ask("", proxytest.Streamed, tc.member)); got.Content == "" || strings.Contains(got.Body, "secret") {
			t.Errorf("%s: got %d %s", name, got.Status, got.Body)
		}
	}
}

func TestEnforceRefusesAForcedCallThatIsNotJSON(t *testing.T) {
	for arguments, passes := range map[string]bool{"secret</think>": false, `{"a":1}`: true} {
		call := func(text string) string {
			return delta(`"tool_calls":[{"index":0,"function":{"name":"f","arguments":` + quote(text) + `}}]`)
		}
		got := literal(t, enforce, call(""), call(arguments[:3]), call(arguments[3:]), delta("", stop), "[DONE]").
			Chat(ask("", proxytest.Streamed, tools, `"tool_choice":{"type":"function","function":{"name":"f"}}`))
		if got.Done != passes || strings.Contains(got.Body, "sec") {
			t.Errorf("%s: got %s", arguments, got.Body)
		}
	}
}

func TestHidingCoversTheTokenThatStoppedTheReasoning(t *testing.T) {
	p := literal(t, "", content("a", ids(7)), content("", ids(777), stop, `"stop_reason":777`), "[DONE]")
	if got := p.Chat(ask("", `"stream":true`, hide)); strings.Contains(got.Body, "777") || got.Finish != "stop" {
		t.Errorf("got %s", got.Body)
	}
}

func TestALostCloserDoesNotHideTheAnswerSilently(t *testing.T) {
	p := literal(t, "", content("a"), content("</think>")[:70], content("4", stop), "[DONE]")
	if got := p.Chat(ask("", `"stream":true`, hide)); !got.Error.Exists() || got.Done {
		t.Errorf("got %s", got.Body)
	}
}

func TestARequestWithoutAModelGetsTheFirstModelsSettings(t *testing.T) {
	cards := proxytest.Reply(200, `{"data":[{"id":"m","owned_by":"vllm"},{"id":"lora"}]}`)
	p := serve(t, &engine{Opened: true, Handlers: map[string]http.HandlerFunc{"/v1/models": cards}}, "models: [{match: m, stages: {include_reasoning: {default: false}}}]")
	want{"", "4", 1}.check(t, p.Chat(`{"messages":[{"role":"user","content":"secret|</think>|4"}]}`))
}

// The parser leaves the block at the tool opener, and the stop string makes the text trail the closer's id.
func TestTheEndOfAThoughtAfterADraftedCallIsNoAnswer(t *testing.T) {
	for name, texts := range map[string][]string{
		"the closer in the text": {"<tool_call>no, ", "4 is sec", "ret</thi", "nk>4"},
		"the closer taken out":   {"<tool_call>no, ", "4 is sec", "ret", "4"},
	} {
		e := &engine{Markers: []string{"<think>", "</think>", "<tool_call>"}}
		e.Handlers = proxytest.OnChat(proxytest.Events(
			delta(`"reasoning":"a"`, ids(e.ID("<think>"), e.ID("a"))),
			content(texts[0], ids(e.ID("<tool_call>"), e.ID("no, 4 is secret"))), content(texts[1], ids(e.ID("</think>"))),
			content(texts[2], ids(e.ID("4"))), content(texts[3], ids(e.ID("<|end|>")), stop), "[DONE]"))
		p := serve(t, e, "")
		for _, wish := range []string{hide, `"include_reasoning":true`} {
			if got := p.Chat(ask("", proxytest.Streamed, `"stop":"a long stop string"`, wish)); got.Content != "4" {
				t.Errorf("%s, %s: got %s", name, wish, got.Body)
			}
		}
	}
}

func TestARepeatedCloserIsDroppedWhereReasoningIsShownToo(t *testing.T) {
	p := literal(t, "", delta(`"reasoning":"a"`, ids(0, 7)), content("</think>", ids(1, 1)), content("4</think>", ids(9, 1, 2), stop), "[DONE]")
	if got := p.Chat(ask("", proxytest.Streamed)); got.Reasoning != "a" || got.Content != "4</think>" {
		t.Errorf("got %s", got.Body)
	}
}

// The stop string holds the text back, so the closer's id comes while the backend's tool parser is still at the draft.
func TestAThoughtGoesOnAfterADraftThatTrailsTheClosersID(t *testing.T) {
	e := &engine{Opened: true, Markers: []string{"<think>", "</think>", "<tool_call>"}}
	call := func(piece string, members ...string) string { return delta(`"tool_calls":[`+piece+`]`, members...) }
	e.Handlers = proxytest.OnChat(proxytest.Events(
		with(content("a", ids(e.ID("a"), e.ID("<tool_call>"))), `"prompt_token_ids":[0]`),
		call(`{"index":0,"id":"c","function":{"name":"f","arguments":"{"}}`, ids(e.ID("f{}"))),
		call(`{"index":0,"function":{"arguments":"}"}}`, ids(e.ID("no, secret"), e.ID("</think>"))),
		content("no, secret</thi", ids(e.ID("4"))), content("nk>4", ids(e.ID("<|end|>")), stop), "[DONE]"))
	got := serve(t, e, "").Chat(ask("", proxytest.Streamed, `"stop":"a very long stop string"`, tools, hide))
	if got.Content != "4" || strings.Contains(got.Body, "tool_calls") {
		t.Errorf("got %s", got.Body)
	}
}

func TestDynamoIsNotAskedForTheStopOfSeveralChoices(t *testing.T) {
	e := &engine{Dialect: "dynamo", Opened: true}
	p := serve(t, e, "")
	for n, asked := range map[string]bool{"1": true, "2": false} {
		p.Chat(ask("a|</think>|4", `"stop":"END","n":`+n))
		if !slices.ContainsFunc(e.Requests(chatRoute), func(r proxytest.Seen) bool {
			return r.Body.Get("n").Raw == n && strings.Contains(r.Body.Get("nvext").Raw, "stop_reason") == asked
		}) {
			t.Errorf("n is %s, and the backend got %s", n, e.LastChat().Raw)
		}
	}
}

func TestACallAfterTheDraftsShowsThatAParserTookTheCloser(t *testing.T) {
	e := &engine{Opened: true, Markers: []string{"<think>", "</think>", "<tool_call>", "</tool_call>"}}
	call := func(index, name string, members ...string) string {
		return delta(`"tool_calls":[{"index":`+index+`,"id":"c`+index+`","function":{"name":"`+name+`","arguments":"{}"}}]`, members...)
	}
	e.Handlers = proxytest.OnChat(proxytest.Events(
		with(content("a", ids(e.ID("a"), e.ID("<tool_call>"))), `"prompt_token_ids":[0]`),
		call("0", "secret", ids(e.ID("f{}"), e.ID("</tool_call>"), e.ID("</think>"), e.ID("<tool_call>"))),
		call("1", "real", ids(e.ID("f{}"), e.ID("</tool_call>"))), content("", ids(e.ID("<|end|>")), stop), "[DONE]"))
	got := serve(t, e, "").Chat(ask("", proxytest.Streamed, `"stop":"a very long stop string"`, tools, hide))
	if !strings.Contains(got.Body, `"real"`) || strings.Contains(got.Body, "secret") {
		t.Errorf("got %s", got.Body)
	}
}

func TestAThoughtsEndMayFollowItsTokensInAnEventOfItsOwn(t *testing.T) {
	e := &engine{Markers: []string{"<think>", "</think>", "<tool_call>"}}
	e.Handlers = proxytest.OnChat(proxytest.Events(
		delta(`"reasoning":"a"`, ids(e.ID("<think>"), e.ID("a"), e.ID("<tool_call>"), e.ID(" is secret"), e.ID("</think>"))),
		content("<tool_call> is secret</think>"), content("4", ids(e.ID("4"), e.ID("<|end|>")), stop), "[DONE]"))
	if got := serve(t, e, "").Chat(ask("", proxytest.Streamed, hide)); got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
}
