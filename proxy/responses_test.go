package proxy_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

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

// responseInEveryForm answers with the response as the request's input says: whole,
// item by item with deltas or without, or in the last event alone.
func responseInEveryForm(t *testing.T, engine *proxytest.Engine, settings, response string, check func(proxytest.Blocks), members ...string) {
	t.Helper()
	engine.Handlers = map[string]http.HandlerFunc{}
	p := proxytest.Start(t, engine.Start(t).URL, settings)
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
	responseInEveryForm(t, new(proxytest.Engine), blocksEnforced, response, func(got proxytest.Blocks) { wantBlocks(t, got, "call: f {}") })
}

func TestResponsesGenerationGoesOnInAnItemThatACallInterrupts(t *testing.T) {
	t.Parallel()
	const call = `{"type":"function_call","name":"f","call_id":"c","arguments":"{}"}`
	delta := func(text string) string { return strings.Replace(responseDelta(text), "{", `{"item_id":"msg_1",`, 1) }
	message := responseMessage("msg_1", "hm</think>Calling. Done.")
	p := openedOn(t, proxytest.Responses, "llamacpp", "", "", responseCreated, responseMessageAdded, delta("hm</think>Calling."),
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
		"the end of a call":            {calls, []string{call}, []string{"call: f {}"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := scriptedOn(t, proxytest.Responses, "", proxytest.NamedEvents(responseCreated, test.event, responseCompleted(responseOf(9, test.final...))))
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
	p := scriptedOn(t, proxytest.Responses, "", proxytest.NamedEvents(responseCreated, responseCompleted(responseOf(4, item))))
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
	responseInEveryForm(t, new(proxytest.Engine), blocksEnforced, response, func(got proxytest.Blocks) {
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
	p := scriptedOn(t, proxytest.Responses, "", proxytest.NamedEvents(responseCreated, responseCompleted(response)))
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
		p := scriptedOn(t, proxytest.Responses, "", handler)
		for _, wish := range []string{"true", "false"} {
			got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "", form, `"include_reasoning":`+wish))
			const want = `["It is"," 4"]`
			if tokens := got.Final.Get("output.@reverse.0.content.0.logprobs.#.token").Raw; tokens != want || strings.Contains(got.Body, `"token":"secret"`) {
				t.Errorf("%s: got %s, want %s in\n%s", form, tokens, want, got.Body)
			}
			if streamed := strings.Count(got.Body, `"token":" 4"`); form == blocksStreamed && streamed != 4 {
				t.Errorf("the last token is there %d times, want one delta and three repeats:\n%s", streamed, got.Body)
			}
		}
	}
}

func TestResponsesAreCountedByIDsWhereACallHidesText(t *testing.T) {
	t.Parallel()
	for version, estimated := range map[string]bool{"0.35.0": false, "0.10.2": true} {
		engine := (&proxytest.Engine{Version: version, Opened: true}).WithAPIs().Start(t)
		p := proxytest.Start(t, engine.URL, "")
		for _, form := range blocksForms {
			got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "Look| up|</think>|\n\n", form, blocksTools))
			wantBlocks(t, got, "reasoning: Look up", blocksCall)
			if wantBlocksCount(t, got, 2, estimated); strings.Contains(got.Body, `"tokens"`) {
				t.Errorf("the client did not ask for the ids in\n%s", got.Body)
			}
		}
	}
}

func TestResponsesStartState(t *testing.T) {
	t.Parallel()
	engine := (&proxytest.Engine{Opened: true}).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, "")
	for body, want := range map[string]string{
		`"input":"Four","reasoning":{"effort":"none"}`:                            "answer: Four",
		`"input":"{}","text":{"format":{"type":"json_object"}}`:                   "answer: {}",
		`"input":[{"role":"assistant","content":"Four","status":"completed"}]`:    "reasoning: Four",
		`"input":[{"role":"assistant","content":"Four","status":"incomplete"}]`:   "answer: Four",
		`"input":[{"role":"user","content":[{"type":"input_text","text":"Hm"}]}]`: "reasoning: Hm",
	} {
		wantBlocks(t, p.Blocks(proxytest.Responses, `{"model":"m",`+body+`}`), want)
	}
}

func TestResponsesOnOlderVLLM(t *testing.T) {
	t.Parallel()
	const off = `"reasoning":{"effort":"none"},"chat_template_kwargs":{"enable_thinking":false}`
	engine := (&proxytest.Engine{Version: "0.10.2", Opened: true}).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, blocksEnforced)
	wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "secret|</think>|Four", off)), "answer: Four")

	const user = `{"role":"user","content":"Hi"}`
	p.Blocks(proxytest.Responses, `{"model":"m","input":[`+user+`,{"type":"reasoning","summary":[]},`+user+`]}`)
	if sent := engine.Requests(proxytest.Responses)[1].Body.Get("input").Raw; sent != "["+user+","+user+"]" {
		t.Errorf("the backend, which fails on reasoning items, got %s", sent)
	}
}

func TestResponsesAskForSpecialMarkers(t *testing.T) {
	t.Parallel()
	markers := []string{"[THINK]", "[/THINK]"}
	engine := (&proxytest.Engine{Markers: markers, Special: markers}).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, "stages: {reasoning_split: {format: mistral}}")
	wantBlocks(t, p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "[THINK]|Hm|[/THINK]|Four")), "reasoning: Hm", "answer: Four")
}

func TestResponsesThatFailed(t *testing.T) {
	t.Parallel()
	const failed = `{"id":"resp_1","status":"failed","output":[],"error":{"code":"server_error","message":"at secret"}}`
	for form, handler := range map[string]http.HandlerFunc{
		proxytest.Whole: proxytest.Reply(http.StatusOK, failed),
		blocksStreamed:  proxytest.NamedEvents(responseCreated, responseDelta("<think>secret"), `{"type":"response.failed","response":`+failed+`}`),
	} {
		for settings, shows := range map[string]bool{"": true, blocksEnforced: false} {
			p := scriptedOn(t, proxytest.Responses, settings, handler)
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

func TestResponsesInTheBackgroundPassThrough(t *testing.T) {
	t.Parallel()
	const queued, stored = `{"id":"resp_1", "status":"queued", "output":[], "usage":null}`, `{"output":"<think>"}`
	engine := (&proxytest.Engine{Handlers: map[string]http.HandlerFunc{
		proxytest.Responses: proxytest.Reply(http.StatusOK, queued), "/v1/responses/resp_1": proxytest.Reply(http.StatusOK, stored),
	}}).Start(t)
	p := proxytest.Start(t, engine.URL, "")
	request := proxytest.AskOn(proxytest.Responses, "Hi", `"background":true`)
	if got, sent := p.Do(http.MethodPost, proxytest.Responses, request).Body, engine.Requests(proxytest.Responses)[0].Body.Raw; got != queued || sent != request {
		t.Errorf("sent %s and got %s", sent, got)
	}
	if got := p.Do(http.MethodGet, "/v1/responses/resp_1", "").Body; got != stored {
		t.Errorf("fetched %s", got)
	}
}

func TestResponsesGatherNoMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	engine := new(proxytest.Engine).WithAPIs().Start(t)
	p := proxytest.Start(t, engine.URL, "limits: {reply_body: 4KiB}")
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
			got := proxytest.Start(t, engine.Start(t).URL, "").Blocks(proxytest.Responses, recording.Get("request").Raw)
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
