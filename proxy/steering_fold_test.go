package proxy_test

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAFoldedReplyJoinsWhatCameInPieces(t *testing.T) {
	for _, tc := range []struct {
		name, key string
		pieces    []string
		want      string
	}{
		{"a call", "function_call", []string{`{"name":"f","arguments":""}`, `{"arguments":"[["}`, `{"arguments":"[["}`, `{"name":null,"arguments":"]]]]"}`},
			`{"arguments":"[[[[]]]]","name":"f"}`},
		{"a call that repeats its name", "tool_calls", []string{
			`[{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}]`, `[{"index":0,"id":"a","function":{"name":"f","arguments":"}"}}]`,
		}, `[{"id":"a","function":{"arguments":"{}","name":"f"}}]`},
		{"calls that share an index", "tool_calls", []string{
			`[{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}]`, `[{"index":0,"id":"b","function":{"name":"g"}}]`,
			`[{"index":0,"id":"c","function":{"arguments":"{}"}}]`,
		}, `[{"id":"a","function":{"arguments":"{}","name":"f"}},{"id":"c","function":{"arguments":"{}","name":"g"}}]`},
		{"a custom call", "tool_calls", []string{`[{"index":0,"type":"custom","custom":{"name":"f","input":"a"}}]`, `[{"index":0,"custom":{"input":"a"}}]`},
			`[{"type":"custom","custom":{"name":"f","input":"aa"}}]`},
		{"details", "reasoning_details", []string{
			`[{"type":"reasoning.summary","summary":"a","format":"v1","index":0}]`, `[]`,
			`[{"type":"reasoning.summary","summary":"a","format":"v1","index":0}]`,
			`[{"type":"reasoning.encrypted","data":"x","id":"1","index":0},{"type":"reasoning.encrypted","data":"y","id":"2","index":0}]`,
		}, `[{"type":"reasoning.summary","summary":"aa","format":"v1","index":0},` +
			`{"type":"reasoning.encrypted","data":"x","id":"1","index":0},{"type":"reasoning.encrypted","data":"y","id":"2","index":0}]`},
		{"signed blocks", "thinking_blocks", []string{
			`[{"type":"thinking","thinking":"a","signature":""}]`, `[{"type":"thinking","thinking":"b"}]`, `[{"type":"thinking","thinking":"","signature":"s"}]`,
			`[{"type":"thinking","thinking":"c"}]`, `[{"type":"redacted_thinking","data":"x"}]`, `[{"type":"redacted_thinking","data":"y"}]`,
		}, `[{"type":"thinking","thinking":"ab","signature":"s"},{"type":"thinking","thinking":"c"},` +
			`{"type":"redacted_thinking","data":"x"},{"type":"redacted_thinking","data":"y"}]`},
		{"audio", "audio", []string{`{"id":"a","transcript":"H"}`, `{"id":"a","data":"AAAA"}`, `{"data":"AAAA","transcript":"i"}`, `{"expires_at":7}`},
			`{"id":"a","transcript":"Hi","data":"AAAAAAAA","expires_at":7}`},
		{"audio in padded pieces", "audio", []string{`{"data":"YQ=="}`, `{"data":"YmM="}`, `{"data":"ZA=="}`}, `{"data":"YWJjZA=="}`},
		{"annotations", "annotations", []string{`[{"type":"url_citation","url_citation":{"url":"a"}}]`, `[{"type":"url_citation","url_citation":{"url":"b"}}]`},
			`[{"type":"url_citation","url_citation":{"url":"a"}},{"type":"url_citation","url_citation":{"url":"b"}}]`},
		{"parts and strings", "parts", []string{
			`"a"`, `[{"type":"thinking","thinking":[{"type":"text","text":"b"}]}]`, `[{"type":"thinking","thinking":[{"type":"text","text":"c"}]}]`,
			`[{"type":"text","text":"d"}]`, `"e"`,
		}, `[{"type":"text","text":"a"},{"type":"thinking","thinking":[{"type":"text","text":"bc"}]},{"type":"text","text":"de"}]`},
		{"unknown text", "notes", []string{`"a"`, `"a"`, `"\u00e9"`, `null`, `"a"`}, `"aa\u00e9a"`},
		{"an unknown label", "channel", []string{`"final"`, `"final"`}, `"final"`},
		{"an unknown object", "extra", []string{`{"n":1,"list":[1],"s":"a"}`, `{}`, `{"n":2,"list":[1,null],"s":"b"}`}, `{"n":2,"list":[1,1,null],"s":"ab"}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var events []string
			for _, piece := range tc.pieces {
				events = append(events, delta(quote(tc.key)+":"+piece))
			}
			got := literal(t, "upstream: {always_stream: true}", append(events, delta("", stop), "[DONE]")...).Do(http.MethodPost, chatRoute, ask(""))
			if gjson.Get(got.Body, "choices.0.message."+tc.key).Raw != tc.want {
				t.Errorf("got %s, want %s", got.Body, tc.want)
			}
		})
	}
}

func TestAFoldedReplyJoinsTheListsBesideItsMessage(t *testing.T) {
	piece := func(id string) string {
		return with(delta(`"refusal":"no"`, `"logprobs":{"content":null,"refusal":[{"token":"no"}]}`, `"prompt_token_ids":[9]`),
			`"citations":["a"],"nvext":{"worker":1,"completion_token_ids":[`+id+`]}`)
	}
	got := literal(t, "upstream: {always_stream: true, dialect: openai}", piece("1"), piece("2"), delta("", stop), "[DONE]").Chat(ask(""))
	checkSent(t, got.Events[0], map[string]string{
		"choices.0.message":  `{"role":"assistant","content":null,"refusal":"nono"}`,
		"choices.0.logprobs": `{"content":null,"refusal":[{"token":"no"},{"token":"no"}]}`, "choices.0.prompt_token_ids": "[9]",
		"citations": `["a"]`, "nvext": `{"worker":1,"completion_token_ids":[1,2]}`,
	})
}
