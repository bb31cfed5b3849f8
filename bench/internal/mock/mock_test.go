package mock_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"thinkwire/bench/internal/mock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, options mock.Options) string {
	t.Helper()
	server, err := mock.New(options)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

// send makes a POST request, or a GET request if there is no body.
func send(t *testing.T, url, body string) *http.Response {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func call(t *testing.T, url, body string) (int, string) {
	t.Helper()
	response := send(t, url, body)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

func chat(fields string) string { return `{"messages":[{"role":"user","content":"q"}],` + fields + `}` }

// The first tokens of a reply are the same for any request, so these are exact.
func TestWireFormat(t *testing.T) {
	const prompt = `[151644,117,115,101,114,10,113,151645,10,151644,97,115,115,105,115,116,97,110,116,10]`
	tests := []struct {
		name, fields string
		perChunk     int
		want         string
	}{
		{"bare stream", `"stream":true,"max_tokens":2`, 1, `
data: {…chunk,"choices":[{"index":0,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}],"prompt_token_ids":null,"prompt_text":null}

data: {…chunk,"choices":[{"index":0,"delta":{"content":"<think>"},"logprobs":null,"finish_reason":null,"token_ids":null}],"kv_transfer_params":null}

data: {…chunk,"choices":[{"index":0,"delta":{"content":"\n"},"logprobs":null,"finish_reason":"length","stop_reason":null,"token_ids":null}],"kv_transfer_params":null}

data: [DONE]

`},
		{"ids and running usage", `"stream":true,"max_tokens":2,"return_token_ids":true,
			"stream_options":{"include_usage":true,"continuous_usage_stats":true}`, 5, `
data: {…chunk,"choices":[{"index":0,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}],"usage":{"prompt_tokens":20,"total_tokens":20,"completion_tokens":0,"completion_tokens_details":null},"prompt_token_ids":` + prompt + `,"prompt_text":null}

data: {…chunk,"choices":[{"index":0,"delta":{"content":"<think>\n"},"logprobs":null,"finish_reason":"length","stop_reason":null,"token_ids":[151667,10]}],"usage":{"prompt_tokens":20,"total_tokens":22,"completion_tokens":2,"completion_tokens_details":null},"kv_transfer_params":null}

data: {…chunk,"choices":[],"usage":{"prompt_tokens":20,"total_tokens":22,"completion_tokens":2}}

data: [DONE]

`},
		{"whole with logprobs", `"max_completion_tokens":1,"logprobs":true,"top_logprobs":2,"return_token_ids":true`, 1, `
{…,"choices":[{"index":0,"message":{"role":"assistant","content":"<think>","refusal":null,"audio":null,"function_call":null,"reasoning":null},` +
			`"logprobs":{"content":[{"token":"<think>","logprob":-0.25,"bytes":[60,116,104,105,110,107,62],"top_logprobs":[{"token":"<think>","logprob":-0.25,"bytes":[60,116,104,105,110,107,62]},{"token":"A","logprob":-2.25,"bytes":[65]}]}]},` +
			`"finish_reason":"length","stop_reason":null,"token_ids":[151667]}],"service_tier":null,"system_fingerprint":null,` +
			`"usage":{"prompt_tokens":20,"total_tokens":21,"completion_tokens":1,"completion_tokens_details":null},"prompt_logprobs":null,"prompt_token_ids":` + prompt + `,"prompt_text":null,"kv_transfer_params":null}`},
	}
	head := regexp.MustCompile(`"id":"chatcmpl-[0-9a-f]{32}","object":"chat\.completion\.?(\w*)","created":\d+,"model":"mock-reasoner"`)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			url := serve(t, mock.Options{ReasoningTokens: 5, TokensPerChunk: tt.perChunk})
			_, body := call(t, url+"/v1/chat/completions", chat(tt.fields))
			if got := "\n" + head.ReplaceAllString(body, "…$1"); got != tt.want {
				t.Errorf("got %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestIDsSpellTheText(t *testing.T) {
	url := serve(t, mock.Options{ReasoningTokens: 2000, AnswerTokens: 20})
	_, body := call(t, url+"/v1/chat/completions", chat(`"return_token_ids":true,"logprobs":true,"n":2`))
	if !gjson.Valid(body) {
		t.Fatalf("invalid JSON: %s", body)
	}
	choice := gjson.Get(body, "choices.1")
	_, decoded := call(t, url+"/detokenize", `{"tokens":`+choice.Get("token_ids").Raw+`}`)
	content := choice.Get("message.content").Str
	if got := gjson.Get(decoded, "prompt").Str; got != content+"<|im_end|>" {
		t.Errorf("the ids spell %q, but the content is %q", got, content)
	}
	for _, hard := range []string{`"`, `\`, "\t", "答案", "🙂", "</b>"} {
		if !strings.Contains(content, hard) {
			t.Errorf("a long reply lacks %q", hard)
		}
	}
}

func TestPromptAndReplyAgreeOnTheStart(t *testing.T) {
	const continued = `{"continue_final_message":true,"messages":[{"role":"assistant","content":%q}]}`
	tests := []struct {
		name             string
		opened           bool
		request, tail    string
		openers, closers int
	}{
		{"unopened", false, chat(`"n":1`), "assistant\n", 1, 1},
		{"opened", true, chat(`"n":1`), "assistant\n<think>\n", 0, 1},
		{"thinking off", true, chat(`"chat_template_kwargs":{"enable_thinking":false}`), "<think>\n\n</think>\n\n", 0, 0},
		{"no generation prompt", true, chat(`"add_generation_prompt":false`), "q<|im_end|>\n", 1, 1},
		{"continued reasoning", false, fmt.Sprintf(continued, "<think>so"), "<think>so", 0, 1},
		{"continued answer", true, fmt.Sprintf(continued, "<think>so</think>"), "so</think>", 0, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			url := serve(t, mock.Options{ReasoningTokens: 4, AnswerTokens: 2, PromptOpened: tt.opened})
			_, tokens := call(t, url+"/tokenize", tt.request)
			_, decoded := call(t, url+"/detokenize", tokens)
			if prompt := gjson.Get(decoded, "prompt").Str; !strings.HasSuffix(prompt, tt.tail) {
				t.Errorf("the prompt is %q, want it to end with %q", prompt, tt.tail)
			}
			_, body := call(t, url+"/v1/chat/completions", tt.request)
			if strings.Count(body, "<think>") != tt.openers || strings.Count(body, "</think>") != tt.closers {
				t.Errorf("want %d openers and %d closers in %s", tt.openers, tt.closers, body)
			}
		})
	}
}

func TestRoutes(t *testing.T) {
	tests := []struct {
		path, body  string
		status      int
		field, want string
	}{
		{"/health", "", 200, "error", ""},
		{"/version", "", 200, "version", "0.35.0"},
		{"/v1/models", "", 200, "data.0.[id,owned_by]", `["other","vllm"]`},
		{"/tokenize", `{"prompt":"<think></think>é"}`, 200, "[count,tokens]", "[4,[151667,151668,195,169]]"},
		{"/tokenize", `{}`, 400, "error.code", "400"},
		{"/detokenize", `{"tokens":[999999]}`, 400, "error.message", "token id 999999 is out of vocabulary"},
		{"/v1/chat/completions", chat(`"model":"absent"`), 404, "error.type", "NotFoundError"},
		{"/v1/chat/completions", chat(`"n":0`), 400, "error.message", "n must be from 1 to 128"},
		{"/v1/chat/completions", chat(`"max_tokens":0`), 400, "error.message", "max_tokens must be at least 1"},
		{"/v1/chat/completions", `{"messages":[]}`, 400, "error.message", "messages must not be empty"},
		{"/v1/chat/completions", `{`, 400, "error.type", "BadRequestError"},
	}
	url := serve(t, mock.Options{Model: "other"})
	for _, tt := range tests {
		if status, body := call(t, url+tt.path, tt.body); status != tt.status || gjson.Get(body, tt.field).String() != tt.want {
			t.Errorf("%s %s: got %d %s, want %d and %s = %s", tt.path, tt.body, status, body, tt.status, tt.field, tt.want)
		}
	}
}

// A handler that went on waiting for its next token would be found as a leak.
func TestStreamIsPacedAndEndsWithItsClient(t *testing.T) {
	url := serve(t, mock.Options{ReasoningTokens: 5, Pace: time.Hour})
	response := send(t, url+"/v1/chat/completions", chat(`"stream":true`))
	time.AfterFunc(50*time.Millisecond, func() { _ = response.Body.Close() })
	if body, err := io.ReadAll(response.Body); err == nil || strings.Count(string(body), "data:") > 2 {
		t.Errorf("got %s, %v; want no more than the role and one token", body, err)
	}
}

func TestBadOptions(t *testing.T) {
	for _, options := range []mock.Options{
		{ReasoningTokens: -1}, {AnswerTokens: 1 << 24}, {TokensPerChunk: -1}, {TokensPerChunk: 4096}, {Pace: -1}, {Prefill: -1},
	} {
		if _, err := mock.New(options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}
