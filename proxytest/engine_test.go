package proxytest_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// call makes a request of the engine itself, with no proxy between.
func call(t *testing.T, e *proxytest.Engine, method, target, body string) proxytest.Response {
	t.Helper()
	request, err := http.NewRequest(method, e.URL+target, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return proxytest.Read(response)
}

func chat(t *testing.T, e *proxytest.Engine, body string) proxytest.Chat {
	t.Helper()
	return proxytest.ParseChat(call(t, e, http.MethodPost, "/v1/chat/completions", body))
}

const (
	tools = `"tools":[{"type":"function","function":{"name":"f"}}]`
	callF = `<tool_call>|{"name":"f","arguments":{"a":1}}|</tool_call>`
	callG = `<tool_call>|{"name":|"g",|"arguments":{"é":|"🦩"}|}|</tool_call>`
)

func TestToolParser(t *testing.T) {
	f, g := proxytest.Call{Name: "f", Arguments: `{"a":1}`}, proxytest.Call{Name: "g", Arguments: `{"é":"🦩"}`}
	asText := strings.ReplaceAll(callF, "|", "")
	for name, tc := range map[string]struct {
		script, members string
		content, finish string
		calls           []proxytest.Call
	}{
		"one call":            {callF, tools, "", "tool_calls", []proxytest.Call{f}},
		"text, then two":      {"So|" + callF + "|" + callG, tools, "So", "tool_calls", []proxytest.Call{f, g}},
		"text that trails":    {"So|" + callG, tools + `,"stop":["never"]`, "So", "tool_calls", []proxytest.Call{g}},
		"cut short":           {callG, tools + `,"max_tokens":4`, "", "length", []proxytest.Call{{Name: "g", Arguments: `{"é":`}}},
		"no call":             {"So", tools, "So", "stop", nil},
		"no tools":            {callF, `"n":1`, asText, "stop", nil},
		"tools are ruled out": {callF, tools + `,"tool_choice":"none"`, asText, "stop", nil},
	} {
		t.Run(name, func(t *testing.T) {
			for _, e := range []*proxytest.Engine{{}, {Steps: []int{100}}, {Dialect: "llamacpp"}} {
				e.ToolParser = true
				e.Start(t)
				for _, form := range []string{proxytest.Streamed, proxytest.Whole} {
					got := chat(t, e, proxytest.Ask(tc.script, tc.members, form, `"return_token_ids":true`))
					if got.Content != tc.content || got.Finish != tc.finish || !slices.Equal(got.Calls, tc.calls) || got.Faults != nil {
						t.Errorf("got %+v from %s", got.Choice, got.Body)
					}
					if e.Dialect == "" && len(got.IDs) != int(got.Usage.Get("completion_tokens").Int()) {
						t.Errorf("ids are missing from %s", got.Body)
					}
				}
			}
		})
	}
}

func TestACallIsStreamedInPieces(t *testing.T) {
	var got []string
	for _, event := range chat(t, (&proxytest.Engine{ToolParser: true}).Start(t), proxytest.Ask(callF, tools, proxytest.Streamed)).Events {
		if piece := event.Get("choices.0.delta.tool_calls.0"); piece.Exists() {
			got = append(got, piece.Get("[index,id,function.name,function.arguments]").Raw)
		}
	}
	if want := []string{`[0,"call_1","f",""]`, `[0,"{\"a"]`, `[0,"\":1}"]`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheScriptMayBeAListOfParts(t *testing.T) {
	const request = `{"messages":[{"content":[{"type":"text","text":"a|"},{"type":"image_url"},{"type":"text","text":"b"}]}]}`
	if got := chat(t, new(proxytest.Engine).Start(t), request); got.Content != "ab" {
		t.Errorf("got %s", got.Body)
	}
}

func TestStoredResponses(t *testing.T) {
	type exchange struct {
		request, members string
		status           int
		path, want       string // of the reply, or of its first event
	}
	for name, tc := range map[string]struct {
		stores    bool
		exchanges []exchange
	}{
		"not by default": {false, []exchange{
			{"POST", `"store":true`, 200, "id", "resp_1"},
			{"GET /resp_1", "", 404, "error.param", "response_id"},
			{"POST", `"previous_response_id":"resp_1"`, 404, "error.param", "response_id"},
			{"POST", `"background":true`, 400, "error.param", "background"},
		}},
		"fetched": {true, []exchange{
			{"POST", `"metadata":{"k":"v"}`, 200, "id", "resp_1"},
			{"GET /resp_1", "", 200, "[metadata.k,output.0.content.0.text]", `["v","Hi"]`},
			{"GET /resp_1?stream=true", "", 200, "response.metadata.k", "v"},
			{"GET /resp_1?stream=true&starting_after=2", "", 200, "sequence_number", "3"},
			{"POST", `"store":false`, 200, "id", "resp_2"},
			{"GET /resp_2", "", 404, "error.code", "404"},
		}},
		"continued": {true, []exchange{
			{"POST", `"store":true`, 200, "usage.[input_tokens,output_tokens]", "[16,2]"},
			{"POST", `"previous_response_id":"resp_1"`, 200, "usage.input_tokens", "34"},
			{"POST", `"previous_response_id":"resp_9"`, 404, "error.code", "404"},
		}},
		"in the background": {true, []exchange{
			{"POST", `"background":true`, 200, "[status,output]", `["queued",[]]`},
			{"GET /resp_1", "", 200, "status", "completed"},
			{"POST /resp_1/cancel", "", 400, "error.code", "400"},
			{"POST", `"background":true`, 200, "id", "resp_2"},
			{"POST /resp_2/cancel", "", 200, "status", "cancelled"},
			{"GET /resp_2", "", 200, "status", "cancelled"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := (&proxytest.Engine{Stores: tc.stores}).WithAPIs().Start(t)
			for _, x := range tc.exchanges {
				method, below, _ := strings.Cut(x.request, " ")
				var body string
				if x.members != "" {
					body = proxytest.AskOn(proxytest.Responses, "Hi", x.members)
				}
				got := call(t, e, method, proxytest.Responses+below, body)
				first := got.Body
				if _, data, streamed := strings.Cut(got.Body, "data: "); streamed {
					first = data
				}
				if got.Status != x.status || gjson.Get(first, x.path).String() != x.want {
					t.Errorf("%+v: got %d %s", x, got.Status, got.Body)
				}
			}
		})
	}
}
