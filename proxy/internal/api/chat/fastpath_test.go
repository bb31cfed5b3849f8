package chat

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// Shapes of a token's event. Their arguments are the time, the text, the token's id and the total.
var shapes = map[string]string{
	"ids":          `{"id":"c","created":%d,"choices":[{"index":0,"delta":{"content":"%s"},"logprobs":null,"token_ids":[%d]}],"n":%d}`,
	"ids and sums": `{"id":"c","created":%d,"choices":[{"delta":{"content":"%s"},"token_ids":[%d]}],"usage":{"prompt_tokens":9,"total_tokens":1%[4]d,"completion_tokens":%[4]d}}`,
	"sums":         `{"created":%d,"choices":[{"delta":{"reasoning_content":null,"content":"%s"}}],"usage":{"completion_tokens":%[4]d,"reasoning_tokens":0}}`,
	"split":        `{"id":"c","created":%d,"choices":[{"delta":{"reasoning":"%s","content":""},"token_ids":[%d]}],"usage":null,"n":%d}`,
	"spaced":       `{"id": "c", "created": %d, "choices": [{"token_ids": [%[3]d], "delta": {"content": "%[2]s"}}], "n": %[4]d}`,
}

const callShape = `{"id":"c","created":%d,"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"%s"}}]},"token_ids":[%d]}],"n":%d}`

const tools = `,"tools":[{"function":{"name":"f"}}]`

// Shapes that carry more than a token, or are wrong, and so must not be stamped as if they were plain.
var oddShapes = []string{
	callShape,
	`{"id":"c","created":%d,"choices":[{"delta":{"content":"%s","refusal":"No"},"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"content":"%s","annotations":[1]},"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"tool_calls":[{"index":1,"id":"i","function":{"name":"f","arguments":"%s"}}]},"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"role":"assistant","content":"%s"},"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"content":"%s"},"token_ids":[%d],"logprobs":{"content":[{"token":"t","logprob":-1}]}}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"content":"%s"},"token_ids":[%d]}],"timings":{"predicted_n":%d}}`,
	`{"id":"c\x","created":%d,"choices":[{"index":0,"delta":{"content":"%s"},"logprobs":null,"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"index":0,"delta":{"content":"%s"},"logprobs":null,"token_ids":[%d,7]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"index":0,"delta":{"content":"%s"},"logprobs":null,"token_ids":[0%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"index":1,"delta":{"content":"%s"},"logprobs":null,"token_ids":[%d]}],"n":%d}`,
	`{"id":"c","created":%d,"choices":[{"delta":{"content":"%s","tool_calls":[{"index":0}]},"token_ids":[%d]}],"n":%d}`,
}

var requests = []string{"", `,"include_reasoning":false`, `,"stop":"QQQ"`, `,"return_token_ids":true`,
	`,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`, `,"stop":" more word"`, tools, tools + `,"include_reasoning":false`}

var pipelines = []string{
	coreStages("auto"),
	coreStages("both"),
	coreStages("auto") + ", tool_calls: ",
	coreStages("auto") + "{default: false, enforce: true}",
	coreStages("auto") + ", answer_stop: , thinking_budget: {max_tokens: 12}",
	coreStages("auto") + ", reasoning_preview: {max_bytes: 20}",
}

// streamOf gives the texts the shapes in turn.
func streamOf(texts []string, shapes ...string) string {
	var stream strings.Builder
	for i, text := range texts {
		id := 10 + i
		if text == "</think>" {
			id = 1
		}
		fmt.Fprintf(&stream, "data: "+shapes[i%len(shapes)]+"\n\n", 1798200686+i/3, text, id, i+1)
	}
	return stream.String() + `data: {"choices":[{"delta":{},"finish_reason":"length"}]}` + "\n\ndata: [DONE]\n\n"
}

// slowPatcher takes the long way for every event.
type slowPatcher struct{ *patcher }

func (u slowPatcher) Read(dst []byte, e sse.Event) ([]byte, error) {
	u.fastPath = fastPath{}
	return u.patcher.Read(dst, e)
}

type slowTranslator struct{ *translator }

func (u slowTranslator) Read(dst []byte, e sse.Event) ([]byte, error) {
	u.fastPath = fastPath{}
	return u.translator.Read(dst, e)
}

// transcriber spells out all that an encoder is told.
type transcriber struct{ blocks.Encoder }

func (transcriber) Needs() blocks.Needs                                 { return blocks.Needs{} }
func (transcriber) Begin(dst []byte, _ *reply.Run, model string) []byte { return append(dst, model...) }
func (transcriber) Open(dst []byte, b *blocks.Block) []byte {
	return fmt.Appendf(dst, "<%v %s>", b.Kind, b.Name)
}
func (transcriber) Close(dst []byte, _ *blocks.Block) []byte { return append(dst, "</>"...) }
func (transcriber) Fail(dst []byte, f *api.Failure) []byte   { return append(dst, f.Message...) }
func (transcriber) Delta(dst []byte, _ *blocks.Block, text, logprobs []byte) []byte {
	return fmt.Appendf(dst, "%q%s", text, logprobs)
}
func (transcriber) End(dst []byte, e *blocks.Ending) ([]byte, string) {
	return fmt.Appendf(dst, "%v %+v", e.Finish, e.Usage), ""
}

// checkFastTranslation is checkFastPath for a client of another API.
func checkFastTranslation(t *testing.T, stream, pipeline, members string) {
	t.Helper()
	fast, slow := newPipeTo(t, transcriber{}, pipeline, members), newPipeTo(t, transcriber{}, pipeline, members)
	slow.Reader = slowTranslator{slow.Reader.(*translator)}
	if got, want := rewriteAll(fast, stream), rewriteAll(slow, stream); string(got) != string(want) {
		t.Fatalf("%s\nwith %s and %s gives\n%s\nwant\n%s", stream, pipeline, members, got, want)
	}
}

// checkFastPath fails unless a stream comes out the same with the fast path as without.
func checkFastPath(t *testing.T, stream, pipeline, members string) {
	t.Helper()
	checkFastTranslation(t, stream, pipeline, members)
	fast, slow := newPipe(t, pipeline, members), newPipe(t, pipeline, members)
	with, without := fast.Reader.(*patcher), slow.Reader.(*patcher)
	slow.Reader = slowPatcher{without}
	got, want := rewriteAll(fast, stream), rewriteAll(slow, stream)
	with.run.Close()
	without.run.Close()
	if !reflect.DeepEqual(decodeEvents(got), decodeEvents(want)) || with.run.Result.Usage != without.run.Result.Usage {
		t.Fatalf("%s\nwith %s and %s gives\n%s%+v\nwant\n%s%+v", stream, pipeline, members, got, with.run.Result.Usage, want, without.run.Result.Usage)
	}
}

// decodeEvents ignores how strings are escaped, which a rule leaves as it was.
func decodeEvents(stream []byte) (events []any) {
	for len(stream) > 0 {
		var e sse.Event
		e, stream = sse.Cut(stream)
		var decoded any = string(e.Raw)
		if json.Valid(e.Data) {
			decoder := json.NewDecoder(strings.NewReader(string(e.Data)))
			decoder.UseNumber()
			_ = decoder.Decode(&decoded)
		}
		events = append(events, decoded, string(e.AppendFields(nil)))
	}
	return events
}

func TestTheFastPathChangesNothing(t *testing.T) {
	words := []string{"a", " word", " more", "你好", `\"`, `\\`, `\n`, `.\n`, "", "<", `\u003c/`, "think>", "</think>", "<think>", "Q", `"},"x":{"y":"`, "\x01", `\x`}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	all := append(slices.Sorted(maps.Values(shapes)), oddShapes...)
	for range 2000 {
		texts, order, shape := make([]string, 30), make([]string, 30), pick(all)
		for i := range texts {
			if random.IntN(10) == 0 {
				shape = pick(all)
			}
			texts[i], order[i] = pick(words[:1+random.IntN(len(words))]), shape
		}
		checkFastPath(t, streamOf(texts, order...), pick(pipelines), pick(requests))
	}
}

func TestTheFastPathResumesAfterARunOfDifferingEvents(t *testing.T) {
	w := newPipe(t, coreStages("auto"), "").Reader.(*patcher)
	differing := streamOf(slices.Repeat([]string{"a"}, 4*maxUnused), shapes["ids"], shapes["spaced"])
	alike := streamOf(slices.Repeat([]string{"a"}, 300), shapes["ids"])
	for _, tc := range []struct {
		stream string
		holds  bool
	}{{differing, false}, {alike, true}} {
		events := strings.SplitAfter(tc.stream, "\n\n")
		for _, event := range events[:len(events)-3] { // all but the finish
			e, _ := sse.Cut([]byte(event))
			if _, err := w.Read(nil, e); err != nil {
				t.Fatal(err)
			}
		}
		if w.ruleHolds != tc.holds {
			t.Errorf("has a rule: %t, want %t", w.ruleHolds, tc.holds)
		}
	}
}

func TestPlainTokensTakeTheFastPath(t *testing.T) {
	for name, shape := range shapes {
		for _, members := range requests[:2] {
			w := newPipe(t, coreStages("auto"), members).Reader.(*patcher)
			events := strings.SplitAfter(streamOf(strings.Fields("a b c d e f"), shape), "\n\n")
			for _, event := range events[:5] {
				e, _ := sse.Cut([]byte(event))
				if _, err := w.Read(nil, e); err != nil {
					t.Fatal(err)
				}
			}
			w.borrow()
			e, _ := sse.Cut([]byte(events[5]))
			if out, ok := w.rewriteByRule(nil, e.Raw); !ok || strings.Contains(string(out), `"f"`) != (members == "") {
				t.Errorf("%s%s: got %q, %t", name, members, out, ok)
			}
		}
	}
}

func TestPiecesOfAHeldCallTakeTheFastPath(t *testing.T) {
	pipeline := coreStages("auto") + ", tool_calls: "
	inCall := []string{"a", "</think>", "<tool_call>", `{\"name\":\"f\",\"arguments\":{\"a\":\"`, "b", "c", "d"}
	for _, stream := range []string{streamOf(inCall, shapes["ids"]), streamOf(inCall, shapes["ids"], shapes["ids"], callShape, callShape, callShape, callShape, callShape)} {
		for _, encoder := range []blocks.Encoder{nil, transcriber{}} {
			pipe, events := newPipeTo(t, encoder, pipeline, tools), strings.SplitAfter(stream, "\n\n")
			for _, event := range events[:len(inCall)-1] {
				e, _ := sse.Cut([]byte(event))
				if _, err := pipe.Read(nil, e); err != nil {
					t.Fatal(err)
				}
			}
			last := []byte(events[len(inCall)-1])
			switch w := pipe.Reader.(type) {
			case *patcher:
				w.borrow()
				if out, ok := w.rewriteByRule(nil, last); !ok || strings.Contains(string(out), `"d"`) {
					t.Errorf("%s became %q by the rule: %t", last, out, ok)
				}
			case *translator:
				w.borrow()
				if d, _ := w.readByRule(last); d == nil {
					t.Errorf("%s does not fit the rule", last)
				}
			}
		}
		checkFastPath(t, strings.Replace(stream, "length", "stop", 1), pipeline, tools)
	}
}

func FuzzFastPath(f *testing.F) {
	for _, shape := range shapes {
		f.Add(streamOf([]string{"a", "b", "c", `\n`, "d", "e", "</think>", "f", "g", "h"}, shape), uint8(0))
	}
	f.Add(streamOf([]string{"{", " ", " ", " ", "}"}, callShape), uint8(2+8*6))
	f.Fuzz(func(t *testing.T, stream string, options uint8) {
		checkFastPath(t, stream, pipelines[int(options&7)%len(pipelines)], requests[int(options>>3)%len(requests)])
	})
}
