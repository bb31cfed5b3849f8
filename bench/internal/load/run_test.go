package load

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"thinkwire/bench/internal/mock"
	"thinkwire/bench/internal/reply"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newMock(t *testing.T, options mock.Options) http.Handler {
	t.Helper()
	server, err := mock.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// A trial is a load on a handler, over real sockets.
type trial struct {
	handler  http.Handler
	request  RequestOptions
	schedule Schedule
	timeout  time.Duration
	limits   Limits
}

func (tr trial) run(ctx context.Context, t *testing.T) Result {
	t.Helper()
	server := httptest.NewServer(tr.handler)
	defer server.Close()
	if tr.timeout == 0 {
		tr.timeout = time.Minute
	}
	client, err := NewClient(ctx, Endpoint{
		URL: server.URL, Model: mock.DefaultModel, Timeout: tr.timeout, Expect: reply.Auto, Timestamps: true, Limits: tr.limits,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Disconnect()
	workload, err := NewWorkload(tr.request)
	if err != nil {
		t.Fatal(err)
	}
	return Run(ctx, client, workload, tr.schedule, func(float64) {}).Result()
}

func TestGeneratorKnowsTheMocksReplies(t *testing.T) {
	tests := []struct {
		name           string
		mock           mock.Options
		request        RequestOptions
		tokens, events int // of one reply
	}{
		{"streamed", mock.Options{ReasoningTokens: 10, AnswerTokens: 5}, RequestOptions{Stream: true}, 19, 21},
		{"whole", mock.Options{ReasoningTokens: 10, AnswerTokens: 5}, RequestOptions{}, 19, 1},
		{"opened, in chunks", mock.Options{ReasoningTokens: 10, AnswerTokens: 5, PromptOpened: true, TokensPerChunk: 4}, RequestOptions{Stream: true}, 18, 7},
		{"limited", mock.Options{ReasoningTokens: 10}, RequestOptions{Stream: true, MaxTokens: 4}, 4, 6},
		{"thinking off", mock.Options{ReasoningTokens: 10, AnswerTokens: 5}, RequestOptions{Extra: []byte(`{"chat_template_kwargs":{"enable_thinking":false}}`)}, 6, 1},
		{"choices and extras", mock.Options{ReasoningTokens: 3, AnswerTokens: 1}, RequestOptions{Stream: true, PromptBytes: 20000, Extra: []byte(
			`{"n":3,"logprobs":true,"return_token_ids":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true}}`)}, 24, 28},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := trial{handler: newMock(t, tt.mock), request: tt.request, schedule: Schedule{Concurrency: 2, Requests: 5}}.run(t.Context(), t)
			if got.Forms[reply.Raw] != 5 || got.Tokens != 5*tt.tokens || got.Events != 5*tt.events || got.FirstToken.Count != 5 {
				t.Errorf("got %+v, want 5 raw replies of %d tokens in %d events", got, tt.tokens, tt.events)
			}
			if stamped := got.TokenDelay.Count > 0; stamped != tt.request.Stream {
				t.Errorf("got %d delays", got.TokenDelay.Count)
			}
		})
	}
}

func TestReasoningThatIsCutShortIsNoAnswer(t *testing.T) {
	got := trial{
		handler:  newMock(t, mock.Options{ReasoningTokens: 10, AnswerTokens: 5, PromptOpened: true}),
		request:  RequestOptions{Stream: true, MaxTokens: 4},
		schedule: Schedule{Concurrency: 1, Requests: 1},
	}.run(t.Context(), t)
	if got.FirstToken.Count != 1 || got.FirstAnswer.Count != 0 || got.Unanswered != 1 {
		t.Errorf("got %+v, want a first token and no first answer", got)
	}
}

func TestFaultsAreTalliedAndNotTimed(t *testing.T) {
	backend := newMock(t, mock.Options{ReasoningTokens: 20, AnswerTokens: 5})
	edited := func(edit func(w http.ResponseWriter, body string) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			recorder := httptest.NewRecorder()
			backend.ServeHTTP(recorder, r)
			_, _ = io.WriteString(w, edit(w, recorder.Body.String()))
		}
	}
	tests := []struct {
		want    reply.Kind
		timeout time.Duration
		handler http.HandlerFunc
	}{
		{"http_503", 0, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusServiceUnavailable) }},
		{reply.Connection, 0, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		{reply.Timeout, 20 * time.Millisecond, newMock(t, mock.Options{Prefill: time.Hour}).ServeHTTP},
		{reply.Cut, 0, edited(func(w http.ResponseWriter, body string) string {
			w.Header().Set("Content-Length", "999999")
			return body
		})},
		{reply.WrongText, 0, edited(func(_ http.ResponseWriter, body string) string {
			return strings.Replace(body, "</think>", "", 1)
		})},
		{reply.WrongText, 0, func(w http.ResponseWriter, r *http.Request) { // the reply to someone else
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("What"), []byte("Who"), 1)))
			backend.ServeHTTP(w, r)
		}},
	}
	for _, tt := range tests {
		t.Run(string(tt.want), func(t *testing.T) {
			got := trial{tt.handler, RequestOptions{Stream: true}, Schedule{Concurrency: 5, Requests: 5}, tt.timeout, Limits{}}.run(t.Context(), t)
			if !maps.Equal(got.Errors, map[reply.Kind]int{tt.want: 5}) || got.Right != 0 || got.Total.Count != 0 {
				t.Errorf("got %+v, want 5 faults of kind %s and no times", got, tt.want)
			}
			if n := len(got.Examples); n < 1 || n > examplesPerKind {
				t.Errorf("got %d examples", n)
			}
		})
	}
}

// No reply begins until all requests have arrived, which a loop that waited
// for replies would never achieve.
func TestRequestsOverlap(t *testing.T) {
	for name, schedule := range map[string]Schedule{
		"closed": {Concurrency: 8, Requests: 8, Ramp: 8 * time.Millisecond},
		"open":   {Concurrency: 100, Requests: 8, Rate: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			backend := newMock(t, mock.Options{AnswerTokens: 1})
			var arrived sync.WaitGroup
			arrived.Add(8)
			got := trial{schedule: schedule, handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				arrived.Done()
				arrived.Wait()
				backend.ServeHTTP(w, r)
			})}.run(t.Context(), t)
			if got.Right != 8 || got.PeakOpen != 8 {
				t.Errorf("got %+v, want 8 right replies, all open at once", got)
			}
		})
	}
}

// The mock ends no reply until eight are open, although they may only begin one by one.
func TestBacklogOpensStreamsInTurn(t *testing.T) {
	backend := newMock(t, mock.Options{AnswerTokens: 1, Gather: 8})
	var unanswered gauge
	got := trial{
		request: RequestOptions{Stream: true}, schedule: Schedule{Concurrency: 8, Requests: 16, Backlog: 1},
		handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			unanswered.enter()
			time.Sleep(time.Millisecond)
			unanswered.leave()
			backend.ServeHTTP(w, r)
		}),
	}.run(t.Context(), t)
	if got.Right != 16 || got.PeakOpen < 7 || unanswered.peak != 1 {
		t.Errorf("got %+v with up to %d awaiting their headers", got, unanswered.peak)
	}
}

// All requests are due at once, so the last waits for the four before it. The
// bound is one that a slow machine only makes easier to meet.
func TestOpenLoopTimesFromWhenARequestWasDue(t *testing.T) {
	const service = 20 * time.Millisecond
	got := trial{
		handler:  newMock(t, mock.Options{AnswerTokens: 1, Prefill: service}),
		schedule: Schedule{Concurrency: 1, Requests: 5, Rate: 1e6},
	}.run(t.Context(), t)
	if got.Total.Max < 4*service || !strings.Contains(strings.Join(got.Warnings, ""), "requests back") {
		t.Errorf("got %+v, want the wait for room to be timed and reported", got)
	}
}

func TestInterruptKeepsTheResultsSoFar(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	quick, stuck := newMock(t, mock.Options{AnswerTokens: 1}), newMock(t, mock.Options{Prefill: time.Hour})
	var requests atomic.Int32
	got := trial{schedule: Schedule{Concurrency: 1, Duration: time.Hour}, handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= 3 {
			quick.ServeHTTP(w, r)
			return
		}
		interrupt()
		stuck.ServeHTTP(w, r)
	})}.run(ctx, t)
	if got.Right != 3 || got.Failed != 0 {
		t.Errorf("got %+v, want 3 right replies and no failure", got)
	}
	if diluted := 3 / got.Elapsed.Seconds(); got.RequestsPerSecond <= diluted {
		t.Errorf("%g requests a second count the time of the dropped one", got.RequestsPerSecond)
	}
}

func TestDroppedRequestsDoNotLowerTheRates(t *testing.T) {
	// Two workers get a reply of 100 tokens every second.
	round := func(elapsed time.Duration, replies int, dropped float64) *Tally {
		tally := NewTally()
		tally.right[reply.Raw], tally.tokens = replies, 100*replies
		tally.elapsed, tally.lost = elapsed, lostTime(elapsed, float64(replies), dropped)
		return tally
	}
	overall := NewTally()
	for _, tt := range []struct {
		name  string
		tally *Tally
		want  float64
	}{
		{"whole", round(4*time.Second, 8, 0), 2},
		{"cut in the fourth replies", round(4*time.Second, 6, 2), 2},
		{"cut just as one worker has its reply", round(4*time.Second, 7, 1), 2},
		{"cut before any reply", round(time.Second/2, 0, 1), 0},
		{"cut before any request", round(0, 0, 0), 0},
	} {
		if got := tt.tally.Result(); got.RequestsPerSecond != tt.want || got.TokensPerSecond != 100*tt.want {
			t.Errorf("%s: got %g requests and %g tokens a second, want %g replies", tt.name, got.RequestsPerSecond, got.TokensPerSecond, tt.want)
		}
		overall.Merge(tt.tally)
	}
	if got := overall.Result(); got.TokensPerSecond != 200 || got.Elapsed != 12500*time.Millisecond {
		t.Errorf("overall: got %g tokens a second in %v, want 200 in 12.5s", got.TokensPerSecond, got.Elapsed)
	}
}

func TestStrainWarning(t *testing.T) {
	tests := []struct {
		name   string
		strain strain
		warns  bool
	}{
		{"at ease", strain{probes: 100, late: 5, cpu: 40, capacity: 100}, false},
		{"busy", strain{probes: 100, cpu: 95, capacity: 100}, true},
		{"crowded out", strain{probes: 100, late: 30, cpu: 40, capacity: 100}, true},
		{"too short to tell", strain{probes: 2, late: 2, cpu: 100, capacity: 100}, false},
	}
	for _, tt := range tests {
		round, total := NewTally(), NewTally()
		round.strain = tt.strain
		total.Merge(round)
		if got := total.Result().Warnings; (len(got) > 0) != tt.warns {
			t.Errorf("%s: got %q", tt.name, got)
		}
	}
}

func TestDistribution(t *testing.T) {
	h := newHistogram()
	for i := range time.Duration(1000) {
		h.add(i + 1)
	}
	if got, want := h.distribution(), (Distribution{Count: 1000, P50: 500, P90: 900, P99: 990, Max: 1000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPIURL(t *testing.T) {
	for address, want := range map[string]string{
		"http://h":                        "http://h/v1",
		"http://h/v1/":                    "http://h/v1",
		"https://h/p/v1/chat/completions": "https://h/p/v1",
		"http://h/p?api-version=1":        "http://h/p/v1?api-version=1",
	} {
		if got, err := apiURL(address); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v; want %s", address, got, err, want)
		}
	}
}

func TestAnOpenLoopSendsItsRateAtOtherTimesInEachRound(t *testing.T) {
	var rounds [2][]time.Duration
	for round := range rounds {
		for _, offset := range (Schedule{Rate: 3, Duration: 10 * time.Second, Round: round}).arrivals() {
			rounds[round] = append(rounds[round], offset)
		}
		if times := rounds[round]; len(times) != 30 || !slices.IsSorted(times) || times[29] >= 10*time.Second || times[29] < 7*time.Second {
			t.Errorf("3 requests a second for 10 s are due at %v", times)
		}
	}
	if slices.Equal(rounds[0], rounds[1]) {
		t.Error("both rounds have the same times")
	}
}
