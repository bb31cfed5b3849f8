package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func TestANameTakesNoAnswerAway(t *testing.T) {
	for _, tc := range []struct{ root, member, reasoning string }{
		{"glm-4.7", `"thinking":{"type":"disabled"}`, ""},
		{"glm-4.7", `"seed":1`, ""},
		{"kimi-k2.5", `"chat_template_args":{"thinking":false}`, ""},
		{"moonshotai/kimi-k2", `"seed":1`, ""},
		// In a stream, these have gone out as reasoning before the end shows what they are.
		{"glm-4.7", `"thinking":{"type":"enabled"}`, "4"},
		{"deepseek-r1", `"seed":1`, "4"},
	} {
		for _, members := range [][]string{{proxytest.Streamed}, {proxytest.Whole}, {proxytest.Streamed, hide}, {proxytest.Whole, hide}} {
			w := want{"", "4", -1}
			if len(members) == 1 && members[0] == proxytest.Streamed {
				w.reasoning = tc.reasoning
			}
			got := serve(t, &engine{Dialect: "openai", Lenient: true, Root: tc.root}, "").Chat(ask("4", append(members, tc.member, `"logprobs":true`)...))
			if w.check(t, got); got.Count != 0 || got.Logprobs[0] != "4" || strings.Count(strings.Join(got.Logprobs, ""), "4") != 1 {
				t.Errorf("%s: got %s", tc.root, got.Body)
			}
		}
	}
}

func TestAGatewaysRepliesTeachWhereTheyStart(t *testing.T) {
	p := serve(t, &engine{Dialect: "openai"}, "")
	const quoted, thought = "Write `|</think>|`.", "a\n|</think>|4"
	for _, step := range []struct {
		tokens, form string
		want         want
	}{
		{quoted, proxytest.Whole, want{"", "Write `</think>`.", -1}},
		{thought, proxytest.Whole, want{"a", "4", -1}},
		{thought, proxytest.Streamed, want{"", "a\n</think>4", -1}},
		{thought, proxytest.Streamed, want{"", "a\n</think>4", -1}},
		{thought, proxytest.Streamed, want{"a", "4", -1}},
		{"4", proxytest.Streamed, want{"4", "4", -1}},
		{"4", proxytest.Streamed, want{"", "4", -1}},
	} {
		step.want.check(t, p.Chat(ask(step.tokens, step.form)))
	}
}

func TestARepeatedCloserIsDropped(t *testing.T) {
	p := serve(t, &engine{Opened: true}, "")
	for _, form := range forms {
		want{"hm", "4", 1}.check(t, p.Chat(ask("hm|</think>|\n|</think>|4", form)))
	}
}

// picky returns an engine that answers with that status and message to chat requests that it dislikes.
func picky(e *engine, status int, message string, dislikes func(gjson.Result) bool) *engine {
	source := &engine{Dialect: e.Dialect, Opened: e.Opened, Lenient: true}
	e.Handlers = map[string]http.HandlerFunc{"/tokenize": source.ServeHTTP, "/detokenize": source.ServeHTTP}
	e.Handlers[chatRoute] = func(w http.ResponseWriter, r *http.Request) {
		if dislikes(e.LastChat()) {
			proxytest.Reply(status, `{"error":{"message":`+quote(message)+`}}`)(w, r)
			return
		}
		source.ServeHTTP(w, r)
	}
	return e
}

func has(paths ...string) func(gjson.Result) bool {
	return func(request gjson.Result) bool {
		return len(request.Get("["+strings.Join(paths, ",")+"]").Array()) == len(paths)
	}
}

func TestWhatTheBackendRefusesIsWithdrawn(t *testing.T) {
	for name, tc := range map[string]struct {
		engine            *engine
		settings, members string
		attempts          []int // for each request in turn
		kept              string
	}{
		"stream_options": {picky(&engine{Dialect: "openai"}, 422, "stream_options: not permitted", has("stream_options")), "", `"stream":true`, []int{2, 1}, "stream"},
		"by its name":    {picky(&engine{}, 400, "no return_token_ids", has("return_token_ids")), "", `"stream":true`, []int{2, 1}, "stream_options"},
		"with a 500":     {picky(&engine{}, 500, "no return_token_ids", has("return_token_ids")), "", `"stream":true`, []int{2, 1}, "stream_options"},
		"without a name": {picky(&engine{}, 400, "no", has("return_token_ids")), "", `"stream":true`, []int{2, 1}, "stream_options"},
		"all of it":      {picky(&engine{}, 400, "no", has("stream_options")), "", `"stream":true`, []int{2, 2, 1}, "stream"},
		"a stream": {
			picky(&engine{Dialect: "sglang"}, 400, "not supported with streaming", has("stream", "top_k")),
			steering("answer_stop: "), `"top_k":1,"stop":"5"`, []int{2, 1}, "top_k",
		},
	} {
		p, total := serve(t, tc.engine, tc.settings), 0
		for _, attempts := range tc.attempts {
			got := p.Chat(ask("<think>|a|</think>|4|5|6", tc.members))
			if total += attempts; got.Reasoning != "a" || !strings.HasPrefix(got.Content, "4") || len(tc.engine.Requests(chatRoute)) != total {
				t.Errorf("%s: %d requests, want %d; got %s", name, len(tc.engine.Requests(chatRoute)), total, got.Body)
			}
		}
		if !tc.engine.LastChat().Get(tc.kept).Exists() || len(p.UsageLines(len(tc.attempts))) == 0 {
			t.Errorf("%s: sent %s", name, tc.engine.LastChat().Raw)
		}
	}
}

func TestAClientsOwnFaultTeachesNothing(t *testing.T) {
	for message, attempts := range map[string]int{"return_token_ids is to blame": 3, "no": 2, "past the context length": 1, "cannot parse a</think>": 1} {
		e := picky(&engine{}, 400, message, func(request gjson.Result) bool { return request.Get("seed").Int() < 0 })
		p := serve(t, e, "")
		if got := p.Chat(ask("4", `"stream":true,"seed":-1`)); got.Error.Get("message").Str != message || len(e.Requests(chatRoute)) != attempts {
			t.Errorf("%s: %d requests; got %s", message, len(e.Requests(chatRoute)), got.Body)
		}
		if p.Chat(ask("4", `"stream":true,"seed":1`)); !has("return_token_ids", "stream_options")(e.LastChat()) {
			t.Errorf("%s: sent %s", message, e.LastChat().Raw)
		}
	}

	// What is refused beside one member is still asked for in requests without it.
	e := picky(&engine{}, 400, "return_token_ids", has("return_token_ids", "x"))
	p := serve(t, e, "")
	p.Chat(ask("4", `"x":1`))
	if p.Chat(ask("4")); !has("return_token_ids")(e.LastChat()) {
		t.Errorf("sent %s", e.LastChat().Raw)
	}
}

func TestABudgetThatTheBackendRefusesIsKeptByTheProxy(t *testing.T) {
	e := &engine{Opened: true, Parser: true}
	source := &engine{Opened: true, Parser: true, Script: func(request gjson.Result, _ int) []string {
		if isContinuation(request) {
			return []string{"4"}
		}
		return []string{"a", "b", "c", "</think>", "5"}
	}}
	e.Handlers = map[string]http.HandlerFunc{"/tokenize": source.ServeHTTP, "/detokenize": source.ServeHTTP, chatRoute: func(w http.ResponseWriter, r *http.Request) {
		if has("thinking_token_budget")(e.LastChat()) {
			proxytest.Reply(400, `{"error":{"message":"thinking_token_budget is not supported"}}`)(w, r)
			return
		}
		source.ServeHTTP(w, r)
	}}
	p := serve(t, e, steering("thinking_budget: "))
	p.Chat(ask("")) // shows the parser
	want{"a", "4", 1}.check(t, p.Chat(ask("", `"thinking_token_budget":1`)))
}

func TestAParserIsTurnedOffOnlyOnMoreThanAGuess(t *testing.T) {
	for key, off := range map[string]bool{"": true, "k": false} {
		e := &engine{Dialect: "llamacpp", Root: "Qwen3.5-0.8B", Opened: true, Parser: true, Key: key}
		got := serve(t, e, "upstream: {dialect: llamacpp}\n"+core("format: qwen3")).Chat(ask("a|</think>|4", proxytest.Streamed))
		if got.Reasoning != "a" || got.Content != "4" || has("reasoning_format")(e.LastChat()) != off {
			t.Errorf("sent %s; got %s", e.LastChat().Raw, got.Body)
		}
	}
}

func TestAPromptInTheReplyTellsTheStart(t *testing.T) {
	const annotation = "event: formatted_prompt\n: \"user: hi assistant: ENDING\"\n\n"
	rest := "data: " + strings.Join(contents("a|CLOSER|4", stop), "\n\ndata: ") + "\n\n"
	router := proxytest.Reply(200, `{"data":[{"id":"m","owned_by":"self_hosted"}]}`)
	for ending, w := range map[string]want{
		`<think>\n`: {"a", "4", -1}, `<seed:think>`: {"a", "4", -1}, `<think></think>`: {"", "a</think>4", -1},
	} {
		fill := strings.NewReplacer("ENDING", ending, "CLOSER", map[bool]string{false: "</think>", true: "</seed:think>"}[strings.Contains(ending, "seed")])
		for _, e := range []*engine{
			{Dialect: "dynamo", Handlers: proxytest.OnChat(rawStream(fill.Replace(annotation + rest)))},
			{Dialect: "openai", Handlers: map[string]http.HandlerFunc{
				"/v1/models": router, chatRoute: rawStream(fill.Replace("data: " + with(delta(""), `"prompt_text":"hi ENDING"`) + "\n\n" + rest)),
			}},
		} {
			got := serve(t, e, "").Chat(ask("", proxytest.Streamed))
			if w.check(t, got); strings.Contains(got.Body, "hi ") {
				t.Errorf("the prompt was not asked for: %s", got.Body)
			}
		}
	}
}

func TestDynamoIsAskedOnlyForWhatItTakes(t *testing.T) {
	e := &engine{Dialect: "dynamo", Lenient: true}
	p := serve(t, e, "")
	got := p.Chat(ask("<think>|a|</think>|4", `"n":2`))
	if sent := e.LastChat(); strings.Contains(sent.Raw, "completion_token_ids") || got.Reasoning != "a" || len(got.Logprobs) > 0 {
		t.Errorf("sent %s; got %s", sent.Raw, got.Body)
	}
	guarded := proxytest.Start(t, e.URL, strings.Replace(enforce, "reasoning_split: ", "reasoning_split: {format: qwen3, start: outside}", 1))
	for _, nvext := range []string{`{"token_data":[1]}`, `{"use_raw_prompt":true}`} {
		if got := guarded.Chat(ask("secret", `"nvext":`+nvext)); got.Status != 400 {
			t.Errorf("%s: got %s", nvext, got.Body)
		}
	}
}
