package reply

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"thinkwire/bench/internal/script"
)

// callingReplies returns a request that offers the tool, the id of its reply, and that
// reply in each API, streamed and whole. It has 4 tokens of reasoning, and 31 in all.
func callingReplies(t testing.TB) (req *script.Request, id string, replies map[string]string) {
	t.Helper()
	s := newSample(t, `,"tools":[{"function":{"name":"write_file"}},{"function":{"name":"other"}}]`)
	shape := script.Shape{Reasoning: 4, Answer: 3, PerChunk: 1}
	want := script.New(shape, s.req, 0)
	_, _, arguments := want.Parsed(0, want.Len())
	fill := strings.NewReplacer(
		"THOUGHT", quote(strings.Trim(want.Reasoning(), "\n")), "OBJECT", arguments,
		"ARGUMENTS", quote(arguments), "HEAD", quote(arguments[:5]), "TAIL", quote(arguments[5:]),
	).Replace
	events := func(data ...string) string { return fill("data: " + strings.Join(data, "\n\ndata: ") + "\n\n") }
	const (
		chatUsage = `"usage":{"prompt_tokens":5,"completion_tokens":31,"total_tokens":36,"completion_tokens_details":{"reasoning_tokens":4}}`
		response  = `{"status":"completed","error":null,"output":[{"type":"reasoning","content":[{"text":THOUGHT}]},` +
			`{"type":"function_call","call_id":"c1","name":"write_file","arguments":ARGUMENTS}],` +
			`"usage":{"input_tokens":5,"output_tokens":31,"total_tokens":36,"output_tokens_details":{"reasoning_tokens":4}}}`
		output = `"output_tokens":31,"output_tokens_details":{"thinking_tokens":4}}`
	)
	return s.req, shape.ID(1), map[string]string{
		"chat": fill(`{"choices":[{"message":{"reasoning":THOUGHT,"tool_calls":[{"id":"c1","function":{"name":"write_file","arguments":ARGUMENTS}}]},` +
			`"finish_reason":"tool_calls"}],` + chatUsage + `}`),
		"chat stream": events(
			`{"choices":[{"delta":{"reasoning":THOUGHT}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":"write_file","arguments":HEAD}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":TAIL}}]},"finish_reason":"tool_calls"}],`+chatUsage+`}`,
			`[DONE]`),
		"responses": fill(response),
		"responses stream": events(
			`{"type":"response.reasoning_text.delta","delta":THOUGHT}`,
			`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"c1","name":"write_file","arguments":""}}`,
			`{"type":"response.function_call_arguments.delta","delta":HEAD}`,
			`{"type":"response.function_call_arguments.delta","delta":TAIL}`,
			`{"type":"response.completed","response":`+response+`}`),
		"messages": fill(`{"type":"message","content":[{"type":"thinking","thinking":THOUGHT},` +
			`{"type":"tool_use","id":"c1","name":"write_file","input":OBJECT}],"stop_reason":"tool_use","usage":{"input_tokens":5,` + output + `}`),
		"messages stream": events(
			`{"type":"message_start","message":{"usage":{"input_tokens":0,"cache_read_input_tokens":5}}}`,
			`{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":THOUGHT}}`,
			`{"type":"content_block_start","content_block":{"type":"tool_use","id":"c1","name":"write_file","input":{}}}`,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":HEAD}}`,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":TAIL}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{`+output+`}`,
			`{"type":"message_stop"}`),
	}
}

func readAs(name, body string) (*Reply, *Fault) {
	api, streamed := strings.CutSuffix(name, " stream")
	read := map[bool]func(API, io.Reader) (*Reply, *Fault){true: ReadStream, false: ReadWhole}[streamed]
	return read(API(api), strings.NewReader(body))
}

func TestCallsOnEveryAPI(t *testing.T) {
	req, id, replies := callingReplies(t)
	tests := []struct {
		name, only string // only limits it to one of the replies
		from, to   string
		want       string
	}{
		{"as it is", "", "", "", "split"},
		{"another of the tools", "", "write_file", "other", "wrong_call"},
		{"no such tool", "", "write_file", "absent", "wrong_call"},
		{"no id", "", `"c1"`, `""`, "wrong_call"},
		{"other arguments", "", `.\"}`, `!\"}`, "wrong_call"},
		{"other input", "messages", `."}`, `!"}`, "wrong_call"},
		{"arguments cut", "", `.\"}`, `.`, "wrong_call"},
		{"miscounted", "", `_tokens":4`, `_tokens":3`, "wrong_count"},
		{"no call announced", "chat stream", `reason":"tool_calls"`, `reason":"stop"`, "wrong_finish"},
		{"no call announced", "messages stream", `reason":"tool_use"`, `reason":"end_turn"`, "wrong_finish"},
		{"call that never began", "chat stream", `"index":0`, `"index":1`, "malformed"},
		{"call that never began", "responses stream", "item.added", "item.other", "malformed"},
		{"deltas lost", "responses stream", "reasoning_text.delta", "other", "wrong_text"},
		{"failed", "responses stream", `"error":null`, `"error":{}`, "error_event"},
		{"failed", "messages stream", "message_stop", "error", "error_event"},
		{"no end", "responses stream", "response.completed", "other", "cut"},
		{"no end", "messages stream", "message_stop", "ping", "cut"},
	}
	for _, tt := range tests {
		ran := false
		for name, body := range replies {
			if tt.only != "" && tt.only != name || !strings.Contains(body, tt.from) {
				continue
			}
			ran = true
			r, fault := readAs(name, strings.ReplaceAll(body, tt.from, tt.to))
			var verdict Verdict
			if fault == nil {
				r.ID = id
				verdict, fault = r.Check(req, Split)
			}
			got := string(verdict.Form)
			if fault != nil {
				got = string(fault.Kind)
			}
			if got != tt.want {
				t.Errorf("%s, %s: got %s (%v), want %s", tt.name, name, got, fault, tt.want)
			}
		}
		if !ran {
			t.Errorf("%s: no reply has %s", tt.name, tt.from)
		}
	}
}

func FuzzReadEveryAPI(f *testing.F) {
	req, id, replies := callingReplies(f)
	for _, body := range replies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for name := range replies {
			r, fault := readAs(name, body)
			if fault != nil {
				continue
			}
			r.ID = id
			if _, fault := r.Check(req, Split); fault == nil && r.Choices[0].Calls[0].Name != script.Tool {
				t.Errorf("%s: the calls %s passed", name, fmt.Sprint(r.Choices[0].Calls))
			}
		}
	})
}
