package mock_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/mock"
)

const tools = `"tools":[{"type":"function","function":{"name":"write_file"}}]`

func TestCallsAreParsedOrLeftAsMarkup(t *testing.T) {
	options := mock.Options{ReasoningTokens: 2, AnswerTokens: 300}
	parsing := serve(t, options) + "/v1/chat/completions"
	options.NoToolParser = true
	plain := serve(t, options) + "/v1/chat/completions"

	if status, body := call(t, plain, chat(tools)); status != 400 || !strings.Contains(body, "--tool-call-parser") {
		t.Errorf("without a parser, got %d %s", status, body)
	}
	_, body := call(t, plain, chat(tools+`,"tool_choice":"none"`))
	text, markup, _ := strings.Cut(gjson.Get(body, "choices.0.message.content").Str, "<tool_call>\n")
	markup, closed := strings.CutSuffix(markup, "\n</tool_call>")
	if !closed || !gjson.Valid(markup) || !strings.Contains(gjson.Get(markup, "arguments.content").Str, `"quoted"`) {
		t.Fatalf("the markup is %s", markup)
	}

	_, body = call(t, parsing, chat(tools))
	got := gjson.Get(body, "choices.0.[message.content,message.tool_calls.0.function.name,message.tool_calls.0.function.arguments,finish_reason]").Value()
	if want := []any{text, "write_file", gjson.Get(markup, "arguments").Raw, "tool_calls"}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Of the 26 tokens, the parser swallows 14.
func TestSwallowedTokensGetAnEventOnlyForTheirIDs(t *testing.T) {
	url := serve(t, mock.Options{ReasoningTokens: 1, AnswerTokens: 1}) + "/v1/chat/completions"
	for ids, want := range map[bool]int{true: 26, false: 12} {
		_, body := call(t, url, chat(fmt.Sprintf(`%s,"stream":true,"return_token_ids":%t`, tools, ids)))
		if got := strings.Count(body, `"token_ids"`); got != want {
			t.Errorf("with ids %t: got %d events, want %d", ids, got, want)
		}
	}
}

func TestTheTemplateHasToolsCallsAndThoughts(t *testing.T) {
	url := serve(t, mock.Options{})
	_, tokens := call(t, url+"/tokenize", `{`+tools+`,"messages":[{"role":"user","content":"q"},
		{"role":"assistant","reasoning":"hm","tool_calls":[{"function":{"name":"f","arguments":"{\"a\":1}"}}]},{"role":"tool","content":"done"}]}`)
	_, decoded := call(t, url+"/detokenize", tokens)
	prompt := gjson.Get(decoded, "prompt").Str
	for _, want := range []string{`"write_file"`, "<think>\nhm\n</think>\n\n<tool_call>\n" + `{"name": "f", "arguments": {"a":1}}`, "<tool_response>\ndone\n"} {
		if !strings.Contains(prompt, want) {
			t.Errorf("%q is missing from %q", want, prompt)
		}
	}
}

func TestALongPromptHasAnIDForEveryFourBytes(t *testing.T) {
	const size = 400_000
	url := serve(t, mock.Options{PromptOpened: true})
	for _, messages := range []int{1, 100} {
		message := fmt.Sprintf(`{"role":"user","content":%q}`, strings.Repeat(" the", size/4/messages))
		request := `{"return_token_ids":true,"messages":[` + strings.Repeat(message+",", messages-1) + message + `]}`
		_, reply := call(t, url+"/v1/chat/completions", request)
		_, tokens := call(t, url+"/tokenize", request)
		_, decoded := call(t, url+"/detokenize", tokens)
		ids := gjson.Get(reply, "prompt_token_ids")
		if n := ids.Get("#").Int(); n < size/4 || n > size/4*1.01 || n != gjson.Get(reply, "usage.prompt_tokens").Int() {
			t.Errorf("%d messages: got %d ids and %s", messages, n, gjson.Get(reply, "usage"))
		}
		if ids.Raw != gjson.Get(tokens, "tokens").Raw || !strings.HasSuffix(gjson.Get(decoded, "prompt").Str, " the<|im_end|>\n<|im_start|>assistant\n<think>\n") {
			t.Errorf("%d messages: /tokenize gives other ids, or they do not spell the prompt's end", messages)
		}
	}
}
