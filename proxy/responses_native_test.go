package proxy_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// These tests are of responses from the backend's own route.
const ownRoute = "upstream: {responses: native}\n"

const (
	responseCreated      = `{"type":"response.created","response":{"id":"resp_1","output":[]}}`
	responseMessageAdded = `{"type":"response.output_item.added","item":{"id":"msg_1","type":"message","status":"in_progress","content":[]}}`
)

func responseDelta(text string) string {
	return fmt.Sprintf(`{"type":"response.output_text.delta","delta":%q}`, text)
}

func responseMessage(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"type":"message","content":[{"type":"output_text","text":%q}]}`, id, text)
}

func responseOf(tokens int, items ...string) string {
	return fmt.Sprintf(`{"id":"resp_1","status":"completed","output":[%s],"usage":{"input_tokens":3,"output_tokens":%d}}`, strings.Join(items, ","), tokens)
}

func responseCompleted(response string) string {
	return `{"type":"response.completed","response":` + response + `}`
}

// scriptedNative starts a proxy whose backend answers with handler.
func scriptedNative(t *testing.T, settings string, handler http.HandlerFunc) *proxytest.Proxy {
	return serve(t, &engine{Handlers: map[string]http.HandlerFunc{proxytest.Responses: handler}}, ownRoute+settings)
}

// openedNative starts a proxy whose backend opens the block in its prompt, and streams events whatever the request says.
func openedNative(t *testing.T, dialect, settings string, events ...string) *proxytest.Proxy {
	handlers := map[string]http.HandlerFunc{proxytest.Responses: proxytest.NamedEvents(events...)}
	return serve(t, &engine{Dialect: dialect, Opened: true, Handlers: handlers}, ownRoute+settings)
}

// responseInEveryForm answers with the response as the request's input says: whole,
// item by item with deltas or without, or in the last event alone.
func responseInEveryForm(t *testing.T, engine *proxytest.Engine, settings, response string, check func(proxytest.Blocks), members ...string) {
	t.Helper()
	engine.Handlers = map[string]http.HandlerFunc{}
	p := proxytest.Start(t, engine.Start(t).URL, ownRoute+settings)
	for _, form := range []string{"whole", "deltas", "items", "last"} {
		events := []string{responseCreated}
		for item := range gjson.Get(response, "output").Values() {
			if form == "last" {
				break
			}
			events = append(events, `{"type":"response.output_item.added","item":`+item.Raw+`}`)
			if text := item.Get("content.0.text"); form == "deltas" && item.Get("type").Str == "message" {
				events = append(events, responseDelta(text.Str))
			}
			events = append(events, `{"type":"response.output_item.done","item":`+item.Raw+`}`)
		}
		handler, stream := proxytest.NamedEvents(append(events, responseCompleted(response))...), blocksStreamed
		if form == "whole" {
			handler, stream = proxytest.Reply(http.StatusOK, response), proxytest.Whole
		}
		engine.Set(func() { engine.Handlers[proxytest.Responses] = handler })
		check(p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", append(members, stream)...)))
	}
}

func TestResponsesCountEachGeneration(t *testing.T) {
	t.Parallel()
	for _, opener := range []string{"", "<think>"} {
		engine := &proxytest.Engine{Opened: opener == ""}
		response := responseOf(14+2*len(opener)/len("<think>"),
			responseMessage("msg_1", opener+"abc</think>d"), `{"id":"ws_1","type":"web_search_call"}`, responseMessage("msg_2", opener+"ef</think>ghij"))
		responseInEveryForm(t, engine, "", response, func(got proxytest.Blocks) {
			wantBlocks(t, got, "reasoning: abc", "answer: d", "web_search_call", "reasoning: ef", "answer: ghij")
			wantBlocksCount(t, got, 5, false)
		})
	}
}

func TestResponsesWithholdWhatFollowsACallInAnOpenBlock(t *testing.T) {
	t.Parallel()
	response := responseOf(30, responseMessage("msg_1", "<think>I could"),
		`{"id":"fc_1","type":"function_call","name":"f","arguments":"{}"}`, responseMessage("msg_2", "secret"))
	responseInEveryForm(t, new(proxytest.Engine), enforce, response, func(got proxytest.Blocks) { wantBlocks(t, got, "call: f {}") })
}

func TestResponsesGenerationGoesOnInAnItemThatACallInterrupts(t *testing.T) {
	t.Parallel()
	const call = `{"type":"function_call","name":"f","call_id":"c","arguments":"{}"}`
	delta := func(text string) string { return strings.Replace(responseDelta(text), "{", `{"item_id":"msg_1",`, 1) }
	message := responseMessage("msg_1", "hm</think>Calling. Done.")
	p := openedNative(t, "llamacpp", "", responseCreated, responseMessageAdded, delta("hm</think>Calling."),
		`{"type":"response.output_item.added","item":`+call+`}`, delta(" Done."),
		`{"type":"response.output_item.done","item":`+message+`}`, `{"type":"response.output_item.done","item":`+call+`}`,
		responseCompleted(responseOf(20, message, call)))
	got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed))
	wantBlocks(t, got, "reasoning: hm", "answer: Calling.", "call: f {}", "answer:  Done.")
}

func TestResponsesReadWhatOnlyTheFinalResponseHas(t *testing.T) {
	t.Parallel()
	const (
		thinks  = `{"type":"response.reasoning_text.delta","item_id":"rs_1","delta":"hm"}`
		thought = `{"id":"rs_2","type":"reasoning","content":[{"type":"reasoning_text","text":"hm"}]}`
		calls   = `{"type":"response.output_item.added","item":{"id":"fc_1","type":"function_call","name":"f","call_id":"c1","arguments":""}}`
		call    = `{"id":"fc_2","type":"function_call","name":"f","call_id":"c2","arguments":"{}"}`
	)
	four := responseMessage("msg_2", "Four")
	for name, test := range map[string]struct {
		event       string
		final, want []string
	}{
		"the answer":                   {thinks, []string{thought, four}, []string{"reasoning: hm", "answer: Four"}},
		"the answer alone":             {thinks, []string{four}, []string{"reasoning: hm", "answer: Four"}},
		"reasoning taken for answer":   {thinks, []string{responseMessage("msg_2", "<think>hm")}, []string{"reasoning: hm"}},
		"the text of an empty message": {responseMessageAdded, []string{four}, []string{"answer: Four"}},
		"a second message":             {responseDelta("a"), []string{responseMessage("msg_1", "a"), call, four}, []string{"answer: a", "call: f {}", "answer: Four"}},
		"a call that was not streamed": {calls, []string{strings.Replace(call, `"f"`, `"g"`, 1), call}, []string{"call: f {}", "call: g {}"}},
		"the end of a call":            {calls, []string{call}, []string{"call: f {}"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := scriptedNative(t, "", proxytest.NamedEvents(responseCreated, test.event, responseCompleted(responseOf(9, test.final...))))
			got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed))
			wantBlocks(t, got, test.want...)
			if final := got.Final.Get("output.0.[id,call_id,arguments]").Raw; test.event == calls && final != `["fc_1","c1","{}"]` {
				t.Errorf("the final call has %s", final)
			}
		})
	}
}

func TestResponsesNumberSummaryAndContentApart(t *testing.T) {
	t.Parallel()
	const item = `{"id":"rs_1","type":"reasoning","summary":[{"text":"a"},{"text":"b"}],"content":[{"text":"c"},{"text":"d"}]}`
	p := scriptedNative(t, "", proxytest.NamedEvents(responseCreated, responseCompleted(responseOf(4, item))))
	var got string
	for _, event := range p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed)).Events {
		if event.Get("delta").Exists() {
			got += event.Get("[delta,summary_index,content_index]").Raw
		}
	}
	if want := `["a",0]["b",1]["c",0]["d",1]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestResponsesUnknownMembers(t *testing.T) {
	t.Parallel()
	const response = `{"id":"resp_1","status":"completed","debug":"secret","output_text":"<think>secret</think>Four","output":[` +
		`{"id":"msg_1","type":"message","raw":"secret","content":[{"type":"output_text","text":"<think>secret</think>Four","raw":["secret"]}]},` +
		`{"id":"x_1","type":"scratchpad","note":"secret"}],"usage":{"input_tokens":3,"output_tokens":13}}`
	responseInEveryForm(t, new(proxytest.Engine), "", response, func(got proxytest.Blocks) {
		wantBlocks(t, got, "reasoning: secret", "answer: Four", "scratchpad")
		const want = `["secret","Four","secret",["secret"],"secret"]`
		if kept := got.Final.Get("[debug,output_text,output.1.raw,output.1.content.0.raw,output.2.note]").Raw; kept != want {
			t.Errorf("got %s, want %s", kept, want)
		}
	})
	responseInEveryForm(t, new(proxytest.Engine), enforce, response, func(got proxytest.Blocks) {
		if wantBlocks(t, got, "answer: Four"); strings.Contains(got.Body, "secret") {
			t.Errorf("the reasoning shows in\n%s", got.Body)
		}
	})
}

func TestResponsesKeepRefusalsAndSeveralParts(t *testing.T) {
	t.Parallel()
	const response = `{"id":"resp_1","status":"completed","output":[` +
		`{"id":"rs_1","type":"reasoning","summary":[{"type":"summary_text","text":"a"},{"type":"summary_text","text":"b"}]},` +
		`{"id":"msg_1","type":"message","content":[{"type":"output_text","text":"c"},{"type":"refusal","refusal":"No"}]}]}`
	p := scriptedNative(t, "", proxytest.NamedEvents(responseCreated, responseCompleted(response)))
	got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed))
	wantBlocks(t, got, "reasoning: a+b", "answer: c+No")
	wantBlocksCount(t, got, 2, true) // in a usage that had to be made
}

func TestResponsesHaveOnlyTheAnswersLogprobs(t *testing.T) {
	t.Parallel()
	logprobs := func(tokens ...string) string {
		for i, token := range tokens {
			tokens[i] = fmt.Sprintf(`{"token":%q,"logprob":-1}`, token)
		}
		return "[" + strings.Join(tokens, ",") + "]"
	}
	delta := func(tokens ...string) string {
		return fmt.Sprintf(`{"type":"response.output_text.delta","delta":%q,"logprobs":%s}`, strings.Join(tokens, ""), logprobs(tokens...))
	}
	part := `{"type":"output_text","text":"<think>secret 4</think>It is 4","logprobs":` + logprobs("<think>", "secret", " 4", "</think>", "It is", " 4") + `}`
	message := `{"id":"msg_1","type":"message","content":[` + part + `]}`
	for form, handler := range map[string]http.HandlerFunc{
		proxytest.Whole: proxytest.Reply(http.StatusOK, responseOf(7, message)),
		blocksStreamed: proxytest.NamedEvents(responseCreated, responseMessageAdded, delta("<think>", "secret"), delta(" 4", "</think>", "It is"), delta(" 4"),
			`{"type":"response.content_part.done","part":`+part+`}`, `{"type":"response.output_item.done","item":`+message+`}`,
			responseCompleted(responseOf(7, message))),
	} {
		p := scriptedNative(t, "", handler)
		for _, wish := range []string{"true", "false"} {
			got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", form, `"include_reasoning":`+wish))
			const want = `["It is"," 4"]`
			if tokens := got.Final.Get("output.@reverse.0.content.0.logprobs.#.token").Raw; tokens != want || strings.Contains(got.Body, `"token":"secret"`) {
				t.Errorf("%s: got %s, want %s in\n%s", form, tokens, want, got.Body)
			}
			if streamed := strings.Count(got.Body, `"token":" 4"`); form == blocksStreamed && streamed != 5 {
				t.Errorf("the last token is there %d times, want one delta and four repeats:\n%s", streamed, got.Body)
			}
		}
	}
}

func TestResponsesAskForSpecialMarkers(t *testing.T) {
	t.Parallel()
	markers := []string{"[THINK]", "[/THINK]"}
	engine := (&proxytest.Engine{Markers: markers, Special: markers}).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, ownRoute+"stages: {reasoning_split: {format: mistral}}")
	wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "[THINK]|Hm|[/THINK]|Four")), "reasoning: Hm", "answer: Four")
}

func TestResponsesThatFailed(t *testing.T) {
	t.Parallel()
	const failed = `{"id":"resp_1","status":"failed","output":[],"error":{"code":"server_error","message":"at secret"}}`
	for form, handler := range map[string]http.HandlerFunc{
		proxytest.Whole: proxytest.Reply(http.StatusOK, failed),
		blocksStreamed:  proxytest.NamedEvents(responseCreated, responseDelta("<think>secret"), `{"type":"response.failed","response":`+failed+`}`),
	} {
		for settings, shows := range map[string]bool{"": true, enforce: false} {
			p := scriptedNative(t, settings, handler)
			got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", form))
			if got.Final.Get("status").Str != "failed" || got.Cut || strings.Contains(got.Body, "secret") != shows {
				t.Errorf("%s, %q: got\n%s", form, settings, got.Body)
			}
			if outcome := p.UsageLines(1)[0].Get("outcome").Str; outcome != "upstream_error" {
				t.Errorf("the outcome is %s", outcome)
			}
		}
	}
}

func TestResponsesGatherNoMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	engine := new(proxytest.Engine).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, ownRoute+"limits: {reply_body: 4KiB}")
	got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, strings.Repeat("0123456789|", 500), blocksStreamed))
	if !strings.Contains(got.Error.Get("message").Str, "limits.reply_body") || got.Ended {
		t.Errorf("the stream ended with %s", got.Events[len(got.Events)-1].Raw)
	}
}

// TestResponsesRecordedFromVLLM replays vLLM 0.10.2, whose indexes, ids, final
// output and count are all wrong.
func TestResponsesRecordedFromVLLM(t *testing.T) {
	t.Parallel()
	if os.Getenv("THINKWIRE_CASES") == "" {
		t.Skip("THINKWIRE_CASES is not set")
	}
	file, err := os.Open(filepath.Join(os.Getenv("THINKWIRE_CASES"), "vllm-recordings.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	const thought = "The user wants 17 + 25. That makes 42."
	wanted := map[string][]string{
		"qwen3/responses.whole":         {"reasoning: " + thought, "answer: The sum is 42."},
		"qwen3/responses.stream":        {"reasoning: No padding here.", "answer: None here either."},
		"qwen3-parser/responses.whole":  {"reasoning: \n" + thought + "\n", "answer: \n\nThe sum is 42."},
		"qwen3-parser/responses.stream": {"reasoning: No padding here.", "answer: None here either."},
	}
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		recording := gjson.Parse(lines.Text())
		id := recording.Get("id").Str
		if wanted[id] == nil {
			continue
		}
		t.Run(id, func(t *testing.T) {
			engine := &proxytest.Engine{Version: "0.10.2", Handlers: map[string]http.HandlerFunc{proxytest.Responses: func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", recording.Get("content_type").Str)
				proxytest.Write(w, recording.Get("body").Str)
			}}}
			// These are Qwen3's tokens; the engine has a token for any other byte.
			for token := range strings.SplitSeq("The| user| wants| +| That| makes|.\n|\n\n| sum| is|No| padding| here|None| either", "|") {
				engine.ID(token)
			}
			got := proxytest.Start(t, engine.Start(t).URL, ownRoute).Blocks(proxytest.Responses, recording.Get("request").Raw)
			wantBlocks(t, got, wanted[id]...)
			if strings.HasSuffix(id, "stream") {
				wantBlocksCount(t, got, 4, false)
			} else {
				wantBlocksCount(t, got, 18, false)
			}
		})
		delete(wanted, id)
	}
	if len(wanted) > 0 {
		t.Errorf("these recordings are missing: %v (%v)", wanted, lines.Err())
	}
}

func TestResponsesOfEachServerAreSplitAndHidden(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "llamacpp", "ollama"} {
		for _, parser := range []bool{false, true} {
			p := serve(t, (&engine{Dialect: dialect, Opened: true, Parser: parser}).WithAPIs(), ownRoute)
			for _, form := range blocksForms {
				ask := func(wish string) proxytest.Blocks {
					return p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "sec|ret|</think>|Four", form, wish, blocksTools, `"enable_response_messages":true`))
				}
				shown, hidden := ask(`"include_reasoning":true`), ask(hide)
				wantBlocks(t, shown, "reasoning: secret", "answer: Four", blocksCall)
				wantBlocks(t, hidden, "answer: Four", blocksCall)
				if strings.Contains(hidden.Body, "sec") || hidden.Count <= 0 {
					t.Errorf("%s: the reasoning shows, or is not counted, in\n%s", dialect, hidden.Body)
				}
				if parser && shown.Final.Get("[id,output.0.id,output.1.id,output.2.call_id]").Raw != map[bool]string{
					false: `["resp_1","rs_1","msg_1","call_1"]`, true: `["resp_1","rs_1","msg_1","fc_1"]`,
				}[dialect == "llamacpp"] {
					t.Errorf("%s: the backend's ids are gone from\n%s", dialect, shown.Body)
				}
			}
		}
	}
}

func TestResponsesTrustNoSwitchOnTheBackendsOwnRoute(t *testing.T) {
	t.Parallel()
	for _, member := range []string{
		`"reasoning":{"effort":"none"}`, `"reasoning_effort":"none"`, `"chat_template_kwargs":{"enable_thinking":false}`,
		`"text":{"format":{"type":"json_schema","schema":{}}}`,
	} {
		// The route may ignore the member, or obey it.
		for text, want := range map[string]string{"1. secret</think>4": "answer: 4", "4": "answer: 4"} {
			if text == "4" && strings.Contains(member, "schema") {
				continue // the prompt is known to be open, so that an answer needs a closer
			}
			p := openedNative(t, "vllm", enforce, responseCreated, responseDelta(text), responseCompleted(responseOf(20)))
			wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed, member)), want)
		}
	}
}

func TestResponsesHidingFailsClosed(t *testing.T) {
	t.Parallel()
	for name, events := range map[string][]string{
		"the opener may be lost": {`{"delta":"<think>`, responseDelta("secret")},
		"the closer may be lost": {responseDelta("<think>secret"), `{"delta":"</think>`, responseDelta("Four")},
		"an error":               {responseDelta("<think>a"), `{"type":"error","message":"at secret"}`},
		"a chat error":           {responseDelta("<think>a"), `{"error":{"message":"at secret"}}`},
	} {
		p := scriptedNative(t, "", proxytest.NamedEvents(slices.Concat([]string{responseCreated}, events, []string{responseCompleted(responseOf(9))})...))
		got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed, hide))
		if strings.Contains(got.Body, "secret") || !got.Error.Exists() || got.Ended || p.UsageLines(1)[0].Get("outcome").Str == "ok" {
			t.Errorf("%s: want an error and no ending, got\n%s", name, got.Body)
		}
	}

	const odd = `{"output":[{"type":"message","content":"<think>secret"}]}`
	p := scriptedNative(t, "", proxytest.Reply(http.StatusOK, odd))
	if got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", hide)); got.Status != http.StatusBadGateway || strings.Contains(got.Body, "secret") {
		t.Errorf("hidden: got %d %s", got.Status, got.Body)
	}
	if got := p.Do(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "")); got.Body != odd {
		t.Errorf("shown: got %s", got.Body)
	}
}

func TestResponsesStartAnewAfterAHostedTool(t *testing.T) {
	t.Parallel()
	// The template opens the block after a tool's result only.
	e := &engine{Template: func(request gjson.Result) string {
		return map[bool]string{false: "user: assistant:", true: "tool: assistant:<think>\n"}[request.Get("messages.@reverse.0.role").Str == "tool"]
	}}
	response := responseOf(30, responseMessage("msg_1", "Wait"), `{"id":"ws_1","type":"web_search_call"}`, responseMessage("msg_2", "secret</think>Four"))
	responseInEveryForm(t, e, core("format: think"), response, func(got proxytest.Blocks) {
		wantBlocks(t, got, "answer: Wait", "web_search_call", "answer: Four")
	}, hide)
}

func TestResponsesLastEventMayPassTheLimitForEvents(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine).WithAPIs(), ownRoute+"limits: {event: 2KiB}")
	got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, strings.Repeat("0123456789|", 500), blocksStreamed))
	wantBlocks(t, got, "answer: "+strings.Repeat("0123456789", 500))
}

func TestResponsesPartsOfOtherTypesAreNoAnswer(t *testing.T) {
	t.Parallel()
	response := responseOf(9, `{"id":"m","type":"message","content":[{"type":"thinking","text":"secret"},{"type":"output_text","text":"4"},{"type":"output_image","url":"secret"}]}`)
	p := scriptedNative(t, "", proxytest.Reply(http.StatusOK, response))
	for wish, want := range map[string]string{hide: `[["output_text"]]`, `"seed":1`: `[["reasoning_text"],["output_text","output_image"]]`} {
		got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", wish))
		if types := got.Final.Get("output.#.content.#.type").Raw; types != want {
			t.Errorf("got %s, want %s", types, want)
		}
	}
}

func TestResponsesCallsAreCompletedAndChecked(t *testing.T) {
	t.Parallel()
	call := func(arguments string) string {
		return `{"id":"fc","type":"function_call","name":"f","call_id":"c","arguments":` + quote(arguments) + "}"
	}
	for arguments, want := range map[string][]string{`{"a":1}`: {`call: f {"a":1}`}, "secret": nil} {
		p := scriptedNative(t, "", proxytest.NamedEvents(responseCreated, `{"type":"response.output_item.added","item":`+call("")+"}",
			`{"type":"response.function_call_arguments.delta","delta":`+quote(arguments[:3])+"}", responseCompleted(responseOf(9, call(arguments)))))
		wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", blocksStreamed, hide, blocksTools, `"tool_choice":"required"`)), want...)
	}
}
