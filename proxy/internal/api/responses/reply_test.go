package responses

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// featureless is a backend that no stage asks anything.
type featureless struct{ stages.Backend }

func (featureless) Has(stages.Feature) bool { return false }

// hideReasoning stands for the stages.
func hideReasoning(c *stages.Chunk) {
	for i := range c.Spans {
		c.Spans[i].Hidden = c.Spans[i].Kind == stages.Reasoning
	}
}

// stream returns the events that a client gets of the backend's, which are given a line each.
func stream(t *testing.T, route, raw string, hiding stages.Hiding, lines string) (events []gjson.Result) {
	r, err := parseFor(route, raw)
	if err != nil {
		t.Fatal(err)
	}
	r.Backend, r.Send.Hiding = featureless{}, hiding
	filter := func(*stages.Chunk) {}
	if hiding.Hides() {
		filter = hideReasoning
	}
	pipe := api.NewPipe(r, reply.New(filter, 1), false)
	var out []byte
	for line := range strings.SplitSeq(lines, "\n") {
		if e, _ := sse.Cut([]byte("data: " + line + "\n\n")); err == nil {
			out, err = pipe.Event(out, e)
		}
	}
	for out, _ = pipe.End(out, err); len(out) > 0; {
		var e sse.Event
		if e, out = sse.Cut(out); !json.Valid(e.Data) || gjson.GetBytes(e.Data, "sequence_number").Int() != int64(len(events)) {
			t.Fatalf("event %d is %q", len(events), e.Raw)
		}
		events = append(events, gjson.ParseBytes(e.Data))
	}
	return events
}

func TestACallIsOfTheKindOfItsTool(t *testing.T) {
	for _, test := range []struct{ name, arguments, finish, want string }{
		{"f", `{"a":1}`, "tool_calls", `["function_call","f","{\"a\":1}","completed"]`},
		{"f", `{"a":`, "length", `["function_call","f","{\"a\":","incomplete"]`},
		{"unknown", "", "tool_calls", `["function_call","unknown","{}","completed"]`},
		{"notes__find", `{}`, "tool_calls", `["function_call","notes","find","{}","completed"]`},
		{"patch", `{"input":"a\n\"b"}`, "tool_calls", `["custom_tool_call","patch","a\n\"b","completed"]`},
		{"patch", `{"patch":"a"}`, "tool_calls", `["custom_tool_call","patch","a","completed"]`},
		{"patch", `not JSON`, "tool_calls", `["custom_tool_call","patch","not JSON","completed"]`},
		{"tool_search", `{"q":1}`, "tool_calls", `["tool_search_call",{"q":1},"completed"]`},
	} {
		chunk := fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":%q,"arguments":%q}}]},"finish_reason":%q}]}`, test.name, test.arguments, test.finish)
		events := stream(t, "chat", request(hi, tools), stages.Shown, chunk)
		item, deltas := events[len(events)-2].Get("item"), ""
		for _, event := range events {
			deltas += event.Get("delta").Str
		}
		if got := item.Get("[type,namespace,name,arguments,input,status]").Raw; got != test.want || deltas != item.Get("[arguments,input].0").Str {
			t.Errorf("got %s after the deltas %q, want %s", got, deltas, test.want)
		}
	}
}

const hosted = `{"type":"response.created","response":{"id":"r","output":[]}}
{"type":"response.output_item.added","output_index":0,"item":{"id":"rs","type":"reasoning","summary":[]}}
{"type":"response.output_item.done","output_index":0,"item":{"id":"rs","type":"reasoning","summary":[],"encrypted_content":"secret"}}
{"type":"response.output_item.added","output_index":1,"item":{"id":"ws","type":"web_search_call","status":"in_progress"}}
{"type":"response.web_search_call.searching","output_index":1,"item_id":"ws","note":"secret"}
{"type":"response.output_item.done","output_index":1,"item":{"id":"ws","type":"web_search_call","status":"completed"}}
{"type":"response.reasoning_summary_text.delta","item_id":"rs2","delta":"secret"}
{"type":"response.output_text.delta","item_id":"m","delta":"4"}
{"type":"response.output_text.annotation.added","item_id":"m","annotation":{"type":"url_citation"}}
{"type":"response.content_part.done","item_id":"m","part":{"type":"output_text","text":"4","annotations":[{"type":"url_citation"}]}}
{"type":"response.completed","response":{"id":"r","status":"completed","output":[],"debug":"secret"}}`

func TestTheBackendsOwnItemsAndEventsPass(t *testing.T) {
	for hiding, want := range map[stages.Hiding]string{
		stages.Shown:  `[["rs","ws","rs2","m"],["secret"],[1]] 1 3`,
		stages.Hidden: `[["ws","m"],[],[1]] 0 1`,
	} {
		events := stream(t, "native", request(hi, `"store":false`), hiding, hosted)
		got := events[len(events)-1].Get("response.output.[#.id,#.encrypted_content,#.content.0.annotations.#]").Raw
		for _, event := range events {
			if kind := event.Get("type").Str; strings.HasSuffix(kind, "searching") || strings.Contains(kind, "annotation") {
				got += " " + event.Get("output_index").Raw
			}
			if hiding.Hides() && strings.Contains(event.Raw, "secret") {
				t.Errorf("the reasoning shows in %s", event.Raw)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzOwnRoute checks that whatever the backend sends, the client gets numbered events of valid JSON, and under hiding no reasoning.
func FuzzOwnRoute(f *testing.F) {
	f.Add(hosted, true)
	f.Add(`{"type":"response.output_item.added","item":{"type":"function_call","name":"f"}}`+"\n"+`{"type":"response.function_call_arguments.delta","delta":"{"}`+"\n"+
		`{"type":"response.incomplete","response":{"output":[{"type":"function_call"},{"type":"message","content":[{"type":"refusal","refusal":"No"}]}]}}`, false)
	f.Fuzz(func(t *testing.T, lines string, hides bool) {
		hiding := map[bool]stages.Hiding{false: stages.Shown, true: stages.Hidden}[hides]
		for _, event := range stream(t, "native", request(hi, `"store":false`), hiding, lines) {
			if hides && (event.Get("item.type").Str == reasoning || event.Get("type").Str == reasoningText.delta+".delta") {
				t.Fatalf("sent %s", event.Raw)
			}
		}
	})
}
