package proxy_test

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"thinkwire/config"
	"thinkwire/proxy"
	"thinkwire/proxytest"
	"thinkwire/stages/all"
)

func TestFormatAndStartAreDetected(t *testing.T) {
	seed := []string{"<seed:think>", "</seed:think>"}
	for _, tc := range []struct {
		engine *engine
		member string
		want   string
	}{
		{&engine{}, "", "qwen3 tokenizer outside prompt_ids"},
		{&engine{Opened: true, Root: "x/DeepSeek-R1-Distill-Qwen3"}, "", "deepseek_r1 template inside prompt_ids"},
		{&engine{Markers: seed, Root: "qwen3"}, "", "seed_oss tokenizer outside prompt_ids"},
		{&engine{Dialect: "sglang", Opened: true, Markers: seed}, "", "seed_oss template inside rendered"},
		{&engine{Dialect: "llamacpp", Opened: true}, `"chat_template_kwargs":{"enable_thinking":false}`, "qwen3 template outside rendered"},
		{&engine{Dialect: "ollama", Opened: true}, "", "qwen3 template inside rendered"},
		{&engine{Dialect: "openai", Root: "Kimi-K2.5"}, "", "kimi_k2 name outside guess"},
		{&engine{Dialect: "openai", Root: "DeepSeek-R1", Script: script("a</think>4")}, "", "deepseek_r1 name inside guess"},
		{&engine{Dialect: "openai", Root: "Kimi-K2.5"}, `"reasoning_effort":"none"`, "kimi_k2 name outside guess"},
		{&engine{Dialect: "dynamo", Root: "Qwen3-8B"}, "", "qwen3 name outside guess"},
		{&engine{Dialect: "openai", Root: "llama-3"}, "", "think default outside guess"},
	} {
		p := serve(t, tc.engine, "")
		p.Chat(ask("4", strings.TrimSuffix(`"stream":true,"max_tokens":1,`+tc.member, ",")))
		var got []string
		for _, field := range p.UsageLines(1)[0].Get("[format,format_from,start,start_from]").Array() {
			got = append(got, field.Str)
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestProbeSaysWhatAFormatsNameStandsFor(t *testing.T) {
	e := &engine{Opened: true}
	serve(t, e, "")
	cfg, err := config.Parse("", nil, config.Flags{Upstream: e.URL}, all.Specs())
	if err != nil {
		t.Fatal(err)
	}
	report, err := proxy.Probe(t.Context(), cfg, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	if m := report.Models[0]; m.Format != "qwen3" || !strings.HasPrefix(m.Markers, `"<think>" ... "</think>" (the format is named after`) {
		t.Errorf("got %+v", m)
	}
}

func TestAMarkerQuotedInThePromptOpensNothing(t *testing.T) {
	e := &engine{}
	turn := e.ID("<|assistant|>")
	e.Handlers = proxytest.OnChat(proxytest.Events(with(content(""), `"prompt_`+ids(proxytest.OpenerID, turn)[1:]), content("4", ids(9, 2), stop), "[DONE]"))
	want{"", "4", 0}.check(t, serve(t, e, "").Chat(ask("", proxytest.Streamed)))
}

func TestAGuessedStartIsConfirmedByMarkers(t *testing.T) {
	p := serve(t, &engine{Dialect: "dynamo", Root: "deepseek-r1", Handlers: map[string]http.HandlerFunc{}}, "")
	got := p.Chat(ask("a|b", proxytest.Streamed, `"max_tokens":2`))
	if why := p.UsageLines(1)[0].Get("why_estimated").Str; !got.Estimated || why != "start_guessed" {
		t.Errorf("got %s, because %q", got.Body, why)
	}
	want{"ab", "4", 2}.check(t, p.Chat(ask("a|b|</think>|4", proxytest.Streamed)))
}

func TestABackendsZeroDoesNotConfirmAGuessedStart(t *testing.T) {
	usage := `"usage":{"prompt_tokens":1,"completion_tokens":2,"completion_tokens_details":{"reasoning_tokens":0}}`
	cutOff := proxytest.Events(content("Let me", `"finish_reason":"length"`), `{"choices":[],`+usage+`}`, "[DONE]")
	for _, dialect := range []string{"dynamo", "openai"} {
		p := serve(t, &engine{Handlers: proxytest.OnChat(cutOff), Dialect: dialect}, "")
		if got := p.Chat(ask("", proxytest.Streamed)); got.Count != 0 || !got.Estimated {
			t.Errorf("%s: got %s", dialect, got.Body)
		}
	}
}

func TestLookUpsAreMadeOnceAndCarryNothingOfTheClients(t *testing.T) {
	e := &engine{Dialect: "sglang", Opened: true, Script: script("a|</think>|4"), Key: "own"}
	p := serve(t, e, "upstream: {api_key: own}")
	request := func(private string) {
		body := `{"model":"m","stream":true,"chat_template_kwargs":{"doc":"http://` + private + `"},"messages":[{"role":"user","content":` +
			`[{"type":"text","text":"` + private + `"},{"type":"image_url","image_url":{"url":"http://` + private + `"}}]}]}`
		if got := p.Chat(body, "Authorization", "Bearer "+private); got.Reasoning != "a" {
			t.Errorf("got %s", got.Body)
		}
	}
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() { request("private-1") })
	}
	clients.Wait()
	request("private-2")

	made := map[string]bool{}
	for _, seen := range e.Requests("/") {
		if seen.Target == chatRoute {
			if !strings.Contains(seen.Header.Get("Authorization"), "private") {
				t.Errorf("a chat request has the key %q", seen.Header.Get("Authorization"))
			}
			continue
		}
		lookUp := seen.Target + seen.Body.Raw
		if made[lookUp] && !strings.Contains(lookUp, "detokenize") || strings.Contains(lookUp, "private") || seen.Header.Get("Authorization") != "Bearer own" {
			t.Errorf("repeated, or with the client's data: %s %v", lookUp, seen.Header)
		}
		made[lookUp] = true
	}
}

func TestANameThatTheBackendDoesNotKnowCostsOneLookUp(t *testing.T) {
	e := &engine{Handlers: map[string]http.HandlerFunc{"/tokenize": http.NotFound, chatRoute: http.NotFound}}
	p := serve(t, e, "")
	for _, name := range []string{"a", "b", "a"} {
		p.Do(http.MethodPost, chatRoute, `{"model":"`+name+`"}`)
	}
	if n := len(e.Requests("/tokenize")); n < 2 || n > 3 {
		t.Errorf("%d look-ups", n)
	}
}

func TestAMissingKeyIsReportedOnce(t *testing.T) {
	p := serve(t, &engine{Dialect: "sglang", Key: "own"}, "")
	for range 3 {
		want{"a", "4", -1}.check(t, p.Chat(ask("<think>|a|</think>|4", proxytest.Streamed)))
	}
	metrics := p.Do(http.MethodGet, "/thinkwire/metrics", "").Body
	if strings.Count(p.Logs(), "THINKWIRE_UPSTREAM_API_KEY") != 1 || strings.Contains(metrics, "thinkwire_lookup_failures_total 0") {
		t.Errorf("logs:\n%s\nmetrics:\n%s", p.Logs(), metrics)
	}
}

func TestAHungLookUpOnlyLowersWhatIsKnown(t *testing.T) {
	t.Parallel()
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{"/tokenize": hang}}, "")
	if got := p.Chat(ask("<think>|a|</think>|4", proxytest.Streamed)); got.Reasoning != "a" || got.Content != "4" || got.Count != 1 {
		t.Errorf("got %s", got.Body)
	}
}

func TestARestartedBackendIsLearnedAgain(t *testing.T) {
	first := httptest.NewServer(&engine{Opened: true})
	p := proxytest.Start(t, first.URL, "")
	want{"a", "4", 1}.check(t, p.Chat(ask("a|</think>|4")))
	first.Close()

	second := httptest.NewUnstartedServer(&engine{Dialect: "sglang", Markers: []string{"[THINK]", "[/THINK]"}})
	_ = second.Listener.Close()
	var err error
	if second.Listener, err = net.Listen("tcp", first.Listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	second.Start()
	t.Cleanup(second.Close)
	want{"a", "4", 1}.check(t, p.Chat(ask("[THINK]|a|[/THINK]|4", proxytest.Streamed)))
}

func TestModelsFindTheirBaseModelsSettings(t *testing.T) {
	const cards = `{"data":[{"id":"base","root":"Org/Acme-7B","owned_by":"vllm"},{"id":"lora","parent":"base","root":"/adapters/1"},{"id":"other"}]}`
	e := &engine{Script: script("<think>|a|</think>|4"), Handlers: map[string]http.HandlerFunc{"/v1/models": proxytest.Reply(200, cards)}}
	p := serve(t, e, core("field: reasoning")+"models:\n- {match: '*acme-*', stages: {reasoning_split: {whitespace: keep}, include_reasoning: {default: false}}}")
	for model, reasoning := range map[string]string{"base": "", "lora": "", "other": "a"} {
		got := p.Chat(`{"model":"` + model + `","messages":[]}`)
		if got.Events[0].Get("choices.0.message.reasoning").Str != reasoning || got.Count != 1 {
			t.Errorf("%s: got %s", model, got.Body)
		}
	}
}
