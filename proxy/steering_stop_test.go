package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

func TestStopStringsMatchInTheAnswerOnly(t *testing.T) {
	for _, tc := range []struct {
		name, script, members string
		engine                *proxytest.Engine
		want                  want
		finish                string
		completion            int64
		forwarded             string
	}{
		{name: "a stop string fires in the thought", script: "Q: hm|</think>|4 |Q:|more", members: `"stop":["Q:"]`,
			want: want{"Q: hm", "4 ", 1}, completion: 4},
		{name: "across chunks", script: "a|</think>|xE|N|Dy|z", members: `"stop":"END"`, want: want{"a", "x", 1}, completion: 5},
		{name: "not across the closer", script: "aE|</think>|ND", members: `"stop":"END"`, want: want{"aE", "ND", 1}, completion: 4},
		{name: "the first to end", script: "a|</think>|xabcd", members: `"stop":["abcd","bc"]`, want: want{"a", "xa", 1}, completion: 3},
		{name: "kept", script: "a|</think>|xE|NDy", members: `"stop":"END","include_stop_str_in_output":true`,
			want: want{"a", "xEND", 1}, completion: 4},
		{name: "held text is freed at the limit", script: "a|</think>|xEN|D", members: `"stop":"END","max_tokens":3`,
			want: want{"a", "xEN", 1}, finish: "length", completion: 3},
		{name: "a match at the limit", script: "a|</think>|xEND|y", members: `"stop":"END","max_tokens":3`, want: want{"a", "x", 1}, completion: 3},
		{name: "tokens of the same event count", engine: &proxytest.Engine{Opened: true, Steps: []int{4}},
			script: "a|</think>|END|y|z|z|z|z|z", members: `"stop":"END"`, want: want{"a", "", 1}, completion: 4},
		{name: "a marker keeps its meaning", script: "a|b|</think>|c", members: `"stop":["END","</think>"]`,
			want: want{"ab", "", 2}, completion: 3, forwarded: `["</think>"]`},
		{name: "a parser's padding is no answer", engine: &proxytest.Engine{Opened: true, Parser: true},
			script: "a|</think>|\n\n|b|\n|c", members: `"stop":"\n"`, want: want{"a", "\n\nb", 1}, completion: 5},
		{name: "sglang", engine: &proxytest.Engine{Opened: true, Dialect: "sglang"},
			script: "END|</think>|x|END|y", members: `"stop":"END"`, want: want{"END", "x", 1}, completion: 4},
		{name: "llamacpp", engine: &proxytest.Engine{Opened: true, Dialect: "llamacpp"},
			script: "END|</think>|x|END|y", members: `"stop":"END"`, want: want{"END", "x", 1}, completion: 4},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if tc.engine == nil {
				tc.engine = &proxytest.Engine{Opened: true}
			}
			if tc.finish == "" {
				tc.finish = "stop"
			}
			p := serve(t, tc.engine, steering("answer_stop: "))
			for _, form := range forms {
				got := p.Chat(ask(tc.script, form, tc.members))
				tc.want.check(t, got)
				checkSteeredUsage(t, got, tc.finish, tc.completion)
				checkSent(t, tc.engine.LastChat(), map[string]string{"stop": tc.forwarded, "stream": "true"})
			}
		})
	}
}

func TestTheBackendIsStoppedWhenTheLastChoiceHasEnded(t *testing.T) {
	second := func(event string) string { return strings.Replace(event, `"index":0`, `"index":1`, 1) }
	stopped := make(chan struct{}, len(forms))
	p := serve(t, &proxytest.Engine{Handlers: proxytest.OnChat(endlessly(stopped,
		with(content("aEND", ids(7)), `"prompt_token_ids":[9]`), content("unseen", ids(7)),
		second(content("b", ids(7))), second(content("cEND", ids(7))),
	))}, steering("answer_stop: "))
	for _, form := range forms {
		got := p.Chat(ask("", form, `"n":2,"stop":"END"`))
		if len(got.Choices) != 2 || got.Content != "a" || got.Choices[1].Content != "bc" || got.Choices[1].Finish != "stop" {
			t.Errorf("got %s", got.Body)
		}
		checkSteeredUsage(t, got, "stop", 3)
		proxytest.Await(t, "the backend is stopped", stopped)
	}
}

func TestStopStringsHaveALimit(t *testing.T) {
	p := serve(t, &proxytest.Engine{}, steering("answer_stop: "))
	for size, status := range map[int]int{16 << 10: 200, 16<<10 + 1: 400} {
		if got := p.Do(http.MethodPost, chatRoute, ask("a", `"stop":`+quote(strings.Repeat("x", size)))); got.Status != status {
			t.Errorf("%d bytes: status %d, want %d: %s", size, got.Status, status, got.Body)
		}
	}
}

func TestAStoppedReplyCountsEachEndTokenOrIsMarked(t *testing.T) {
	for _, dialect := range []string{"vllm", "sglang"} {
		p := serve(t, &proxytest.Engine{Dialect: dialect, Opened: true}, steering("answer_stop: "))
		checkSteeredUsage(t, p.Chat(ask("a|</think>|X|more||a|</think>|4", `"n":2,"stop":"X"`)), "stop", 7)
	}
	p := serve(t, &proxytest.Engine{Dialect: "ollama", Opened: true}, "stages: {reasoning_split: , answer_stop: }")
	if got := p.Chat(ask("a|</think>|X|more", `"stop":"X"`)); !got.Estimated || got.Usage.Get("completion_tokens").Int() != 3 {
		t.Errorf("got %s", got.Body)
	}
}
