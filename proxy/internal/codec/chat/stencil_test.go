package chat

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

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

var requests = []string{"", `,"include_reasoning":false`, `,"stop":"QQQ"`, `,"return_token_ids":true`,
	`,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`}

func streamOf(shape string, texts []string) string {
	var stream strings.Builder
	for i, text := range texts {
		id := 10 + i
		if text == "</think>" {
			id = 1
		}
		fmt.Fprintf(&stream, "data: "+shape+"\n\n", 1798200686+i/3, text, id, i+1)
	}
	return stream.String() + `data: {"choices":[{"delta":{},"finish_reason":"length"}]}` + "\n\ndata: [DONE]\n\n"
}

// checkStencil fails unless a stream comes out the same with stencils as without.
func checkStencil(t *testing.T, stream, field, members string) {
	t.Helper()
	with, without := newRewriter(t, field, members).(*rewriter), newRewriter(t, field, members).(*rewriter)
	without.unused = maxUnused
	got, want := rewriteAll(with, stream), rewriteAll(without, stream)
	with.run.Close()
	without.run.Close()
	if !reflect.DeepEqual(decodeEvents(got), decodeEvents(want)) || with.run.Result.Usage != without.run.Result.Usage {
		t.Fatalf("%s\nwith %s gives\n%s%+v\nwant\n%s%+v", stream, members, got, with.run.Result.Usage, want, without.run.Result.Usage)
	}
}

// decodeEvents ignores how strings are escaped, which a stencil leaves as it was.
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

func TestAStencilChangesNothing(t *testing.T) {
	words := []string{"a", " word", " more", "你好", `\"`, `\\`, `\n`, `.\n`, "", "<", `\u003c/`, "think>", "</think>", "<think>", "Q", `"},"x":{"y":"`, "\x01", `\x`}
	random := rand.New(rand.NewPCG(1, 2))
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			for range 200 {
				texts := make([]string, 30)
				for i := range texts {
					texts[i] = words[random.IntN(1+random.IntN(len(words)))]
				}
				checkStencil(t, streamOf(shape, texts), []string{"auto", "both"}[random.IntN(2)], requests[random.IntN(len(requests))])
			}
		})
	}
}

func TestPlainTokensAreStamped(t *testing.T) {
	for name, shape := range shapes {
		for _, members := range requests[:2] {
			w := newRewriter(t, "auto", members).(*rewriter)
			events := strings.SplitAfter(streamOf(shape, strings.Fields("a b c d e f")), "\n\n")
			for _, event := range events[:5] {
				e, _ := sse.Cut([]byte(event))
				if _, err := w.Event(nil, e); err != nil {
					t.Fatal(err)
				}
			}
			w.borrow()
			e, _ := sse.Cut([]byte(events[5]))
			if out, ok := w.stamp(nil, e); !ok || strings.Contains(string(out), `"f"`) != (members == "") {
				t.Errorf("%s%s: got %q, %t", name, members, out, ok)
			}
		}
	}
}

func FuzzStencil(f *testing.F) {
	for _, shape := range shapes {
		f.Add(streamOf(shape, []string{"a", "b", "c", `\n`, "d", "e", "</think>", "f", "g", "h"}), uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream string, options uint8) {
		checkStencil(t, stream, []string{"auto", "both"}[options&1], requests[int(options>>1)%len(requests)])
	})
}
