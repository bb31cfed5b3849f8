package loopguard_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

const round = "Wait|,| let| me| check| again|.|\n|"

var endless = strings.Repeat(round, 100) + "</think>|late"

func isContinuation(request gjson.Result) bool { return request.Get("messages.#").Int() > 1 }

// start runs a guard with little patience, and other stages, before a model that follows script.
func start(t *testing.T, engine *proxytest.Engine, script, others string) *proxytest.Proxy {
	engine.Script = func(request gjson.Result, _ int) []string {
		if isContinuation(request) {
			return []string{"The", " end"}
		}
		return strings.Split(script, "|")
	}
	return proxytest.Start(t, engine.Start(t).URL,
		"stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: , loop_guard: {tokens: 40}, "+others+"}")
}

func actions(p *proxytest.Proxy, request int) string {
	return p.UsageLines(request)[request-1].Get("actions").Raw
}

func TestALoopEndsInAnAnswer(t *testing.T) {
	for name, engine := range map[string]*proxytest.Engine{
		"vllm":                    {Opened: true},
		"vllm with its parser":    {Opened: true, Parser: true},
		"sglang, without ids":     {Opened: true, Dialect: "sglang", Steps: []int{1, 3}},
		"llama.cpp, without them": {Opened: true, Dialect: "llamacpp"},
	} {
		t.Run(name, func(t *testing.T) {
			p, requests := start(t, engine, endless, ""), 0
			for _, form := range []string{proxytest.Streamed, proxytest.Whole} {
				for _, shown := range []bool{true, false} {
					got := p.Chat(proxytest.Ask("", form, fmt.Sprintf(`"include_reasoning":%t,"max_tokens":500`, shown)))
					requests++
					if got.Content != "The end" || got.Finish != "stop" || got.Count < 35 || got.Count > 50 ||
						strings.Contains(got.Body, "Wait") != shown || actions(p, requests) != `["loop"]` {
						t.Errorf("%s, shown %t: %s", form, shown, got.Body)
					}
					if left := engine.LastChat().Get("max_tokens").Int(); left != 500-int64(got.Count) {
						t.Errorf("after %d tokens the continuation may have %d", got.Count, left)
					}
				}
			}
		})
	}
}

func TestResponsesAndMessages(t *testing.T) {
	for _, route := range []string{proxytest.Responses, proxytest.Messages} {
		for _, shown := range []bool{true, false} {
			p := start(t, &proxytest.Engine{Opened: true}, endless, "")
			for i, stream := range []bool{true, false} {
				limit := `"max_output_tokens":500`
				if route == proxytest.Messages {
					limit = `"max_tokens":500`
				}
				turns := map[string]string{proxytest.Responses: `"input":"Hi"`, proxytest.Messages: `"messages":[{"role":"user","content":"Hi"}]`}
				got := p.Blocks(route, fmt.Sprintf(`{"model":"m",%s,%s,"stream":%t,"include_reasoning":%t}`, turns[route], limit, stream, shown))
				if !strings.Contains(got.Body, `end"`) || strings.Contains(got.Body, "late") || strings.Contains(got.Body, "Wait") != shown || actions(p, i+1) != `["loop"]` {
					t.Errorf("%s, shown %t: %s", route, shown, got.Body)
				}
			}
		}
	}
}

func TestWithOtherStagesAndRequests(t *testing.T) {
	for _, tc := range []struct{ name, script, others, members, content, actions string }{
		{name: "the budget comes first", others: "thinking_budget: {max_tokens: 20}", content: "The end", actions: `["budget"]`},
		{name: "the loop comes first", others: "thinking_budget: {max_tokens: 200}", content: "The end", actions: `["loop"]`},
		{name: "a stop string matches in the answer only", others: "thinking_budget: {max_tokens: 200}", members: `"stop":["again"," end"]`, content: "The", actions: `["loop"]`},
		{name: "a stop at the closer", members: `"stop":"</think>"`, actions: `["loop"]`},
		{name: "a short repetition", script: round + round + "</think>|fine", content: "fine", actions: "[]"},
		{name: "the answer may repeat", script: "a|</think>" + strings.Repeat("|ha ", 200), content: strings.Repeat("ha ", 200), actions: "[]"},
		{name: "a limit that comes first needs no guard", members: `"max_tokens":9,"n":2`, actions: "[]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := start(t, &proxytest.Engine{Opened: true}, cmp.Or(tc.script, endless), tc.others)
			got := p.Chat(proxytest.Ask("", proxytest.Streamed, cmp.Or(tc.members, `"seed":1`)))
			if got.Status != 200 || got.Content != tc.content || actions(p, 1) != tc.actions {
				t.Errorf("the actions are %s: %s", actions(p, 1), got.Body)
			}
		})
	}
}

func TestBothRulesAtOneToken(t *testing.T) {
	for budget := 38; budget <= 46; budget++ {
		engine := &proxytest.Engine{Opened: true}
		p := start(t, engine, endless, fmt.Sprintf("thinking_budget: {max_tokens: %d}", budget))
		got := p.Chat(proxytest.Ask(""))
		prefill := engine.LastChat().Get("messages.1.content").Str
		if got.Content != "The end" || strings.Contains(actions(p, 1), ",") || prefill != "<think>\n"+strings.TrimSpace(got.Reasoning)+"\n</think>\n\n" {
			t.Errorf("a budget of %d: %s, from %q: %s", budget, actions(p, 1), prefill, got.Body)
		}
	}
}

func TestARequestThatCannotBeContinued(t *testing.T) {
	p := start(t, &proxytest.Engine{Opened: true}, "fine", "")
	if got := p.Chat(proxytest.Ask("", `"n":2`)); got.Status != 400 || !strings.Contains(got.Error.Raw, "n is above 1") {
		t.Errorf("got %d: %s", got.Status, got.Body)
	}
	got := p.Chat(proxytest.Ask("", `"n":2,"reasoning_effort":"none"`))
	if got.Content != "fine" || actions(p, 2) != `["skipped_loop_guard"]` || !strings.Contains(p.Logs(), "without the guard") {
		t.Errorf("with thinking off, the actions are %s: %s", actions(p, 2), got.Body)
	}
}
