package toolformat

import (
	"strings"
	"testing"
)

// conversation puts the assistant's turn after instructions that leave markup open.
func conversation(turn string) string {
	turn = strings.NewReplacer("NAME", SampleTool, "KEY", SampleKey, "VALUE", SampleValue).Replace(turn)
	return "System: you have " + SampleTool + ". Answer like `this:\n```\n<tool_call>\n<function=example>\n<parameter=a>\n" +
		"User: Go.\nAssistant:\n" + turn + "<|stop|>\nTool: done\n"
}

func TestEachFormatIsDetectedFromItsOwnCall(t *testing.T) {
	// These write just what an earlier row does, which reads them too.
	same := map[string]string{"default": "nemotron_deci"}
	eachFormat(t, func(t *testing.T, f *Format) {
		if got := Detect(conversation(f.Render(sampleCall))); got == nil || got != f && got.Name != same[f.Name] {
			t.Errorf("got %v", got)
		}
	})
}

func TestDetect(t *testing.T) {
	for _, tc := range []struct{ name, turn, want string }{
		{"no line breaks", `<tool_call>{"name":"NAME","arguments":{"KEY":"VALUE"}}</tool_call>`, "hermes"},
		{"the recipient first", `<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>{"KEY": "VALUE"}<|call|>`, "openai"},
		{"a call id", `[TOOL_CALLS]NAME[CALL_ID]call00001[ARGS]{"KEY": "VALUE"}`, "mistral"},
		{"an array with ids", `[TOOL_CALLS][{"name": "NAME", "arguments": {"KEY": "VALUE"}, "id": "call00001"}]`, "mistral"},
		{"the id in place of the name", `<|tool_calls_section_begin|><|tool_call_begin|>call00001<|tool_call_argument_begin|>{"KEY": "VALUE"}` +
			"<|tool_call_end|><|tool_calls_section_end|>", "kimi_k2"},
		{"values without padding", "<tool_call>\n<function=NAME>\n<parameter=KEY>VALUE</parameter>\n</function>\n</tool_call>", "mimo"},
		{"single quotes", `[NAME(KEY='VALUE')]`, "pythonic"},
		{"no call", "I will not.", ""},
		{"prose", "Called NAME with KEY: VALUE", ""},
		{"an unknown tag around an envelope", "<my_call>\n" + `{"name": "NAME", "parameters": {"KEY": "VALUE"}}` + "\n</my_call>", ""},
		{"an unknown tag around known ones", "<my_call>\n<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>\n</my_call>", ""},
	} {
		got := ""
		if f := Detect(conversation(tc.turn)); f != nil {
			got = f.Name
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestADetectedSuffixIsWritten(t *testing.T) {
	turn := strings.ReplaceAll(Lookup("hy_v4").Render(sampleCall), ">", ":6124c78e>")
	f := Detect(conversation(turn))
	if f == nil || f.Name != "hy_v4" || f.Render(sampleCall) != turn || f.Openers()[0] != "<tool_calls:6124c78e>" {
		t.Errorf("got %v", f)
	}
}
