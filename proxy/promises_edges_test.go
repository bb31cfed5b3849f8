package proxy_test

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"thinkwire/proxytest"
)

const callsFinish = `"finish_reason":"tool_calls"`

var toolMarkers = []string{"<think>", "</think>", "<tool_call>", "</tool_call>"}

func noSecret(t *testing.T, body string) {
	t.Helper()
	if strings.Contains(body, "secret") {
		t.Errorf("leaked: %s", body)
	}
}

func TestACallOutlastsAWrongGuess(t *testing.T) {
	events := []string{content("Let me look."), call(0, "x"), delta("", callsFinish), "[DONE]"}
	p := gateway(t, core("format: deepseek_r1"), events...)
	if got := p.Chat(ask("", proxytest.Streamed, tools)); len(got.Calls) != 1 {
		t.Errorf("by format: %s", got.Body)
	}
	p = gateway(t, "", events...)
	if got := p.Chat(`{"model":"deepseek-r1","stream":true,` + tools + `,"messages":[{"role":"user","content":"q"}]}`); len(got.Calls) != 1 {
		t.Errorf("by name: %s", got.Body)
	}
}

func TestTagsThatAThoughtMentionsAreNoCall(t *testing.T) {
	e := &engine{Root: "qwen3", Markers: toolMarkers, Handlers: proxytest.OnChat(proxytest.Events(
		content("<think>use ", ids(proxytest.OpenerID, 9)), content("<tool_call></tool_call>", ids(2, 3)), content(" tags", ids(9)),
		content("</think>", ids(proxytest.CloserID)), call(0, "real", ids(2, 9, 3, 4), callsFinish), "[DONE]"))}
	if got := serve(t, e, "").Chat(ask("", proxytest.Streamed, tools)); len(got.Calls) != 1 {
		t.Errorf("got %s", got.Body)
	}
}

func TestAThoughtAfterAParsedCallIsWithheldAtTheLimit(t *testing.T) {
	p := gateway(t, core("format: qwen3"), delta(`"reasoning":"a"`), call(0, "x"), content("No, wait: secret"), delta("", length), "[DONE]")
	noSecret(t, p.Chat(ask("", proxytest.Streamed, hide, tools)).Body)
}

func TestAThoughtAfterADraftedCallIsWithheld(t *testing.T) {
	p := serve(t, &engine{Opened: true, Root: "qwen3", Markers: toolMarkers}, "")
	noSecret(t, p.Chat(ask("a|<tool_call>|{}|</tool_call>| No, the secret is a[0]", proxytest.Streamed, tools, hide)).Body)
}

func TestAStopAtTheLimitIsNoNaturalEnd(t *testing.T) {
	t.Run("whole", func(t *testing.T) {
		whole := `{"choices":[{"message":{"content":"the secret"},` + stop + `}],"usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":3}}`
		p := serve(t, &engine{Dialect: "openai", Handlers: proxytest.OnChat(proxytest.Reply(200, whole))}, "")
		noSecret(t, p.Chat(ask("", hide, `"max_tokens":2`)).Body)
	})
	t.Run("draft", func(t *testing.T) {
		p := gateway(t, core("format: qwen3, start: inside"), content("a"), call(0, "secret"), delta("", callsFinish), totals(2), "[DONE]")
		noSecret(t, p.Chat(ask("", proxytest.Streamed, hide, tools, `"max_tokens":2`)).Body)
	})
}

func TestEmptyDeltasAreNoTokens(t *testing.T) {
	p := gateway(t, "", content("4"), delta(""), delta(""), delta(""), delta(""), delta("", stop), totals(2), "[DONE]")
	if got := p.Chat(ask("", proxytest.Streamed, hide, `"max_tokens":5`)); got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
}

func TestAQuotationDoesNotMakeAnErrorSafe(t *testing.T) {
	for status, message := range map[int]string{
		400: "Failed to parse the model's output: the secret fits the context window",
		403: "output blocked; the model generated: secret",
	} {
		p := serve(t, &engine{Handlers: proxytest.OnChat(proxytest.Reply(status, `{"error":{"message":`+quote(message)+`}}`))}, "")
		noSecret(t, p.Chat(ask("", hide)).Body)
	}
}

func TestAStopStringReleasesNoWithheldText(t *testing.T) {
	for _, text := range []string{"secret| END| more", "a| secret"} {
		p := gateway(t, "", contents(text, length)...)
		noSecret(t, p.Chat(ask("", proxytest.Streamed, hide, `"stop":["END","secret!"]`)).Body)
	}
}

func TestALateCopyOfTheThoughtIsHidden(t *testing.T) {
	p := gateway(t, core("format: qwen3"), delta(`"reasoning":"secret"`), content("secret</think>4"), delta("", stop), "[DONE]")
	noSecret(t, p.Chat(ask("", proxytest.Streamed, hide)).Body)
}

func TestAReasoningFieldReleasesNoHeldText(t *testing.T) {
	p := gateway(t, "", content("my secret "), delta(`"reasoning":"more"`), content("</think>4"), delta("", stop), "[DONE]")
	noSecret(t, p.Chat(ask("", proxytest.Streamed, hide)).Body)
}

func TestLogprobsOutlastAWrongGuess(t *testing.T) {
	lp := func(s string) string { return content(s, `"logprobs":{"content":[{"token":`+quote(s)+`}]}`) }
	p := gateway(t, core("format: deepseek_r1"), lp("a"), lp(" b"), lp("<"), delta("", stop), "[DONE]")
	if got := p.Chat(ask("", proxytest.Streamed, `"logprobs":true`)); len(got.Logprobs) != 3 {
		t.Errorf("got %s", got.Body)
	}
}

func TestAFoldedReplyKeepsNoWrongGuess(t *testing.T) {
	e := (&engine{Dialect: "openai", Handlers: proxytest.OnChat(proxytest.Events(contents("The| answer", stop)...))}).Start(t)
	p := proxytest.Start(t, e.URL, core("format: deepseek_r1")+"upstream: {always_stream: true}")
	if got := p.Chat(ask("")); got.Reasoning != "" {
		t.Errorf("got %s", got.Body)
	}
}

func TestAnyMixOfEventsIsServedToItsEnd(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var current atomic.Value
	handler := func(w http.ResponseWriter, q *http.Request) { proxytest.Events(current.Load().([]string)...)(w, q) }
	texts := []string{"a", " ", "\n", "<think>", "</think>", "<tool_call>", "</tool_call>", "{}", "<", "</th", "ink>", "END", "[/THINK]", "", "é"}
	tokens := []int{9, 9, 9, proxytest.OpenerID, proxytest.CloserID, 2, 3, 9, 9, 9, 9, 9, 9, 9, 9}
	failures := 0
	for _, e := range []*engine{{Opened: true}, {}, {Dialect: "openai"}, {Dialect: "sglang", Opened: true}} {
		e.Root, e.Markers, e.Handlers = "qwen3", toolMarkers, proxytest.OnChat(handler)
		p := serve(t, e, "")
		for range 300 {
			var events []string
			withIDs := r.IntN(3) > 0
			for i, n := 0, 1+r.IntN(7); i < n; i++ {
				var members, more []string
				var list []int
				for _, key := range []string{"reasoning", "content"} {
					if r.IntN(5) < map[string]int{"reasoning": 1, "content": 4}[key] {
						text := ""
						for range 1 + r.IntN(3) {
							k := r.IntN(len(texts))
							if r.IntN(8) > 0 {
								text += texts[k]
							}
							if r.IntN(8) > 0 {
								list = append(list, tokens[k])
							}
						}
						members = append(members, `"`+key+`":`+quote(text))
					}
				}
				if r.IntN(8) == 0 {
					members = append(members, `"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{}"}}]`)
				}
				if withIDs {
					more = append(more, ids(list...))
				}
				if i == n-1 {
					more = append(more, []string{stop, length, callsFinish}[r.IntN(3)])
				}
				events = append(events, delta(strings.Join(members, ","), more...))
			}
			current.Store(append(events, totals(9), "[DONE]"))
			members := []string{proxytest.Streamed}
			for _, m := range []string{hide, tools, `"stop":"END"`} {
				if r.IntN(2) == 0 {
					members = append(members, m)
				}
			}
			if got := p.Chat(ask("", members...)); !got.Done {
				t.Errorf("%s %v %.60q\n%s\n%s", e.Dialect, e.Opened, members, strings.Join(events, "\n"), got.Body)
				if failures++; failures > 2 {
					return
				}
			}
		}
	}
}

// A model that does not reason, behind a gateway.
func TestACloserThatMayBeQuotedProvesNoCount(t *testing.T) {
	for name, tc := range map[string]struct{ model, text, member string }{
		"prose":  {"m", "Dear Bob. |Here is my response:| no.", hide},
		"a name": {"deepseek-r1", "The tag `|</think>|` ends it.", `"seed":1`},
	} {
		var events []string
		for i, piece := range strings.Split(tc.text, "|") {
			events = append(events, content(piece, ids(100+i)))
		}
		p := gateway(t, "", append(events, delta("", ids(7), stop), totals(4), "[DONE]")...)
		got := p.Chat(`{"model":"` + tc.model + `","stream":true,"stream_options":{"include_usage":true},` + tc.member + `,"messages":[{"role":"user","content":"q"}]}`)
		if got.Count > 0 && !got.Estimated {
			t.Errorf("%s: answer %q, exact count %d", name, got.Content, got.Count)
		}
	}
}

func TestAStopStringThatHidingMatchesKeepsTheBackendsUsage(t *testing.T) {
	p := gateway(t, "", delta(`"reasoning":"secret"`), content("4 END"), content(" 5"), delta("", stop), totals(9), "[DONE]")
	for i, form := range forms {
		got := p.Chat(ask("", form, hide, `"stop":"END"`))
		logged := p.UsageLines(i + 1)[i].Get("[prompt_tokens,completion_tokens]").Raw
		if got.Content != "4 " || got.Finish != "stop" || got.Usage.Get("total_tokens").Int() != 14 || logged != "[5,9]" {
			t.Errorf("logged %s; got %s", logged, got.Body)
		}
	}
}

func TestANameKeepsNoAnswerThatAStopOrTheLimitEnded(t *testing.T) {
	for _, finish := range []string{stop, length, `"finish_reason":null`} {
		got := gateway(t, "", contents("4", finish)...).Chat(`{"model":"deepseek-r1","stream":true,"stop":"END"}`)
		if got.Content != "4" {
			t.Errorf("got %s", got.Body)
		}
	}
}

func TestAKnownOpenerHidesWhateverTheConfigSays(t *testing.T) {
	for _, split := range []string{"format: think", "format: think, start: outside"} {
		if got := gateway(t, core(split), contents("<thou|ght>secret|</thought>4", stop)...).Chat(ask("", proxytest.Streamed, hide)); got.Content != "4" {
			t.Errorf("%s: got %s", split, got.Body)
		}
	}
}

func TestASwapToSpecialMarkersShowsNothing(t *testing.T) {
	special := []string{"[THINK]", "[/THINK]"}
	h := &hop{models: [2]*engine{{Dialect: "sglang"}, {Dialect: "sglang", Markers: special, Special: special, Opened: true}}, swapIn: 1 << 20}
	p := serve(t, &engine{Dialect: "sglang", Handlers: map[string]http.HandlerFunc{
		chatRoute: h.ServeHTTP, "/v1/tokenize": h.ServeHTTP, "/v1/detokenize": h.ServeHTTP,
	}}, "")
	p.Chat(ask("4", proxytest.Streamed, hide))
	h.mu.Lock()
	h.swapIn = 0
	h.mu.Unlock()
	noSecret(t, p.Chat(ask("secret|[/THINK]|4", proxytest.Streamed, hide)).Body)
	want{"", "4", 1}.check(t, p.Chat(ask("secret|[/THINK]|4", proxytest.Streamed, hide)))
}

func TestAWholeHiddenReplyKeepsTheAnswersLogprobs(t *testing.T) {
	got := serve(t, &engine{Dialect: "openai", Lenient: true}, "").Chat(ask("secret|</think>|The| answer", hide, `"logprobs":true`))
	if want := "The answer"; !strings.HasPrefix(strings.Join(got.Logprobs, ""), want) || got.Count != 1 || got.Estimated {
		t.Errorf("got %s", got.Body)
	}
	only := `{"choices":[{"message":{"reasoning":"secret","content":"4"},"logprobs":{"content":[{"token":"4"}]},` + stop + `}]}`
	if got := serve(t, &engine{Dialect: "openai", Handlers: proxytest.OnChat(proxytest.Reply(200, only))}, "").Chat(ask("", hide)); len(got.Logprobs) != 1 {
		t.Errorf("got %s", got.Body)
	}
}

func TestAWishForReasoningReachesAGatewayThatTakesIt(t *testing.T) {
	for _, tc := range []struct {
		lenient  bool
		settings string
		sent     bool
	}{{true, "", true}, {false, "", false}, {true, strings.Replace(enforce, "reasoning_split: ", "reasoning_split: {format: think}", 1), false}} {
		e := &engine{Dialect: "openai", Lenient: tc.lenient}
		if got := serve(t, e, tc.settings).Chat(ask("4", `"include_reasoning":true`)); got.Content != "4" || has("include_reasoning")(e.LastChat()) != tc.sent {
			t.Errorf("sent %s; got %s", e.LastChat().Raw, got.Body)
		}
	}
}

func TestHidingKeepsWhatBelongsToTheAnswer(t *testing.T) {
	const images, verdict = `"images":[{"image_url":{"url":"data:x"}}]`, `"content_filter_results":{"hate":{"filtered":true,"severity":"high"}}`
	got := gateway(t, "", delta(`"reasoning":"secret"`), content("4"), delta(images), delta("", verdict), delta("", stop), "[DONE]").Chat(ask("", proxytest.Streamed, hide))
	if !strings.Contains(got.Body, images) || !strings.Contains(got.Body, verdict) {
		t.Errorf("got %s", got.Body)
	}
}
