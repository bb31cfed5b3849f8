package proxy_test

import (
	"strings"
	"testing"

	"thinkwire/proxytest"
)

func native(n string) string {
	return `"completion_tokens_details":{"audio_tokens":0,"reasoning_tokens":` + n + `}`
}

func TestTheLadder(t *testing.T) {
	thought := delta(`"reasoning_content":"a"`)
	for _, tc := range []struct {
		name, dialect string
		events        []string
		count         int
		estimated     bool
		source        string
	}{
		{"a false zero", "vllm", []string{delta(`"reasoning":"a"`, ids(7)), delta(`"reasoning":"b"`, ids(8)), content("4", ids(1, 9, 2), stop), totals(5, native("0"))}, 2, false, "ids"},
		{"a false zero and no tokens", "openai", []string{thought, thought, content("4", stop), totals(5, native("0"))}, 2, true, "estimate"},
		{"vLLM's own count", "vllm", []string{thought, content("4", stop), totals(9, native("6"))}, 6, false, "backend"},
		{"a count that has markers in it", "sglang", []string{thought, content("4", stop), totals(9, `"reasoning_tokens":7`)}, 7, true, "backend"},
		{"reasoning that OpenAI withholds", "openai", []string{content("4", stop), totals(130, native("128"))}, 128, false, "backend"},
		{"a count without reasoning", "sglang", []string{content("</think>4", stop), totals(3, native("3"))}, 0, false, "text"},
		{"a part larger than the whole", "vllm", []string{thought, content("4", stop), totals(64, native("79"))}, 64, true, "backend"},
		{"ids that do not add up", "vllm", []string{content("é", ids(7)), content("</think>4", ids(1, 9, 2), stop), totals(6)}, 1, true, "ids"},
		{"the text adds up", "llamacpp", []string{content("ab</think>4", stop), totals(5)}, 2, false, "tokenizer"},
		{"the text does not add up", "llamacpp", []string{content("ab</think>4", stop), totals(4)}, 2, true, "tokenizer"},
		{"no usage, but ids", "vllm", []string{with(content(""), `"prompt_token_ids":[0]`), content("a</think>", ids(7, 1, 2), stop)}, 1, false, "ids"},
		{"no usage at all", "ollama", []string{thought, thought, content("4", stop)}, 2, true, "estimate"},
		{"a guessed start", "openai", []string{content("4", stop), totals(2)}, 0, true, "text"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := &engine{Dialect: tc.dialect, Opened: true, Handlers: proxytest.OnChat(proxytest.Events(append(tc.events, "[DONE]")...))}
			p := serve(t, e, "")
			got := p.Chat(ask("", proxytest.Streamed))
			line := p.UsageLines(1)[0]
			if got.Count != tc.count || got.Estimated != tc.estimated || line.Get("source").Str != tc.source {
				t.Errorf("got %d (estimated: %v) from %s", got.Count, got.Estimated, line.Get("source"))
			}
			if line.Get("why_estimated").Str == "" == tc.estimated {
				t.Errorf("the log does not say why: %s", line.Raw)
			}
		})
	}
}

func TestANamedSourceIsUsed(t *testing.T) {
	for source, w := range map[string]want{"ids": {"ab", "4", 2}, "usage": {"ab", "4", 2}, "tokenizer": {"ab", "4", 2}, "estimate": {"ab", "4", -1}} {
		e := &engine{Opened: true}
		p := serve(t, e, "stages: {reasoning_split: , token_count: {source: "+source+"}, usage_injection: }")
		w.check(t, p.Chat(ask("a|b|</think>|4", proxytest.Streamed)))
		if got := p.UsageLines(1)[0].Get("source").Str; got != source || e.LastChat().Get("return_token_ids").Bool() != (source == "ids") {
			t.Errorf("%s: counted from %s after asking %s", source, got, e.LastChat().Raw)
		}
	}
}

func TestOtherUsageFieldsStay(t *testing.T) {
	more := `"prompt_tokens_details":{"cached_tokens":4},"cost":1e-7,` + native("0")
	got := literal(t, "", content("a", ids(7)), content("</think>", ids(1, 2), stop), totals(3, more), "[DONE]").Chat(ask("", proxytest.Streamed))
	if want := usage(3, strings.Replace(more, `"reasoning_tokens":0`, `"reasoning_tokens":1`, 1)); `"usage":`+got.Usage.Raw != want {
		t.Errorf("got %s, want %s", got.Usage.Raw, want)
	}
}

func TestClientsGetOnlyWhatTheyAskedFor(t *testing.T) {
	for _, e := range []*engine{{}, {Version: "0.10.2"}, {Dialect: "sglang"}, {Dialect: "llamacpp"}, {Dialect: "dynamo"}, {Dialect: "ollama"}, {Dialect: "openai"}} {
		p := serve(t, e, "")
		const tokens = "<think>|a|b|</think>|4"
		bare := p.Chat(ask(tokens, `"stream":true`))
		for _, extra := range []string{"usage", "token_ids", "timings", "nvext", `"choices":[]`} {
			if strings.Contains(bare.Body, extra) {
				t.Errorf("%s: %s in\n%s", e.Dialect, extra, bare.Body)
			}
		}
		asked := p.Chat(ask(tokens, proxytest.Streamed))
		last := asked.Events[len(asked.Events)-1]
		if strings.Count(asked.Body, `"usage"`) != 1 || last.Get("choices").Raw != "[]" || asked.Count != 2 || !asked.Done {
			t.Errorf("%s: want one usage chunk, last, with 2 tokens:\n%s", e.Dialect, asked.Body)
		}
		if whole := p.Chat(ask(tokens)); whole.Reasoning != "ab" || strings.Contains(whole.Body, "token_ids") {
			t.Errorf("%s: %s", e.Dialect, whole.Body)
		}
		if logged := p.UsageLines(3)[0].Get("reasoning_tokens").Int(); logged != 2 {
			t.Errorf("%s: logged %d tokens", e.Dialect, logged)
		}
	}
}

func TestRunningUsageIsAskedForOnlyWhereIDsCanBeMissing(t *testing.T) {
	for version, wanted := range map[string]bool{"0.10.2": true, "0.1.dev1+gabc": true, "0.35.0": false, "1.0.0": false} {
		e := &engine{Version: version}
		serve(t, e, "").Chat(ask("4", `"stream":true,"stream_options":null`))
		if sent := e.LastChat(); sent.Get("stream_options.continuous_usage_stats").Bool() != wanted || !sent.Get("stream_options.include_usage").Bool() {
			t.Errorf("%s: sent %s", version, sent.Raw)
		}
	}
}

func TestUsageAlways(t *testing.T) {
	p := serve(t, &engine{Opened: true}, "stages: {reasoning_split: , token_count: , usage_injection: {always: true}}")
	want{"a", "4", 1}.check(t, p.Chat(ask("a|</think>|4", `"stream":true`)))
}

func TestRunningCounts(t *testing.T) {
	got := serve(t, &engine{}, "").Chat(ask("<think>|a|\n|<|b|</think>|4", `"stream":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`))
	var counts []string
	for _, event := range got.Events {
		counts = append(counts, event.Get("usage.completion_tokens_details.reasoning_tokens").Raw+"/"+event.Get("usage.completion_tokens").Raw)
	}
	// "<" is held as a possible closer.
	if got, want := strings.Join(counts, " "), "0/0 0/1 1/2 2/3 2/4 4/5 4/6 4/7 4/8 4/8"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUsageOfEachChoiceIsAddedUp(t *testing.T) {
	second := strings.Replace(content("5", stop), `"index":0`, `"index":1`, 1)
	e := &engine{Dialect: "llamacpp", Handlers: proxytest.OnChat(proxytest.Events(content("4", stop), totals(2), second, totals(3), "[DONE]"))}
	got := serve(t, e, "").Chat(ask("", proxytest.Streamed, `"n":2`))
	if strings.Count(got.Body, `"usage"`) != 1 || got.Usage.Get("total_tokens").Int() != 10 {
		t.Errorf("got %s", got.Body)
	}
}

func TestAnySubsetOfTheCoreStagesWorks(t *testing.T) {
	for settings, w := range map[string]struct {
		reasoning string
		count     int
	}{
		"stages:": {"a", -1},
		"stages: {include_reasoning: {default: no}}": {"", -1},
		"stages: {token_count: , usage_injection: }": {"a", 1},
		core("format: none"):                         {"a", 1},
	} {
		e := &engine{Parser: true}
		got := serve(t, e, settings).Chat(ask("<think>|a|</think>|4", proxytest.Streamed))
		if got.Reasoning != w.reasoning || got.Content != "4" || got.Count != w.count {
			t.Errorf("%s: got %s", settings, got.Body)
		}
	}
}

func TestAlwaysStream(t *testing.T) {
	const always = "upstream: {always_stream: true}"
	e := &engine{Opened: true}
	plain, folded := serve(t, e, ""), proxytest.Start(t, e.URL, always)
	request := ask("a|\"é\n|</think>|4||b|c", `"n":2,"logprobs":true,"return_token_ids":true`)
	want, got := plain.Chat(request), folded.Chat(request)
	for _, path := range []string{"id", "object", "usage", "prompt_token_ids", "choices.#.message.content", "choices.#.message.reasoning_content",
		"choices.#.finish_reason", "choices.#.token_ids", "choices.#.logprobs.content"} {
		if g, w := got.Events[0].Get(path), want.Events[0].Get(path); g.Raw != w.Raw || !g.Exists() {
			t.Errorf("%s: got %s, want %s", path, g.Raw, w.Raw)
		}
	}
	if !e.LastChat().Get("stream").Bool() || got.Header.Get("Content-Type") != "application/json" {
		t.Errorf("sent %s, got %v", e.LastChat().Raw, got.Header)
	}

	call := func(members string) string { return delta(`"tool_calls":[{` + members + `}]`) }
	got = literal(t, always, content("hm"), call(`"index":0,"id":"x","type":"function","function":{"name":"f"}`), call(`"index":1,"id":"y","function":{"name":"g","arguments":"{}"}`),
		call(`"index":0,"function":{"arguments":"{\"a\""}`), call(`"index":0,"function":{"arguments":":1}"}`), delta("", `"finish_reason":"tool_calls"`), "[DONE]").Chat(ask("", tools))
	const calls = `[{"id":"x","type":"function","function":{"arguments":"{\"a\":1}","name":"f"}},{"id":"y","function":{"arguments":"{}","name":"g"}}]`
	if message := got.Events[0].Get("choices.0.message"); message.Get("tool_calls").Raw != calls || message.Get("content").Raw != "null" {
		t.Errorf("got %s", got.Body)
	}

	for last, status := range map[string]int{`{"error":{"message":"no","code":429}}`: 429, content("b"): 502} {
		if got := literal(t, always, content("a"), last).Chat(ask("")); got.Status != status || !got.Error.Exists() {
			t.Errorf("after %s: got %d %s", last, got.Status, got.Body)
		}
	}
}

func TestUsageWhereGatewaysPutIt(t *testing.T) {
	counted := usage(100, native("98"))
	for name, events := range map[string][]string{
		"beside the finish":      {with(content("4", stop), counted)},
		"beside an empty choice": {content("4", stop), with(delta(""), counted)},
		"on every chunk":         {with(content("4"), usage(99, native("98"))), with(delta("", stop), counted)},
	} {
		e := &engine{Dialect: "openai", Handlers: proxytest.OnChat(proxytest.Events(append(events, "[DONE]")...))}
		p := serve(t, e, "")
		if got := p.Chat(ask("", proxytest.Streamed)); len(got.Events) != len(events) || got.Count != 98 || got.Estimated || p.UsageLines(1)[0].Get("reasoning_tokens").Int() != 98 {
			t.Errorf("%s: got %s", name, got.Body)
		}
	}
}

func TestABackendThatIsLeftToHideKeepsItsCount(t *testing.T) {
	p := literal(t, "stages: {reasoning_split: , token_count: , usage_injection: }", content("4", stop), totals(99, native("96")), "[DONE]")
	want{"", "4", 96}.check(t, p.Chat(ask("", proxytest.Streamed, hide)))
}

func TestThePromptThatAWholeReplyRepeatsIsNotCounted(t *testing.T) {
	whole := with(`{"choices":[{"message":{"content":"<think>\nab</think>4"},`+stop+`}]}`, usage(5))
	p := serve(t, &engine{Dialect: "llamacpp", Opened: true, Handlers: proxytest.OnChat(proxytest.Reply(200, whole))}, "upstream: {always_stream: false}")
	want{"ab", "4", 2}.check(t, p.Chat(ask("")))
}

func TestCountsBehindAnOldParser(t *testing.T) {
	p := serve(t, &engine{Version: "0.10.2", Opened: true, Parser: true}, "")
	want{"a", "4", 1}.check(t, p.Chat(ask("<think>|a|</think>|4", proxytest.Streamed)))
}

func TestHalfACharacterIsNotCalledNoReasoning(t *testing.T) {
	p := serve(t, &engine{Dialect: "ollama", Opened: true, Script: script("\xe4|\xbd\xa0")}, "")
	want{"", "", -1}.check(t, p.Chat(ask("", `"max_tokens":1`)))
}

func TestAnUnseenEndTokenIsCountedUnlessTheFinishHasATotal(t *testing.T) {
	for finish, completion := range map[string]int64{delta("", stop): 3, with(delta("", stop), usage(2)): 2} {
		p := literal(t, "upstream: {dialect: sglang}", with(content("a"), usage(1)), with(content("b"), usage(2)), finish)
		p.Chat(ask("", proxytest.Streamed))
		if line := p.UsageLines(1)[0]; line.Get("completion_tokens").Int() != completion {
			t.Errorf("after %s: logged %s, want %d tokens", finish, line.Raw, completion)
		}
	}
}
