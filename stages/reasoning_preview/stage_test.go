package reasoningpreview_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxytest"
	"thinkwire/stages"
	reasoningpreview "thinkwire/stages/reasoning_preview"
)

var forms = []string{proxytest.Streamed, proxytest.Whole}

func settings(maxBytes int) string {
	return fmt.Sprintf("stages: {reasoning_split: true, token_count: true, usage_injection: true, reasoning_preview: {max_bytes: %d}}", maxBytes)
}

// cuts returns every way to cut text between characters, with "|" at the cuts.
func cuts(text []rune) (all []string) {
	if len(text) == 1 {
		return []string{string(text)}
	}
	for _, rest := range cuts(text[1:]) {
		all = append(all, string(text[0])+rest, string(text[0])+"|"+rest)
	}
	return all
}

func TestAnyCutGivesEachChoiceTheSamePreview(t *testing.T) {
	for _, engine := range []*proxytest.Engine{{}, {Opened: true, Steps: []int{3}}, {Parser: true}} {
		engine.Start(t)
		for maxBytes, want := range map[int]string{1: "", 2: "é", 3: "éa", 5: "éa", 6: "éa語", 7: "éa語b", 200: "éa語b"} {
			proxy := proxytest.Start(t, engine.URL, settings(maxBytes))
			for _, cut := range cuts([]rune("éa語b")) {
				script := "<think>|" + cut + "|</think>|Four"
				for _, form := range forms {
					got := proxy.Chat(proxytest.Ask(script+"||"+script, form, `"n":2,"logprobs":true,"return_token_ids":true`))
					if len(got.Choices) != 2 || got.Count != 2*(strings.Count(cut, "|")+1) || got.Estimated {
						t.Fatalf("%q: want two choices and the whole count in %s", cut, got.Body)
					}
					for _, choice := range got.Choices {
						if choice.Reasoning != want || choice.Content != "Four" {
							t.Fatalf("%d bytes of %q: want %q and the answer in %s", maxBytes, cut, want, got.Body)
						}
						if !slices.Equal(choice.IDs, []int{engine.ID("Four"), proxytest.EOSID}) || slices.Index(choice.Logprobs, "Four") != 0 {
							t.Fatalf("%q: want only the answer's ids and logprobs in %s", cut, got.Body)
						}
					}
				}
			}
		}
	}
}

func TestResponsesAndMessages(t *testing.T) {
	for _, engine := range []*proxytest.Engine{{}, {Parser: true}} {
		proxy := proxytest.Start(t, engine.Start(t).URL, settings(4))
		for _, route := range []string{proxytest.Responses, proxytest.Messages} {
			for _, form := range []string{`"stream":true`, proxytest.Whole} {
				got := proxy.Blocks(route, proxytest.AskOn(route, "<think>|Plan secret|</think>|Four", form))
				if !slices.Equal(got.List, []string{"reasoning: Plan", "answer: Four"}) || strings.Contains(got.Body, "secret") {
					t.Errorf("%s: got %q in %s", route, got.List, got.Body)
				}
			}
		}
	}
}

func TestMaxBytesIsAtLeastOne(t *testing.T) {
	proxy := proxytest.Start(t, new(proxytest.Engine).Start(t).URL, settings(1))
	if _, err := proxy.Config(settings(0)); err == nil || !strings.Contains(err.Error(), "max_bytes") {
		t.Errorf("got %v, want an error that names max_bytes", err)
	}
}

func TestAChunkAllocatesNothing(t *testing.T) {
	filter := reasoningpreview.Spec.New().Filter(&stages.Request{Choices: 1})
	text := []byte("seven b")
	chunk := &stages.Chunk{Spans: make([]stages.Span, 0, 2), Tokens: []stages.Token{{Kind: stages.Reasoning}}}
	if n := testing.AllocsPerRun(100, func() { // before, across and after the cut
		chunk.Spans = append(chunk.Spans[:0], stages.Span{Kind: stages.Reasoning, Text: text})
		filter(chunk)
	}); n != 0 {
		t.Errorf("%v allocations for each chunk", n)
	}
}
