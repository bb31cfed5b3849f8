package digest

import (
	"strings"
	"testing"

	"thinkwire/sse"
	"thinkwire/stages"
)

func ofCall(arguments string) stages.Digest {
	return Turn(stages.Digest{}, stages.Digest{}, []stages.TurnCall{{Name: "f", Arguments: arguments}})
}

// checkGroups wants the same digest within each group, and different ones between them.
func checkGroups(t *testing.T, digestOf func(string) stages.Digest, groups [][]string) {
	t.Helper()
	seen := map[stages.Digest]string{}
	for _, group := range groups {
		want := digestOf(group[0])
		if other, taken := seen[want]; taken {
			t.Errorf("%s has the digest of %s", group[0], other)
		}
		seen[want] = group[0]
		for _, text := range group[1:] {
			if digestOf(text) != want {
				t.Errorf("%s differs from %s", text, group[0])
			}
		}
	}
}

func TestCall(t *testing.T) {
	checkGroups(t, ofCall, [][]string{
		{`{}`, ``, ` { } `},
		{`{"a":1,"b":["é",{"c":true,"d":2}]}`, `{ "b": ["\u00e9", {"d": 2.0, "c": true}], "a": 1e0 }`},
		{`{"a":1,"b":2}`, `{"input":"{\"b\": 2, \"a\": 1}"}`},
		{`{"a":2,"b":1}`},
		{`{"a":[1,2]}`},
		{`{"a":[2,1]}`},
		{`{"a":[[1],2]}`},
		{`{"a":1}`},
		{`{"a":"1"}`},
		{`{"a":12345678901234567890}`, `{"a":12345678901234567000}`},
		{"ls\n-l", `{"input":"ls\n-l"}`, `{"command":"ls\n-l"}`},
		{`{"path": "/sr`, `{"INVALID_JSON":"{\"path\": \"/sr"}`},
		{`{"a":` + strings.Repeat("[", 1<<19) + strings.Repeat("]", 1<<19) + `}`},
	})
}

func TestConversation(t *testing.T) {
	last := func(members string) stages.Digest {
		request := "{" + members + "}"
		setting := []string{sse.Member(request, "model"), sse.Member(request, "tools")}
		digests := Conversation(setting, sse.Elements(sse.Member(request, "messages")), []string{"</think>"})
		return digests[len(digests)-1]
	}
	said := func(role, members string) string { return `"messages":[{"role":"` + role + `",` + members + `}]` }
	long := strings.Repeat("x", longText)
	const image = `{"type":"image_url","image_url":{"url":"u"}}`
	checkGroups(t, last, [][]string{
		{`"model":"a"`, `"model":"a","temperature":1,"tools":null`},
		{`"model":"b"`},
		{`"tools":[{"a":1,"b":2}]`, `"tools": [{"b":2, "a":1, "cache_control":{}}]`},
		{`"tools":[{"a":1}]`},
		{said("user", `"content":"a"`), said("user", `"content":[{"text":"\u0061","type":"text","cache_control":{}}]`)},
		{said("user", `"content":"b</think>a"`)},
		{said("user", `"content":"a","name":"n"`)},
		{said("user", `"content":"`+long+`a"`), said("user", `"content":[{"type":"text","text":"`+long+`"},{"type":"text","text":"\u0061"}]`)},
		{said("user", `"content":"`+long+`b"`)},
		{said("system", `"content":"a"`)},
		{said("user", `"content":[{"type":"text","text":"a"},`+image+`]`)},
		{said("user", `"content":[`+image+`,{"type":"text","text":"a"}]`)},
		{said("assistant", `"content":null`), said("assistant", `"content":"\n\n","tool_calls":[]`), said("assistant", `"content":[],"reasoning":"x"`)},
		{said("assistant", `"content":"a"`), said("assistant", `"content":"<think>x</think>\n\na"`), said("assistant", `"content":"a","reasoning_content":"x"`)},
		{
			said("assistant", `"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a\": 1}"}}]`),
			said("assistant", `"tool_calls":[{"id":"2","index":0,"function":{"arguments":{"a":1},"name":"f"}}]`),
		},
		{said("assistant", `"tool_calls":[{"id":"1","function":{"name":"g","arguments":"{\"a\": 1}"}}]`)},
	})
}

func FuzzWrappedArguments(f *testing.F) {
	f.Add(`{"a":1,"b":"c"}`)
	f.Add(`{"a":"\n`)
	f.Fuzz(func(t *testing.T, arguments string) {
		if _, wrapped := onlyString(objectIn(arguments)); wrapped || strings.ToValidUTF8(arguments, "") != arguments {
			t.Skip("a client sends these back otherwise")
		}
		if ofCall(arguments) != ofCall(string(sse.AppendString([]byte(`{"input":`), arguments))+"}") {
			t.Errorf("%q differs once it is wrapped", arguments)
		}
	})
}
