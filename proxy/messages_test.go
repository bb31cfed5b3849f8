package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func TestMessagesOmittedThinkingKeepsAnEmptyBlock(t *testing.T) {
	t.Parallel()
	for settings, parser := range map[string]bool{"": true, "stages: {reasoning_split: , token_count: , usage_injection: }": false} {
		p := serve(t, &engine{Opened: true, Parser: parser}, settings)
		for _, form := range blocksForms {
			got := p.Blocks(proxytest.Messages, ask("sec|ret|</think>|Four", form, `"thinking":{"type":"adaptive","display":"omitted"}`))
			wantBlocks(t, got, "reasoning: ", "answer: Four")
			if wantBlocksCount(t, got, 2, false); strings.Contains(got.Body, "sec") {
				t.Errorf("the reasoning shows in\n%s", got.Body)
			}
		}
	}
}

func TestThinkingIsSwitchedOffOnEveryServer(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "ollama", "openai"} {
		p := serve(t, &engine{Dialect: dialect, Opened: true}, "")
		wantBlocks(t, p.Blocks(proxytest.Messages, ask("Four", `"thinking":{"type":"disabled"},"output_config":{"effort":"high"}`)), "answer: Four")
		wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "Four", `"reasoning":{"effort":"none"}`)), "answer: Four")
	}
}

func TestMessagesNameTheirStopReason(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ script, members, want string }{
		{"<think>|a|</think>|Four", `"max_tokens":9`, `["end_turn",null]`},
		{"<think>|a|b|c", `"max_tokens":2`, `["max_tokens",null]`},
		{"<think>|a|</think>|Four|END|more", `"stop_sequences":["x","END"]`, `["stop_sequence","END"]`},
		{"<think>|a|</think>|" + writtenCall, blocksTools, `["tool_use",null]`},
	} {
		for _, dialect := range []string{"vllm", "sglang", "llamacpp"} {
			p := serve(t, &engine{Dialect: dialect, ToolParser: true}, "")
			for _, form := range blocksForms {
				got := p.Blocks(proxytest.Messages, ask(test.script, form, test.members))
				if stop := got.Final.Get("[delta,@this].0.[stop_reason,stop_sequence]").Raw; stop != test.want {
					t.Errorf("%s, %s: got %s, want %s", dialect, test.members, stop, test.want)
				}
			}
		}
	}
}

func TestMessagesNameAStopThatTheProxyMatchedInTheLastEvent(t *testing.T) {
	t.Parallel()
	p := serve(t, &engine{Opened: true, Steps: []int{50}}, steering("answer_stop: "))
	for _, form := range blocksForms {
		got := p.Blocks(proxytest.Messages, ask("Hm|</think>|Four|.", form, hide, `"stop_sequences":["."]`))
		if stop := got.Final.Get("[delta,@this].0.[stop_reason,stop_sequence]").Raw; stop != `["stop_sequence","."]` {
			t.Errorf("got %s", stop)
		}
	}
}

func TestMessagesDoNotNameAStopInHiddenReasoning(t *testing.T) {
	t.Parallel()
	got := serve(t, &engine{Opened: true}, enforce).Blocks(proxytest.Messages, ask("a|secret|</think>|4", `"stop_sequences":["secret"]`))
	if strings.Contains(got.Body, "secret") {
		t.Errorf("the reasoning shows in %s", got.Body)
	}
}

func TestMessagesBudgetGoesToAServerThatKeepsOne(t *testing.T) {
	t.Parallel()
	const request = `"thinking":{"type":"enabled","budget_tokens":1024}`
	for _, settings := range []string{"", "stages: {token_count: }"} {
		e := &engine{Dialect: "llamacpp", Opened: true}
		serve(t, e, settings).Blocks(proxytest.Messages, ask("Hm|</think>|Four", request))
		if sent := e.LastChat(); sent.Get("thinking_budget_tokens").Int() != 1024 {
			t.Errorf("%q: the backend got %s", settings, sent.Raw)
		}
	}
	// Where nobody can keep it, the operator hears of it, or has such requests refused.
	p := serve(t, &engine{Dialect: "ollama", Opened: true}, "")
	if wantBlocks(t, p.Blocks(proxytest.Messages, ask("Hm|</think>|Four", request)), "reasoning: Hm", "answer: Four"); !strings.Contains(p.Logs(), "thinking_budget") ||
		p.UsageLines(1)[0].Get("actions").Raw != `["skipped_thinking_budget"]` {
		t.Errorf("the log has\n%s", p.Logs())
	}
	p = serve(t, &engine{Dialect: "ollama", Opened: true}, "stages: {reasoning_split: , thinking_budget: }")
	if got := p.Blocks(proxytest.Messages, ask("Hm", request)); got.Status != http.StatusBadRequest {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}

func TestMessagesLimitBeyondTheContextIsLifted(t *testing.T) {
	t.Parallel()
	for _, refusal := range []string{
		"'max_tokens' is too large: 32000. This model's maximum context length is 4096 tokens and your request has 9 input tokens",
		"max_tokens=32000 cannot be greater than the limit",
	} {
		p := scriptedChat(t, "", func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "max_tokens").Exists() {
				proxytest.Reply(http.StatusBadRequest, `{"error":{"message":`+quote(refusal)+`}}`)(w, r)
			} else {
				proxytest.Events(content("Four", `"finish_reason":"length"`), totals(1), "[DONE]")(w, r)
			}
		})
		got := p.Blocks(proxytest.Messages, ask("", blocksStreamed, `"max_tokens":32000`))
		if wantBlocks(t, got, "answer: Four"); got.Final.Get("delta.stop_reason").Str != "model_context_window_exceeded" {
			t.Errorf("got %s", got.Body)
		}
	}
}

func TestMessagesKeyBecomesABearerToken(t *testing.T) {
	t.Parallel()
	e := new(engine)
	serve(t, e, "").Do(http.MethodPost, proxytest.Messages+"?beta=true&api-version=1", ask("4"), "X-Api-Key", "made-up")
	if seen := e.Requests(chatRoute)[0]; seen.Header.Get("Authorization") != "Bearer made-up" || seen.Target != chatRoute+"?api-version=1" {
		t.Errorf("the backend got %s with %v", seen.Target, seen.Header)
	}
}

func TestMessagesTokensAreCountedByTheBackendsTokenizer(t *testing.T) {
	t.Parallel()
	const route = proxytest.Messages + "/count_tokens"
	template := func(request gjson.Result) string { return request.Get("[messages,tools]").Raw }
	for _, dialect := range []string{"vllm", "sglang", "llamacpp"} {
		p := serve(t, &engine{Dialect: dialect, Template: template}, "")
		request := ask("4", blocksTools, `"system":"Be brief."`)
		want := p.Blocks(proxytest.Messages, request).Final.Get("usage.input_tokens").Int()
		if got := p.Do(http.MethodPost, route, request); got.Body != fmt.Sprintf(`{"input_tokens":%d}`, want) || want < 100 {
			t.Errorf("%s: got %s, want %d", dialect, got.Body, want)
		}
		p.UsageLines(1)
	}
	const own = `{"input_tokens":7}`
	p := serve(t, &engine{Dialect: "openai", Handlers: map[string]http.HandlerFunc{route: proxytest.Reply(http.StatusOK, own)}}, "")
	if got := p.Do(http.MethodPost, route, ask("4")); got.Body != own {
		t.Errorf("a backend without a tokenizer route: got %s", got.Body)
	}
}

func TestALateSystemMessageStaysInItsPlace(t *testing.T) {
	t.Parallel()
	const request = `{"model":"m","system":"a","messages":[{"role":"user","content":"b"},{"role":"system","content":"c"},{"role":"assistant","content":"d"},{"role":"user","content":"e"}]}`
	inOrder := func(request gjson.Result) string { return request.Get("messages.#.content").Raw }
	hoists := func(request gjson.Result) string {
		return request.Get(`[messages.#(role=="system")#.content,messages.#(role!="system")#.content]`).Raw
	}
	picky := func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, `messages.#(role=="system")#|#`).Int() > 1 {
			proxytest.Reply(http.StatusBadRequest, `{"error":"System message must be at the beginning."}`)(w, r)
		} else {
			proxytest.Reply(http.StatusOK, `{"choices":[{"message":{"content":"4"},"finish_reason":"stop"}]}`)(w, r)
		}
	}
	for _, test := range []struct {
		engine *engine
		want   string
	}{
		{&engine{Template: inOrder}, `["a","b","c","d","e"]`},
		{&engine{Template: hoists}, `["a","b\nc","d","e"]`},
		{&engine{Dialect: "openai", Handlers: proxytest.OnChat(picky)}, `["a","b\nc","d","e"]`},
	} {
		got := serve(t, test.engine, "").Blocks(proxytest.Messages, request)
		if sent := test.engine.LastChat().Get("messages.#.content").Raw; got.Status != http.StatusOK || sent != test.want {
			t.Errorf("status %d; the backend got %s, want %s", got.Status, sent, test.want)
		}
	}
}

func TestAnEffortThatIsRefusedGivesWayToTheNearest(t *testing.T) {
	t.Parallel()
	e := &engine{Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "reasoning_effort").Str == "max" {
			proxytest.Reply(http.StatusBadRequest, `{"error":"reasoning_effort should be low, medium or high"}`)(w, r)
		} else {
			proxytest.Events(content("4", stop), "[DONE]")(w, r)
		}
	})}
	p := serve(t, e, "")
	for range 2 {
		wantBlocks(t, p.Blocks(proxytest.Messages, ask("", blocksStreamed, `"output_config":{"effort":"max"}`)), "answer: 4")
	}
	if sent := e.Requests(chatRoute); len(sent) != 3 || sent[2].Body.Get("reasoning_effort").Str != "high" {
		t.Errorf("the backend got %d requests, the last %s", len(sent), e.LastChat().Raw)
	}
}

func TestWhatAClientAskedForIsGivenUpLast(t *testing.T) {
	t.Parallel()
	e := &engine{Dialect: "openai", Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case gjson.GetBytes(body, "stream_options").Exists():
			proxytest.Reply(http.StatusBadRequest, `{"error":"no"}`)(w, r)
		case gjson.GetBytes(body, "max_tokens").Exists():
			proxytest.Reply(http.StatusBadRequest, `{"error":"Use 'max_completion_tokens' instead."}`)(w, r)
		default:
			proxytest.Events(content("4", stop), "[DONE]")(w, r)
		}
	})}
	wantBlocks(t, serve(t, e, "").Blocks(proxytest.Messages, ask("", blocksStreamed, `"max_tokens":9,"thinking":{"type":"disabled"}`)), "answer: 4")
	if sent := e.LastChat().Get("[reasoning_effort,max_completion_tokens]").Raw; sent != `["none",9]` {
		t.Errorf("the backend got %s", e.LastChat().Raw)
	}
}
