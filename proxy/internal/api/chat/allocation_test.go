// The race detector makes sync.Pool drop what it is given.

//go:build !race

package chat

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
)

// endless is a vLLM stream that goes through its texts again and again.
type endless struct {
	field    string
	logprobs bool
	texts    []string
	total    int
	buf      []byte
}

func (e *endless) next() []byte {
	e.total++
	text, id := e.texts[e.total%len(e.texts)], "7"
	if text == "</think>" {
		id, e.texts = "1", e.texts[:len(e.texts)-1]
	}
	b := e.buf[:0]
	b = append(b, `data: {"id":"chatcmpl-43eb5a1704f14b0bbcd13668efac382e","object":"chat.completion.chunk","created":1798200686,"model":"qwen3",`...)
	b = append(append(append(append(append(b, `"choices":[{"index":0,"delta":{"`...), e.field...), `":"`...), text...), `"},"logprobs":`...)
	if e.logprobs {
		b = append(append(append(b, `{"content":[{"token":"`...), text...), `","logprob":-0.25,"bytes":[97],"top_logprobs":[]}]}`...)
	} else {
		b = append(b, "null"...)
	}
	b = append(append(append(b, `,"finish_reason":null,"token_ids":[`...), id...), `]}],"usage":{"prompt_tokens":9,"completion_tokens":`...)
	e.buf = append(strconv.AppendInt(b, int64(e.total), 10), "}}\n\n"...)
	return e.buf
}

var awkwardTexts = []string{"word", ` \"é\\`, `\u003c`, "/th", `.\n`, `\n`, "你好", `\ud83e\udda9`, "", "a", "run", " of", " words"}

// relayer returns a function that reads and rewrites the next event.
func relayer(t testing.TB, w *api.Pipe, source *endless) func() []byte {
	var events sse.Framer
	var out []byte
	return func() []byte {
		e, _, err := events.Cut(source.next())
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
		{"both names", "both", "", "content", `"reasoning":"word","reasoning_content":"word"`},
		{"hidden alone", "auto", `,"include_reasoning":false`, "content", ""},
		{"hidden", "auto", everything + `,"include_reasoning":false`, "content", ""},
		{"answer after hidden reasoning", "auto", everything + `,"include_reasoning":false`, "content", `"token":"word"`},
		{"lagging text", "auto", `,"stop":"Q:"`, "content", `"reasoning_content"`},
		{"already split", "reasoning_content", "", "reasoning", `"reasoning_content"`},
	} {
		source := &endless{field: tc.from, logprobs: strings.Contains(tc.members, "logprobs"), texts: slices.Clone(awkwardTexts)}
		if strings.HasPrefix(tc.name, "answer") {
			source.texts = append(source.texts, "</think>")
		}
		next := relayer(t, newPipe(t, coreStages(tc.field), tc.members), source)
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
			t.Errorf("%s: %v allocations, sending %.300s", tc.name, allocations, sent)
		}
	}
}

func BenchmarkEvent(b *testing.B) {
	next := relayer(b, newPipe(b, coreStages("auto"), ""), &endless{field: "content", texts: awkwardTexts})
	for b.ReportAllocs(); b.Loop(); {
		next()
	}
}
