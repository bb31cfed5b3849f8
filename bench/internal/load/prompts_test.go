package load

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestParsePrompts(t *testing.T) {
	const (
		first  = `[{"role":"user","content":"a"}]`
		second = `[{"role":"user","content":[{"type":"text","text":"b"}],"name":"n"}]`
	)
	prompts, err := ParsePrompts("f", []byte("\uFEFF"+`{"prompt":"a","id":1}`+"\r\n\r\n \n"+`{"messages":`+second+`}`))
	if err != nil || len(prompts) != 2 || string(prompts[0].messages) != first || string(prompts[1].messages) != second {
		t.Errorf("got %s, %v", prompts, err)
	}
}

func TestPromptsAsPeopleSaveThem(t *testing.T) {
	const a, b = `{"prompt":"a"}`, `{"prompt":"b"}`
	for name, file := range map[string]string{
		"CR alone":         a + "\r" + b + "\r",
		"one array":        "[" + a + "," + b + "]",
		"indented array":   "\uFEFF[\r\n  " + a + ",\r\n  " + b + "\r\n]\r\n",
		"indented objects": "{\n  \"prompt\": \"a\"\n}\n" + b,
	} {
		if got, err := ParsePrompts("f", []byte(file)); err != nil || !reflect.DeepEqual(got, []Prompt{UserPrompt("a"), UserPrompt("b")}) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestANullCountsAsAbsent(t *testing.T) {
	const messages = `[{"role":"user","content":"a"}]`
	for _, line := range []string{`{"prompt":"a","messages":null}`, `{"prompt": null , "messages":` + messages + `}`} {
		if prompts, err := ParsePrompts("f", []byte(line)); err != nil || string(prompts[0].messages) != messages {
			t.Errorf("%s: got %s, %v", line, prompts, err)
		}
	}
}

func TestParsePromptsErrors(t *testing.T) {
	tests := []struct{ file, want string }{
		{"\n\n", "f: the file has no prompts"},
		{`{"prompt":"a"}` + "\r\n\r\n{", "f:3: invalid JSON"},
		{`{"prompt":"a"}` + "\r\r{", "f:3: invalid JSON"},
		{"[\n" + `{"prompt":"a"},` + "\n{}]", "f:3: an object needs either"},
		{`[{"prompt":"a"}`, "f:1: invalid JSON"},
		{`[{"prompt":"a"}]` + "\n" + `{"prompt":"b"}`, "f:1: invalid JSON"},
		{`{"prompt":"a"}` + "\n}\n" + `{"prompt":"b"}`, "f:2: invalid JSON"},
		{"[]", "f: the file has no prompts"},
		{"{\"prompt\":\"caf\xe9\"}", "f:1: the line is not UTF-8"},
		{"\xff\xfe{\x00}\x00", "f:1: the line is not UTF-8"},
		{`"a"`, "f:1: a prompt must be a JSON object"},
		{`{"text":"a"}`, `f:1: an object needs either`},
		{`{"prompt":"a","messages":[]}`, `f:1: an object needs either`},
		{`{"prompt":7}`, `f:1: "prompt" must be a string`},
		{`{"prompt":null,"messages":null}`, `f:1: an object needs either`},
		{`{"messages":[]}`, `f:1: "messages" must be a list`},
		{`{"messages":["a"]}`, `f:1: "messages" must be a list`},
		{`{"messages":[{"content":"a"}]}`, `f:1: message 1 has no "role"`},
	}
	for _, tt := range tests {
		if _, err := ParsePrompts("f", []byte(tt.file)); err == nil || !strings.HasPrefix(err.Error(), tt.want) {
			t.Errorf("%q: got %v, want %s", tt.file, err, tt.want)
		}
	}
}

func FuzzParsePrompts(f *testing.F) {
	f.Add([]byte("\uFEFF{\"prompt\":\"a\\n\"}\r\n\n"))
	f.Add([]byte(`{"messages":[{"role":"user","content":null}]}`))
	f.Add([]byte(`[{"prompt":"a"},\r{"prompt":"b"}]`))
	f.Fuzz(func(t *testing.T, file []byte) {
		prompts, err := ParsePrompts("f", file)
		if err != nil {
			return
		}
		workload, err := NewWorkload(RequestOptions{Prompts: prompts})
		if err != nil {
			t.Fatal(err)
		}
		for i := range prompts {
			if body := slices.Concat(workload.request("m", i).body...); !json.Valid(body) {
				t.Errorf("prompt %d gives the body %s", i, body)
			}
		}
	})
}

func TestPartsAndMessagesOfTheLastTurnAreJoinedAsATranslationDoes(t *testing.T) {
	prompts, err := ParsePrompts("f", []byte(`{"messages":[{"role":"system","content":"s"},{"role":"user","content":"a\n"},`+
		`{"role":"user","content":[{"type":"text","text":"b"},{"type":"text","text":"c"}]}]}`))
	if err != nil || prompts[0].last != "a\nb\nc" {
		t.Errorf("got %q and %v", prompts, err)
	}
}
