package chat

import (
	"fmt"
	"strings"
	"testing"

	"thinkwire/config"
	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

func TestPlainTurns(t *testing.T) {
	for turn, want := range map[string]bool{
		`"content":"I think that reasoning is fun"`:          true,
		`"content":"caf\u00e9"`:                              true,
		`"content":"a","reasoning":null,"tool_calls":[]`:     true,
		`"reasoning":"a"`:                                    false,
		`"reasoning_content":"a"`:                            false,
		`"\u0074ool_calls":[{}]`:                             false,
		`"tool_calls":[{}]`:                                  false,
		`"content":"a</think>b"`:                             false,
		`"content":"a<\/think>b"`:                            false,
		`"content":[{"type":"text","text":"\u003c/think>"}]`: false,
	} {
		r, err := parse(checked(t, `{"messages":[{"role":"user","content":"</think>"},{"role":"assistant",`+turn+`}]}`), oldVLLM, options)
		if err != nil || r.PlainTurns([]string{"</think>"}) != want {
			t.Errorf("%s: want %v, got the opposite and the error %v", turn, want, err)
		}
	}
}

// BenchmarkRequest takes a request from its bytes to the backend's, and makes its filters.
func BenchmarkRequest(b *testing.B) {
	text := api.Quote(strings.Repeat("I think that the \"answer\" is near.\n", 30))
	said := `,{"role":"assistant","content":` + text + `},{"role":"user","content":` + text + `}`
	called := `,{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{\"a\":1}"}}]},{"role":"tool","tool_call_id":"c","content":` + text + `}`
	for _, tc := range []struct{ name, turns, members string }{
		{"one message", "", ""},
		{"20 turns", strings.Repeat(said, 20), ""},
		{"40 calls", strings.Repeat(called, 40), `,"tools":[{"type":"function","function":{"name":"f"}}]`},
	} {
		raw := []byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"Hi"}` + tc.turns + "]" + tc.members + "}")
		for _, history := range []bool{false, true} {
			settings := fmt.Appendf(nil, "stages: {%s, history: %v}", coreStages("auto"), history)
			cfg, err := config.Parse("", settings, config.Flags{Upstream: "http://h"}, all.Specs())
			if err != nil {
				b.Fatal(err)
			}
			b.Run(fmt.Sprintf("%s/history=%v", tc.name, history), func(b *testing.B) {
				for b.ReportAllocs(); b.Loop(); {
					if err := prepare(cfg.Pipeline, raw); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// takesReasoning is a backend that has refused nothing.
type takesReasoning struct{ opened }

func (b takesReasoning) Has(f stages.Feature) bool {
	return f == stages.TakesReasoning || b.opened.Has(f)
}

func prepare(pipeline stages.Pipeline, raw []byte) error {
	body, err := api.CheckBody(raw, options.Nesting)
	if err != nil {
		return err
	}
	request, err := parse(body, oldVLLM, options)
	if err != nil {
		return err
	}
	r := &request.Request
	r.Send, r.Backend, r.Trace = r.Asked, takesReasoning{}, new(stages.Trace)
	if err := pipeline.Prepare(r); err != nil {
		return err
	}
	body, err = request.Codec.Encode(r)
	var lease bytebuf.Lease
	body.Write(&lease)
	pipeline.Filter(r)
	lease.Return()
	return err
}
