package blocks_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/messages"
	"thinkwire/proxy/internal/codec/responses"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxytest"
	"thinkwire/sse"
	"thinkwire/stages"
	"thinkwire/stages/all"
	"thinkwire/stages/format"
)

// An api is a codec, and the events of a reply on it.
type api struct {
	*codec.API
	opening []string
	delta   string // with a verb for the text
	rest    []string
}

var apis = []api{
	{
		&responses.API,
		[]string{
			`{"type":"response.created","response":{"id":"r"}}`,
			`{"type":"response.output_item.added","item":{"id":"msg_1","type":"message","content":[]}}`,
			`{"type":"response.content_part.added","part":{"type":"output_text","text":""}}`,
		},
		`{"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":%q,"logprobs":[],"sequence_number":3}`,
		[]string{
			`{"type":"response.output_text.done","text":"<think>secret"}`,
			`{"type":"response.content_part.done","part":{"type":"output_text","text":"<think>secret"}}`,
			`{"type":"response.output_item.done","item":{"id":"msg_1","type":"message","content":[{"type":"output_text","text":"<think>secret"}]}}`,
			`{"type":"response.output_item.added","item":{"id":"rs_1","type":"reasoning","summary":[]}}`,
			`{"type":"response.reasoning_part.added","part":{"type":"reasoning_text","text":""}}`,
			`{"type":"response.reasoning_text.delta","delta":"secret"}`,
			`{"type":"response.reasoning_summary_text.delta","item_id":"rs_1","delta":"secret"}`,
			`{"type":"response.output_item.done","item":{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"secret"}}`,
			`{"type":"response.refusal.delta","delta":"No"}`,
			`{"type":"response.output_item.done","item":{"id":"fc_1","type":"function_call","arguments":"{}"}}`,
			`{"type":"response.completed","response":{"status":"completed","output":[{"id":"rs_1","type":"reasoning","content":[{"text":"secret"}]}]}}`,
		},
	},
	{
		&messages.API,
		[]string{
			`{"type":"message_start","message":{"id":"m","content":[]}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		},
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%q}}`,
		[]string{
			`{"type":"content_block_stop","index":0}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"thinking","thinking":"secret"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"thinking_delta","thinking":"secret"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"secret"}}`,
			`{"type":"content_block_stop","index":1}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"redacted_thinking","data":"secret"}}` + "\n" + `{"type":"content_block_stop","index":2}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`,
			`{"type":"message_stop"}`,
		},
	},
}

// mute is a backend that answers none of the look-ups that the core stages make.
type mute struct{ stages.Backend }

func (mute) Format() (*format.Format, string)                        { return format.Lookup("qwen3"), "template" }
func (mute) Start(*format.Format, []int32) stages.Start              { return stages.Start{From: "rendered"} }
func (mute) Verify(b stages.Belief, _ stages.Sighting) stages.Belief { return b }
func (mute) SawStart(bool)                                           {}
func (mute) Has(stages.Feature) bool                                 { return false }
func (mute) HasParser() bool                                         { return false }
func (mute) SawParser()                                              {}
func (mute) Vocabulary(string) ([]int32, bool)                       { return nil, false }
func (mute) Tokenize(string) ([]int32, bool)                         { return nil, false }
func (mute) Detokenize([]int32) (string, bool)                       { return "", false }
func (mute) Notice(string)                                           {}

// named is a server of which only the dialect's name is known.
type named string

func (n named) Dialect() *backend.Dialect { return &backend.Dialect{Name: string(n)} }
func (named) Echo(*format.Format) string  { return "" }
func (named) Reshape(backend.Prompt)      {}

func pipeline(t testing.TB, enforce bool) stages.Pipeline {
	settings := fmt.Sprintf("stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: {default: %t, enforce: %t}}", !enforce, enforce)
	cfg, err := config.Parse("test.yaml", []byte(settings), config.Flags{Upstream: "http://127.0.0.1:1"}, all.Specs())
	if err != nil {
		t.Fatal(err)
	}
	return cfg.PipelineFor(nil)
}

// rewriter takes a request as far as the relay does. It returns nil if the request is refused.
func (a api) rewriter(t testing.TB, p stages.Pipeline, dialect, request string) codec.Rewriter {
	body, err := codec.CheckBody([]byte(request), 64)
	if err != nil {
		return nil
	}
	parsed, err := a.Parse(body, named(dialect))
	if err != nil {
		return nil
	}
	r := &parsed.Request
	r.Send, r.Backend, r.Trace = r.Asked, mute{}, new(stages.Trace)
	if p.Prepare(r) != nil {
		return nil
	}
	encoded, err := parsed.Codec.Encode(r)
	if err != nil {
		return nil
	}
	if !gjson.ValidBytes(encoded) || gjson.GetBytes(encoded, "include_reasoning").IsBool() {
		t.Fatalf("%s became %s", request, encoded)
	}
	newRun := func() *reply.Run { return reply.New(p.Filter(r), 1) }
	return parsed.Codec.Rewriter(r, newRun(), newRun, codec.Options{Nesting: 64, ReplyBody: 1 << 30, ChunkHeartbeat: true})
}

func event(data string) sse.Event {
	e, _ := sse.Cut([]byte(proxytest.Named(data)))
	return e
}

// play returns what a client gets for a stream with one event for each line, and
// a heartbeat after each.
func play(w codec.Rewriter, lines string) (out []byte) {
	var err error
	for line := range strings.SplitSeq(lines, "\n") {
		if out, err = w.Event(out, event(line)); err != nil {
			break
		}
		out = w.Heartbeat(out)
	}
	out, _ = w.End(out, err)
	return out
}

func TestDeltasAllocateNothing(t *testing.T) {
	for _, a := range apis {
		for name, test := range map[string]struct {
			before  string
			enforce bool
		}{
			"reasoning":             {"<think>", false},
			"hidden reasoning":      {"<think>", true},
			"answer":                {"Well", false},
			"answer after thinking": {"<think>Hm</think>", false},
			"answer after hiding":   {"<think>Hm</think>", true},
		} {
			w := a.rewriter(t, pipeline(t, test.enforce), "vllm", `{"stream":true,"input":"","messages":[{"role":"user"}]}`)
			for _, data := range append(a.opening, fmt.Sprintf(a.delta, test.before)) {
				_, _ = w.Event(nil, event(data))
			}
			var out []byte
			delta := event(fmt.Sprintf(a.delta, " a \"word\"\n"))
			// The average is rounded down, which leaves out the growth of the text.
			allocations := testing.AllocsPerRun(1000, func() { out, _ = w.Event(out[:0], delta) })
			if sent := bytes.Contains(out, []byte("word")); allocations > 0 || sent == (name == "hidden reasoning") {
				t.Errorf("%s, %s: %v allocations for %q", a.Route, name, allocations, out)
			}
		}
	}
}

// FuzzOrder puts well-formed events in any order. The client's stream must keep
// to the API's contract, and enforced hiding must hold.
func FuzzOrder(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	f.Add([]byte{0, 3, 3, 9, 8, 2, 1, 7, 6, 5, 4, 12, 11, 13, 10, 14})
	f.Add([]byte{8, 7, 1, 4, 3, 2, 1, 6, 6, 5, 9, 9, 15, 15})
	pipelines := []stages.Pipeline{pipeline(f, false), pipeline(f, true)}
	f.Fuzz(func(t *testing.T, order []byte) {
		// Each of play's heartbeats repeats a response's output so far, so the cost is the square of the length.
		order = order[:min(len(order), 48)]
		for _, a := range apis {
			events := append(append(a.opening[1:len(a.opening):len(a.opening)], fmt.Sprintf(a.delta, "a"), fmt.Sprintf(a.delta, "</think>b")), a.rest...)
			lines := a.opening[0]
			for _, i := range order {
				data := events[int(i)%len(events)]
				// Only the first text can open a block, so the copies of it lose their secret.
				lines += "\n" + strings.ReplaceAll(data, "<think>secret", "copy")
			}
			for enforced, p := range pipelines {
				out := string(play(a.rewriter(t, p, "vllm", `{"stream":true,"input":""}`), lines))
				got := proxytest.ParseBlocks(a.Route, proxytest.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: out})
				if len(got.Faults) > 0 || enforced == 1 && strings.Contains(out, "secret") {
					t.Fatalf("%q in\n%s\nfor\n%s", got.Faults, out, lines)
				}
			}
		}
	})
}

// FuzzReply feeds anything to the rewriters. Under enforced hiding, where nothing
// passes unread, all that comes out is valid JSON.
func FuzzReply(f *testing.F) {
	for _, a := range apis {
		f.Add(strings.Join(a.opening, "\n") + "\n" + fmt.Sprintf(a.delta, "<think>a</think>b") + "\n" + strings.Join(a.rest, "\n"))
	}
	f.Add(`{"output":[{"type":"message","content":[{"type":"output_text","text":"<think>a</think>b","logprobs":[{"token":"b"}]}]}],"usage":{}}`)
	f.Add(`{"content":[{"type":"text","text":"<think>a</think>b"},{"type":"tool_use"}],"stop_reason":"tool_use"}`)
	pipelines := []stages.Pipeline{pipeline(f, false), pipeline(f, true)}
	f.Fuzz(func(t *testing.T, input string) {
		for _, a := range apis {
			for enforced, p := range pipelines {
				whole, err := a.rewriter(t, p, "vllm", `{"input":""}`).Whole(nil, []byte(input))
				if err == nil && string(whole) != input && !gjson.ValidBytes(whole) {
					t.Fatalf("invalid JSON: %s", whole)
				}
				for rest := play(a.rewriter(t, p, "vllm", `{"stream":true,"input":""}`), input); len(rest) > 0 && enforced == 1; {
					var e sse.Event
					if e, rest = sse.Cut(rest); e.Data != nil && string(e.Data) != "[DONE]" && !gjson.ValidBytes(e.Data) {
						t.Fatalf("invalid JSON: %s", e.Raw)
					}
				}
			}
		}
	})
}

// FuzzRequest checks that whatever is not refused reaches the backend as valid
// JSON, and without the wish to hide.
func FuzzRequest(f *testing.F) {
	f.Add(`{"input":[{"role":"assistant","status":"incomplete","content":[{"text":"a"}]}],"include_reasoning":false,"tools":[{"name":"f"}]}`)
	f.Add(`{"messages":[{"role":"user","content":[{"type":"tool_result"}]}],"thinking":{"type":"enabled","display":"omitted"},"stop_sequences":["a"]}`)
	p := pipeline(f, false)
	f.Fuzz(func(t *testing.T, request string) {
		for _, a := range apis {
			for _, dialect := range []string{"vllm", "sglang", "llamacpp", "openai"} {
				a.rewriter(t, p, dialect, request)
			}
		}
	})
}
