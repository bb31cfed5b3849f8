package chat

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/config"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/backend"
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
	return stages.Start{Inside: true, From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}
}
func (opened) Has(f stages.Feature) bool {
	return f&(stages.EOSWithFinish|stages.TextLags|stages.Tokenizer|stages.NamesStop) != 0
}
func (opened) Vocabulary(text string) ([]int32, bool) {
	id := slices.Index([]string{"<think>", "</think>"}, text)
	return []int32{int32(id)}, id >= 0
}
func (opened) Tokenize(string) ([]int32, bool)   { return nil, false }
func (opened) Detokenize([]int32) (string, bool) { return "", false }
func (opened) Calls() stages.CallSupport         { return stages.CallSupport{} }
func (opened) HasParser() bool                   { return false }
func (opened) SawParser()                        {}
func (opened) CanKeepBudget() bool               { return false }
func (opened) CanResume(*format.Format) bool     { return true }
func (opened) Notice(string)                     {}

// fixed is a server of which only the dialect is known.
type fixed struct {
	api.Server
	dialect backend.Dialect
}

func (f *fixed) Dialect() *backend.Dialect { return &f.dialect }

var oldVLLM = &fixed{dialect: backend.Dialect{Extensions: []backend.Extension{
	{Extra: stages.FinalUsage, Path: "stream_options.include_usage", Value: "true"},
	{Extra: stages.RunningUsage, Path: "stream_options.continuous_usage_stats", Value: "true"},
	{Extra: stages.IDs, Path: "return_token_ids", Value: "true"},
}}}

var options = api.Options{Nesting: 64, ReplyBody: 1 << 20}

func coreStages(field string) string {
	return "reasoning_split: {field: " + field + "}, token_count: , usage_injection: , include_reasoning: "
}

func checked(t testing.TB, raw string) api.Body {
	body, err := api.CheckBody([]byte(raw), options.Nesting)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// newPipe runs a pipeline for a streamed request with those members.
func newPipe(t testing.TB, pipeline, members string) *api.Pipe {
	return newPipeTo(t, nil, pipeline, members)
}

// newPipeTo is newPipe for a client of another API, unless encoder is nil.
func newPipeTo(t testing.TB, encoder blocks.Encoder, pipeline, members string) *api.Pipe {
	cfg, err := config.Parse("", []byte("stages: {"+pipeline+"}"), config.Flags{Upstream: "http://h"}, all.Specs())
	if err != nil {
		t.Fatal(err)
	}
	request, err := (&codec{body: checked(t, `{"stream":true`+members+`}`), server: oldVLLM, options: options, encoder: encoder}).parse()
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
	return api.NewPipe(request, reply.New(cfg.Pipeline.Filter(r), 1), false)
}

// rewriteAll returns what the client gets of a stream, which may end within an event.
func rewriteAll(w *api.Pipe, stream string) (out []byte) {
	var events sse.Framer
	var err error
	for rest := []byte(stream); len(rest) > 0 && err == nil; {
		var e sse.Event
		e, rest, _ = events.Cut(rest) // it fails only with a limit
		if e.Raw == nil {
			e = events.End()
		}
		out, err = w.Event(out, e)
	}
	out, _ = w.End(out, err)
	return out
}

// FuzzStream checks that whatever the backend sends, hiding lets only valid JSON through, and none of it reasoning.
func FuzzStream(f *testing.F) {
	choice := func(members string) string { return fmt.Sprintf("data: {\"choices\":[{%s}]}\n\n", members) }
	f.Add(choice(`"delta":{"role":"assistant","content":"a</th"},"token_ids":[5,6]`)+
		choice(`"delta":{"content":"ink>b","tool_calls":[{}]},"token_ids":[1,2],"logprobs":{"content":[{"token":"b"}]},"finish_reason":"stop"`), uint8(0))
	f.Add(choice(`"delta":{"reasoning":"a"}`)+`data: {"choices":[{"index":1,"delta":{"content":"b"}}],"usage":{"completion_tokens":3}}`+"\n\ndata: [DONE]\n\n", uint8(7))
	f.Add(`data:{"choices":[{"delta":{"role":""}}]}`, uint8(1)) // cut before the blank line
	f.Fuzz(func(t *testing.T, stream string, options uint8) {
		members := ""
		for i, member := range []string{`,"include_reasoning":false`, `,"stop":"QQQ"`, `,"return_token_ids":true`} {
			if options>>i&1 == 1 {
				members += member
			}
		}
		for out := rewriteAll(newPipe(t, coreStages("auto"), members), stream); len(out) > 0 && options&1 == 1; {
			var e sse.Event
			e, out = sse.Cut(out)
			if len(e.Data) == 0 || api.IsDone(e.Data) {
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
		body, err := api.CheckBody([]byte(raw), 64)
		if err != nil {
			return
		}
		request, err := parse(body, oldVLLM, options)
		if err != nil {
			return
		}
		r := &request.Request
		r.Send = r.Asked
		r.Send.Extras, r.Send.Hiding = stages.Stream|stages.IDs|stages.FinalUsage, stages.Shown
		body, err = request.Codec.Encode(r)
		sent := body.Write(nil)
		// A backend takes the last of a repeated key, as encoding/json does.
		var read map[string]json.RawMessage
		if err != nil || json.Unmarshal(sent, &read) != nil || string(read["return_token_ids"]) != "true" ||
			string(read["stream"]) != "true" || string(read["include_reasoning"]) == "false" {
			t.Fatalf("sent %s, %v", sent, err)
		}
	})
}
