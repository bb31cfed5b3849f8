package load

import (
	"encoding/json"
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
		{"{\"prompt\":\"caf\xe9\"}", "f:1: the line is not UTF-8"},
		{"\xff\xfe{\x00}\x00", "f:1: the line is not UTF-8"},
		{`"a"`, "f:1: the line is not a JSON object"},
		{`{"text":"a"}`, `f:1: a line needs either`},
		{`{"prompt":"a","messages":[]}`, `f:1: a line needs either`},
		{`{"prompt":7}`, `f:1: "prompt" must be a string`},
		{`{"prompt":null,"messages":null}`, `f:1: a line needs either`},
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
