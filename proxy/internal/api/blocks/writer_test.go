package blocks

import (
	"fmt"
	"strings"
	"testing"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// outline spells a reply as [kind text], with a bar after each chunk.
type outline struct{ needs Needs }

func (o outline) Needs() Needs                                  { return o.needs }
func (outline) Begin(dst []byte, _ *reply.Run, _ string) []byte { return dst }
func (outline) Open(dst []byte, b *Block) []byte {
	return append(dst, "["+[...]string{"answer", "reasoning", "refusal", "attachment", b.Name}[b.Kind]+" "...)
}
func (outline) Delta(dst []byte, _ *Block, text, _ []byte) []byte { return append(dst, text...) }
func (outline) Close(dst []byte, _ *Block) []byte                 { return append(dst, ']') }
func (outline) Fail(dst []byte, _ *api.Failure) []byte            { return dst }
func (outline) Heartbeat(dst []byte) []byte                       { return dst }

func (o outline) End(dst []byte, e *Ending) ([]byte, string) {
	for _, b := range e.Blocks {
		if e.Whole {
			dst = o.Close(append(o.Open(dst, b), b.Text...), b)
		}
	}
	return dst, ""
}

func TestWriter(t *testing.T) {
	thought := stages.Span{Kind: stages.Reasoning, Text: []byte("a")}
	secret := stages.Span{Kind: stages.Reasoning, Text: []byte("a"), Hidden: true}
	answer := func(text string) stages.Span { return stages.Span{Text: []byte(text)} }
	call := func(index int, name, arguments string) stages.Span {
		return stages.Span{Kind: stages.Call, Parsed: fmt.Appendf(nil, `[{"index":%d,"function":{"name":%q,"arguments":%q}}]`, index, name, arguments)}
	}
	retraction := answer("retracted")
	for _, test := range []struct {
		name  string
		whole bool
		needs Needs
		spans []stages.Span
		want  string
	}{
		{name: "text flows", spans: []stages.Span{thought, thought, answer("b")}, want: "[reasoning a|a|][answer b|]"},
		{name: "hidden", spans: []stages.Span{secret, answer("b")}, want: "|[answer b|]"},
		{name: "an outline", needs: Needs{Outline: true}, spans: []stages.Span{secret, answer("b")}, want: "[reasoning |][answer b|]"},
		{name: "calls flow", spans: []stages.Span{call(0, "f", "{"), call(0, "", "}"), call(1, "g", "{}")}, want: "[f {|}|][g {}|]"},
		{name: "a call waits for the one before", spans: []stages.Span{call(0, "f", "{"), call(1, "g", "{}"), call(0, "", "}")}, want: "[f {||}|][g {}]"},
		{name: "a call that is over cannot go on", spans: []stages.Span{call(0, "f", "{}"), answer("b"), call(0, "", "{")}, want: "[f {}|][answer b|" + errCallResumed.Message},
		{name: "a blank answer", spans: []stages.Span{answer(" ")}, want: "|[answer  ]"},
		{name: "retracted too late", spans: []stages.Span{thought, retraction}, want: "[reasoning a|][answer retracted|]"},
		{name: "retracted in time", whole: true, spans: []stages.Span{thought, retraction}, want: "||[answer retracted]"},
		{name: "a long answer is not kept", spans: []stages.Span{answer(strings.Repeat("b", 2000))}, want: "[answer " + strings.Repeat("b", 2000) + "|]"},
		{name: "or else is too long", whole: true, spans: []stages.Span{answer(strings.Repeat("b", 2000))}, want: api.ErrTooLarge.Error()},
	} {
		var next stages.Span
		run := reply.New(func(c *stages.Chunk) { c.Spans, c.Retracts = []stages.Span{next}, string(next.Text) == "retracted" }, 1)
		w := NewWriter(outline{test.needs}, run, test.whole, api.Options{ReplyBody: 1000})
		var out []byte
		var err error
		for _, next = range test.spans {
			if out, err = w.Write(out, run.Filter(run.Next(0))); err != nil {
				out = append(out, err.Error()...)
				break
			}
			out = append(out, '|')
		}
		if err == nil {
			out = w.End(out, sse.Event{})
		}
		if string(out) != test.want {
			t.Errorf("%s: got %s, want %s", test.name, out, test.want)
		}
	}
}
