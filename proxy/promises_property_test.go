package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

// record returns the body with which an engine answers a request.
func record(e *engine, r *http.Request) string {
	recorder := httptest.NewRecorder()
	e.ServeHTTP(recorder, r)
	body, _ := io.ReadAll(recorder.Body)
	return string(body)
}

// A hop stands before two models of one name, and does what a case says.
type hop struct {
	mu       sync.Mutex
	models   [2]*engine
	swapIn   int // requests of any kind, after which the second model serves
	lookUps  string
	cutAfter int // bytes of a chat reply; 0 for none
	wasCut   bool
}

func (h *hop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	model, lookUps, cutAfter := h.models[0], h.lookUps, h.cutAfter
	if h.swapIn--; h.swapIn < 0 {
		model = h.models[1]
	}
	h.mu.Unlock()
	switch isChat := r.URL.Path == chatRoute; {
	case isChat:
		recorder := httptest.NewRecorder()
		model.ServeHTTP(recorder, r)
		body := recorder.Body.String()
		cut := 0 < cutAfter && cutAfter < len(body)
		if cut {
			body = body[:cutAfter]
		}
		h.mu.Lock()
		h.wasCut = cut
		h.mu.Unlock()
		w.Header().Set("Content-Type", recorder.Header().Get("Content-Type"))
		w.WriteHeader(recorder.Code)
		proxytest.Write(w, body)
	case lookUps == "refused":
		w.WriteHeader(http.StatusUnauthorized)
	case lookUps == "failing":
		w.WriteHeader(http.StatusBadGateway)
	case lookUps == "slow":
		time.Sleep(3 * time.Millisecond)
		fallthrough
	default:
		model.ServeHTTP(w, r)
	}
}

// drawModel returns a model that thinks a secret and answers 4, or only answers.
func drawModel(t *rapid.T, dialect string) *engine {
	markers := rapid.SampledFrom([][]string{{"<think>", "</think>"}, {"<seed:think>", "</seed:think>"}, {"◁think▷", "◁/think▷"}}).Draw(t, "markers")
	e := &engine{
		Dialect: dialect, Lenient: true, Markers: markers, Opened: rapid.Bool().Draw(t, "opened"),
		Parser: rapid.IntRange(0, 4).Draw(t, "parser") == 0, Steps: rapid.SliceOfN(rapid.IntRange(1, 3), 0, 2).Draw(t, "steps"),
	}
	// Another tokenizer gives the same words other ids.
	for range rapid.IntRange(0, 2).Draw(t, "vocabulary") {
		e.Vocabulary = append(e.Vocabulary, rapid.StringMatching("[a-z]{2}").Draw(t, "word"))
	}
	thought := rapid.SampledFrom([]string{"secret", "secret| END|secret", "{secret|secret"}).Draw(t, "thought")
	switch tokens := thought + "|" + markers[1] + "|4"; {
	case e.Opened:
		e.Script = script(tokens)
	case rapid.Bool().Draw(t, "thinks"):
		e.Script = script(markers[0] + "|" + tokens)
	default:
		e.Script = script("4")
	}
	return e
}

func TestWhateverGoesWrongAroundAHiddenReply(outer *testing.T) {
	outer.Parallel()
	rapid.Check(outer, func(t *rapid.T) {
		dialect := rapid.SampledFrom([]string{"vllm", "vllm", "sglang", "llamacpp", "ollama", "openai"}).Draw(t, "dialect")
		h := &hop{models: [2]*engine{drawModel(t, dialect), drawModel(t, dialect)}, swapIn: 1 << 20}
		server := httptest.NewServer(h)
		defer server.Close()
		p := proxytest.Start(outer, server.URL, rapid.SampledFrom([]string{"", "", "", enforce}).Draw(t, "settings"))
		defer func() { go p.Stop() }() // which takes a moment; the test waits for it at its end

		for range 3 {
			members := []string{hide, rapid.SampledFrom(forms).Draw(t, "form")}
			ending := rapid.SampledFrom([]string{`"seed":1`, `"seed":1`, `"logprobs":true`, `"stop":"never"`, `"stop":"END"`, `"max_tokens":2`}).Draw(t, "ending")
			if strings.HasPrefix(ending, `"stop"`) && (h.models[0].Parser || h.models[1].Parser) {
				ending = `"seed":1` // the engine's own parser misses a closer that a stop string has cut
			}
			swapIn, swaps := rapid.IntRange(0, 12).Draw(t, "swap after"), rapid.Bool().Draw(t, "swaps")
			lookUps := rapid.SampledFrom([]string{"", "", "", "refused", "failing", "slow"}).Draw(t, "look-ups")
			cutAfter := max(rapid.IntRange(-3000, 1200).Draw(t, "cut after"), 0)
			h.mu.Lock()
			if h.lookUps, h.cutAfter = lookUps, cutAfter; swaps {
				h.swapIn = min(h.swapIn, swapIn)
			}
			h.mu.Unlock()

			got := proxytest.ParseChat(p.Do(http.MethodPost, chatRoute, ask("", append(members, ending)...)))
			h.mu.Lock()
			wasCut := h.wasCut
			h.mu.Unlock()
			if strings.Contains(got.Body, "secret") {
				t.Fatalf("reasoning got out: %s", got.Body)
			}
			byItself := !wasCut && ending != `"stop":"END"` && ending != `"max_tokens":2`
			if byItself && got.Status != http.StatusServiceUnavailable && !strings.HasSuffix(got.Content, "4") {
				t.Fatalf("the answer is lost: %d %s", got.Status, got.Body)
			}
		}
	})
}
