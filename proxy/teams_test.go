package proxy_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"thinkwire/proxytest"
)

const teams = `
upstream: {api_key: backend-key}
require_key: true
keys:
- {name: customers, key: customer-key, stages: {include_reasoning: {default: false, enforce: true}}}
- {name: research, key: research-key}
- {name: 'lab "1"', header: {X-Team: lab}, from: [127.0.0.0/8]}
- {name: remote, header: {X-Team: remote}, from: [10.0.0.0/8]}
`

func TestEachTeamHasItsOwnPolicyOnEveryAPI(t *testing.T) {
	t.Parallel()
	e := &engine{Opened: true, Key: "backend-key"}
	p, lines := serve(t, e, teams), 0
	for team, header := range map[string][]string{
		"customers": {"X-Api-Key", "customer-key"}, "research": {"Authorization", "Bearer research-key"}, `lab "1"`: {"X-Team", "lab"},
	} {
		for route, request := range map[string]string{
			chatRoute: ask("secret|</think>|4"), proxytest.Messages: ask("secret|</think>|4"), proxytest.Responses: proxytest.AskOn(proxytest.Responses, "secret|</think>|4"),
		} {
			if got := p.Do(http.MethodPost, route, request, header...); got.Status != 200 || strings.Contains(got.Body, "secret") == (team == "customers") {
				t.Errorf("%s on %s: got %d %s", team, route, got.Status, got.Body)
			}
			if lines++; p.UsageLines(lines)[lines-1].Get("team").Str != team {
				t.Errorf("%s on %s is not in the usage log", team, route)
			}
		}
		if got := p.Do(http.MethodPost, "/tokenize", `{"prompt":"a"}`, header...); (got.Status == 403) != (team == "customers") {
			t.Errorf("%s: another route gave %d", team, got.Status)
		}
	}
	for _, seen := range e.Requests("/") {
		if seen.Header.Get("Authorization") != "Bearer backend-key" || seen.Header.Get("X-Api-Key") != "" {
			t.Errorf("the backend got %v", seen.Header)
		}
	}
	for _, sample := range []string{
		`thinkwire_team_tokens_total{team="lab _1_",model="m",kind="reasoning"} 3`, `thinkwire_finishes_total{model="m",reason="stop"} 9`,
	} {
		proxytest.Eventually(t, "the metrics have "+sample, func() bool {
			return strings.Contains(p.Do(http.MethodGet, "/thinkwire/metrics", "", "X-Team", "lab").Body, sample)
		})
	}
}

func TestAReloadRevokesAKey(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine), teams)
	if err := p.Reload(p.Config(strings.Replace(teams, "research-key", "new-key", 1))); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]int{"research-key": 401, "new-key": 200} {
		if got := p.Do(http.MethodPost, chatRoute, ask("4"), "X-Api-Key", key); got.Status != want {
			t.Errorf("%s: got %d", key, got.Status)
		}
	}
}

func TestAStrangerIsTurnedAwayBeforeItsBody(t *testing.T) {
	t.Parallel()
	e := new(engine)
	p := serve(t, e, teams)
	for _, framing := range []string{"Content-Length: 1000", "Transfer-Encoding: chunked", "Content-Length: 1000\r\nExpect: 100-continue"} {
		if got := exchangeRaw(t, p, "POST /v1/messages HTTP/1.1\r\nHost: h\r\n"+framing+"\r\n\r\n"); got.Status != 401 || !strings.Contains(got.Body, "authentication_error") {
			t.Errorf("%s: got %d %s", framing, got.Status, got.Body)
		}
	}
	// What was sent as a body must not be read as the next request.
	const inner = "GET /smuggled HTTP/1.1\r\nHost: h\r\nX-Team: lab\r\n\r\n"
	got := exchangeRaw(t, p, fmt.Sprintf("GET /health HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", len(inner), inner))
	if p.Stop(); got.Status != 200 || len(e.Requests("/smuggled")) > 0 {
		t.Errorf("got %d, and the backend %v", got.Status, e.Requests("/smuggled"))
	}
}

func exchangeRaw(t *testing.T, p *proxytest.Proxy, request string) proxytest.Response {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = conn.Write([]byte(request))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	return proxytest.Read(response)
}

func TestNoSpellingGetsAnothersPolicyOrPastRequireKey(outer *testing.T) {
	outer.Parallel()
	e := &engine{Opened: true, Script: script("secret|</think>|4"), Handlers: map[string]http.HandlerFunc{"/v1/completions": proxytest.Reply(200, `"secret"`)}}
	p := serve(outer, e, teams)
	// Each line is paired with the team that it shows its sender to be of.
	lines := [][2]string{
		{"Authorization: Bearer customer-key", "customers"}, {"authorization:  bEARER \tcustomer-key ", "customers"}, {"X-API-KEY: customer-key", "customers"},
		{"Authorization: Bearer research-key", "research"}, {"x-api-key: research-key\t", "research"},
		{"X-Team: lab", "lab"}, {"x-team: lab ", "lab"},
		{"X-Team: remote"}, {"X-Team: Lab"}, {"X-Team: lab, remote"}, {"X-Team:"}, {"X_Team: lab"}, {"X-Forwarded-For: 10.0.0.1"},
		{"Authorization: research-key"}, {"Authorization: Basic research-key"}, {"Authorization: Bearer research-key x"}, {"Authorization: Bearer"},
		{"Authorization: Bearer Research-Key"}, {"Authorization: Bearer research-ke"}, {"Authorization: Bearer backend-key"}, {"X-Api-Key:"},
		{"X-Api-Key: Bearer research-key"}, {"Api-Key: research-key"}, {"Cookie: research-key"}, {"Connection: Authorization, X-Api-Key"},
		{"Origin: http://a"}, {"Access-Control-Request-Method: POST"},
	}
	paths := []string{
		chatRoute, "/v1/completions", "/health", "/ping", "/health/", "/Health", "//health", "/%68ealth", "/health/../v1/completions", "/v1/../health",
		"/health%2f..%2fv1/completions", "/health?/../v1/completions", "/health;/v1/completions", "/v1//chat/completions", "/v1/chat/completions/../../completions",
		"/thinkwire/healthz/../../v1/completions", "/thinkwire/metrics", "/thinkwire/x/../metrics", "/thinkwire/other", "http://h/v1/completions",
	}
	rapid.Check(outer, func(t *rapid.T) {
		method, path := rapid.SampledFrom([]string{"POST", "POST", "GET", "OPTIONS", "PUT"}).Draw(t, "method"), rapid.SampledFrom(paths).Draw(t, "path")
		var head string
		var shown []string
		for _, line := range rapid.SliceOfN(rapid.SampledFrom(lines), 0, 3).Draw(t, "lines") {
			head, shown = head+line[0]+"\r\n", append(shown, line[1])
		}
		body := rapid.SampledFrom([]string{ask(""), ""}).Draw(t, "body")
		before := len(e.Requests("/"))
		got := exchangeRaw(outer, p, fmt.Sprintf("%s %s HTTP/1.1\r\nHost: h\r\n%sContent-Length: %d\r\n\r\n%s", method, path, head, len(body), body))

		isLab := slices.Contains(shown, "lab") && strings.Count(strings.ToLower(head), "x-team:") == 1
		isHealth := method == "GET" && slices.Contains([]string{"/health", "/ping", "/health?/../v1/completions"}, path)
		isPreflight := method == "OPTIONS" && strings.Contains(head, "Origin") && strings.Contains(head, "Access-Control")
		switch {
		case slices.Contains(shown, "customers"):
			if got.Status == 401 || method != "OPTIONS" && strings.Contains(got.Body, "secret") {
				t.Fatalf("a customer got %d %s", got.Status, got.Body)
			}
		case slices.Contains(shown, "research"), isLab:
			if got.Status == 401 || got.Status == 403 {
				t.Fatalf("a researcher got %d", got.Status)
			}
		case isHealth, isPreflight:
			for _, seen := range e.Requests("/")[before:] {
				if seen.Header.Get("Authorization") != "" || seen.Body.Exists() {
					t.Fatalf("a stranger's request went on with %v", seen.Header)
				}
			}
		case got.Status != 401 || len(e.Requests("/")) > before:
			t.Fatalf("a stranger got %d %s", got.Status, got.Body)
		}
	})
}

func TestTheUsageLogHasTheKeyThatMatched(t *testing.T) {
	t.Parallel()
	p := serve(t, new(engine), teams)
	for i, header := range [][]string{
		{"X-Api-Key", "research-key"}, {"Authorization", "Bearer\tresearch-key"}, {"Authorization", "Bearer other", "X-Api-Key", "research-key"},
	} {
		p.Do(http.MethodPost, chatRoute, ask("4"), header...)
		if got, want := p.UsageLines(i + 1)[i].Get("key").Str, fmt.Sprintf("%.8x", sha256.Sum256([]byte("research-key"))); got != want {
			t.Errorf("%q: the key is %s, want %s", header, got, want)
		}
	}
}

func TestAStoredResponseBelongsToItsTeam(t *testing.T) {
	t.Parallel()
	e := (&engine{Opened: true, Stores: true}).WithAPIs()
	p := serve(t, e, teams)
	id := gjson.Get(p.Do(http.MethodPost, proxytest.Responses, proxytest.AskOn(proxytest.Responses, "secret|</think>|4"), "X-Team", "lab").Body, "id").Str
	next := proxytest.AskOn(proxytest.Responses, "a", `"previous_response_id":"`+id+`"`)
	for want, header := range map[int][]string{200: {"X-Team", "lab"}, 404: {"X-Api-Key", "research-key"}} {
		for _, got := range []proxytest.Response{
			p.Do(http.MethodGet, proxytest.Responses+"/"+id, "", header...), p.Do(http.MethodPost, proxytest.Responses, next, header...),
			proxytest.Start(t, e.URL, teams).Do(http.MethodGet, proxytest.Responses+"/"+id, "", header...),
		} {
			if got.Status != want {
				t.Errorf("%s: got %d %s", header, got.Status, got.Body)
			}
		}
	}
}

func TestTheBackendsRefusalOfItsKeyIsNotPassedOn(t *testing.T) {
	t.Parallel()
	p := scriptedChat(t, teams, proxytest.Reply(401, `{"error":"Incorrect API key: backend-key"}`))
	if got := p.Do(http.MethodPost, chatRoute, ask(""), "X-Team", "lab"); got.Status != 502 || strings.Contains(got.Body, "backend-key") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}
