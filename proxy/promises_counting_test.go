package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

func TestAZeroIsExactOnlyIfTheReplyIsShownToHaveNoReasoning(t *testing.T) {
	plain := []string{"<a>", "<b>"}
	special := []string{"[THINK]", "[/THINK]"}
	for name, tc := range map[string]struct {
		engine        *engine
		settings, why string
	}{
		"a confirmed format":            {&engine{}, "", ""},
		"that, by a fresh look-up":      {&engine{Dialect: "sglang"}, "", ""},
		"a model that does not reason":  {&engine{Markers: plain}, "", ""},
		"the operator's word":           {&engine{Dialect: "openai"}, core("format: none"), ""},
		"a gateway":                     {&engine{Dialect: "openai"}, "", "start_guessed"},
		"a format, and no start":        {&engine{Dialect: "openai"}, core("format: qwen3"), "start_guessed"},
		"a start, and no format":        {&engine{Dialect: "openai"}, core("start: outside"), "format_unconfirmed"},
		"a name":                        {&engine{Dialect: "openai", Root: "qwen3"}, core("start: outside"), "format_unconfirmed"},
		"markers that may be removed":   {&engine{Dialect: "openai", Special: special}, core("format: mistral, start: outside"), "markers_stripped"},
		"look-ups that are refused":     {&engine{Dialect: "sglang", Key: "k"}, "", "start_guessed"},
		"no stage that looks for any":   {&engine{}, "stages: {token_count: , usage_injection: }", "not_split"},
		"a template with a strange end": {&engine{Opened: true, Markers: []string{"Let me think:", "So:"}, Handlers: rendersTurns("Let me think:")}, "", "format_unconfirmed"},
	} {
		p := serve(t, tc.engine, tc.settings)
		for i, form := range forms {
			got := p.Chat(ask("4", form))
			if why := p.UsageLines(i + 1)[i].Get("why_estimated").Str; got.Count != 0 || got.Estimated != (why != "") || why != tc.why {
				t.Errorf("%s: got %s, because %q", name, got.Body, why)
			}
		}
	}
}

// rendersTurns is a template whose generation prompt adds ending to the header of a turn.
func rendersTurns(ending string) map[string]http.HandlerFunc {
	tokenize := func(w http.ResponseWriter, r *http.Request) {
		body := readJSON(r)
		text := body.Get("prompt").Str
		for message := range body.Get("messages").Values() {
			text += message.Get("role").Str + ": " + message.Get("content").Str + "\n"
		}
		if body.Get("messages").Exists() && body.Get("add_generation_prompt").Raw != "false" {
			text += "assistant: " + ending
		}
		writeRunes(w, text)
	}
	return map[string]http.HandlerFunc{"/tokenize": tokenize, "/detokenize": detokenizeRunes}
}

func TestAStaleLookUpGivesNoExactCount(t *testing.T) {
	e := &engine{Dialect: "sglang"}
	p := serve(t, e, "")
	want{"", "4", 0}.check(t, p.Chat(ask("4", proxytest.Streamed)))
	e.Set(func() { e.Opened = true })
	want{"", "a</think>4", -1}.check(t, p.Chat(ask("a|</think>|4", proxytest.Streamed)))
	want{"a", "4", 1}.check(t, p.Chat(ask("a|</think>|4", proxytest.Streamed)))

	// The answer has gone out as reasoning by the time that this shows, so it is sent again.
	e.Set(func() { e.Opened = false })
	want{"4", "4", -1}.check(t, p.Chat(ask("4", proxytest.Streamed)))
}

func TestTheTokenThatCompletesAStopStringIsCountedAsWhatItIs(t *testing.T) {
	for _, tc := range []struct {
		tokens, stop string
		want         want
	}{
		{"<think>|a|b|</think>|4", "</think>", want{"ab", "", 2}},
		{"<think>|\n|a", `\n`, want{"", "", 1}},
		{"<think>|a|b|</think>|4", "/t", want{"ab<", "", 3}},
	} {
		got := serve(t, &engine{Dialect: "sglang"}, "").Chat(ask(tc.tokens, proxytest.Streamed, `"stop":"`+tc.stop+`"`))
		if got.Reasoning != tc.want.reasoning || got.Count != tc.want.count || got.Estimated && tc.stop != "/t" {
			t.Errorf("%q: got %s", tc.stop, got.Body)
		}
	}
}

func TestCountsBehindAParserGoByTheIDs(t *testing.T) {
	const opener, closer, end = proxytest.OpenerID, proxytest.CloserID, proxytest.EOSID
	thought := func(text string, more ...string) string { return delta(`"reasoning":`+quote(text), more...) }
	own := `"completion_tokens_details":{"reasoning_tokens":11}`
	rust := proxytest.Reply(200, `{"data":[{"id":"m","owned_by":"vllm-frontend-rs"}]}`)
	for name, tc := range map[string]struct {
		events []string
		want   want
	}{
		"a repeated opener, before its text": {
			[]string{delta("", ids(opener)), delta("", ids(9)), thought("abc", ids(closer)), content("ok", ids(9, end)), delta("", stop), totals(5, own)}, want{"abc", "ok", 1},
		},
		"an end token with the last text": {
			[]string{thought("a", ids(9)), thought("bc", ids(end)), delta("", stop), totals(2, own)}, want{"abc", "", 1},
		},
		"that, with no parser": {
			[]string{content("a", ids(9)), content("bc", ids(end)), delta("", stop), totals(2)}, want{"abc", "", 1},
		},
	} {
		e := &engine{Opened: true, Handlers: proxytest.OnChat(proxytest.Events(append(tc.events, "[DONE]")...))}
		e.Handlers["/v1/models"] = rust
		t.Run(name, func(t *testing.T) {
			tc.want.check(t, serve(t, e, "").Chat(ask("", proxytest.Streamed, `"stop":"Observation:"`)))
		})
	}

	e := &engine{Opened: true, Vocabulary: []string{"abc", "</", "think", ">", "4"}}
	whole := `{"choices":[{"message":{"reasoning":"abc","content":"4"},` + ids(0, 1, 2, 3, 4, 7) + `,` + stop + `}],` + usage(6, own) + `}`
	e.Handlers = proxytest.OnChat(proxytest.Reply(200, whole))
	want{"abc", "4", 1}.check(t, serve(t, e, "").Chat(ask("")))
	e.Set(func() { e.Handlers["/detokenize"] = http.NotFound })
	want{"abc", "4", -1}.check(t, proxytest.Start(t, e.URL, "").Chat(ask("")))
}

func TestABackendsOwnUsageStands(t *testing.T) {
	const counts = `"prompt_tokens":22,"completion_tokens":50`
	details := func(n string) string { return `"completion_tokens_details":{"reasoning_tokens":` + n + `}` }
	only := func(members string) string { return `{"choices":[],"usage":{` + members + `}}` }
	thought, answer, finish := delta(`"reasoning":"a"`), content("4"), delta("", stop)
	for name, tc := range map[string]struct {
		events []string
		sent   string // completion and reasoning tokens, in the one usage that the client gets
		logged string // those, after the prompt's and before the outcome
	}{
		"reasoning apart from the completion": {
			[]string{answer, finish, only(`"prompt_tokens":10,"completion_tokens":1,"total_tokens":311,` + details("300"))}, "[1,300]", `[10,301,300,"ok"]`,
		},
		"that, beside its text": {
			[]string{thought, answer, finish, only(`"prompt_tokens":10,"completion_tokens":1,"total_tokens":311,` + details("300"))}, "[1,300]", `[10,301,300,"ok"]`,
		},
		"that, in the total alone": {
			[]string{answer, finish, only(`"prompt_tokens":10,"completion_tokens":1,"total_tokens":311`)}, "[1,300]", `[10,301,300,"ok"]`,
		},
		"no finish":         {[]string{answer, only(counts)}, "[50,0]", `[22,50,0,"ok"]`},
		"before the finish": {[]string{answer, only(counts), finish}, "[50,0]", `[22,50,0,"ok"]`},
		"under a choice":    {[]string{answer, delta("", stop, `"usage":{`+counts+`}`)}, "[50,0]", `[22,50,0,"ok"]`},
		"under a member":    {[]string{answer, with(finish, `"x_groq":{"usage":{`+counts+`}}`)}, "[50,0]", `[22,50,0,"ok"]`},
		"by other names":    {[]string{answer, finish, only(`"input_tokens":22,"output_tokens":50`)}, "[50,0]", `[22,50,0,"ok"]`},
		"logprobs for the answer alone": {
			[]string{thought, content("4", `"logprobs":{"content":[{"token":"4"}]}`), finish, only(counts + "," + details("40"))}, "[50,40]", `[22,50,40,"ok"]`,
		},
		"beside an error": {[]string{thought, `{"error":{"message":"x"},"usage":{` + counts + "," + details("50") + `}}`}, "[50,50]", `[22,50,50,"upstream_error"]`},
		"after an abort":  {[]string{answer, delta("", `"finish_reason":"abort"`), only(counts)}, "[50,0]", `[22,50,0,"upstream_error"]`},
	} {
		p := gateway(t, "", append(tc.events, "[DONE]")...)
		got := p.Chat(ask("", proxytest.Streamed))
		var sent []string
		for _, event := range got.Events {
			if event.Get("usage").Exists() {
				sent = append(sent, event.Get("usage.[completion_tokens,completion_tokens_details.reasoning_tokens]").Raw)
			}
		}
		logged := p.UsageLines(1)[0].Get("[prompt_tokens,completion_tokens,reasoning_tokens,outcome]").Raw
		if strings.Join(sent, " ") != tc.sent || logged != tc.logged {
			t.Errorf("%s: sent %s and logged %s", name, sent, logged)
		}
	}
}

func TestReasoningIsFoundInAnyShape(t *testing.T) {
	for _, members := range []string{
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]`, `"content":[{"type":"reasoning","text":"hm"}]`,
		`"reasoning_details":[{"type":"reasoning.text","text":"hm"}]`, `"thinking_blocks":[{"thinking":"hm"}]`,
		`"reasoning_text":"hm"`, `"thinking":"hm"`, `"reasoning":{"content":"hm"}`,
	} {
		p := gateway(t, "", delta(members), delta(`"content":[{"type":"text","text":"4"}]`), delta("", stop), totals(3), "[DONE]")
		if got := p.Chat(ask("", proxytest.Streamed)); got.Reasoning != "hm" || got.Content != "4" || got.Count < 1 {
			t.Errorf("%s: got %s", members, got.Body)
		}
		if got := p.Chat(ask("", proxytest.Streamed, hide)); strings.Contains(got.Body, "hm") || got.Content != "4" || got.Count < 1 {
			t.Errorf("%s, hidden: got %s", members, got.Body)
		}
	}
	const parts = `"content":[{"type":"text","text":"4"},{"type":"image_url","image_url":"x"}]`
	if got := gateway(t, "", delta(parts, stop), "[DONE]").Chat(ask("", proxytest.Streamed)); !strings.Contains(got.Body, parts) {
		t.Errorf("got %s", got.Body)
	}
}

func TestABlockOfWhichAStopLeftNoTextIsCounted(t *testing.T) {
	t.Parallel()
	events := []string{with(content("\n", ids(7, 0, 7, 8)), `"prompt_token_ids":[5,6]`), delta("", stop, `"stop_reason":"END"`), totals(4), "[DONE]"}
	got := scriptedChat(t, "", proxytest.Events(events...)).Chat(ask("", proxytest.Streamed, hide, `"stop":"END"`))
	if got.Count != 2 && !got.Estimated || strings.Contains(got.Body, "END") {
		t.Errorf("got %s", got.Body)
	}
}
