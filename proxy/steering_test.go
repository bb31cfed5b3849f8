package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

// steering returns settings with the core stages and those others.
func steering(stages string) string {
	return "stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: , " + stages + " }\n"
}

func isContinuation(request gjson.Result) bool {
	return request.Get("messages.@reverse.0.role").Str == "assistant"
}

// steeredScript has the engine generate first, and then in a continuation.
func steeredScript(first, then string) func(gjson.Result, int) []string {
	return func(request gjson.Result, choice int) []string {
		if isContinuation(request) {
			return script(then)(request, choice)
		}
		return script(first)(request, choice)
	}
}

// checkSent compares the JSON at some paths of a request, in which "" stands for absent.
func checkSent(t *testing.T, request gjson.Result, want map[string]string) {
	t.Helper()
	for path, raw := range want {
		if got := request.Get(path).Raw; got != raw {
			t.Errorf("the backend got %s = %s, want %s\n%s", path, got, raw, request.Raw)
		}
	}
}

func checkSteeredUsage(t *testing.T, got proxytest.Chat, finish string, completion int64) {
	t.Helper()
	prompt := got.Usage.Get("prompt_tokens").Int()
	if got.Finish != finish || prompt == 0 || got.Usage.Get("completion_tokens").Int() != completion || got.Usage.Get("total_tokens").Int() != prompt+completion {
		t.Errorf("got %q with %s, want %q with %d completion tokens", got.Finish, got.Usage.Raw, finish, completion)
	}
}

// endlessly streams events and then generates for as long as it is let, which it reports.
func endlessly(stopped chan<- struct{}, events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		proxytest.Events(events...)(w, r)
		<-r.Context().Done()
		stopped <- struct{}{}
	}
}

func TestSteeringCostsNothingWhenUnneeded(t *testing.T) {
	seen := func(settings string) (requests []string) {
		e := &proxytest.Engine{Opened: true}
		serve(t, e, settings).Chat(ask("a|</think>|b", proxytest.Whole, tools, `"max_tokens":9`))
		for _, r := range e.Requests("/") {
			requests = append(requests, r.Target+r.Body.Raw)
		}
		return requests
	}
	with, without := seen(steering("tool_calls: , history: , structured_output: , answer_stop: , thinking_budget: ")), seen("")
	if !slices.Equal(with, without) {
		t.Errorf("the backend got\n%q, and without the stages\n%q", with, without)
	}
}

// A steeredCase is a request, and what the model writes for it.
type steeredCase struct {
	opened          bool
	thought, answer []string
	steps           []int
	stops           []string
	budget          int // -1 for none
	forced, hidden  bool
}

func drawSteeredCase(t *rapid.T) steeredCase {
	// No word could begin a marker, as that would put a pause off by an event.
	words := rapid.SampledFrom([]string{"a", " b", "Q", ":", "Q:", "é", "\n", ".\n"})
	c := steeredCase{
		opened:  rapid.Bool().Draw(t, "opened"),
		thought: rapid.SliceOfN(words, 1, 8).Draw(t, "thought"),
		answer:  rapid.SliceOfN(words, 0, 8).Draw(t, "answer"),
		steps:   rapid.SliceOfN(rapid.IntRange(1, 4), 1, 3).Draw(t, "steps"),
		stops:   rapid.SliceOfN(rapid.SampledFrom([]string{"Q:", ":", "a b", "aQé", "\n"}), 0, 2).Draw(t, "stops"),
		budget:  rapid.IntRange(-1, 8).Draw(t, "budget"),
		forced:  rapid.IntRange(0, 3).Draw(t, "forced") == 0,
		hidden:  rapid.Bool().Draw(t, "hidden"),
	}
	if c.thought[0] == "\n" {
		c.thought[0] = "a" // leading space is held back, which would do the same
	}
	if c.forced {
		c.answer = []string{`[{"name`, `": "f", "arguments": {`, `"q":"Q:}"`, `}}`, `]`}
	}
	return c
}

func (c steeredCase) first() []string {
	tokens := slices.Concat(c.thought, []string{"</think>"}, c.answer)
	if c.opened {
		return tokens
	}
	return append([]string{"<think>"}, tokens...)
}

func (c steeredCase) request(form string) string {
	members := []string{form, `"return_token_ids":true`}
	if len(c.stops) > 0 {
		quoted := make([]string, len(c.stops))
		for i, stop := range c.stops {
			quoted[i] = quote(stop)
		}
		members = append(members, `"stop":[`+strings.Join(quoted, ",")+`]`)
	}
	if c.budget >= 0 {
		members = append(members, fmt.Sprintf(`"thinking_token_budget":%d`, c.budget))
	}
	if c.forced {
		members = append(members, tools, `"tool_choice":"required"`)
	}
	if c.hidden {
		members = append(members, hide)
	}
	return ask("", members...)
}

// upTo returns how many of tokens have come by the end of the first event after
// which enough holds, and whether there is one before the event that ends the reply.
func (c steeredCase) upTo(tokens []string, enough func(n int) bool) (n int, early bool) {
	for i := 0; n <= len(tokens); i++ {
		if enough(n) {
			return n, true
		}
		n += c.steps[i%len(c.steps)]
	}
	return len(tokens) + 1, false // with the end token
}

// A steeredResult is what a client should get.
type steeredResult struct {
	reasoning, content string
	count, completion  int
}

// expect plays the case by the rules, for stages that leave no stop string to the backend.
func (c steeredCase) expect(on map[string]bool) steeredResult {
	tokens, thought := c.first(), c.thought
	answerAt := len(tokens) - len(c.answer)
	thoughtAt, spent := answerAt-1-len(thought), 0
	if on["thinking_budget"] && c.budget >= 0 {
		if n, paused := c.upTo(tokens, func(n int) bool { return n-thoughtAt >= c.budget && n < answerAt }); paused {
			thought, spent, tokens, answerAt = thought[:n-thoughtAt], n, c.answer, 0
		}
	}
	answerBy := func(n int) string {
		return strings.TrimLeft(strings.Join(tokens[answerAt:max(answerAt, min(n, len(tokens)))], ""), "\n")
	}
	want := steeredResult{reasoning: strings.Trim(strings.Join(thought, ""), "\n"), count: len(thought)}
	calls := c.forced && on["structured_output"]
	n, _ := c.upTo(tokens, func(n int) bool { return !calls && cutAtFirstStop(answerBy(n), c.stops) != answerBy(n) })
	if want.completion = spent + n; !calls {
		want.content = cutAtFirstStop(answerBy(n), c.stops)
	}
	if c.hidden && on["include_reasoning"] {
		want.reasoning = ""
	}
	return want
}

func cutAtFirstStop(text string, stops []string) string {
	for end := range len(text) + 1 {
		kept := text[:end]
		for _, stop := range stops {
			if before, found := strings.CutSuffix(text[:end], stop); found && len(before) < len(kept) {
				kept = before
			}
		}
		if len(kept) < end {
			return kept
		}
	}
	return text
}

func drawStages(t *rapid.T) (on map[string]bool, settings string) {
	on = map[string]bool{}
	for _, stage := range []struct{ name, needs string }{
		{"reasoning_split", ""}, {"token_count", ""}, {"usage_injection", "token_count"}, {"include_reasoning", ""},
		{"history", "reasoning_split"}, {"structured_output", "reasoning_split"},
		{"answer_stop", "reasoning_split"}, {"thinking_budget", "reasoning_split"},
	} {
		if rapid.IntRange(0, 3).Draw(t, stage.name) < 3 && (stage.needs == "" || on[stage.needs]) {
			on[stage.name], settings = true, settings+stage.name+": true, "
		}
	}
	return on, "stages: {" + settings + "}"
}

func TestAnySubsetOfAllStagesAgreesWithItselfAndAddsUp(outer *testing.T) {
	engines := map[bool]*proxytest.Engine{false: new(proxytest.Engine).Start(outer), true: (&proxytest.Engine{Opened: true}).Start(outer)}
	proxies := map[string]*proxytest.Proxy{}
	rapid.Check(outer, func(t *rapid.T) {
		on, settings := drawStages(t)
		c := drawSteeredCase(t)
		e := engines[c.opened]
		if proxies[e.URL+settings] == nil {
			proxies[e.URL+settings] = proxytest.Start(outer, e.URL, settings)
		}
		e.Set(func() {
			e.Steps, e.Script = c.steps, func(request gjson.Result, _ int) []string {
				if isContinuation(request) {
					return c.answer
				}
				return c.first()
			}
		})
		play := func(form string) proxytest.Chat {
			got := proxytest.ParseChat(proxies[e.URL+settings].Do(http.MethodPost, chatRoute, c.request(form)))
			if len(got.Faults) > 0 {
				t.Fatalf("%q in %s", got.Faults, got.Body)
			}
			return got
		}
		streamed, whole := play(proxytest.Streamed), play(proxytest.Whole)

		backendStops := len(c.stops) > 0 && !on["answer_stop"] && (!on["thinking_budget"] || c.budget < 0)
		if streamed.Status != 200 || whole.Status != 200 {
			t.Fatalf("status %d and %d\n%s", streamed.Status, whole.Status, streamed.Body)
		}
		summary := func(got proxytest.Chat) string {
			return fmt.Sprintf("%q", []any{got.Reasoning, got.Content, got.Calls, got.Finish, got.Usage.Get("[prompt_tokens,completion_tokens,total_tokens]").Raw})
		}
		if summary(streamed) != summary(whole) || !streamed.Estimated && !whole.Estimated && streamed.Count != whole.Count {
			t.Fatalf("streamed and whole differ:\n%s\n%s", streamed.Body, whole.Body)
		}
		usage := streamed.Usage
		prompt, completion := int(usage.Get("prompt_tokens").Int()), int(usage.Get("completion_tokens").Int())
		if prompt != len(streamed.Events[0].Get("prompt_token_ids").Array()) || int(usage.Get("total_tokens").Int()) != prompt+completion {
			t.Fatalf("the usage does not add up:\n%s", streamed.Body)
		}
		if backendStops || !on["reasoning_split"] {
			return
		}
		want, got := c.expect(on), steeredResult{streamed.Reasoning, streamed.Content, streamed.Count, completion}
		if !on["usage_injection"] {
			want.count = -1
		}
		if got != want || streamed.Estimated || (len(streamed.Calls) == 1) != (c.forced && on["structured_output"]) {
			t.Fatalf("got %+v, want %+v\n%s", got, want, streamed.Body)
		}
	})
}
