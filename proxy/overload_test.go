package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// holding returns an engine that answers no chat request until release is closed.
func holding(t *testing.T) (e *proxytest.Engine, arrived, release chan struct{}) {
	arrived, release = make(chan struct{}, 1000), make(chan struct{})
	e = &proxytest.Engine{Handlers: map[string]http.HandlerFunc{chatRoute: func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- struct{}{}
		select {
		case <-release:
			rawStream("data: "+content("<think></think>4", stop)+"\n\ndata: [DONE]\n\n")(w, r)
		case <-r.Context().Done():
		}
	}}}
	return e.Start(t), arrived, release
}

func checkOverloaded(t *testing.T, got proxytest.Response, limit string) {
	t.Helper()
	if got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") != "1" || !strings.Contains(gjson.Get(got.Body, "error.message").Str, limit) {
		t.Errorf("got %d, %v and %s; want 503 with Retry-After, that names %s", got.Status, got.Header, got.Body, limit)
	}
}

func TestWhatDoesNotFitIsRefusedByTheLimitsName(t *testing.T) {
	prompt := strings.Repeat("a", 100_000)
	for limit, value := range map[string]string{"requests": "1", "memory": "1MiB"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			e, arrived, release := holding(t)
			p := proxytest.Start(t, e.URL, fmt.Sprintf("limits: {%s: %s}", limit, value))
			request, replies := ask(prompt, proxytest.Streamed), make(chan proxytest.Response)
			go func() { replies <- p.Do(http.MethodPost, chatRoute, request) }()
			proxytest.Await(t, "the first request is at the backend", arrived)

			checkOverloaded(t, p.Do(http.MethodPost, chatRoute, request), "limits."+limit)
			got := p.Do(http.MethodPost, "/v1/messages", request)
			if checkOverloaded(t, got, "limits."+limit); gjson.Get(got.Body, "type").Str != "error" {
				t.Errorf("%s is not in the shape of Messages", got.Body)
			}
			if n := metric(p, `thinkwire_overload_refusals_total{limit="`+limit+`"}`); n != 2 {
				t.Errorf("%d refusals were counted", n)
			}
			if line := p.UsageLines(2)[0]; line.Get("outcome").Str != "refused" {
				t.Errorf("the usage log has %s", line.Raw)
			}

			go func() { replies <- p.Do(http.MethodPost, chatRoute, request) }()
			time.Sleep(50 * time.Millisecond) // it is served too if it has not begun to wait
			close(release)
			for range 2 {
				if got := proxytest.Await(t, "a reply comes", replies); got.Status != http.StatusOK {
					t.Errorf("got %d %s", got.Status, got.Body)
				}
			}
		})
	}
}

func TestTheBackendsHealthAnswersUnderOverload(t *testing.T) {
	for _, limit := range []string{"requests: 1", "memory: 1MiB"} {
		e, arrived, release := holding(t)
		e.Handlers["/health"] = proxytest.Reply(http.StatusOK, "{}")
		p := proxytest.Start(t, e.URL, "limits: {"+limit+"}\nstages: {}")
		done := make(chan proxytest.Response)
		go func() {
			done <- p.Do(http.MethodPost, chatRoute, ask(strings.Repeat("a", 186_000), proxytest.Streamed))
		}() // all the room of new requests
		proxytest.Await(t, "the request is at the backend", arrived)
		for range 10 {
			if got := p.Do(http.MethodGet, "/health", ""); got.Status != http.StatusOK {
				t.Errorf("%s: got %d %s", limit, got.Status, got.Body)
				break
			}
		}
		close(release)
		proxytest.Await(t, "the reply comes", done)
	}
}

const (
	childUpstream = "THINKWIRE_TEST_UPSTREAM"
	childFiles    = 64
)

// TestProxyWithFewDescriptors is the process that startWithFewDescriptors runs. Each line of
// its input has it take all descriptors that are left, or give them back.
func TestProxyWithFewDescriptors(t *testing.T) {
	upstream := os.Getenv(childUpstream)
	if upstream == "" {
		t.Skip("this is a child process of other tests")
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: childFiles, Max: childFiles}); err != nil {
		t.Fatal(err)
	}
	p := proxytest.Start(t, upstream, "")
	fmt.Println(p.URL, strings.Contains(p.Logs(), `level=WARN msg="limits.requests does not fit`))
	var taken []int
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		if lines.Text() == "take" {
			for fd, err := syscall.Dup(0); err == nil; fd, err = syscall.Dup(0) {
				taken = append(taken, fd)
			}
			continue
		}
		for _, fd := range taken {
			_ = syscall.Close(fd)
		}
	}
}

type child struct {
	t       *testing.T
	address string
	tell    func(line string)
}

func startWithFewDescriptors(t *testing.T, upstream string) *child {
	cmd := exec.Command(os.Args[0], "-test.run=^TestProxyWithFewDescriptors$")
	cmd.Env = append(os.Environ(), childUpstream+"="+upstream)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	lines := bufio.NewScanner(out)
	lines.Scan()
	url, warned, _ := strings.Cut(lines.Text(), " ")
	if warned != "true" {
		t.Fatalf("it did not warn that limits.requests cannot fit: %s", lines.Text())
	}
	return &child{t, strings.TrimPrefix(url, "http://"), func(line string) { _, _ = fmt.Fprintln(in, line); lines.Scan() }}
}

func (c *child) dial() net.Conn {
	conn, err := net.Dial("tcp", c.address)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// exchangeOn makes a request on conn, which stays open. An empty body makes it a health check.
func exchangeOn(conn net.Conn, body string) proxytest.Response {
	line := "POST " + chatRoute
	if body == "" {
		line = "GET /thinkwire/healthz"
	}
	_ = conn.SetDeadline(time.Now().Add(proxytest.Patience))
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: h\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", line, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return proxytest.Response{Body: err.Error()}
	}
	return proxytest.Read(response)
}

func (c *child) wantOK(what string, got proxytest.Response) {
	c.t.Helper()
	if got.Status != http.StatusOK {
		c.t.Fatalf("%s: got %d %s", what, got.Status, got.Body)
	}
}

func TestIdleConnectionsMakeRoomForWork(t *testing.T) {
	t.Parallel()
	c := startWithFewDescriptors(t, new(proxytest.Engine).Start(t).URL)
	for i := range 2 * childFiles {
		if conn := c.dial(); i%2 == 0 { // the others never say a word
			c.wantOK("a health check", exchangeOn(conn, ""))
		}
	}
	c.wantOK("a request", exchangeOn(c.dial(), ask("4")))
}

func TestMoreRequestsThanDescriptors(t *testing.T) {
	t.Parallel()
	const clients, fit = 2 * childFiles, 18
	e, arrived, release := holding(t)
	c := startWithFewDescriptors(t, e.URL)
	replies := make(chan proxytest.Response, clients)
	for i := range clients {
		conn := c.dial()
		go func() { replies <- exchangeOn(conn, ask("", proxytest.Streamed)); _ = conn.Close() }()
		if i < fit {
			proxytest.Await(t, "a request that fits is at the backend", arrived)
		}
	}
	c.wantOK("a health check", exchangeOn(c.dial(), ""))
	for range clients - fit {
		checkOverloaded(t, proxytest.Await(t, "a refusal comes", replies), "open files")
	}
	close(release)
	for range fit {
		c.wantOK("a request that was admitted", proxytest.Await(t, "a reply comes", replies))
	}
	c.wantOK("a later request", exchangeOn(c.dial(), ask("", proxytest.Streamed)))
}

func TestASpellWithoutDescriptors(t *testing.T) {
	t.Parallel()
	c := startWithFewDescriptors(t, new(proxytest.Engine).Start(t).URL)
	conn := c.dial()
	c.wantOK("a health check", exchangeOn(conn, ""))
	c.tell("take")
	checkOverloaded(t, exchangeOn(conn, ask("4")), "open files")
	c.tell("take")
	waiting := c.dial()
	time.Sleep(100 * time.Millisecond) // for accept to fail
	c.tell("give back")
	c.wantOK("a request after the spell", exchangeOn(waiting, ask("4")))
}
