package redact

import (
	"testing"

	"thinkwire/sse"
	"thinkwire/stages"
)

func TestWhatIsWithheld(t *testing.T) {
	choice := func(at Place) func(Policy, sse.Value) {
		return func(p Policy, v sse.Value) { p.ChatChoice(v, "delta", at) }
	}
	root := func(p Policy, v sse.Value) { p.ChatRoot(v) }
	answered := choice(Place{EndsWithAnswer: true})
	for _, test := range []struct {
		redact      func(Policy, sse.Value)
		given, want string
	}{
		{root, `{"id":"a","id":"b","x":"s","list":[1],"n":1,"deep":{"n":1},"keys":{"Two":1}}`, `{"id":"a","n":1,"deep":{"n":1}}`},
		{root, `{"usage":{"n":1,"x":"s"},"timings":{"x":"s"}}`, `{"usage":{"n":1},"timings":{}}`},
		{answered, `{"delta":{"content":"a","reasoning":"s","reasoning_content":"s","x":"s","audio":{"id":"a"}},"message":{},"x":"s"}`, `{"delta":{"content":"a","audio":{"id":"a"}}}`},
		{choice(Place{Thinking: true}), `{"delta":{"audio":{"id":"s"},"function_call":{"name":"f","x":"s"}}}`, `{"delta":{"function_call":{"name":"f"}}}`},
		{answered, `{"stop_reason":"a","matched_stop":1}`, `{"stop_reason":"a","matched_stop":1}`},
		{choice(Place{}), `{"stop_reason":"s","matched_stop":1}`, `{}`},
		{answered, `{"logprobs":{"tokens":["s"]},"token_ids":"s","response_token_ids":[1]}`, `{"logprobs":null}`},
		{answered, `{"logprobs":{"content":[],"refusal":["s"]},"response_token_ids":[1]}`, `{"logprobs":{"content":[]},"response_token_ids":[1]}`},
		{Policy.ChatCall, `{"x":"s","function":{"name":"f","x":"s"},"custom":{"x":"s"},"extra_content":{"x":"s","google":{"thought_signature":"a","x":"s"}}}`,
			`{"function":{"name":"f"},"custom":{},"extra_content":{"google":{"thought_signature":"a"}}}`},
		{Policy.Response, `{"id":"a","output_messages":["s"],"usage":{"x":"s"},"error":{"message":"s"}}`, `{"id":"a","usage":{},"error":{"code":"server_error","message":"` + Withheld + `"}}`},
		{Policy.Item, `{"type":"message","summary":["s"],"output":"s"}`, `{"type":"message"}`},
		{Policy.Item, `{"type":"mcp_call","content":"s","output":"a"}`, `{"type":"mcp_call","output":"a"}`},
		{func(p Policy, v sse.Value) { p.Part(v, "text") }, `{"text":"a","refusal":"s","logprobs":["s"],"x":"s"}`, `{"text":"a"}`},
		{Policy.Event, `{"delta":"a","x":"s"}`, `{"delta":"a"}`},
	} {
		for hiding, want := range map[stages.Hiding]string{stages.Shown: test.given, stages.Hidden: test.want} {
			value, _ := new(sse.Doc).Load([]byte(test.given), 8)
			if test.redact(For(hiding), value); string(value.Append(nil)) != want {
				t.Errorf("got %s, want %s", value.Append(nil), want)
			}
		}
	}
}

func TestAnEventKeepsItsFieldsOnlyWhereReasoningIsShown(t *testing.T) {
	const raw = "id: s\ndata: { }\n\n"
	e, _ := sse.Cut([]byte(raw))
	root, _ := new(sse.Doc).Load(e.Data, 1)
	for hiding, want := range map[stages.Hiding]string{stages.Undecided: raw, stages.Enforced: "data: { }\n\n"} {
		if got := For(hiding).AppendEvent(nil, &e, root); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
