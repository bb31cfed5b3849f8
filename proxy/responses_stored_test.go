package proxy_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

const hiddenByDefault = "stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: {default: false}}"

func TestResponsesGoToTheBackendsOwnRouteOnlyWhereItMustHoldOrDoSomething(t *testing.T) {
	t.Parallel()
	const (
		own, chat = proxytest.Responses, chatRoute
		search    = `"tools":[{"type":"web_search"}]`
		budget    = "stages: {reasoning_split: , thinking_budget: {max_tokens: 9}}"
	)
	for _, test := range []struct {
		name, dialect    string
		stores           bool
		settings, member string
		want             string // the route, or what the refusal says
	}{
		{name: "nothing is stored", member: `"store":true`, want: chat},
		{name: "it would be stored", stores: true, member: `"seed":1`, want: own},
		{name: "it is not to be stored", stores: true, member: `"store":false`, want: chat},
		{name: "an earlier response", member: `"previous_response_id":"resp_9"`, want: own},
		{name: "a conversation", member: `"conversation":"c"`, want: own},
		{name: "not in the background", member: `"background":false`, want: chat},
		{name: "a hosted tool", member: search, want: chat},
		{name: "a hosted tool that is chosen", member: search + `,"tool_choice":{"type":"web_search"}`, want: own},
		{name: "a provider's hosted tool", dialect: "openai", stores: true, member: search + `,"store":false`, want: own},
		{name: "told to use its own", settings: ownRoute, member: `"store":false`, want: own},
		{name: "told to use chat", stores: true, settings: "upstream: {responses: chat}", member: `"store":true`, want: chat},
		{name: "state over chat", settings: "upstream: {responses: chat}", member: `"conversation":"c"`, want: "conversation needs"},
		{name: "a stage that needs chat", stores: true, settings: budget, member: `"seed":1`, want: chat},
		{name: "a stage that needs chat, and state", stores: true, settings: budget, member: `"store":true`, want: "thinking budget"},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := (&engine{Dialect: test.dialect, Stores: test.stores}).WithAPIs()
			got := serve(t, e, test.settings).Do(http.MethodPost, own, proxytest.AskOn(own, "Four", test.member))
			route := ""
			for _, seen := range e.Requests("/v1/") {
				if strings.Contains(seen.Body.Raw, "Four") {
					route += seen.Target
				}
			}
			if route != test.want && (route != "" || got.Status != http.StatusBadRequest || !strings.Contains(got.Body, test.want)) {
				t.Errorf("it went to %q and got %d %s; want %q", route, got.Status, got.Body, test.want)
			}
		})
	}
}

func TestResponsesGoOverChatIfAnUntriedBackendLacksTheRoute(t *testing.T) {
	t.Parallel()
	keyed := func(w http.ResponseWriter, r *http.Request) {
		proxytest.Reply(map[bool]int{true: http.StatusUnauthorized, false: http.StatusNotFound}[r.Header.Get("Authorization") == ""], "{}")(w, r)
	}
	p := serve(t, &engine{Handlers: map[string]http.HandlerFunc{proxytest.Responses: keyed}}, "")
	got := p.Do(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "Four"), "Authorization", "Bearer made-up")
	wantBlocks(t, proxytest.ParseBlocks(proxytest.Responses, got), "answer: Four")
}

func TestAFetchedResponseIsTreatedAsItWasAtFirst(t *testing.T) {
	t.Parallel()
	shown := []string{"reasoning: secret", "answer: Four"}
	for _, test := range []struct {
		settings, member string
		want             []string
	}{
		{"", `"seed":1`, shown},
		{"", hide, shown[1:]},
		{hiddenByDefault, `"seed":1`, shown[1:]},
		{hiddenByDefault, `"background":true`, shown[1:]},
		{hiddenByDefault, `"include_reasoning":true`, shown},
	} {
		e := (&engine{Opened: true, Stores: true}).WithAPIs()
		p := serve(t, e, test.settings)
		first := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "sec|ret|</think>|Four", test.member))
		target := proxytest.Responses + "/" + first.Final.Get("id").Str
		// Another replica, or this one after a restart, knows nothing of the first request.
		for _, replica := range []*proxytest.Proxy{p, proxytest.Start(t, e.URL, test.settings)} {
			for _, query := range []string{"", "?stream=true"} {
				got := proxytest.ParseBlocks(proxytest.Responses, replica.Do(http.MethodGet, target+query, ""))
				wantBlocks(t, got, test.want...)
				wantBlocksCount(t, got, 2, false)
				if len(got.Faults) > 0 || len(test.want) == 1 && strings.Contains(got.Body, "sec") || strings.Contains(got.Body, "thinkwire") {
					t.Errorf("%q in\n%s", got.Faults, got.Body)
				}
			}
		}
		p.UsageLines(1) // it is billed once
	}
}

func TestAStoredStreamIsResumedByTheClientsNumbers(t *testing.T) {
	t.Parallel()
	p := serve(t, (&engine{Opened: true, Stores: true}).WithAPIs(), "")
	id := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "a|b|</think>|c|d", `"background":true`)).Final.Get("id").Str
	target := proxytest.Responses + "/" + id + "?stream=true"
	events := strings.SplitAfter(p.Do(http.MethodGet, target, "").Body, "\n\n")
	for _, after := range []int{0, 5, len(events) - 3} {
		if got := p.Do(http.MethodGet, target+"&starting_after="+strconv.Itoa(after), "").Body; got != strings.Join(events[after+1:], "") {
			t.Errorf("after %d, got\n%s\nof\n%s", after, got, events)
		}
	}
}

func TestOtherRoutesWithChatRepliesAreHidden(t *testing.T) {
	t.Parallel()
	const (
		batch   = chatRoute + "/batch"
		reply   = `{"choices":[{"index":0,"message":{"content":"secret</think>4"},"finish_reason":"stop"},{"index":1,"message":{"content":"secret</think>5"},"finish_reason":"stop"}]}`
		message = `[{"role":"user","content":"Hi"}]`
	)
	e := &engine{Opened: true, Handlers: map[string]http.HandlerFunc{batch: proxytest.Reply(http.StatusOK, reply), "/invocations": proxytest.Reply(http.StatusOK, reply)}}
	p := serve(t, e, "upstream: {always_stream: true}\nstages: {reasoning_split: , include_reasoning: {default: false}}")
	for route, members := range map[string]string{batch: `"messages":[` + message + "," + message + "]", "/invocations": `"n":2,"messages":` + message} {
		got := proxytest.ParseChat(p.Do(http.MethodPost, route, `{"model":"m",`+members+"}"))
		if len(got.Choices) != 2 || got.Choices[0].Content+got.Choices[1].Content != "45" || strings.Contains(got.Body, "secret") {
			t.Errorf("%s: got %s", route, got.Body)
		}
	}
	if sent := e.Requests(batch)[0].Body; sent.Get("stream").Exists() {
		t.Errorf("a batch cannot be streamed: %s", sent.Raw)
	}
	const completion = `{"model":"m", "prompt":"messages"}`
	if got := p.Do(http.MethodPost, "/invocations", completion); got.Body != reply || e.Requests("/invocations")[1].Body.Raw != completion {
		t.Errorf("a completion did not pass through: %s", got.Body)
	}
}

func TestAFetchKnowsThatAThoughtWasNeverClosed(t *testing.T) {
	t.Parallel()
	for settings, member := range map[string]string{"": hide, hiddenByDefault: `"seed":1`} {
		e := (&engine{Opened: true, Stores: true}).WithAPIs()
		p := serve(t, e, settings)
		id := p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "secret", member)).Final.Get("id").Str
		for _, replica := range []*proxytest.Proxy{p, proxytest.Start(t, e.URL, settings)} {
			if got := replica.Do(http.MethodGet, proxytest.Responses+"/"+id, ""); got.Status != http.StatusOK || strings.Contains(got.Body, "secret") {
				t.Errorf("got %d %s", got.Status, got.Body)
			}
		}
	}
}

func TestStoredTurnsAreNotListedWhereReasoningIsHiddenByDefault(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]int{"": http.StatusNotFound, hiddenByDefault: http.StatusForbidden} {
		p := serve(t, new(engine), settings)
		for _, target := range []string{"/v1/conversations/c/items", "/v1/responses/r/input_items"} {
			if got := p.Do(http.MethodGet, target, ""); got.Status != want {
				t.Errorf("%s: got %d, want %d", target, got.Status, want)
			}
		}
	}
}

func TestStoredTurnsAreNotListedOnceAClientHidOne(t *testing.T) {
	t.Parallel()
	p := serve(t, (&engine{Opened: true, Stores: true}).WithAPIs(), "")
	create := func(members ...string) string {
		return p.Blocks(proxytest.Responses, proxytest.AskOn(proxytest.Responses, "secret|</think>|4", members...)).Final.Get("id").Str
	}
	shown, hidden := create(`"conversation":"open"`), create(`"conversation":{"id":"closed"}`, hide)
	for target, want := range map[string]int{
		"/v1/conversations/open/items":   http.StatusNotFound, // from the backend
		"/v1/conversations/closed/items": http.StatusForbidden,
		"/v1/responses/" + create(`"previous_response_id":"`+shown+`"`) + "/input_items":  http.StatusMethodNotAllowed,
		"/v1/responses/" + create(`"previous_response_id":"`+hidden+`"`) + "/input_items": http.StatusForbidden,
	} {
		if got := p.Do(http.MethodGet, target, ""); got.Status != want {
			t.Errorf("%s: got %d, want %d", target, got.Status, want)
		}
	}
}
