package proxy_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"thinkwire/proxytest"
)

const observing = "observe: true\nstages: {reasoning_split: , tool_calls: , answer_stop: , thinking_budget: {max_tokens: 2}, history: , token_count: , usage_injection: , include_reasoning: }"

// values returns the JSON of a reply or of its events, without the members that are null.
func values(body string) (all []any) {
	var prune func(v any) any
	prune = func(v any) any {
		switch v := v.(type) {
		case map[string]any:
			for key, member := range v {
				if prune(member) == nil {
					delete(v, key)
				}
			}
		case []any:
			for _, element := range v {
				prune(element)
			}
		}
		return v
	}
	for line := range strings.Lines(body) {
		var v any = line
		_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &v)
		all = append(all, prune(v))
	}
	return all
}

func TestUnderObserveClientsGetWhatTheBackendSends(t *testing.T) {
	t.Parallel()
	const script = "a|b|c|d|</think>|Four|" + writtenCall + "|END|more"
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "dynamo", "ollama"} {
		e := (&engine{Dialect: dialect, Opened: true, Lenient: true, CallFormat: "hermes"}).Start(t)
		p, direct := proxytest.Start(t, e.URL, observing), proxytest.Start(t, e.URL, "stages: {}")
		for i, form := range []string{`"stream":true`, proxytest.Streamed, proxytest.Whole} {
			request := ask(script, form, tools, hide, `"stop":"END"`)
			got := p.Do(http.MethodPost, chatRoute, request)
			sent := e.LastChat().Raw
			if want := direct.Do(http.MethodPost, chatRoute, request); !reflect.DeepEqual(values(got.Body), values(want.Body)) {
				t.Errorf("%s: got\n%swant\n%s", dialect, got.Body, want.Body)
			}
			for _, added := range []string{"return_token_ids", "return_prompt_token_ids", "stream_options", "timings_per_token", "nvext"} {
				sent, _ = sjson.Delete(sent, added)
				request, _ = sjson.Delete(request, added)
			}
			if sent != request {
				t.Errorf("%s: the backend got %s", dialect, sent)
			}
			const want = `[4,12,1,["would_edit_answer_stop","would_edit_thinking_budget","would_edit_include_reasoning"`
			if line := p.UsageLines(i + 1)[i].Get("[reasoning_tokens,completion_tokens,tool_calls,actions]").Raw; dialect == "vllm" && !strings.HasPrefix(line, want) {
				t.Errorf("%s: the usage log has %s", form, line)
			}
		}
	}
}

func TestUnderObserveAnEventWithOnlyLogprobsPasses(t *testing.T) {
	t.Parallel()
	event := delta("", `"logprobs":{"content":[{"token":"a","logprob":-1}]}`, ids(7))
	p := scriptedChat(t, observing, proxytest.Events(event, delta("", ids(7)), content("aa", stop), "[DONE]"))
	if got := p.Chat(ask("", `"stream":true,"logprobs":true`)); len(got.Events) != 2 || len(got.Logprobs) != 1 {
		t.Errorf("got %s", got.Body)
	}
}

func TestUnderObserveDynamosEventsWithOnlyIDsAreLeftOut(t *testing.T) {
	t.Parallel()
	const ids = `"nvext":{"completion_token_ids":[7]}`
	e := &engine{Dialect: "dynamo", Handlers: proxytest.OnChat(proxytest.Events(with(delta(""), ids), with(content("a", stop), ids), "[DONE]"))}
	if got := serve(t, e, observing).Chat(ask("", `"stream":true`)); len(got.Events) != 1 || got.Content != "a" {
		t.Errorf("got %s", got.Body)
	}
}

func TestUnderObserveSGLangsUsageIsNullOnlyWhereItWouldBe(t *testing.T) {
	t.Parallel()
	brief, full := content("a"), delta(`"role":null,"content":"b"`, stop)
	e := &engine{Dialect: "sglang", Handlers: proxytest.OnChat(proxytest.Events(with(brief, usage(1)), with(full, usage(2)), totals(2), "[DONE]"))}
	got := serve(t, e, observing).Chat(ask("", `"stream":true`))
	if len(got.Events) != 2 || got.Events[0].Raw != brief || got.Events[1].Raw != with(full, `"usage":null`) {
		t.Errorf("got %s", got.Body)
	}
}

func TestUnderObserveTheLogSaysWhenABudgetWouldAct(t *testing.T) {
	t.Parallel()
	p := serve(t, &engine{Opened: true}, observing)
	if got := p.Chat(ask("a|b|c|d|</think>|Four", `"stream":true`)); got.Content != "abcd</think>Four" || got.Usage.Exists() {
		t.Errorf("got %s", got.Body)
	}
	if line := p.UsageLines(1)[0].Get("[outcome,reasoning_tokens,completion_tokens,estimated,actions]").Raw; line != `["ok",4,7,false,["would_edit_thinking_budget","budget"]]` {
		t.Errorf("the usage log has %s", line)
	}
}

func TestUnderObserveTheOtherAPIsAndBadRequestsGoToTheBackend(t *testing.T) {
	t.Parallel()
	const response = `{"id":"r","status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"<think>a</think>4"}]}],` +
		`"usage":{"input_tokens":5,"output_tokens":5}}`
	const message = "event: message_start\n" + `data: {"type":"message_start","message":{"id":"m","usage":{"input_tokens":2,"cache_read_input_tokens":3}}}` +
		"\n\nevent: message_delta\n" + `data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":4}}` + "\n\n"
	for _, test := range []struct {
		route, request, reply, logged string
		handler                       http.HandlerFunc
	}{
		{proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", hide, `"store":false`), response, `[5,5,1]`, proxytest.Reply(200, response)},
		{proxytest.Messages, ask("", blocksStreamed), message, `[5,4,null]`, rawStream(message)},
		{chatRoute, `{"n":1,"n":2}`, "no", `[null,null,null]`, proxytest.Reply(422, "no")},
	} {
		e := &engine{Handlers: map[string]http.HandlerFunc{test.route: test.handler}}
		p := serve(t, e, observing)
		if got := p.Do(http.MethodPost, test.route, test.request); got.Body != test.reply || e.Requests(test.route)[0].Body.Raw != test.request {
			t.Errorf("%s: got %s", test.route, got.Body)
		}
		if line := p.UsageLines(1)[0].Get("[prompt_tokens,completion_tokens,reasoning_tokens]").Raw; line != test.logged {
			t.Errorf("%s: the usage log has %s", test.route, line)
		}
	}
}

func TestUnderObserveAnAbandonedMessageIsNotBilledAsEmpty(t *testing.T) {
	t.Parallel()
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{proxytest.Messages: endlessly(make(chan struct{}, 1),
		`{"type":"message_start","message":{"id":"m","content":[],"usage":{"input_tokens":2,"output_tokens":0}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Four"}}`,
	)}}, observing)
	leaveAt(t, p.Send(http.MethodPost, proxytest.Messages, ask("", blocksStreamed)), "Four")
	wantBilled(t, p, `["/v1/messages","m","client_closed",2,null,2,true]`)
}
