package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
	"thinkwire/stages/all"
	"thinkwire/stages/format"
)

// opened is a backend whose prompts open a block, and whose markers have the ids 0 and 1.
type opened struct{ stages.Backend }

func (opened) Format() (*format.Format, string) { return format.Lookup("think"), "template" }
func (opened) Start(*format.Format, []int32) stages.Start {
	return stages.Start{Inside: true, From: "rendered"}
}
func (opened) Has(f stages.Feature) (yes, known bool) {
	return f&(stages.EOSWithFinish|stages.TextLags|stages.Tokenizer) != 0, true
}
func (opened) Vocabulary(text string) ([]int32, bool) {
	id := slices.Index([]string{"<think>", "</think>"}, text)
	return []int32{int32(id)}, id >= 0
}
func (opened) Tokenize(string) ([]int32, bool)   { return nil, false }
func (opened) Detokenize([]int32) (string, bool) { return "", false }
func (opened) Observe(stages.Feature)            {}
func (opened) Notice(string)                     {}

var oldVLLM = &backend.Dialect{Asks: []backend.Ask{
	{Extra: stages.FinalUsage, Path: "stream_options.include_usage", Value: "true"},
	{Extra: stages.RunningUsage, Path: "stream_options.continuous_usage_stats", Value: "true"},
	{Extra: stages.IDs, Path: "return_token_ids", Value: "true"},
}}

// newRewriter runs the core stages for a streamed request with those members.
func newRewriter(t testing.TB, field, members string) codec.Rewriter {
	settings := "stages: {reasoning_split: {field: " + field + "}, token_count: , usage_injection: , include_reasoning: }"
	cfg, err := config.Parse("", []byte(settings), config.Flags{Upstream: "http://h"}, all.Specs())
	if err != nil {
		t.Fatal(err)
	}
	request, err := parse(codec.Body(`{"stream":true`+members+`}`), oldVLLM)
	if err != nil {
		t.Fatal(err)
	}
	r := &request.Request
	r.Send, r.Backend, r.Trace = r.Asked, opened{}, new(stages.Trace)
	if err := cfg.Pipeline.Prepare(r); err != nil {
		t.Fatal(err)
	}
	if _, err := request.Codec.Encode(r); err != nil {
		t.Fatal(err)
	}
	return request.Codec.Rewriter(r, reply.New(cfg.Pipeline.Filter(r), 1), codec.Options{Nesting: 64})
}

// endless is a vLLM stream that goes through its texts again and again.
type endless struct {
	field    string
	logprobs bool
	texts    []string
	total    int
	pending  []byte
	buf      []byte
}

func (e *endless) Read(p []byte) (int, error) {
	if len(e.pending) == 0 {
		e.total++
		text, id := e.texts[e.total%len(e.texts)], "7"
		if text == "</think>" {
			id, e.texts = "1", e.texts[:len(e.texts)-1]
		}
		b := append(e.buf[:0], `data: {"id":"chatcmpl-43eb5a1704f14b0bbcd13668efac382e","object":"chat.completion.chunk","created":1798200686,"model":"qwen3",`...)
		b = append(append(append(append(append(b, `"choices":[{"index":0,"delta":{"`...), e.field...), `":"`...), text...), `"},"logprobs":`...)
		if e.logprobs {
			b = append(append(append(b, `{"content":[{"token":"`...), text...), `","logprob":-0.25,"bytes":[97],"top_logprobs":[]}]}`...)
		} else {
			b = append(b, "null"...)
		}
		b = append(append(append(b, `,"finish_reason":null,"token_ids":[`...), id...), `]}],"usage":{"prompt_tokens":9,"completion_tokens":`...)
		e.buf = append(strconv.AppendInt(b, int64(e.total), 10), "}}\n\n"...)
		e.pending = e.buf
	}
	n := copy(p, e.pending)
	e.pending = e.pending[n:]
	return n, nil
}

var awkwardTexts = []string{"word", ` \"é\\`, `\u003c`, "/th", `.\n`, `\n`, "你好", `\ud83e\udda9`, ""}

// relayer returns a function that reads and rewrites the next event.
func relayer(t testing.TB, w codec.Rewriter, source *endless) func() []byte {
	events := sse.NewReader(source, 1<<20)
	var out []byte
	return func() []byte {
		e, err := events.Next()
		if err == nil {
			out, err = w.Event(out[:0], e)
		}
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
}

func TestASteadyStreamAllocatesNothing(t *testing.T) {
	const everything = `,"logprobs":true,"return_token_ids":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`
	for _, tc := range []struct{ name, field, members, from, holds string }{
		{"reasoning", "auto", "", "content", `"reasoning_content":"word"`},
		{"answer", "auto", "", "content", `"content":"word"`},
		{"both names, logprobs and running usage", "both", everything, "content", `"reasoning_tokens"`},
		{"hidden", "auto", everything + `,"include_reasoning":false`, "content", ""},
		{"answer after hidden reasoning", "auto", everything + `,"include_reasoning":false`, "content", `"token":"word"`},
		{"lagging text", "auto", `,"stop":"Q:"`, "content", `"reasoning_content"`},
		{"already split", "reasoning_content", "", "reasoning", `"reasoning_content"`},
	} {
		source := &endless{field: tc.from, logprobs: strings.Contains(tc.members, "logprobs"), texts: slices.Clone(awkwardTexts)}
		if strings.HasPrefix(tc.name, "answer") {
			source.texts = append(source.texts, "</think>")
		}
		next := relayer(t, newRewriter(t, tc.field, tc.members), source)
		var sent []byte
		for range 50 {
			sent = append(sent, next()...)
		}
		// AllocsPerRun rounds down, so each run is many events.
		allocations := testing.AllocsPerRun(1, func() {
			for range 2000 {
				next()
			}
		})
		if allocations != 0 || !bytes.Contains(sent, []byte(tc.holds)) || (tc.holds == "") != (len(sent) == 0) {
			t.Errorf("%s: %v allocations, sending %s", tc.name, allocations, sent)
		}
	}
}

func BenchmarkEvent(b *testing.B) {
	next := relayer(b, newRewriter(b, "auto", ""), &endless{field: "content", texts: awkwardTexts})
	for b.ReportAllocs(); b.Loop(); {
		next()
	}
}

// FuzzStream checks that whatever the backend sends, hiding lets only valid JSON through, and none of it reasoning.
func FuzzStream(f *testing.F) {
	choice := func(members string) string { return fmt.Sprintf("data: {\"choices\":[{%s}]}\n\n", members) }
	f.Add(choice(`"delta":{"role":"assistant","content":"a</th"},"token_ids":[5,6]`)+
		choice(`"delta":{"content":"ink>b","tool_calls":[{}]},"token_ids":[1,2],"logprobs":{"content":[{"token":"b"}]},"finish_reason":"stop"`), uint8(0))
	f.Add(choice(`"delta":{"reasoning":"a"}`)+`data: {"choices":[{"index":1,"delta":{"content":"b"}}],"usage":{"completion_tokens":3}}`+"\n\ndata: [DONE]\n\n", uint8(7))
	f.Fuzz(func(t *testing.T, stream string, options uint8) {
		members := ""
		for i, member := range []string{`,"include_reasoning":false`, `,"stop":"QQQ"`, `,"return_token_ids":true`} {
			if options>>i&1 == 1 {
				members += member
			}
		}
		w := newRewriter(t, "auto", members)
		var out []byte
		var err error
		for events := sse.NewReader(strings.NewReader(stream), 1<<20); err == nil; {
			var e sse.Event
			if e, err = events.Next(); err == nil {
				out, err = w.Event(out, e)
			}
		}
		for out, _ = w.End(out, nil); len(out) > 0 && options&1 == 1; {
			var e sse.Event
			e, out = sse.Cut(out)
			if len(e.Data) == 0 || string(bytes.TrimSpace(e.Data)) == done {
				continue
			}
			event := gjson.ParseBytes(e.Data)
			failed := event.Get("error").Type != gjson.Null || event.Get("object").Str == "error"
			if !json.Valid(e.Data) || !failed && len(event.Get("choices.#.delta.reasoning_content").Array()) > 0 {
				t.Fatalf("sent %q", e.Raw)
			}
		}
	})
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"model":"m","messages":[{"role":"assistant","content":[{"text":"a"}]}],"stream":true,"stream_options":null,"reasoning":{"exclude":true}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		body, err := codec.CheckBody([]byte(raw), 64)
		if err != nil {
			return
		}
		request, err := parse(body, oldVLLM)
		if err != nil {
			return
		}
		r := &request.Request
		r.Send = r.Asked
		r.Send.Extras, r.Send.Hiding = stages.Stream|stages.IDs|stages.FinalUsage, stages.Shown
		sent, err := request.Codec.Encode(r)
		// A backend takes the last of a repeated key, as encoding/json does.
		var read map[string]json.RawMessage
		if err != nil || json.Unmarshal(sent, &read) != nil || string(read["return_token_ids"]) != "true" ||
			string(read["stream"]) != "true" || string(read["include_reasoning"]) == "false" {
			t.Fatalf("sent %s, %v", sent, err)
		}
	})
}
