package proxy_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

// A wordStage ends or pauses a reply at each word of the answer that is its own.
type wordStage struct {
	finish  stages.Finish
	filters *atomic.Int32
}

func (*wordStage) Init(stages.Pipeline) error { return nil }

func (s *wordStage) Prepare(r *stages.Request) error {
	r.Expect(s.finish)
	return nil
}

func (s *wordStage) Filter(*stages.Request) stages.Filter {
	s.filters.Add(1)
	text := "<think>\na\n</think>\n\n"
	return func(c *stages.Chunk) {
		if c.Finish == stages.Pause {
			c.Prefill = &stages.Prefill{Text: []byte(text)}
		}
		for _, span := range c.Spans {
			if span.Kind == stages.Answer {
				if text += string(span.Text); string(span.Text) == "!" {
					c.Finish = s.finish
				}
			}
		}
	}
}

func serveWithWordStage(t *testing.T, e *engine, settings string, finish stages.Finish) (*proxytest.Proxy, *atomic.Int32) {
	filters := new(atomic.Int32)
	spec := stages.Spec{Name: "word", New: func() stages.Stage { return &wordStage{finish, filters} }}
	settings += "stages: {reasoning_split: , word: , token_count: , usage_injection: }"
	return proxytest.StartWith(t, e.Start(t).URL, settings, all.Extra{Spec: spec, Before: "token_count"}), filters
}

func TestHaltAndPauseWorkOnEveryAPI(t *testing.T) {
	t.Parallel()
	continued := func(request gjson.Result, _ int) []string {
		script := []string{"<think>|a|</think>|One|!|lost", "Two|!|lost", "Three"}
		return strings.Split(script[strings.Count(request.Get("messages.@reverse.0.content").Str, "!")], "|")
	}
	for finish, answer := range map[stages.Finish]string{stages.Halt: "One!", stages.Pause: "One!Two!Three"} {
		p, filters := serveWithWordStage(t, &engine{Script: continued}, "", finish)
		for _, form := range forms {
			got := p.Chat(ask("", form))
			if (want{"a", answer, 1}).check(t, got); got.Finish != "stop" {
				t.Errorf("the finish is %q", got.Finish)
			}
			for _, route := range blocksRoutes {
				blocks := p.Blocks(route, proxytest.AskOn(route, "", form))
				wantBlocks(t, blocks, "reasoning: a", "answer: "+answer)
				if tokens := blocks.Final.Get("usage.output_tokens").Int(); !blocks.Ended || tokens != got.Usage.Get("completion_tokens").Int() {
					t.Errorf("%s: %d tokens in\n%s", route, tokens, blocks.Body)
				}
			}
		}
		if n := int(filters.Load()); n != 3*len(forms) {
			t.Errorf("Filter ran %d times for %d replies", n, 3*len(forms))
		}
	}
}

func TestHaltWorksOnAStoredResponse(t *testing.T) {
	t.Parallel()
	p, filters := serveWithWordStage(t, (&engine{Stores: true}).WithAPIs(), "", stages.Halt)
	got := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "<think>|a|</think>|One|!|lost", blocksStreamed, `"store":true`, blocksTools))
	if wantBlocks(t, got, "reasoning: a", "answer: One!"); !got.Ended || filters.Load() != 1 || !got.Final.Get("usage").IsObject() {
		t.Errorf("Filter ran %d times for\n%s", filters.Load(), got.Body)
	}
}

func TestFilterRunsOnceAlthoughAnAdditionIsRefused(t *testing.T) {
	t.Parallel()
	e := &engine{Dialect: "openai"}
	p, filters := serveWithWordStage(t, e, "upstream: {dialect: vllm}\n", stages.Halt)
	if got := p.Chat(ask("4")); got.Content != "4" || filters.Load() != 1 || len(e.Requests(chatRoute)) < 2 {
		t.Errorf("Filter ran %d times for %d requests and %s", filters.Load(), len(e.Requests(chatRoute)), got.Body)
	}
}

func TestShutdownTwiceIsHarmless(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine), "")
	p.Chat(ask("4"))
	p.Stop()
	p.Shutdown(t.Context())
	p.UsageLines(1)
}
