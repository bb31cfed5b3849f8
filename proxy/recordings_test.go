package proxy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/proxytest"
)

type recording struct {
	ID, Profile, Path, Body string
	Request                 json.RawMessage
	Status                  int
	ContentType             string `json:"content_type"`
	Truth                   []truth
}

type truth struct {
	Reasoning, Content string
	Tokens             int    `json:"reasoning_tokens"`
	Finish             string `json:"finish_reason"`
	BeforeToolCall     *truth `json:"before_tool_call"`
}

// A replayer is vLLM as it was recorded, for one profile. A request names its
// recording in a header. It leaves out what was not asked for, or is withheld.
type replayer struct {
	recordings                 map[string]recording
	profile                    string
	withoutIDs, withoutRunning bool
}

func (r *replayer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	raw, _ := io.ReadAll(request.Body)
	body := gjson.ParseBytes(raw)
	name := map[string]string{"/v1/models": "models", "/version": "version"}[request.URL.Path]
	switch prompt := body.Get("prompt").Str; {
	case request.URL.Path == chatRoute:
		r.replayChat(w, r.recordings[request.Header.Get("Recording")], body)
		return
	case body.Get("chat_template_kwargs.enable_thinking").Raw == "false":
		name = "tokenize-chat-thinking-off"
	case body.Get("messages").Exists():
		name = "tokenize-chat"
	case prompt != "":
		if id, known := r.vocabulary()[prompt]; known {
			proxytest.Reply(200, fmt.Sprintf(`{"tokens":[%d]}`, id))(w, request)
			return
		}
	}
	if found, ok := r.recordings[r.profile+"/"+name]; ok {
		proxytest.Reply(found.Status, found.Body)(w, request)
	} else {
		http.NotFound(w, request)
	}
}

// vocabulary holds the recorded markers, and the line break that ends an open prompt.
func (r *replayer) vocabulary() map[string]int64 {
	last := func(name string) int64 {
		return gjson.Get(r.recordings[r.profile+"/"+name].Body, "tokens.@reverse.0").Int()
	}
	if r.profile == "deepseek" {
		return map[string]int64{"<think>": last("tokenize-opener"), "</think>": last("tokenize-closer"), "\n": last("tokenize-chat")}
	}
	return map[string]int64{"<think>": last("tokenize-opener"), "</think>": last("tokenize-closer"), "\n": last("tokenize-chat"), "<tool_call>": 151657}
}

func (r *replayer) replayChat(w http.ResponseWriter, recorded recording, request gjson.Result) {
	w.Header().Set("Content-Type", recorded.ContentType)
	w.WriteHeader(recorded.Status)
	for _, part := range strings.SplitAfter(recorded.Body, "\n\n") {
		data, isEvent := strings.CutPrefix(part, "data: ")
		choices := len(gjson.Get(data, "choices").Array())
		if r.withoutIDs || !request.Get("return_token_ids").Bool() {
			data, _ = sjson.Delete(data, "prompt_token_ids")
			for i := range choices {
				data, _ = sjson.Delete(data, fmt.Sprintf("choices.%d.token_ids", i))
			}
		}
		if isEvent && choices > 0 && (r.withoutRunning || !request.Get("stream_options.continuous_usage_stats").Bool()) {
			data, _ = sjson.Delete(data, "usage")
		}
		if isEvent {
			data = "data: " + data
		}
		proxytest.Write(w, data)
	}
}

// replayAll sends each recorded chat request that has a truth through a proxy,
// without the extras that the recorder asked for.
func replayAll(t *testing.T, template replayer, settings func(profile string) string, check func(recording, proxytest.Chat)) {
	all := readCases[recording](t, "vllm-recordings.jsonl")
	template.recordings = map[string]recording{}
	for _, r := range all {
		template.recordings[r.ID] = r
	}
	proxies := map[string]*proxytest.Proxy{}
	for _, r := range all {
		if r.Truth == nil {
			continue
		}
		if proxies[r.Profile] == nil {
			backend := template
			backend.profile = r.Profile
			handlers := map[string]http.HandlerFunc{}
			for _, path := range []string{"/v1/models", "/version", "/tokenize", "/detokenize", chatRoute} {
				handlers[path] = backend.ServeHTTP
			}
			proxies[r.Profile] = serve(t, &proxytest.Engine{Handlers: handlers}, settings(r.Profile))
		}
		request, _ := sjson.Delete(string(r.Request), "return_token_ids")
		if gjson.Get(request, "stream").Bool() {
			request, _ = sjson.SetRaw(request, "stream_options", `{"include_usage":true}`)
		}
		check(r, proxies[r.Profile].Chat(request, "Recording", r.ID))
	}
}

func (r recording) count() (tokens int) {
	for _, choice := range r.Truth {
		if choice.BeforeToolCall != nil {
			choice = *choice.BeforeToolCall
		}
		tokens += choice.Tokens
	}
	return tokens
}

// checkText compares with the truth, or with what vLLM sent where its parser had the last word.
func (r recording) checkText(t *testing.T, got proxytest.Chat) {
	t.Helper()
	sent := proxytest.ParseChat(proxytest.Response{Header: http.Header{"Content-Type": {r.ContentType}}, Body: r.Body})
	for i, want := range r.Truth {
		choice := got.Choices[i]
		switch {
		case sent.Choices[i].Reasoning != "":
			want = truth{Reasoning: sent.Choices[i].Reasoning, Content: sent.Choices[i].Content, Finish: want.Finish}
		case want.BeforeToolCall != nil:
			want = truth{Reasoning: want.BeforeToolCall.Reasoning, Content: strings.TrimRight(want.BeforeToolCall.Content, "\n"), Finish: "tool_calls"}
			choice.Content = strings.TrimRight(choice.Content, "\n")
		}
		if choice.Reasoning != want.Reasoning || choice.Content != want.Content || choice.Finish != want.Finish {
			t.Errorf("%s: got %q, %q, %q; want %+v", r.ID, choice.Reasoning, choice.Content, choice.Finish, want)
		}
		if !slices.Equal(choice.Calls, sent.Choices[i].Calls) || !slices.Equal(choice.Logprobs, sent.Choices[i].Logprobs) {
			t.Errorf("%s: calls or logprobs differ from those sent:\n%s", r.ID, got.Body)
		}
	}
}

func keepWhitespace(string) string { return core("whitespace: keep") }

func TestRecordings(t *testing.T) {
	// The step that hermes dropped here has three tokens, any of which could have been reasoning.
	const unplaceable = "qwen3-tools/tool-call-multi-token.stream"
	replayAll(t, replayer{}, keepWhitespace, func(r recording, got proxytest.Chat) {
		r.checkText(t, got)
		mayEstimate := strings.Contains(r.ID, "/bare-") || strings.HasPrefix(r.ID, "opened-parser/thinking-off")
		switch {
		case r.Truth[0].Finish == "":
			if !got.Error.Exists() {
				t.Errorf("%s: the engine's error is lost", r.ID)
			}
		case got.Estimated && mayEstimate:
		case got.Count != r.count() || got.Estimated != (r.ID == unplaceable):
			t.Errorf("%s: counted %d (estimated: %v), want %d", r.ID, got.Count, got.Estimated, r.count())
		}
		if strings.Contains(got.Body, `token_ids":[`) {
			t.Errorf("%s: ids that the client did not ask for", r.ID)
		}
	})
}

// TestLadder logs the figures of docs/counting.md. THINKWIRE_TOKENIZERS may name a
// folder with the tokenizers qwen3 and deepseek_v3.
func TestLadder(t *testing.T) {
	withTokenizer := func(profile string) string {
		family := map[bool]string{true: "deepseek_v3", false: "qwen3"}[profile == "deepseek"]
		path := filepath.Join(os.Getenv("THINKWIRE_TOKENIZERS"), family)
		return strings.Replace(keepWhitespace(profile), "token_count: ", "token_count: {tokenizer: "+path+"}", 1)
	}
	for _, rung := range []struct {
		name      string
		backend   replayer
		tokenizer bool
	}{
		{"ids", replayer{}, false},
		{"running usage", replayer{withoutIDs: true}, false},
		{"running usage and tokenizer", replayer{withoutIDs: true}, true},
		{"tokenizer", replayer{withoutIDs: true, withoutRunning: true}, true},
		{"text alone", replayer{withoutIDs: true, withoutRunning: true}, false},
	} {
		t.Run(rung.name, func(t *testing.T) {
			settings := keepWhitespace
			if rung.tokenizer {
				if settings = withTokenizer; os.Getenv("THINKWIRE_TOKENIZERS") == "" {
					t.Skip("THINKWIRE_TOKENIZERS is not set")
				}
			}
			var exact, tokens int
			var errors []float64
			replayAll(t, rung.backend, settings, func(r recording, got proxytest.Chat) {
				switch r.checkText(t, got); {
				case r.Truth[0].Finish == "" || strings.Contains(r.ID, "/bare-"):
				case got.Estimated:
					errors, tokens = append(errors, math.Abs(float64(got.Count-r.count()))), tokens+r.count()
				case got.Count == r.count():
					exact++
				default:
					t.Errorf("%s: counted %d and called it exact, want %d", r.ID, got.Count, r.count())
				}
			})
			slices.Sort(errors)
			var sum float64
			for _, e := range errors {
				sum += e
			}
			t.Logf("%d of %d exact; estimates are off by %.0f of %d tokens, median %.0f, most %.0f",
				exact, exact+len(errors), sum, tokens, errors[len(errors)/2], errors[len(errors)-1])
		})
	}
}
