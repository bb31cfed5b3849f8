package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

// loopingEngine thinks "plan N" in its turn N, counted from 0, and makes the same call each time.
func loopingEngine() *proxytest.Engine {
	return &proxytest.Engine{ToolParser: true, Script: func(request gjson.Result, _ int) []string {
		turn := len(request.Get(`messages.#(role=="assistant")#`).Array())
		return []string{"<think>", "\n", fmt.Sprint("plan ", turn), "\n", "</think>", "\n\n", `<tool_call>{"name":"f","arguments":{"b": 2, "a": 1.0}}</tool_call>`}
	}}
}

// loopOn returns a request after so many turns, from a client that drops reasoning and writes arguments anew.
func loopOn(route string, turns int, members ...string) string {
	list, tool, turn := "messages", tools, `,{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\":1,\"b\":2}"}}]},`+
		`{"role":"tool","tool_call_id":"c","content":"ok"}`
	switch route {
	case proxytest.Responses:
		list, tool = "input", `"store":false,"tools":[{"type":"function","name":"f"}]`
		turn = `,{"type":"function_call","call_id":"c","name":"f","arguments":"{\"a\":1,\"b\":2}"},{"type":"function_call_output","call_id":"c","output":"ok"}`
	case proxytest.Messages:
		tool = `"tools":[{"name":"f","input_schema":{"type":"object"}}]`
		turn = `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"s"},{"type":"tool_use","id":"c","name":"f","input":{"a":1,"b":2}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}`
	}
	return fmt.Sprintf(`{"model":"m",%q:[{"role":"user","content":"go"}%s],%s}`, list, strings.Repeat(turn, turns), strings.Join(append(members, tool), ","))
}

func postLoop(t *testing.T, p *proxytest.Proxy, route, body string, headers ...string) string {
	t.Helper()
	got := p.Do(http.MethodPost, route, body, headers...)
	if got.Status != http.StatusOK {
		t.Fatalf("got %d: %s", got.Status, got.Body)
	}
	return got.Body
}

func checkThoughts(t *testing.T, e *proxytest.Engine, want string) {
	t.Helper()
	checkSent(t, e.LastChat(), map[string]string{"messages.#.reasoning": want})
}

// A traceSpy is a stage that names the format of calls, and keeps the last request's counts.
type traceSpy struct {
	callFormat string
	counts     atomic.Value
}

func (*traceSpy) Init(stages.Pipeline) error { return nil }

func (s *traceSpy) Prepare(r *stages.Request) error {
	r.Trace.CallFormat = s.callFormat
	return nil
}

func (s *traceSpy) Filter(r *stages.Request) stages.Filter {
	s.counts.Store(fmt.Sprintf("%d restored, %d missed", r.Trace.Restored, r.Trace.Missed))
	return nil
}

func (s *traceSpy) serve(t *testing.T, e *proxytest.Engine) *proxytest.Proxy {
	spec := stages.Spec{Name: "spy", Core: true, New: func() stages.Stage { return s }}
	return proxytest.StartWith(t, e.Start(t).URL, "", all.Extra{Spec: spec})
}

func TestHistoryRestoresOnEveryAPI(t *testing.T) {
	t.Parallel()
	for route, hiding := range map[string]string{chatRoute: hide, proxytest.Responses: hide, proxytest.Messages: `"thinking":{"type":"adaptive","display":"omitted"}`} {
		for _, stream := range []string{`"stream":true`, `"stream":false`} {
			for _, wish := range []string{hiding, `"user":"u"`} {
				for _, parser := range []bool{false, true} {
					t.Run(fmt.Sprint(route, stream, wish, parser), func(t *testing.T) {
						e := loopingEngine()
						e.Parser = parser
						p := serve(t, e, "")
						for turns := range 3 {
							if got := postLoop(t, p, route, loopOn(route, turns, stream, wish)); strings.Contains(got, "plan") == (wish == hiding) {
								t.Errorf("got %s", got)
							}
						}
						thoughts := e.LastChat().Get("messages.#.reasoning").Array()
						if len(thoughts) != 2 || strings.TrimSpace(thoughts[0].Str) != "plan 0" || strings.TrimSpace(thoughts[1].Str) != "plan 1" {
							t.Errorf("the backend got %s", e.LastChat().Raw)
						}
						if !slices.ContainsFunc(p.UsageLines(3), func(line gjson.Result) bool { return strings.Contains(line.Get("actions").Raw, "restored") }) {
							t.Error("the usage log does not say so")
						}
					})
				}
			}
		}
	}
}

func TestHistoryKeepsThePromptsPrefix(t *testing.T) {
	e := loopingEngine()
	e.Template = func(request gjson.Result) (prompt string) {
		for message := range request.Get("messages").Values() {
			prompt += message.Get("role").Str + ":"
			if thought := message.Get("reasoning").Str; thought != "" {
				prompt += "<think>\n" + thought + "\n</think>\n\n"
			}
			prompt += message.Get("content").Str + ";"
		}
		return prompt + "assistant:"
	}
	p, prefix := serve(t, e, ""), ""
	for turns := range 3 {
		p.Chat(loopOn(chatRoute, turns, hide))
		prompt := e.Template(e.LastChat())
		if !strings.HasPrefix(prompt, prefix) {
			t.Fatalf("%q does not begin with %q", prompt, prefix)
		}
		prefix = prompt + strings.Join(e.Script(e.LastChat(), 0)[:6], "")
	}
}

func TestHistoryRestoresOnlyTheSameTurn(t *testing.T) {
	e := loopingEngine()
	p, next := serve(t, e, ""), loopOn(chatRoute, 1)
	for _, header := range []string{"Authorization", "X-Api-Key"} {
		p.Chat(loopOn(chatRoute, 0), header, "alice")
		for _, others := range [][]string{nil, {header, "bob"}} {
			p.Chat(next, others...)
			checkThoughts(t, e, `[]`)
		}
		for from, to := range map[string]string{`"go"`: `"stop"`, `"model":"m"`: `"model":"n"`, `:1,`: `:3,`, `{"name":"f"}`: `{"name":"f","description":"d"}`} {
			p.Chat(strings.Replace(next, from, to, 1), header, "alice")
			checkThoughts(t, e, `[]`)
		}
		for sent, want := range map[string]string{"": `["plan 0"]`, "pla": `["plan 0"]`, "my own": `["my own"]`} {
			p.Chat(strings.Replace(next, `"content":null`, `"reasoning_content":"`+sent+`"`, 1), header, "alice")
			checkThoughts(t, e, want)
		}
	}
}

func TestHistoryRestoresNothingThatCanBeReadBack(t *testing.T) {
	e := loopingEngine()
	p := serve(t, e, "")
	p.Chat(loopOn(chatRoute, 0, hide))
	for _, member := range []string{
		`"return_token_ids":true`, `"return_prompt_token_ids":true`, `"return_prompt_text":true`, `"prompt_logprobs":0`, `"echo":true`,
		`"chat_template":"t"`, `"chat_template_kwargs":{"chat_template":"t"}`, `"chat_template_args":{"chat_template":"t"}`,
		`"nvext":{"extra_fields":["prompt_token_ids"]}`, `"nvext":{"annotations":["formatted_prompt"]}`, `"logprob_start_len":0`,
		`"return_hidden_states":true`, `"verbose":true`, `"response_fields":["prompt"]`, `"debug":{}`, `"_debug_render_only":true`,
		`"prompt_logprobs":null,"prompt_logprobs":1`,
	} {
		p.Do(http.MethodPost, chatRoute, loopOn(chatRoute, 1, member))
		checkSent(t, e.LastChat(), map[string]string{"messages.#": "3", "messages.#.reasoning": `[]`})
	}
	p.Chat(loopOn(chatRoute, 1, `"echo":false,"prompt_logprobs":null`))
	checkThoughts(t, e, `["plan 0"]`)

	postLoop(t, p, proxytest.Messages, loopOn(proxytest.Messages, 0))
	postLoop(t, p, proxytest.Messages+"/count_tokens", loopOn(proxytest.Messages, 1))
	for _, request := range e.Requests("/tokenize") {
		if strings.Contains(request.Body.Raw, "plan 0") {
			t.Errorf("the tokenizer got %s", request.Body.Raw)
		}
	}
}

func TestHistoryRestoresAsConfigured(t *testing.T) {
	const enforced = "stages: {reasoning_split: {format: think}, include_reasoning: {default: false, enforce: true}, history: "
	for settings, want := range map[string]string{
		enforced + "}":                                   `[]`,
		enforced + "{restore: true}}":                    `["plan 0"]`,
		steering("history: "):                            `["plan 0"]`,
		steering("history: {restore: false}"):            `[]`,
		steering("history: {restore_memory: 200}"):       `[]`,
		steering("history: {restore_for: 1ns}"):          `[]`,
		"models: [{match: m, stages: {history: false}}]": `[]`,
	} {
		t.Run(settings, func(t *testing.T) {
			e := loopingEngine()
			p := serve(t, e, settings)
			p.Chat(loopOn(chatRoute, 0))
			p.Chat(loopOn(chatRoute, 1))
			checkThoughts(t, e, want)
		})
	}
}

func TestHistoryOnStandbyOnlyNormalises(t *testing.T) {
	e := loopingEngine()
	p := serve(t, e, core(""))
	for turns := range 3 {
		body := strings.Replace(loopOn(proxytest.Messages, turns), `"thinking":""`, `"thinking":"mine"`, 1)
		postLoop(t, p, proxytest.Messages, body)
	}
	checkThoughts(t, e, `["mine"]`)
}

func TestHistoryHasOneMemoryForAllModelsAndReloads(t *testing.T) {
	settings := steering("history: {restore_memory: 800}") + "models: [{match: n, stages: {history: {restore: true}}}]" // room for one turn
	e := loopingEngine()
	p := serve(t, e, settings)
	other := strings.NewReplacer(`"model":"m"`, `"model":"n"`).Replace
	p.Chat(loopOn(chatRoute, 0))
	p.Chat(other(loopOn(chatRoute, 0)))
	p.Chat(loopOn(chatRoute, 1, `"tool_choice":"none"`))
	checkThoughts(t, e, `[]`)

	cfg, err := p.Config(settings)
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Reload(cfg, nil); err != nil {
		t.Fatal(err)
	}
	p.Chat(other(loopOn(chatRoute, 1)))
	checkThoughts(t, e, `["plan 0"]`)
}

// refusingChat answers with a 400 to the chat requests for which refuses holds.
func refusingChat(e *proxytest.Engine, message string, refuses func(body string) bool) *proxytest.Engine {
	return &proxytest.Engine{Dialect: e.Dialect, Handlers: proxytest.OnChat(func(w http.ResponseWriter, r *http.Request) {
		body := readJSON(r).Raw
		if refuses(body) {
			proxytest.Reply(http.StatusBadRequest, `{"error":{"message":"`+message+`"}}`)(w, r)
			return
		}
		r.Body = io.NopCloser(strings.NewReader(body))
		e.ServeHTTP(w, r)
	})}
}

func TestHistoryWithdrawsReasoningThatIsRefused(t *testing.T) {
	for _, tc := range []struct {
		dialect, message string
		refusals         int // of two requests
	}{
		{"openai", "property 'reasoning_content' is unsupported", 1},
		{"openai", "Invalid request", 1},
		{"vllm", "This model's maximum context length is 8 tokens", 2},
	} {
		t.Run(tc.message, func(t *testing.T) {
			e, spy, refusals := loopingEngine(), new(traceSpy), new(atomic.Int32)
			e.Dialect, e.Lenient, e.Parser = tc.dialect, true, true
			p := spy.serve(t, refusingChat(e, tc.message, func(body string) bool { return strings.Contains(body, "plan") && refusals.Add(1) > 0 }))
			for _, turns := range []int{0, 1, 1} {
				postLoop(t, p, chatRoute, loopOn(chatRoute, turns))
			}
			if got := spy.counts.Load(); int(refusals.Load()) != tc.refusals || got != "0 restored, 0 missed" {
				t.Errorf("got %d refusals, and %s", refusals.Load(), got)
			}
		})
	}
}

func TestHistoryCountsEachTurnOnce(t *testing.T) {
	e, spy := loopingEngine(), new(traceSpy)
	p := spy.serve(t, refusingChat(e, "return_token_ids is unknown", func(body string) bool {
		return strings.Contains(body, `"seed"`) && strings.Contains(body, "return_token_ids")
	}))
	p.Chat(loopOn(chatRoute, 1))
	p.Chat(loopOn(chatRoute, 2, `"seed":1`))
	if got := spy.counts.Load(); got != "1 restored, 1 missed" {
		t.Errorf("got %s", got)
	}
}

func TestHistoryByDefaultMovesNothingOnAGateway(t *testing.T) {
	e := &proxytest.Engine{Dialect: "openai", Lenient: true}
	p := (&traceSpy{callFormat: "kimi_k2"}).serve(t, e)
	for turn, want := range map[string]string{
		`"content":"<think>a</think>b"`: `"content":"<think>a</think>b"`,
		`"reasoning":"a"`:               `"reasoning":"a","reasoning_content":"a"`,
		`"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]`: `"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]`,
	} {
		p.Chat(`{"model":"m","messages":[{"role":"assistant",` + turn + `},{"role":"user","content":"c"}]}`)
		checkSent(t, e.LastChat(), map[string]string{"messages.0": `{"role":"assistant",` + want + `}`})
	}
}

func TestHistoryByDefaultGetsEitherFieldToTheTemplate(t *testing.T) {
	for dialect, key := range map[string]string{"vllm": "reasoning", "sglang": "reasoning_content"} {
		e := &proxytest.Engine{Dialect: dialect}
		p := serve(t, e, "")
		for _, turn := range []string{`"reasoning":"a"`, `"reasoning_content":"a"`, `"content":"\u003cthink\u003ea\u003c\/think\u003e"`} {
			p.Chat(`{"model":"m","messages":[{"role":"assistant",` + turn + `},{"role":"user","content":"c"}]}`)
			checkSent(t, e.LastChat(), map[string]string{"messages.0." + key: `"a"`})
		}
	}
}

func TestHistoryLeavesTheBytesOfWhatNeedsNoChange(t *testing.T) {
	const messages = `[ {"content": "g\u006f", "role": "user"} , {"role": "assistant", "reasoning": "a", "tool_calls": ` +
		`[ {"id": "c", "function": {"name": "f", "arguments": " { } "}} ]}, {"role": "tool", "tool_call_id": "c", "content": "ok"} ]`
	e := loopingEngine()
	serve(t, e, "").Chat(`{"model":"m","messages":` + messages + "," + tools + "}")
	checkSent(t, e.LastChat(), map[string]string{"messages": messages})
}

func TestHistoryByDefaultStandsAsideOnTheBackendsOwnRoute(t *testing.T) {
	p := serve(t, (&proxytest.Engine{Stores: true}).WithAPIs(), "upstream: {responses: native}")
	postLoop(t, p, proxytest.Responses, `{"model":"m","tools":[{"type":"function","name":"f"}],"input":[{"type":"reasoning","summary":[]},{"role":"user","content":"a"}]}`)
	if actions := p.UsageLines(1)[0].Get("actions").Raw; !strings.Contains(actions, "skipped_history") {
		t.Errorf("got the actions %s", actions)
	}
}

func TestHistoryByDefaultStandsAsideForAnAmbiguousKey(t *testing.T) {
	for _, members := range []string{`"reasoning":"a","reasoning":"b"`, `"Content":"a","reasoning_content":"b"`} {
		messages := `[{"role":"assistant","reasoning_content":"z"},{"role":"assistant",` + members + `},{"role":"user","content":"c"}]`
		e := &proxytest.Engine{}
		p := serve(t, e, "")
		if got := p.Chat(`{"model":"m","messages":` + messages + "}"); got.Status != 200 {
			t.Fatalf("got %d: %s", got.Status, got.Body)
		}
		checkSent(t, e.LastChat(), map[string]string{"messages": messages})
		if actions := p.UsageLines(1)[0].Get("actions").Raw; actions != `["skipped_history"]` {
			t.Errorf("got the actions %s", actions)
		}
	}
}

func TestHistoryPutsResultsInTheOrderOfTheirCalls(t *testing.T) {
	e := loopingEngine()
	p := serve(t, e, "")
	list := func(ids, form string) (items []string) {
		for _, id := range ids {
			items = append(items, strings.ReplaceAll(form, "ID", string(id)))
		}
		return items
	}
	for _, tc := range []struct{ calls, results, want string }{
		{"abc", "cab", "abc"}, {"abc", "ca", "ac"}, {"ab", "bxa", "bxa"}, {"aba", "baa", "baa"},
	} {
		turn := `{"role":"assistant","tool_calls":[` + strings.Join(list(tc.calls, `{"id":"ID","function":{"name":"f","arguments":"{}"}}`), ",") + "]},"
		const result = `{"role":"tool","tool_call_id":"ID","content":"ID"}`
		p.Chat(`{"model":"m","messages":[` + turn + strings.Join(list(tc.results, result), ",") + "]}")
		checkSent(t, e.LastChat(), map[string]string{"messages": "[" + turn + strings.Join(list(tc.want, result), ",") + "]"})
	}
}

func TestHistoryMendsCalls(t *testing.T) {
	const (
		result = `{"role":"tool","tool_call_id":"c","content":"ok"}`
		first  = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{\"a\": \"b"}},{"id":"c","function":{"name":"g","arguments":""}}]},` + result + "," + result
		second = `{"role":"assistant","tool_calls":[{"id":"abcdefgh1","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","tool_call_id":"abcdefgh1","content":"ok"}`
	)
	for callFormat, pattern := range map[string]string{
		"hermes":  `^\["c","c","abcdefgh1"\]$`,
		"kimi_k2": `^\["functions.f:0","functions.g:1","functions.f:2"\]$`,
		"mistral": `^\["[[:alnum:]]{9}","[[:alnum:]]{9}","abcdefgh1"\]$`,
	} {
		t.Run(callFormat, func(t *testing.T) {
			e := loopingEngine()
			p := (&traceSpy{callFormat: callFormat}).serve(t, e)
			p.Chat(`{"model":"m","messages":[` + first + `]}`)
			earlier := strings.TrimSuffix(e.LastChat().Get("messages").Raw, "]")
			p.Chat(`{"model":"m","messages":[` + first + "," + second + `],` + tools + "}")
			sent := e.LastChat()
			ids := sent.Get("messages.#.tool_calls.#.id|@flatten").Raw
			if !regexp.MustCompile(pattern).MatchString(ids) || !strings.HasPrefix(sent.Get("messages").Raw, earlier) {
				t.Errorf("the backend got %s after %s", sent.Raw, earlier)
			}
			checkSent(t, sent, map[string]string{
				"messages.#.tool_call_id":                    ids,
				"messages.0.tool_calls.#.function.arguments": `["{\"INVALID_JSON\":\"{\\\"a\\\": \\\"b\"}","{}"]`,
			})
			if actions := p.UsageLines(2)[1].Get("actions").Raw; !strings.Contains(actions, "mended") {
				t.Errorf("got the actions %s", actions)
			}
		})
	}
}
