package compare

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/mock"
	"thinkwire/bench/internal/process"
	"thinkwire/bench/internal/reply"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve starts a mock that first lets admit see, and refuse, each request.
func serve(t *testing.T, name string, admit func() bool) Target {
	t.Helper()
	backend, err := mock.New(mock.Options{AnswerTokens: 2})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit() {
			backend.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return Target{Name: name, URL: server.URL, Model: mock.DefaultModel}
}

func runOneRequestPerTurn(t *testing.T, plan Plan) *Comparison {
	t.Helper()
	plan.Schedule = load.Schedule{Concurrency: 1, Requests: 1}
	plan.Endpoint = load.Endpoint{Timeout: time.Minute, Expect: reply.Auto}
	c, err := Run(t.Context(), plan, func(string, float64) {})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRoundsRotate(t *testing.T) {
	turns := make(chan string, 100)
	plan := Plan{Rounds: 3}
	for _, name := range []string{"a", "b", "c"} {
		plan.Targets = append(plan.Targets, serve(t, name, func() bool { turns <- name; return true }))
	}
	c := runOneRequestPerTurn(t, plan)
	var order string
	for len(turns) > 0 {
		order += <-turns
	}
	if order != "abcbcacab" {
		t.Errorf("the order was %s", order)
	}
	if got := c.Outcomes[1]; len(got.Rounds) != 3 || got.Overall.Right != 3 || got.Overall.Total.Count != 3 {
		t.Errorf("got %+v, want three rounds pooled", got)
	}
}

func TestWarmupIsCheckedButNotTimed(t *testing.T) {
	var requests atomic.Int32
	target := serve(t, "a", func() bool { return requests.Add(1) > 1 })
	c := runOneRequestPerTurn(t, Plan{Targets: []Target{target}, Rounds: 1, Warmup: 300 * time.Millisecond})
	if got := c.Outcomes[0].Overall; c.Failed() != 1 || got.Right != 1 || got.Total.Count != 1 {
		t.Errorf("got %+v, want the warm-up's failure and one timed reply", got)
	}
}

func TestMeasure(t *testing.T) {
	round := func(delay time.Duration, cost *process.Cost) Round {
		return Round{load.Result{Events: 10, PeakOpen: 4, TokenDelay: load.Distribution{Count: 1, P50: delay}}, cost}
	}
	used := func(cpu time.Duration) *process.Cost { return &process.Cost{CPU: cpu, MemoryGrowth: 100} }
	allFailed := Round{Cost: used(1)}
	measures := measure([]Outcome{
		{Target: Target{Name: "direct"}, Rounds: []Round{round(10, nil), round(150, nil), round(20, nil)}},
		{Target: Target{Name: "peer"}, Rounds: []Round{round(20, used(100)), round(200, used(300)), allFailed}},
		{Target: Target{Name: "ours"}, Rounds: []Round{round(40, used(200)), round(200, used(300)), round(25, used(900))}},
	}, 1)

	got := make(map[string][]Figure)
	for _, m := range measures {
		got[m.Name] = m.Figures
	}
	for name, want := range map[string][]Figure{
		"cpu_per_event": {
			{Target: "peer", Value: Spread{20, 10, 30}},
			{Target: "ours", Value: Spread{30, 20, 90}, Ratio: &Spread{1.5, 1, 2}},
		},
		"memory_per_stream": {
			{Target: "peer", Value: Spread{25, 25, 25}},
			{Target: "ours", Value: Spread{25, 25, 25}, Ratio: &Spread{1, 1, 1}},
		},
		"token_delay_p50": {
			{Target: "direct", Value: Spread{20, 10, 150}, Ratio: &Spread{0.625, 0.5, 0.75}},
			{Target: "peer", Value: Spread{110, 20, 200}, Added: &Spread{30, 10, 50}},
			{Target: "ours", Value: Spread{40, 25, 200}, Added: &Spread{30, 5, 50}, Ratio: &Spread{1.5, 1, 2}},
		},
		"first_token_p50": nil,
	} {
		if !reflect.DeepEqual(got[name], want) {
			t.Errorf("%s: got %+v, want %+v", name, got[name], want)
		}
	}
}

func TestParseTarget(t *testing.T) {
	got, err := ParseTarget("a=http://h/v1?x=1,pid=7,expect=split,model=m/n,api=messages,turns=0")
	if want := (Target{"a", "http://h/v1?x=1", 7, "m/n", reply.Split, reply.Messages, new(0)}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, spec := range []string{"", "http://h", "http://h?x=1", "=http://h", "a=", "a=u,pid=0", "a=u,pid=x", "a=u,expect=x", "a=u,pdi=1", "a=u,api=x", "a=u,turns=x"} {
		if _, err := ParseTarget(spec); err == nil {
			t.Errorf("%q was accepted", spec)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	f.Add("a=http://h,pid=7,expect=raw")
	f.Add("=,=,")
	f.Fuzz(func(t *testing.T, spec string) {
		target, err := ParseTarget(spec)
		if err == nil && (target.PID < 0 || !strings.HasPrefix(spec, target.Name+"="+target.URL)) {
			t.Errorf("%q gave %+v", spec, target)
		}
	})
}
