package load

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/mock"
	"thinkwire/bench/internal/reply"
)

func TestASessionGrowsAndBeginsAnew(t *testing.T) {
	const history = 100_000
	for name, tt := range map[string]struct {
		stream   bool
		perChunk int
	}{"streamed": {true, 1}, "in chunks": {true, 7}, "whole": {false, 1}} {
		t.Run(name, func(t *testing.T) {
			backend := newMock(t, mock.Options{ReasoningTokens: 5, AnswerTokens: 40, TokensPerChunk: tt.perChunk})
			conversations := make(chan string, 4)
			got := trial{
				request:  RequestOptions{Stream: tt.stream, Turns: 3, PromptBytes: history},
				schedule: Schedule{Concurrency: 1, Requests: 4},
				handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					conversations <- strings.TrimSuffix(gjson.GetBytes(body, "messages").Raw, "]")
					r.Body = io.NopCloser(bytes.NewReader(body))
					backend.ServeHTTP(w, r)
				}),
			}.run(t.Context(), t)
			if got.Forms[reply.Raw] != 4 || got.Calls != 4 || got.Unanswered != 0 {
				t.Fatalf("got %+v, want 4 right replies with a call each", got)
			}
			first, second, third, anew := <-conversations, <-conversations, <-conversations, <-conversations
			added, grew := strings.CutPrefix(second, first+",")
			turn := gjson.Parse("[" + added + "]")
			if id := turn.Get("0.tool_calls.0.id").Str; !grew || !strings.HasPrefix(id, "chatcmpl-tool-") || id != turn.Get("1.tool_call_id").Str {
				t.Errorf("the second request does not add the call and its result: %.300s", added)
			}
			if !strings.HasPrefix(third, second+",") || strings.HasPrefix(anew, first) || len(anew) > len(second) || len(first) < history {
				t.Errorf("the histories have %d, %d, %d and %d bytes", len(first), len(second), len(third), len(anew))
			}
		})
	}
}

func TestEachAPIsSessionHasItsOwnSpelling(t *testing.T) {
	answer := &reply.Reply{Choices: []reply.Choice{{Calls: []reply.Call{{ID: "c1", Name: "run", Arguments: []byte(`{"a":1}`)}}}}}
	for api, tt := range map[reply.API]struct{ query, want string }{
		reply.Chat: {
			`[max_tokens,tools.0.function.name,messages.0.role,messages.2.tool_calls.0.function.arguments,messages.3.tool_call_id]`,
			`[9,"write_file","system","{\"a\":1}","c1"]`,
		},
		reply.Responses: {
			`[max_output_tokens,tools.0.name,store,input.1.arguments,input.2.[type,call_id]]`,
			`[9,"write_file",false,"{\"a\":1}",["function_call_output","c1"]]`,
		},
		reply.Messages: {
			`[max_tokens,tools.0.input_schema.required,messages.1.content.0.input,messages.2.content.0.tool_use_id]`,
			`[9,["content"],{"a":1},"c1"]`,
		},
	} {
		w, err := NewWorkload(RequestOptions{API: api, Turns: 2, MaxTokens: 9})
		if err != nil {
			t.Fatal(err)
		}
		w.answer(w.request("m", 0), answer)
		body := slices.Concat(w.request("m", 1).body...)
		if got := gjson.GetBytes(body, tt.query).Raw; got != tt.want || !json.Valid(body) {
			t.Errorf("%s: got %s, want %s", api, got, tt.want)
		}
	}
}

// The limits are ones that a slow machine cannot turn around.
func TestGoodputCountsRepliesWithinTheLimits(t *testing.T) {
	for limits, want := range map[Limits]int{
		{}: 2,
		{FirstToken: time.Hour, TokenGap: time.Hour}: 2,
		{FirstToken: time.Nanosecond}:                0,
	} {
		got := trial{
			handler: newMock(t, mock.Options{AnswerTokens: 2}), limits: limits,
			request: RequestOptions{Stream: true}, schedule: Schedule{Concurrency: 1, Requests: 2},
		}.run(t.Context(), t)
		if got.Right != 2 || got.Good != want || got.Goodput != got.RequestsPerSecond*float64(want)/2 {
			t.Errorf("%+v: got %+v, want %d good", limits, got, want)
		}
	}
	stalled := &reply.Reply{Gaps: []time.Duration{1, 1, 9, 1}}
	if (Limits{TokenGap: 8}).metBy(stalled, time.Now()) || !(Limits{TokenGap: 9}).metBy(stalled, time.Now()) {
		t.Error("the limit does not hold for the longest gap")
	}
}

func TestSessionsThatEndEarlyAreReported(t *testing.T) {
	got := trial{
		handler: newMock(t, mock.Options{ReasoningTokens: 5, AnswerTokens: 40}),
		request: RequestOptions{Stream: true, Turns: 3, MaxTokens: 20}, schedule: Schedule{Concurrency: 1, Requests: 2},
	}.run(t.Context(), t)
	if !strings.Contains(strings.Join(got.Warnings, "\n"), "2 sessions ended before their last turn") {
		t.Errorf("got %+v", got)
	}
}
