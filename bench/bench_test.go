package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"thinkwire/bench/internal/mock"
)

func TestMain(m *testing.M) {
	if behaviour := os.Getenv(proxyVariable); behaviour != "" {
		actAsProxy(behaviour, os.Args[1:])
	}
	goleak.VerifyTestMain(m)
}

// invoke runs a command line, and returns what it wrote to either stream.
func invoke(ctx context.Context, t *testing.T, wantStatus int, args ...string) string {
	t.Helper()
	var output strings.Builder
	if status := Main(ctx, "1.2.3", args, &output, &output); status != wantStatus {
		t.Fatalf("%q: the status is %d, want %d; the output is\n%s", args, status, wantStatus, &output)
	}
	return output.String()
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%s", part, text)
		}
	}
}

// startMock runs the mock command until the test ends, and returns its URL.
func startMock(t *testing.T) string {
	t.Helper()
	output, stdout := io.Pipe()
	status := make(chan int)
	go func() {
		status <- Main(t.Context(), "", []string{"mock", "--listen=127.0.0.1:0", "--pace=0s", "--reasoning-tokens=4", "--answer-tokens=2"}, stdout, stdout)
	}()
	t.Cleanup(func() {
		if got := <-status; got != exitOK {
			t.Errorf("the mock ended with status %d", got)
		}
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	url, found := strings.CutPrefix(strings.TrimSpace(line), "mock listening on ")
	if err != nil || !found {
		t.Fatalf("the mock said %q, %v", line, err)
	}
	return url
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRun(t *testing.T) {
	results, page := filepath.Join(t.TempDir(), "r.json"), filepath.Join(t.TempDir(), "r.html")
	output := invoke(t.Context(), t, exitOK, "run", "--url", startMock(t), "--requests=7", "--key=s3cret", "--json", results, "--html", page)
	wantAll(t, output, "p99", "Time to first answer token", "7 right (7 raw), 0 wrong or failed")
	wantAll(t, read(t, page), "<svg", "Every reply passed")
	got := gjson.Get(read(t, results), `[format,version,targets.0.model,targets.0.overall.tokens,targets.0.rounds.0.total.count]`)
	if want := `[1,"1.2.3","mock-reasoner",70,7]`; got.Raw != want {
		t.Errorf("got %s, want %s", got.Raw, want)
	}
	if strings.Contains(output+read(t, page)+read(t, results), "s3cret") {
		t.Error("a report holds the key")
	}
}

func TestAReportOnStandardOutputHasItAlone(t *testing.T) {
	url := startMock(t)
	t.Chdir(t.TempDir())
	for flag, isWhole := range map[string]func(string) bool{
		"--json": func(s string) bool { return gjson.Valid(s) && gjson.Get(s, "targets.0.overall.right").Int() == 7 },
		"--html": func(s string) bool { return strings.HasPrefix(s, "<!") && strings.HasSuffix(s, "</html>\n") },
	} {
		var stdout, stderr strings.Builder
		status := Main(t.Context(), "", []string{"run", "--url", url, "--requests=7", flag, "-"}, &stdout, &stderr)
		if status != exitOK || !isWhole(stdout.String()) {
			t.Errorf("%s: the status is %d and the output is\n%s", flag, status, &stdout)
		}
		wantAll(t, stderr.String(), "7 right")
	}
	wantNoFiles(t)
}

func TestTwoReportsCannotShareAFile(t *testing.T) {
	url, old := startMock(t), write(t, "old")
	t.Chdir(t.TempDir())
	for _, paths := range [][2]string{{"r", "r"}, {"r", "./r"}, {old, old}} {
		output := invoke(t.Context(), t, exitFailed, "run", "--url", url, "--requests=1", "--json", paths[0], "--html", paths[1])
		wantAll(t, output, "--json and --html name the same file")
	}
	wantNoFiles(t)
	if got := read(t, old); got != "old" {
		t.Errorf("the file that was there now holds %q", got)
	}
}

func wantNoFiles(t *testing.T) {
	t.Helper()
	if files, err := os.ReadDir("."); err != nil || len(files) > 0 {
		t.Errorf("the working directory holds %v, %v", files, err)
	}
}

func TestFlagsReachTheServer(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"), " ", string(body))
		http.Error(w, "no such model", http.StatusNotFound)
	}))
	defer server.Close()
	output := invoke(t.Context(), t, exitFailed, "run", "--url", server.URL+"/v1", "--requests=1", "--rate=5", "--model=m", "--key=k",
		"--no-stream", "--max-tokens=9", `--extra={"temperature": 0}`, "--prompts", write(t, `{"prompt":"hi"}`))
	wantAll(t, output, "1 wrong or failed (1 http_404)", "no such model")
	const want = `/v1/chat/completions Bearer k {"model":"m","messages":[{"role":"user","content":"hi"}],"max_tokens":9,"stream":false,"temperature":0}`
	if got := <-requests; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAKeyThatTheServerQuotesStaysOutOfReports(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	results := filepath.Join(t.TempDir(), "r.json")
	listing := invoke(t.Context(), t, exitFailed, "run", "--url", server.URL, "--key=s3cret")
	loading := invoke(t.Context(), t, exitFailed, "run", "--url", server.URL, "--key=s3cret", "--model=m", "--requests=1", "--json", results)
	for _, report := range []string{listing, loading, read(t, results)} {
		wantAll(t, report, "refused Bearer [key]")
	}
}

func TestCompare(t *testing.T) {
	url := startMock(t)
	hop := "hop=" + url
	if runtime.GOOS == "linux" {
		hop += fmt.Sprint(",pid=", os.Getpid())
	}
	output := invoke(t.Context(), t, exitFailed, "compare", "direct="+url, hop, "lazy="+url+",expect=split", "--baseline=hop", "--rounds=2", "--requests=3")
	wantAll(t, output, "added to direct", "ratio to hop", "Delay per token", "hop: 6 right", "lazy: 0 right, 6 wrong or failed (6 wrong_text)")
	if runtime.GOOS == "linux" {
		wantAll(t, output, "CPU per event", "Memory per open stream")
	}
}

// The server serves the first step's one request, and is then out of order.
func TestSweep(t *testing.T) {
	backend, err := mock.New(mock.Options{AnswerTokens: 2})
	if err != nil {
		t.Fatal(err)
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 2 { // after the list of models
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	results := filepath.Join(t.TempDir(), "r.json")
	output := invoke(t.Context(), t, exitFailed, "sweep", "<b>="+server.URL, "--concurrency=1", "--requests=1", "--factor=3", "--max-first-token=1h", "--json", results)
	wantAll(t, output, "first token within 1h", "<b>: the knee is at 1 at once", "<b>, 3 at once: http_503")
	if got := gjson.Get(read(t, results), "sweep.[steps.#.targets.0.overall.failed,knees.0.level]|@ugly").Raw; got != "[[0,3],1]" {
		t.Errorf("the failures and the knee are %s", got)
	}
	page := invoke(t.Context(), t, exitOK, "report", results, "--html=-")
	wantAll(t, page, `<polyline points="0.0,0.0 350.0,180.0 "`, `class="knee"`, "&lt;b&gt;: the knee", "background: #0072b2")
}

func TestAReportOfTheFirstReleaseOpens(t *testing.T) {
	const stored = "internal/compare/testdata/v1.json"
	wantAll(t, invoke(t.Context(), t, exitOK, "report", stored, "--html=-"), "<svg", "Wrong or failed replies: 9", "CPU per event", "Delay per token, p99")
	if output := invoke(t.Context(), t, exitOK, "report", stored, "--measures=cpu_per_event"); !strings.Contains(output, "CPU per event") || strings.Contains(output, "Delay") {
		t.Errorf("got\n%s\nwant only CPU per event", output)
	}
	copied := write(t, read(t, stored))
	wantAll(t, invoke(t.Context(), t, exitFailed, "report", copied, "--html", copied), "would overwrite")
}

func TestRepliesWithoutAnAnswerAreNamed(t *testing.T) {
	output := invoke(t.Context(), t, exitOK, "run", "--url", startMock(t), "--requests=3", "--max-tokens=4")
	wantAll(t, output, "3 without an answer", "warning: 3 of the 3 right replies ended before any answer")
}

func TestInterruptStillReports(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		interrupt()
		<-r.Context().Done()
	}))
	defer server.Close()
	results, page := filepath.Join(t.TempDir(), "r.json"), filepath.Join(t.TempDir(), "r.html")
	output := invoke(ctx, t, exitInterrupted, "compare", "a="+server.URL, "b="+server.URL, "--model=m", "--duration=1h", "--json", results, "--html", page)
	wantAll(t, output, "Interrupted")
	wantAll(t, read(t, page), "Interrupted")
	wantAll(t, read(t, results), `"interrupted": true`)
}

func TestRefusals(t *testing.T) {
	url := startMock(t)
	run, prompts := "run --url "+url+" ", write(t, `{"prompt":"a"}`)
	tests := []struct {
		args   string
		status int
		want   string
	}{
		{"--version", exitOK, "1.2.3"},
		{"run --help", exitOK, "--concurrency"},
		{"run", exitUsage, "--url"},
		{run + "--expect nice", exitUsage, `unknown form "nice"`},
		{run + "--prompts f --prompt-bytes 1", exitUsage, "can't be used together"},
		{"run --url 127.0.0.1", exitFailed, "is not a URL"},
		{"run --url " + strings.Replace(url, "//", "//u:p@", 1), exitFailed, "use --key"},
		{"run --url " + url + "/nowhere", exitFailed, "cannot list the models"},
		{run + "--concurrency 0", exitFailed, "--concurrency"},
		{run + "--requests 0", exitFailed, "--requests"},
		{run + "--rate NaN", exitFailed, "--rate"},
		{run + "--rate 1 --ramp 1s", exitFailed, "--ramp"},
		{run + "--prompt-bytes 100000001", exitFailed, "must be at most"},
		{run + "--no-stream --max-token-gap 1s", exitFailed, "needs streams"},
		{run + "--prompts " + prompts + " --json " + prompts, exitFailed, "would overwrite the prompts"},
		{run + "--timeout 0s", exitFailed, "--timeout"},
		{run + "--extra [1]", exitFailed, "must be a JSON object"},
		{run + `--extra {"stream":false}`, exitFailed, `cannot set "stream"`},
		{run + `--extra {"n":0}`, exitFailed, "n must be from 1"},
		{run + "--prompts " + write(t, "\n{"), exitFailed, "prompts.jsonl:2: invalid JSON"},
		{run + "--duration 1h --json " + t.TempDir(), exitFailed, "is a directory"},
		{run + "--json - --html -", exitFailed, "cannot both go to standard output"},
		{"compare a=" + url + " a=" + url, exitFailed, `two targets are named "a"`},
		{"compare a=" + url + " --baseline b", exitFailed, "not the name of a target"},
		{"compare a=" + url + " --rounds 0", exitFailed, "--rounds"},
		{run + "--api soap", exitUsage, `unknown API "soap"`},
		{run + "--turns 2 --prompts " + write(t, `{"prompt":"a"}`), exitFailed, "cannot be made from --prompts"},
		{run + "--max-token-gap=-1s", exitFailed, "must not be negative"},
		{"sweep a=" + url + " --factor 1", exitFailed, "--factor"},
		{"report " + write(t, `{"format":1}`), exitFailed, "not a JSON report"},
		{"report " + write(t, `{"format":1,"sweep":{"steps":[null]}}`), exitFailed, "not a JSON report"},
		{"report " + write(t, `{"format":2}`), exitFailed, "has format 2"},
		{"report f --measures speed", exitUsage, "cpu_per_event"},
		{"mock --answer-tokens=-1", exitFailed, "from 0 to"},
	}
	for _, tt := range tests {
		wantAll(t, invoke(t.Context(), t, tt.status, strings.Fields(tt.args)...), tt.want)
	}
}
