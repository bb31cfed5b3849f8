package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

// A generation is what a model wrote, token by token.
type generation struct {
	opened bool
	tokens []string
}

var repeatedClosers = regexp.MustCompile(`^(\s*</think>)*`)

// split is the rules for one block, written as plainly as can be. It also returns
// the tokens that begin in the answer.
func (g generation) split(trim bool) (w want, answer []string) {
	text := strings.Join(g.tokens, "")
	from, to, rest := 0, 0, 0 // the reasoning is text[from:to], the answer text[rest:]
	body, hasOpener := strings.CutPrefix(strings.TrimLeft(text, " \n"), "<think>")
	if hasOpener {
		from = len(text) - len(body)
	}
	if hasOpener || g.opened {
		to, rest = len(text), len(text)
		if i := strings.Index(text[from:], "</think>"); i >= 0 {
			to, rest = from+i, from+i+len("</think>")
			rest += len(repeatedClosers.FindString(text[rest:]))
		}
	}
	offset := 0
	for _, token := range g.tokens {
		if from <= offset && offset < to {
			w.count++
		} else if offset >= rest {
			answer = append(answer, token)
		}
		offset += len(token)
	}
	w.reasoning, w.content = text[from:to], text[rest:]
	if trim && (hasOpener || g.opened) {
		w.reasoning, w.content = strings.Trim(w.reasoning, "\n"), strings.TrimLeft(w.content, "\n")
	}
	return w, answer
}

// generations draws replies, with markers quoted, spelled out and nearly so if wild.
func generations(wild bool) *rapid.Generator[generation] {
	words := [][]string{{"a"}, {" b"}, {"\n"}, {"\n\n"}, {".\n"}, {" "}, {`"\`}, {"é"}, {"\xe4\xbd", "\xa0"}, {"\xf0\x9f", "\xa6", "\xa9"}, {" <"}, {"</th"}}
	if wild {
		words = append(words, []string{"<think>"}, []string{"</think>"}, []string{"</", "think", ">"}, []string{" </", "think", ">\n"}, []string{"<th", "ink>"})
	}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, 6), func(w [][]string) []string { return slices.Concat(w...) })
	return rapid.Custom(func(t *rapid.T) generation {
		g := generation{opened: rapid.Bool().Draw(t, "opened")}
		thinks := g.opened
		if !g.opened && rapid.IntRange(0, 3).Draw(t, "thinks") > 0 {
			g.tokens, thinks = []string{"<think>"}, true
		}
		g.tokens = append(g.tokens, text.Draw(t, "first")...)
		if thinks && rapid.IntRange(0, 3).Draw(t, "closes") > 0 {
			g.tokens = append(append(g.tokens, "</think>"), text.Draw(t, "answer")...)
		}
		return g
	})
}

// A pair is an engine of one kind, with a proxy for each start state.
type pair struct {
	engines map[bool]*proxytest.Engine
	proxies map[bool]*proxytest.Proxy
}

func newPair(t *testing.T, dialect, version string, parser bool, settings string) pair {
	s := pair{map[bool]*proxytest.Engine{}, map[bool]*proxytest.Proxy{}}
	for _, opened := range []bool{false, true} {
		s.engines[opened] = &proxytest.Engine{Dialect: dialect, Version: version, Parser: parser, Opened: opened}
		s.proxies[opened] = serve(t, s.engines[opened], settings)
	}
	return s
}

// play has the engine generate g, cut up at random.
func (s pair) play(t *rapid.T, g generation, members ...string) proxytest.Chat {
	e := s.engines[g.opened]
	steps, escape := rapid.SliceOfN(rapid.IntRange(1, 5), 0, 3).Draw(t, "steps"), rapid.Bool().Draw(t, "escape")
	e.Set(func() {
		e.Script, e.Steps, e.Escape = func(gjson.Result, int) []string { return g.tokens }, steps, escape
	})
	got := proxytest.ParseChat(s.proxies[g.opened].Do(http.MethodPost, chatRoute, ask("", members...)))
	if len(got.Faults) > 0 || got.Status != 200 {
		t.Fatalf("status %d, %q in %s", got.Status, got.Faults, got.Body)
	}
	return got
}

// ending draws how a reply ends, and whether an unmatched stop string makes its text lag.
func ending(t *rapid.T, g generation) []string {
	members := []string{rapid.SampledFrom(forms).Draw(t, "form")}
	if len(g.tokens) > 0 && rapid.Bool().Draw(t, "truncated") {
		members = append(members, fmt.Sprintf(`"max_tokens":%d`, len(g.tokens)))
	}
	if rapid.IntRange(0, 2).Draw(t, "lags") == 0 {
		members = append(members, `"stop":`+quote(strings.Repeat("Z", rapid.IntRange(2, 20).Draw(t, "stop"))))
	}
	return members
}

func TestAnyCutGivesTheSameTextAndAnHonestCount(t *testing.T) {
	for _, tc := range []struct {
		dialect, version string
		trim             bool
	}{{"vllm", "", true}, {"vllm", "0.10.2", false}, {"sglang", "", true}, {"llamacpp", "", false}, {"ollama", "", true}} {
		t.Run(tc.dialect+tc.version, func(t *testing.T) {
			s := newPair(t, tc.dialect, tc.version, false, core(map[bool]string{false: "whitespace: keep"}[tc.trim]))
			rapid.Check(t, func(t *rapid.T) {
				// Only ids can tell a marker from its spelling.
				wild := tc.dialect == "vllm" && rapid.Bool().Draw(t, "wild")
				g := generations(wild).Draw(t, "generation")
				got := s.play(t, g, ending(t, g)...)
				w, _ := g.split(tc.trim)
				mustBeExact := tc.dialect == "vllm" && !wild
				if got.Reasoning != w.reasoning || got.Content != w.content || got.Estimated && mustBeExact || !got.Estimated && got.Count != w.count {
					t.Fatalf("got %q, %q, %d (estimated: %v); want %#v\n%s", got.Reasoning, got.Content, got.Count, got.Estimated, w, got.Body)
				}
			})
		})
	}
}

func TestCountsBehindAParserAreRightOrMarked(t *testing.T) {
	for _, tc := range []struct{ dialect, version string }{{"vllm", ""}, {"vllm", "0.10.2"}, {"sglang", ""}, {"ollama", ""}} {
		t.Run(tc.dialect+tc.version, func(t *testing.T) {
			s := newPair(t, tc.dialect, tc.version, true, core("whitespace: keep"))
			rapid.Check(t, func(t *rapid.T) {
				g := generations(false).Filter(func(g generation) bool {
					w, _ := g.split(false)
					return w.reasoning != "" || tc.dialect == "vllm" // only ids show an empty block
				}).Draw(t, "generation")
				got := s.play(t, g, rapid.SampledFrom(forms).Draw(t, "form"))
				w, _ := g.split(false)
				mustBeExact := tc.dialect == "vllm" && tc.version == ""
				if got.Reasoning != w.reasoning || got.Content != w.content || got.Estimated && mustBeExact || !got.Estimated && got.Count != w.count {
					t.Fatalf("got %q, %q, %d (estimated: %v); want %#v\n%s", got.Reasoning, got.Content, got.Count, got.Estimated, w, got.Body)
				}
			})
		})
	}
}

func TestTokensAreKeptOrHiddenWithTheirText(t *testing.T) {
	s := newPair(t, "vllm", "", false, "")
	rapid.Check(t, func(t *rapid.T) {
		g := generations(false).Draw(t, "generation")
		members := ending(t, g)
		w, visible := g.split(true)
		if rapid.Bool().Draw(t, "hidden") {
			members, w.reasoning = append(members, hide), ""
		} else {
			visible = g.tokens
		}
		got := s.play(t, g, append(members, `"logprobs":true,"return_token_ids":true`)...)
		var wantIDs []int
		for _, token := range visible {
			wantIDs = append(wantIDs, s.engines[g.opened].ID(token))
		}
		gotIDs := slices.DeleteFunc(slices.Clone(got.IDs), func(id int) bool { return id == proxytest.EOSID })
		if !slices.Equal(gotIDs, wantIDs) || len(got.Logprobs) != len(got.IDs) || got.Reasoning != w.reasoning || got.Count != w.count {
			t.Fatalf("got ids %v and logprobs %q, want %v\n%s", got.IDs, got.Logprobs, wantIDs, got.Body)
		}
	})
}

func TestAnyCutOfTheBytesGivesTheSameReply(t *testing.T) {
	source := &proxytest.Engine{Escape: true}
	var cuts []int
	var ending string
	e := &proxytest.Engine{}
	e.Handlers = map[string]http.HandlerFunc{"/tokenize": source.ServeHTTP, "/detokenize": source.ServeHTTP}
	e.Handlers[chatRoute] = func(w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		source.ServeHTTP(recorder, r)
		raw, _ := io.ReadAll(recorder.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		var sizes []int
		var rest string
		e.Set(func() { sizes, rest = cuts, strings.ReplaceAll(string(raw), "\n", ending) })
		for i := 0; rest != ""; i++ {
			n := min(sizes[i%len(sizes)], len(rest))
			proxytest.Write(w, rest[:n])
			rest = rest[n:]
		}
	}
	p := serve(t, e, "")
	rapid.Check(t, func(t *rapid.T) {
		g := generations(true).Draw(t, "generation")
		g.opened = false
		sizes, lineEnd := rapid.SliceOfN(rapid.IntRange(5, 200), 1, 4).Draw(t, "cuts"), rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "ending")
		e.Set(func() { cuts, ending = sizes, lineEnd })
		source.Set(func() { source.Script = func(gjson.Result, int) []string { return g.tokens } })
		got := p.Chat(ask("", proxytest.Streamed))
		if w, _ := g.split(true); (want{got.Reasoning, got.Content, got.Count}) != w || got.Estimated || !got.Done {
			t.Fatalf("got %q, %q, %d; want %#v\n%s", got.Reasoning, got.Content, got.Count, w, got.Body)
		}
	})
}
