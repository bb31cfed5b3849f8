package proxy_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// A fault is what goes wrong with one request of the soak.
type fault int

const (
	noFault fault = iota
	clientLeaves
	clientPauses
	backendBreaks
	backendStalls
)

// A plan is derived from a request's number, so that both sides know it.
type plan struct {
	thoughts int
	stream   bool
	fault    fault
}

func planOf(number int) plan {
	r := rand.New(rand.NewPCG(1, uint64(number)))
	p := plan{thoughts: 1 + r.IntN(20), stream: r.IntN(4) > 0}
	switch chance := r.IntN(1000); {
	case chance < 60:
		p.fault = clientLeaves
	case chance < 80:
		p.fault = clientPauses
	case chance < 110:
		p.fault = backendBreaks
	case chance < 112:
		p.fault = backendStalls
	}
	return p
}

// A soakBackend can be restarted on its port, and notes the tokens it has sent for each request.
type soakBackend struct {
	address string
	server  *http.Server
	sent    []atomic.Int32
}

func (b *soakBackend) start(t *testing.T) {
	ln, err := net.Listen("tcp", cmp.Or(b.address, "127.0.0.1:0"))
	if err != nil {
		t.Error(err)
		return
	}
	routes := http.NewServeMux()
	routes.Handle("/", &engine{Opened: true})
	routes.HandleFunc(chatRoute, b.chat)
	b.address, b.server = ln.Addr().String(), &http.Server{Handler: routes}
	go func(server *http.Server) { _ = server.Serve(ln) }(b.server)
}

func (b *soakBackend) chat(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	number, _ := strconv.Atoi(r.Header.Get("X-Request-Id"))
	p, word := planOf(number), strconv.Itoa(number)+" "
	const prompt = `"prompt_token_ids":[9,9,9,9,0]`
	if p.stream {
		proxytest.Events(with(content(""), prompt))(w, r)
		for range p.thoughts {
			b.sent[number].Add(1)
			proxytest.Events(content(word, ids(7)))(w, r)
		}
	}
	switch p.fault {
	case backendBreaks:
		panic(http.ErrAbortHandler)
	case backendStalls, clientLeaves:
		<-r.Context().Done()
		return
	}
	b.sent[number].Store(int32(p.thoughts + 3))
	if p.stream {
		proxytest.Events(content("</think>4", ids(1, 8, 2), stop), totals(p.thoughts+3), "[DONE]")(w, r)
		return
	}
	tokens := ids(append(slices.Repeat([]int{7}, p.thoughts), 1, 8, 2)...)
	choice := `{"choices":[{"message":{"content":"` + strings.Repeat(word, p.thoughts) + `</think>4"},` + stop + "," + tokens + `}]}`
	proxytest.Reply(200, with(choice, prompt+","+usage(p.thoughts+3)))(w, r)
}

// soakRequest makes one request, and reports whether it got all of its reply.
func soakRequest(t *testing.T, p *proxytest.Proxy, number int) (complete bool) {
	planned := planOf(number)
	body := ask("", map[bool]string{true: proxytest.Streamed, false: proxytest.Whole}[planned.stream])
	if planned.fault == clientLeaves {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
		if err != nil {
			t.Error(err)
			return false
		}
		post(conn, "HTTP/1.1\r\nX-Request-Id: "+strconv.Itoa(number), body)
		if planned.stream {
			_, _ = bufio.NewReader(conn).ReadString('\n')
		}
		_ = conn.Close()
		return false
	}
	response := p.Send(http.MethodPost, chatRoute, body, "X-Request-Id", strconv.Itoa(number))
	if planned.fault == clientPauses {
		time.Sleep(20 * time.Millisecond)
	}
	got := proxytest.ParseChat(proxytest.Read(response))
	thought := strings.Repeat(strconv.Itoa(number)+" ", planned.thoughts)
	// A restart can break any reply, or leave the proxy unable to look up what the count rests on.
	right := got.Reasoning == thought && got.Content == "4" && (got.Count == planned.thoughts || got.Estimated)
	if len(got.Faults) > 0 || !got.Error.Exists() && !right && !got.Estimated || !strings.HasPrefix(thought, got.Reasoning) {
		t.Errorf("request %d (%+v) got %s", number, planned, got.Body)
	}
	return !got.Error.Exists()
}

type footprint struct{ goroutines, descriptors, heapKiB int }

func measureFootprint() footprint {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/dev/fd")
	return footprint{runtime.NumGoroutine(), len(descriptors), int(stats.HeapAlloc >> 10)}
}

// TestSoak makes 2,000 requests, or as many as THINKWIRE_SOAK says. Only the
// longer run waits for the idle connections and workers to go.
func TestSoak(t *testing.T) {
	const clients = 64
	requests, err := strconv.Atoi(cmp.Or(os.Getenv("THINKWIRE_SOAK"), "2000"))
	if err != nil {
		t.Fatal(err)
	}
	backend := &soakBackend{sent: make([]atomic.Int32, requests)}
	backend.start(t)
	t.Cleanup(func() { _ = backend.server.Close() })
	settings := func(round int) string {
		return fmt.Sprintf("upstream: {stall_timeout: 1s, read_timeout: 3s, connect_timeout: %ds}", 5+round/2)
	}
	p := proxytest.Start(t, "http://"+backend.address, settings(0))
	complete := make([]bool, requests)
	before := measureFootprint()

	var next atomic.Int64
	var running sync.WaitGroup
	var upheaval sync.Mutex
	for range clients {
		running.Go(func() {
			for number := int(next.Add(1) - 1); number < requests && !t.Failed(); number = int(next.Add(1) - 1) {
				upheaval.Lock()
				if number%1500 == 1000 {
					_ = backend.server.Close()
					backend.start(t)
				}
				if number%400 == 399 {
					if err := p.Reload(p.Config(settings(number / 400))); err != nil {
						t.Error(err)
					}
				}
				upheaval.Unlock()
				complete[number] = soakRequest(t, p, number)
			}
		})
	}
	if running.Wait(); t.Failed() {
		return
	}
	checkSoakAccounts(t, p, backend, complete)

	if p.Client.CloseIdleConnections(); os.Getenv("THINKWIRE_SOAK") == "" {
		return
	}
	p.ForgetLogs()
	var after footprint
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		// The server starts two goroutines of its own with its first connection.
		after = measureFootprint()
		if after.goroutines <= before.goroutines+2 && after.descriptors <= before.descriptors && after.heapKiB <= before.heapKiB+1024 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("began with %+v and ended with %+v", before, after)
		}
	}
	t.Logf("began with %+v and ended with %+v", before, after)
}

// checkSoakAccounts compares the usage log with the backend, the clients and the metrics.
func checkSoakAccounts(t *testing.T, p *proxytest.Proxy, backend *soakBackend, complete []bool) {
	sums, outcomes, seen := map[string]int64{}, map[string]int{}, make([]bool, len(complete))
	for _, line := range p.UsageLines(len(complete)) {
		number, outcome := int(line.Get("request_id").Int()), line.Get("outcome").Str
		logged, sent := line.Get("completion_tokens").Int(), int64(backend.sent[number].Load())
		exact := !line.Get("estimated").Bool()
		if seen[number] || complete[number] && (outcome != "ok" || logged != sent) || exact && logged > sent {
			t.Errorf("the backend sent %d tokens, and the client got all: %v; logged %s", sent, complete[number], line.Raw)
		}
		seen[number] = true
		outcomes[outcome+map[bool]string{false: " (estimated)"}[exact]]++
		for _, kind := range []string{"prompt", "completion", "reasoning"} {
			sums[kind] += line.Get(kind + "_tokens").Int()
		}
	}
	for line := range strings.Lines(p.Do(http.MethodGet, "/thinkwire/metrics", "").Body) {
		if _, rest, found := strings.Cut(line, `,kind="`); found {
			kind, value, _ := strings.Cut(rest, `"} `)
			sums[kind] -= gjson.Parse(value).Int()
		}
	}
	if sums["prompt"] != 0 || sums["completion"] != 0 || sums["reasoning"] != 0 || outcomes["ok"] < len(complete)*3/4 {
		t.Errorf("the log and the metrics differ by %v; outcomes: %v", sums, outcomes)
	}
	t.Logf("%d requests: %v", len(complete), outcomes)
}
