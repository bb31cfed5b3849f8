package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

// These tests hold for both of the APIs whose replies are lists of blocks.

const (
	blocksStreamed = `"stream":true`
	blocksEnforced = "stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: {default: false, enforce: true}}"
	blocksTools    = `"tools":[{"type":"function","name":"get_weather"}]`
	blocksCall     = `call: get_weather {"city":"Paris"}`
)

var (
	blocksRoutes = []string{proxytest.Responses, proxytest.Messages}
	blocksForms  = []string{blocksStreamed, proxytest.Whole}
)

func forBothAPIs(t *testing.T, test func(t *testing.T, route string)) {
	for _, route := range blocksRoutes {
		t.Run(strings.TrimPrefix(route, "/v1/"), func(t *testing.T) { test(t, route) })
	}
}

func wantBlocks(t *testing.T, got proxytest.Blocks, want ...string) {
	t.Helper()
	if !slices.Equal(got.List, want) {
		t.Errorf("got %q, want %q in\n%s", got.List, want, got.Body)
	}
}

func wantBlocksCount(t *testing.T, got proxytest.Blocks, count int, estimated bool) {
	t.Helper()
	if got.Count != count || got.Estimated != estimated {
		t.Errorf("got %d reasoning tokens (estimated: %t), want %d (%t)", got.Count, got.Estimated, count, estimated)
	}
}

// scriptedOn starts a proxy whose backend answers on route with handler.
func scriptedOn(t *testing.T, route, settings string, handler http.HandlerFunc) *proxytest.Proxy {
	engine := (&proxytest.Engine{Handlers: map[string]http.HandlerFunc{route: handler}}).Start(t)
	return proxytest.Start(t, engine.URL, settings)
}

// openedOn starts a proxy whose backend opens the block in its prompt, and
// streams events on route whatever the request says.
func openedOn(t *testing.T, route, dialect, version, settings string, events ...string) *proxytest.Proxy {
	handlers := map[string]http.HandlerFunc{route: proxytest.NamedEvents(events...)}
	return proxytest.Start(t, (&proxytest.Engine{Dialect: dialect, Version: version, Opened: true, Handlers: handlers}).Start(t).URL, settings)
}

func TestBlocksAreSplitAndCounted(t *testing.T) {
	t.Parallel()
	const (
		opens, opened = "<think>|\n|Two| and| two|\n|</think>|\n\n|Four|.", "Two| and| two|\n|</think>|\n\n|Four|."
		off           = `"chat_template_kwargs":{"enable_thinking":false}`
		limit         = `"max_tokens":2,"max_output_tokens":2`
	)
	split := []string{"reasoning: Two and two", "answer: Four."}
	for _, test := range []struct {
		name, script, members string
		opened                bool
		want                  []string
		count                 int
	}{
		{name: "the model opens", script: opens, want: split, count: 5},
		{name: "the prompt opens", script: opened, opened: true, want: split, count: 4},
		{name: "truncated", script: opened, opened: true, members: limit, want: []string{"reasoning: Two and"}, count: 2},
		{name: "truncated in a marker", script: "Two|</thi|nk>", opened: true, members: limit, want: []string{"reasoning: Two</thi"}, count: 2},
		{name: "thinking off", script: "Four|.", opened: true, members: off, want: []string{"answer: Four."}},
		{name: "thinking off, with a call", script: "Four|.", opened: true, members: off + "," + blocksTools, want: []string{"answer: Four.", blocksCall}},
		{name: "no reasoning", script: "Four|<think>|.", want: []string{"answer: Four<think>."}},
		{name: "an empty block", script: "<think>|</think>|Four", want: []string{"answer: Four"}},
		{name: "no answer", script: "Two|</think>", opened: true, want: []string{"reasoning: Two"}, count: 1},
		{name: "hidden", script: opens, members: `"include_reasoning":false`, want: split[1:], count: 5},
	} {
		for _, dialect := range []string{"vllm", "llamacpp"} {
			t.Run(test.name+"/"+dialect, func(t *testing.T) {
				engine := (&proxytest.Engine{Dialect: dialect, Opened: test.opened, Escape: true}).WithAPIs().Start(t)
				p := proxytest.Start(t, engine.URL, "")
				for _, route := range blocksRoutes {
					for _, form := range blocksForms {
						got := p.Blocks(route, proxytest.AskOn(route, test.script, strings.TrimSuffix(form+","+test.members, ",")))
						wantBlocks(t, got, test.want...)
						wantBlocksCount(t, got, test.count, false)
					}
				}
			})
		}
	}
}

func TestBlocksSplitByTheBackendKeepTheirText(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "ollama"} {
		t.Run(dialect, func(t *testing.T) {
			engine := (&proxytest.Engine{Dialect: dialect, Opened: true, Parser: true}).WithAPIs().Start(t)
			p := proxytest.Start(t, engine.URL, "")
			for _, route := range blocksRoutes {
				for _, form := range blocksForms {
					got := p.Blocks(route, proxytest.AskOn(route, "Look| up|\n|</think>|Wait", form, blocksTools))
					wantBlocks(t, got, "reasoning: Look up\n", "answer: Wait", blocksCall)
					if got.Count <= 0 {
						t.Errorf("%s: the false count %d stands", route, got.Count)
					}
					kept := map[string]string{proxytest.Responses: `"rs_1"`, proxytest.Messages: `"c0ffee"`}[route]
					if dialect == "vllm" && !strings.Contains(got.Body, kept) {
						t.Errorf("%s is gone from\n%s", kept, got.Body)
					}
				}
			}
		})
	}
}

func TestBlocksHideEveryCopy(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "llamacpp", "ollama"} {
		for _, parser := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/parser=%t", dialect, parser), func(t *testing.T) {
				engine := (&proxytest.Engine{Dialect: dialect, Opened: true, Parser: parser}).WithAPIs().Start(t)
				for settings, wish := range map[string]string{"": `"include_reasoning":false`, blocksEnforced: `"include_reasoning":true`} {
					p := proxytest.Start(t, engine.URL, settings)
					for _, route := range blocksRoutes {
						for _, form := range blocksForms {
							got := p.Blocks(route, proxytest.AskOn(route, "sec|ret|</think>|Four", form, wish, blocksTools, `"enable_response_messages":true`))
							wantBlocks(t, got, "answer: Four", blocksCall)
							if strings.Contains(got.Body, "sec") || got.Count <= 0 {
								t.Errorf("the reasoning shows, or is not counted, in\n%s", got.Body)
							}
						}
					}
				}
				for _, seen := range engine.Requests("/v1/") {
					if seen.Body.Get("include_reasoning").Exists() {
						t.Fatalf("the wish was forwarded: %s", seen.Body.Raw)
					}
				}
			})
		}
	}
}

func TestBlocksDoNotDependOnTheCuts(t *testing.T) {
	t.Parallel()
	pieces := []string{"<think>", "</think>", "</th", "ink>", "<", "\n", "\n\n", " ", "Two", "four", "é", `"`, `\`, "🦩"}
	for _, settings := range []string{"", "stages: {reasoning_split: {format: basic, whitespace: keep}, token_count: , usage_injection: }"} {
		for _, opened := range []bool{false, true} {
			engine := (&proxytest.Engine{Opened: opened}).WithAPIs().Start(t)
			for _, piece := range pieces {
				engine.ID(piece)
			}
			p := proxytest.Start(t, engine.URL, settings)
			rapid.Check(t, func(t *rapid.T) {
				route := rapid.SampledFrom(blocksRoutes).Draw(t, "route")
				script := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "tokens"), "|")
				steps, escape := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 4).Draw(t, "steps"), rapid.Bool().Draw(t, "escape")
				engine.Set(func() { engine.Steps, engine.Escape = steps, escape })

				whole := p.Blocks(route, proxytest.AskOn(route, script))
				streamed := p.Blocks(route, proxytest.AskOn(route, script, blocksStreamed))
				if !slices.Equal(streamed.List, whole.List) || streamed.Count != whole.Count || streamed.Estimated != whole.Estimated {
					t.Fatalf("streamed: %q, %d, %t\nwhole: %q, %d, %t", streamed.List, streamed.Count, streamed.Estimated, whole.List, whole.Count, whole.Estimated)
				}
				if route == proxytest.Responses && streamed.Final.Get("output.#.id").Raw != whole.Final.Get("output.#.id").Raw {
					t.Fatalf("the ids differ:\n%s\n%s", streamed.Final.Raw, whole.Body)
				}
			})
		}
	}
}

func TestBlocksThatNeedNoChangeGoOutAsTheyCame(t *testing.T) {
	t.Parallel()
	forBothAPIs(t, func(t *testing.T, route string) {
		engine := (&proxytest.Engine{Version: "0.10.2", Opened: true, Parser: true, Escape: true}).WithAPIs().Start(t)
		p := proxytest.Start(t, engine.URL, "stages: {reasoning_split: , include_reasoning: }")
		for _, form := range blocksForms {
			body := proxytest.AskOn(route, "a <|b|\n|</think>|\n\n|c| <d>", form, blocksTools)
			direct, err := p.Client.Post(engine.URL+route, "application/json", strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			if got, want := p.Blocks(route, body).Body, proxytest.Read(direct).Body; got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		}
	})
}

// blocksOpening holds the events with which each API gets as far as some text.
var blocksOpening = map[string]func(text string) []string{
	proxytest.Responses: func(text string) []string {
		return []string{responseCreated, responseMessageAdded, responseDelta(text)}
	},
	proxytest.Messages: func(text string) []string {
		return []string{messageStart, messageTextStart(0), messageDelta(0, text)}
	},
}

func TestBlocksThatBreakOffGetTheirTextAndAnError(t *testing.T) {
	t.Parallel()
	const chatError = `{"error":{"message":"failed at secret","code":500}}`
	for _, test := range []struct {
		name, settings string
		ending         []string
		want           []string
		message        string
	}{
		{"no ending", "", nil, []string{"reasoning: secret</th"}, "ended before"},
		{"only [DONE]", "", []string{"[DONE]"}, []string{"reasoning: secret</th"}, "ended before"},
		{"a chat error", "", []string{chatError}, []string{"reasoning: secret</th"}, "failed at secret"},
		{"the API's error", "", []string{`{"type":"error","sequence_number":9,"error":{"message":"overloaded"}}`}, []string{"reasoning: secret</th"}, "overloaded"},
		{"enforced", blocksEnforced, []string{chatError}, nil, "withheld"},
	} {
		t.Run(test.name, func(t *testing.T) {
			forBothAPIs(t, func(t *testing.T, route string) {
				p := scriptedOn(t, route, test.settings, proxytest.NamedEvents(append(blocksOpening[route]("<think>secret</th"), test.ending...)...))
				got := p.Blocks(route, proxytest.AskOn(route, "", blocksStreamed))
				wantBlocks(t, got, test.want...)
				if !strings.Contains(got.Error.Get("error.message").Str, test.message) || got.Ended || strings.Contains(strings.ToLower(got.Body), "done") {
					t.Errorf("want an error with %q and no ending, got\n%s", test.message, got.Body)
				}
				if test.want == nil && strings.Contains(got.Body, "secret") {
					t.Errorf("the reasoning shows in\n%s", got.Body)
				}
				if line := p.UsageLines(1)[0]; line.Get("outcome").Str != "upstream_error" || line.Get("reasoning_tokens").Int() == 0 {
					t.Errorf("the usage log has %s", line.Raw)
				}
			})
		})
	}
}

// blocksEnding holds the events with which each API ends a reply.
var blocksEnding = map[string][]string{
	proxytest.Responses: {responseCompleted(responseOf(20))},
	proxytest.Messages:  {messageEnd(20), messageStop},
}

func TestBlocksFailIfHidingMayHaveLostTheCloser(t *testing.T) {
	t.Parallel()
	forBothAPIs(t, func(t *testing.T, route string) {
		events := slices.Concat(blocksOpening[route]("a"), []string{`{"delta":"</think>`, blocksOpening[route]("Four")[2]}, blocksEnding[route])
		p := openedOn(t, route, "vllm", "", "", events...)
		got := p.Blocks(route, proxytest.AskOn(route, "", blocksStreamed, `"include_reasoning":false`))
		if got.Ended || got.Final.Exists() || !got.Error.Exists() || p.UsageLines(1)[0].Get("outcome").Str == "ok" {
			t.Errorf("want an error and no ending, got\n%s", got.Body)
		}
	})
}

func TestBlocksTrustOnlyWhatTheRouteIsKnownToHonour(t *testing.T) {
	t.Parallel()
	const (
		responses, messages = proxytest.Responses, proxytest.Messages

		effort    = `"reasoning":{"effort":"none"}`
		output    = `"output_config":{"effort":"none"}`
		disabled  = `"thinking":{"type":"disabled"}`
		arguments = `"chat_template_kwargs":{"enable_thinking":false}`
		schema    = `{"format":{"type":"json_schema","schema":{}}}`
	)
	for _, test := range []struct{ route, dialect, version, member, support string }{
		{responses, "vllm", "0.35.0", effort, "honoured"},
		{responses, "vllm", "0.12.0", arguments, "honoured"},
		{responses, "vllm", "", `"text":` + schema, "honoured"},
		{responses, "vllm", "", `"text":{"format":{"type":"json_object"}}`, "unproven"},
		{responses, "sglang", "", effort, "honoured"},
		{responses, "llamacpp", "", effort, "idle"},
		{responses, "llamacpp", "", `"text":` + schema, "unproven"},
		{messages, "vllm", "0.15.1", arguments, "honoured"},
		{messages, "vllm", "0.15.1", disabled, "unproven"},
		{messages, "vllm", "0.35.0", disabled + `,"output_config":{"effort":"high"}`, "honoured"},
		{messages, "vllm", "0.35.0", `"output_config":{"effort":"high"}`, "idle"},
		{messages, "vllm", "0.35.0", output, "unproven"},
		{messages, "sglang", "", output, "unproven"},
		{messages, "llamacpp", "", output, "unproven"},
		{messages, "llamacpp", "", `"output_config":` + schema, "unproven"},
	} {
		t.Run(test.route+"/"+test.dialect+test.version+"/"+test.member, func(t *testing.T) {
			var p *proxytest.Proxy
			ask := func(settings, text string, members ...string) proxytest.Blocks {
				p = openedOn(t, test.route, test.dialect, test.version, settings, slices.Concat(blocksOpening[test.route](text), blocksEnding[test.route])...)
				return p.Blocks(test.route, proxytest.AskOn(test.route, "", append(members, blocksStreamed, test.member)...))
			}
			const thinks = "1. secret</think>4"
			switch test.support {
			case "honoured":
				got := ask(blocksEnforced, "4")
				wantBlocks(t, got, "answer: 4")
				wantBlocksCount(t, got, 0, false)
			case "idle":
				wantBlocks(t, ask(blocksEnforced, thinks), "answer: 4")
			default:
				if got := ask(blocksEnforced, thinks); got.Status != http.StatusServiceUnavailable {
					t.Errorf("enforced: got %d %s", got.Status, got.Body)
				}
				wantBlocks(t, ask("", thinks, `"include_reasoning":false`), "answer: 4")
				got := ask("", "{}")
				wantBlocks(t, got, "answer: {}")
				if wantBlocksCount(t, got, 0, true); !p.UsageLines(1)[0].Get("estimated").Bool() {
					t.Error("the usage log calls the count exact")
				}
			}
		})
	}
}

func TestBlocksKeepTheAnswerWhenHidingMeetsAnUnprovenSwitch(t *testing.T) {
	t.Parallel()
	engine := (&proxytest.Engine{Version: "0.15.1", Opened: true}).WithAPIs().Start(t)
	request := proxytest.Ask("secret|</think>|Four", `"include_reasoning":false`, `"thinking":{"type":"disabled"}`)
	got := proxytest.Start(t, engine.URL, "").Blocks(proxytest.Messages, request)
	wantBlocks(t, got, "answer: Four")
	wantBlocksCount(t, got, 1, false)
	if sent := engine.Requests(proxytest.Messages)[0].Body; sent.Get("thinking").Exists() {
		t.Errorf("the backend got %s", sent.Raw)
	}
}

func TestBlocksHidingFailsClosed(t *testing.T) {
	t.Parallel()
	const hide = `"include_reasoning":false`
	forBothAPIs(t, func(t *testing.T, route string) {
		p := scriptedOn(t, route, "", proxytest.NamedEvents(append(blocksOpening[route](""), `{"delta":"<think>`, blocksOpening[route]("secret")[2])...))
		if got := p.Blocks(route, proxytest.AskOn(route, "", blocksStreamed, hide)); strings.Contains(got.Body, "secret") || !got.Error.Exists() {
			t.Errorf("the stream went on after an event that may have held the opener:\n%s", got.Body)
		}

		const odd = `{"output":[{"type":"message","content":"<think>secret"}],"content":[{"type":"text","text":["<think>secret"]}]}`
		p = scriptedOn(t, route, "", proxytest.Reply(http.StatusOK, odd))
		if got := p.Blocks(route, proxytest.AskOn(route, "", hide)); got.Status != http.StatusBadGateway || strings.Contains(got.Body, "secret") {
			t.Errorf("hidden: got %d %s", got.Status, got.Body)
		}
		if got := p.Do(http.MethodPost, route, proxytest.AskOn(route, "")); got.Body != odd {
			t.Errorf("shown: got %s", got.Body)
		}
	})
}

func TestBlocksGetHeartbeats(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ route, style, want string }{
		{proxytest.Responses, "comment", ": keep-alive\n\n"},
		{proxytest.Messages, "comment", ": keep-alive\n\n"},
		{proxytest.Responses, "chunk", "event: response.in_progress\n"},
		{proxytest.Messages, "chunk", "event: ping\ndata: {\"type\":\"ping\"}\n\n"},
	} {
		t.Run(test.route+"/"+test.style, func(t *testing.T) {
			heard := make(chan struct{})
			p := scriptedOn(t, test.route, "heartbeat: {interval: 5ms, style: "+test.style+"}", func(w http.ResponseWriter, r *http.Request) {
				proxytest.NamedEvents(blocksOpening[test.route]("<think>Hm")...)(w, r)
				select {
				case <-heard:
				case <-r.Context().Done():
				}
			})
			response := p.Send(http.MethodPost, test.route, proxytest.AskOn(test.route, "", blocksStreamed))
			var seen string
			for buffer := make([]byte, 4096); !strings.Contains(seen[max(strings.Index(seen, "Hm"), 0):], test.want) || !strings.Contains(seen, "Hm"); {
				n, err := response.Body.Read(buffer)
				if seen += string(buffer[:n]); err != nil {
					t.Fatalf("no heartbeat in %q: %v", seen, err)
				}
			}
			close(heard)
			rest := proxytest.Read(response)
			rest.Body = seen + rest.Body
			got := proxytest.ParseBlocks(test.route, rest)
			if wantBlocks(t, got, "reasoning: Hm"); len(got.Faults) > 0 {
				t.Errorf("%q in\n%s", got.Faults, got.Body)
			}
		})
	}
}

func TestBlocksAreInTheUsageLog(t *testing.T) {
	t.Parallel()
	forBothAPIs(t, func(t *testing.T, route string) {
		engine := (&proxytest.Engine{Opened: true}).WithAPIs().Start(t)
		p := proxytest.Start(t, engine.URL, "")
		prompt := len(p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "a", `"enable_response_messages":true`)).Final.Get("input_messages.0.tokens").Array())
		for _, form := range blocksForms {
			p.Blocks(route, proxytest.AskOn(route, "Two| and|</think>|Four", form))
		}
		want := map[string]string{
			proxytest.Responses: `["/v1/responses","resp_1","ok","completed",%d,1,5,2,false,"ids","rendered","proxy"]`,
			proxytest.Messages:  `["/v1/messages","msg_1","ok","end_turn",%d,1,5,2,false,"tokenizer","rendered","proxy"]`,
		}[route]
		matches, lines := 0, p.UsageLines(3)
		for _, line := range lines {
			const fields = "[route,response_id,outcome,finish_reason,prompt_tokens,cached_tokens,completion_tokens,reasoning_tokens,estimated,source,start_from,split_by]"
			if line.Get(fields).Raw == fmt.Sprintf(want, prompt) {
				matches++
			}
		}
		if matches != 2 {
			t.Errorf("want two lines with "+want+", got %s", prompt, lines)
		}
	})
}

func TestBlocksRequestsUnderEnforcedHiding(t *testing.T) {
	t.Parallel()
	engine := (&proxytest.Engine{Opened: true}).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, blocksEnforced)
	const trailing = `[{"role":"user","content":"Hi"},{"role":"assistant","content":"</think>"}]`
	for _, test := range []struct {
		method, target, body string
		status               int
	}{
		{"POST", proxytest.Responses, `{"model":"m","input":"a","previous_response_id":"resp_1"}`, 200},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"function_call_output","call_id":"c","output":"1"}]}`, 200},
		{"POST", proxytest.Responses, `{"model":"m","input":"a","background":true}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":` + trailing + `}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"reasoning","summary":[]}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"type":"item_reference","id":"msg_1"}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":[{"role":"user","role":"assistant","content":"a"}]}`, 400},
		{"POST", proxytest.Responses, `{"model":"m","input":"a","reasoning":{"effort":"none","effort":"high"}}`, 400},
		{"POST", proxytest.Messages, `{"model":"m","messages":` + trailing + `}`, 400},
		{"POST", proxytest.Messages, proxytest.Ask("a", `"thinking":{"type":"disabled","type":"adaptive"}`), 400},
		{"GET", "/v1/responses/resp_1", "", 403},
		{"GET", "/v1/responses/resp_1?stream=true&starting_after=0", "", 403},
		{"POST", "/v1/responses/resp_1/cancel", "{}", 403},
	} {
		got := p.Do(test.method, test.target, test.body)
		if got.Status != test.status {
			t.Errorf("%s %s %s: got %d %s, want %d", test.method, test.target, test.body, got.Status, got.Body, test.status)
		}
		if anthropic := strings.HasPrefix(got.Body, `{"type":"error","error":{"type":"invalid_request_error"`); anthropic != (test.target == proxytest.Messages) {
			t.Errorf("%s: the error has the wrong shape: %s", test.target, got.Body)
		}
	}

	special := proxytest.Start(t, engine.URL, strings.Replace(blocksEnforced, "reasoning_split: ", "reasoning_split: {format: mistral}", 1))
	for route, status := range map[string]int{proxytest.Responses: 200, proxytest.Messages: 503} {
		if got := special.Do(http.MethodPost, route, proxytest.AskOn(route, "a")); got.Status != status {
			t.Errorf("%s with markers that are special tokens: got %d %s", route, got.Status, got.Body)
		}
	}

	// Only chat requests have this switch, so it must not make the proxy expect an answer.
	for _, route := range blocksRoutes {
		wantBlocks(t, p.Blocks(route, proxytest.AskOn(route, "secret|</think>|Four", `"reasoning_effort":"none"`)), "answer: Four")
	}
}
