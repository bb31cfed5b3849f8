package reply

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"thinkwire/bench/internal/script"
)

const done = "data: [DONE]\n\n"

// A sample builds streams for one scripted reply.
type sample struct {
	id                     string
	req                    *script.Request
	raw, reasoning, answer string
}

// newSample has 6 tokens of reasoning, and 13 in all.
func newSample(t testing.TB, fields string) sample {
	t.Helper()
	req, err := script.ParseRequest([]byte(`{"messages":[{"content":"q"}],"stream":true,"stream_options":{"include_usage":true}` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	shape := script.Shape{Reasoning: 6, Answer: 3, PerChunk: 1}
	raw := script.New(shape, req, 0).Raw()
	reasoning, answer, _ := strings.Cut(strings.TrimPrefix(raw, "<think>\n"), "\n</think>\n\n")
	return sample{shape.ID(1), req, raw, reasoning, answer}
}

func (s sample) event(fields string) string { return `data: {"id":"` + s.id + `",` + fields + "}\n\n" }

func (s sample) text(field, text string) string {
	return s.event(fmt.Sprintf(`"choices":[{"index":0,"delta":{%q:%s}}]`, field, quote(text)))
}

func (s sample) finish(reason string) string {
	return s.event(`"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]`)
}

func (s sample) usage(completion int, details string) string {
	return s.event(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":%d,"total_tokens":%d,`+
		`"completion_tokens_details":{%s}}`, completion, completion+5, details))
}

func judge(body io.Reader, req *script.Request, expect Form) string {
	r, fault := ReadStream(Chat, body)
	var verdict Verdict
	if fault == nil {
		verdict, fault = r.Check(req, expect)
	}
	if fault != nil {
		return string(fault.Kind)
	}
	return string(verdict.Form)
}

func TestCheck(t *testing.T) {
	var (
		s       = newSample(t, "")
		hiding  = newSample(t, `,"include_reasoning":false`)
		limited = newSample(t, `,"max_tokens":7`)
		twice   = newSample(t, `,"n":2`)
		model   = sample{id: "chatcmpl-1", req: s.req}

		raw      = s.text("content", s.raw)
		thought  = s.text("reasoning_content", s.reasoning)
		answer   = s.text("content", s.answer)
		split    = thought + answer
		stop     = s.finish("stop")
		counted  = s.usage(13, `"reasoning_tokens":6`)
		end      = stop + counted + done
		guessed  = stop + s.usage(13, `"reasoning_tokens":5,"reasoning_tokens_estimated":true`) + done
		cutOff   = s.finish("length") + s.usage(7, `"reasoning_tokens":6`) + done
		modeled  = model.text("content", "Hello") + model.finish("stop")
		pondered = model.text("reasoning", "Hm") + modeled
		inline   = model.text("content", "Hm</think>") + modeled
	)
	tests := []struct {
		name   string
		of     sample
		expect Form
		stream string
		want   string // the form or the kind of fault
	}{
		{"raw", s, Auto, raw + stop + s.usage(13, "") + done, "raw"},
		{"split", s, Auto, split + end, "split"},
		{"other field name", s, Split, s.text("reasoning", s.reasoning) + answer + end, "split"},
		{"both field names", s, Split, strings.Replace(thought, `"delta":{`, `"delta":{"reasoning":`+quote(s.reasoning)+",", 1) + answer + end, "split"},
		{"heartbeats", s, Split, ": ping\n\n" + split + ": ping\n\n" + end, "split"},
		{"hidden on request", hiding, Auto, answer + end, "hidden"},
		{"hidden by the target", s, Hidden, answer + end, "hidden"},
		{"hiding ignored by a byte proxy", hiding, Auto, raw + end, "raw"},
		{"limit, padding dropped", limited, Split, thought + cutOff, "split"},
		{"limit, padding kept", limited, Split, thought + s.text("reasoning", "\n") + cutOff, "split"},
		{"estimate tolerated", s, Auto, split + guessed, "split"},
		{"real model", model, Auto, modeled + model.usage(2, "") + done, "complete"},
		{"real model, split", model, Split, pondered + model.usage(2, `"reasoning_tokens":1`) + done, "complete"},
		{"real model, raw", model, Raw, inline + model.usage(2, "") + done, "complete"},
		{"changed text tolerated", s, Complete, answer + end, "complete"},

		{"raw text lost", s, Auto, s.text("content", s.raw[:len(s.raw)-1]) + end, "wrong_text"},
		{"reasoning cut", s, Auto, s.text("reasoning", s.reasoning[1:]) + answer + end, "wrong_text"},
		{"reasoning lost", s, Auto, answer + end, "wrong_text"},
		{"answer lost", s, Auto, thought + end, "wrong_text"},
		{"answer repeated", s, Auto, split + answer + end, "wrong_text"},
		{"padding kept", s, Auto, thought + s.text("reasoning", "\n") + answer + end, "wrong_text"},
		{"reasoning copied, not moved", s, Auto, thought + raw + end, "wrong_text"},
		{"reasoning leaked", hiding, Auto, split + end, "wrong_text"},
		{"not split", s, Split, raw + end, "wrong_text"},
		{"not raw", s, Raw, split + end, "wrong_text"},
		{"real model, not split", model, Split, inline + model.usage(2, `"reasoning_tokens":1`) + done, "wrong_text"},
		{"real model, not hidden", model, Hidden, pondered + model.usage(2, `"reasoning_tokens":1`) + done, "wrong_text"},
		{"real model, not counted", model, Split, pondered + model.usage(2, "") + done, "wrong_count"},
		{"real model, counted as 0", model, Split, pondered + model.usage(2, `"reasoning_tokens":0`) + done, "wrong_count"},
		{"markers counted", s, Auto, split + stop + s.usage(13, `"reasoning_tokens":8`) + done, "wrong_count"},
		{"hidden reasoning not counted", hiding, Auto, answer + stop + s.usage(13, `"reasoning_tokens":0`) + done, "wrong_count"},
		{"completion miscounted", s, Auto, raw + stop + s.usage(12, "") + done, "wrong_count"},
		{"count missing", s, Split, split + stop + s.usage(13, "") + done, "wrong_count"},
		{"count estimated", s, Split, split + guessed, "wrong_count"},
		{"no usage", s, Auto, split + stop + done, "wrong_usage"},
		{"wrong total", s, Auto, split + strings.Replace(end, `"total_tokens":18`, `"total_tokens":19`, 1), "wrong_usage"},
		{"more reasoning than tokens", model, Auto, modeled + model.usage(2, `"reasoning_tokens":3`) + done, "wrong_usage"},
		{"count is a string", s, Auto, split + stop + s.usage(13, `"reasoning_tokens":"6"`) + done, "wrong_usage"},
		{"over the limit", limited, Complete, split + end, "wrong_usage"},
		{"no finish", s, Auto, split + counted + done, "wrong_finish"},
		{"other finish", s, Auto, split + s.finish("length") + counted + done, "wrong_finish"},
		{"no [DONE]", s, Auto, split + stop + counted, "cut"},
		{"half an event", s, Auto, thought + answer[:len(answer)/2], "cut"},
		{"empty", s, Auto, "", "cut"},
		{"error event", s, Auto, thought + `data: {"error":{"message":"engine died"}}` + "\n\n" + done, "error_event"},
		{"broken JSON", s, Auto, split + `data: {"choices":[` + "\n\n" + end, "malformed"},
		{"text after the finish", s, Auto, thought + stop + answer + counted + done, "malformed"},
		{"two finishes", s, Auto, split + stop + end, "malformed"},
		{"event after [DONE]", s, Auto, split + end + counted, "malformed"},
		{"choice missing", twice, Auto, split + end, "malformed"},
		{"huge index", s, Auto, s.event(`"choices":[{"index":9999999999,"finish_reason":"stop"}]`), "malformed"},
		{"field names disagree", s, Auto, s.event(`"choices":[{"delta":{"reasoning":"a","reasoning_content":"b"}}]`), "malformed"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := judge(iotest.OneByteReader(strings.NewReader(tt.stream)), tt.of.req, tt.expect); got != tt.want {
				t.Errorf("got %s, want %s for\n%s", got, tt.want, tt.stream)
			}
		})
	}

	t.Run("connection breaks after [DONE]", func(t *testing.T) {
		body := io.MultiReader(strings.NewReader(split+end), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got := judge(body, s.req, Auto); got != "cut" {
			t.Errorf("got %s, want cut", got)
		}
	})
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func TestTiming(t *testing.T) {
	// Delta number i arrives at second i+1; 0 stands for never.
	tests := []struct {
		name          string
		deltas        []string
		token, answer int64
	}{
		{"split", []string{`"role":"assistant","content":""`, `"reasoning":"a"`, `"content":"b"`}, 2, 3},
		{"inline", []string{`"content":"<think>"`, `"content":"\n"`, `"content":"a"`, `"content":"</th"`, `"content":"ink>\n"`, `"content":"b"`}, 3, 6},
		{"opened by the prompt", []string{`"content":"a"`, `"content":"</think>b"`}, 1, 2},
		{"never closed", []string{`"content":"<think>"`, `"content":"a"`}, 2, 0},
		{"no reasoning", []string{`"role":"assistant"`, `"content":"b"`}, 2, 2},
		{"tool call", []string{`"reasoning":"a","tool_calls":[]`, `"tool_calls":[{"index":0}]`}, 1, 2},
		{"role only", []string{`"role":"assistant"`}, 0, 0},
	}
	second := func(t time.Time) int64 { return max(t.Unix(), 0) }
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var b builder
			for i, delta := range tt.deltas {
				if fault := b.add([]byte(`{"choices":[{"delta":{`+delta+`}}]}`), time.Unix(int64(i+1), 0)); fault != nil {
					t.Fatal(fault)
				}
			}
			if token, answer := second(b.FirstToken()), second(b.FirstAnswer()); token != tt.token || answer != tt.answer {
				t.Errorf("first token at %d and first answer at %d, want %d and %d", token, answer, tt.token, tt.answer)
			}
		})
	}
}

func TestGapsAndDelays(t *testing.T) {
	var b builder
	for _, e := range []struct {
		choice        int
		content       string
		sent, arrived int64
	}{{0, "", 90, 100}, {0, "a", 195, 200}, {1, "x", 204, 210}, {0, "b", 293, 300}, {1, "y", 402, 410}} {
		event := fmt.Appendf(nil, `{"choices":[{"index":%d,"delta":{"content":%q}}],"sent_ns":%d}`, e.choice, e.content, e.sent)
		if fault := b.add(event, time.Unix(0, e.arrived)); fault != nil {
			t.Fatal(fault)
		}
	}
	if want := []time.Duration{100, 200}; !slices.Equal(b.Gaps, want) {
		t.Errorf("the gaps are %v, want %v", b.Gaps, want)
	}
	if want := []time.Duration{5, 6, 7, 8}; !slices.Equal(b.Delays, want) {
		t.Errorf("the delays are %v, want %v", b.Delays, want)
	}
}

func FuzzRead(f *testing.F) {
	s := newSample(f, "")
	f.Add(s.text("reasoning", s.reasoning) + s.text("content", s.answer) + s.finish("stop") + s.usage(13, "") + done)
	f.Add(s.text("content", " <think></think>") + done)
	f.Add(`{"choices":[{"index":1,"message":{"content":"a"},"finish_reason":"stop"}],"usage":{}}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, read := range []func(API, io.Reader) (*Reply, *Fault){ReadStream, ReadWhole} {
			r, fault := read(Chat, strings.NewReader(body))
			if fault != nil {
				continue
			}
			if answer := r.FirstAnswer(); !answer.IsZero() && answer.Before(r.FirstToken()) {
				t.Error("the answer came before the first token")
			}
			if _, fault := r.Check(s.req, Split); fault == nil && r.ID == s.id && r.Choices[0].Content() != s.answer {
				t.Errorf("the answer %q passed", r.Choices[0].Content())
			}
		}
	})
}
