package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"thinkwire/proxytest"
	"thinkwire/stages/all"
)

func builtIn(out, err io.Writer) program {
	return program{version: "dev", specs: all.Specs(), out: out, err: err}
}

func command(args ...string) (status int, out, said string) {
	var stdout, stderr bytes.Buffer
	status = run(context.Background(), args, builtIn(&stdout, &stderr))
	return status, stdout.String(), stderr.String()
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommands(t *testing.T) {
	bad := write(t, filepath.Join(t.TempDir(), "bad.yaml"), "\nlisen: :1")
	for _, tc := range []struct {
		args   string
		status int
		says   string
	}{
		{"version", 0, "thinkwire dev\n"},
		{"--help", 0, "--upstream"},
		{"formats", 0, `<|channel>thought\n`},
		{"check --config ../proxy.yaml", 0, "5. usage_injection    {always: false}\n"},
		{"check --config " + bad, 1, `bad.yaml:2: unknown key "lisen"; did you mean "listen"?`},
		{"check --upstream http://127.0.0.1:8080", 1, "the proxy's own address"},
		{"--config /nonexistent.yaml", 1, "/nonexistent.yaml"},
		{"", 1, "pass --upstream"},
		{"--upstream http://127.0.0.1:1 --upstream=http://127.0.0.1:2", 1, "--upstream is given more than once"},
		{"check -c a.yaml --config b.yaml", 1, "--config is given more than once"},
		{"serve --log-level warn --log-level info", 1, "--log-level is given more than once"},
		{"probe --model a --model b", 1, "pass --upstream"},
		{"--upstrem x", 1, "--upstream"},
	} {
		if status, out, said := command(strings.Fields(tc.args)...); status != tc.status || !strings.Contains(out+said, tc.says) {
			t.Errorf("%q: status %d, %s%s", tc.args, status, out, said)
		}
	}
}

func TestCheckWarnsOfAUsageLogThatHasNoPlace(t *testing.T) {
	dir := t.TempDir()
	path, fresh := filepath.Join(dir, "proxy.yaml"), filepath.Join(dir, "usage.jsonl")
	for log, want := range map[string]string{
		"-":   "",
		fresh: "",
		path:  "",
		dir:   "is a folder",
		filepath.Join(dir, "absent", "usage.jsonl"): "there is no folder " + filepath.Join(dir, "absent") + ";",
		filepath.Join(path, "usage.jsonl"):          "not a directory",
	} {
		status, _, said := command("check", "--upstream", "http://127.0.0.1:1", "--config", write(t, path, "usage_log: '"+log+"'"))
		if status != 0 || (said == "") != (want == "") || !strings.Contains(said, want) {
			t.Errorf("%s: status %d and %q, want %q", log, status, said, want)
		}
	}
	if _, err := os.Stat(fresh); err == nil {
		t.Error("the check created the log")
	}
}

func TestAConfigThatSeemsToHideGetsAWarning(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "proxy.yaml"), "stages: {include_reasoning: false}")
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for _, name := range []string{"check", "serve"} {
		var said proxytest.Buffer
		args := []string{name, "--config", path, "--listen", "127.0.0.1:0", "--upstream", new(proxytest.Engine).Start(t).URL}
		if status := run(ended, args, builtIn(io.Discard, &said)); status != 0 || !strings.Contains(said.String(), "reasoning is shown") {
			t.Errorf("%s: status %d, %s", name, status, said.String())
		}
	}
}

func TestProbePinsNoFormatThatOnlyANameSuggests(t *testing.T) {
	url := (&proxytest.Engine{Dialect: "openai", Root: "deepseek-r1"}).Start(t).URL
	if _, out, _ := command("probe", "--upstream", url); !strings.Contains(out, "(from: name)") || strings.Contains(out, "models:") {
		t.Errorf("got %s", out)
	}
	status, _, said := command("probe", "--upstream", url, "--model", "nope")
	if status == 0 || !strings.Contains(said, `model "nope" is not served; the backend lists ["m"]`) {
		t.Errorf("status %d, %s", status, said)
	}
}

func TestProbe(t *testing.T) {
	for _, tc := range []struct {
		engine       *proxytest.Engine
		says         string
		exactAfter   bool
		exactAtFirst bool
	}{
		{&proxytest.Engine{Opened: true, Root: "deepseek-r1"}, "deepseek_r1 (from: template)\n#   start state:     inside", true, true},
		{&proxytest.Engine{Dialect: "llamacpp"}, "whole counts:    exact", true, true},
		{&proxytest.Engine{Dialect: "openai"}, "to spare the wait, set reasoning_split.format and reasoning_split.start", false, false},
	} {
		url := tc.engine.Start(t).URL
		status, out, said := command("probe", "--upstream", url)
		if status != 0 || !strings.Contains(out, tc.says) {
			t.Errorf("status %d, %s%s", status, out, said)
		}
		for config, exact := range map[string]bool{out: tc.exactAfter, "upstream: {url: '" + url + "'}": tc.exactAtFirst} {
			path := write(t, filepath.Join(t.TempDir(), "probed.yaml"), config)
			if status, out, said := command("probe", "--config", path); (status == 0) != exact || !strings.Contains(out, "# dialect") {
				t.Errorf("with %s: status %d, %s%s", config, status, out, said)
			}
		}
		for _, sent := range tc.engine.Requests("/v1/chat") {
			if sent.Body.Get("max_tokens").Int() != 1 || !sent.Body.Get("tools").Exists() {
				t.Errorf("the probe generated more than the trial of the tool parser: %s", sent.Body.Raw)
			}
		}
	}
}

func TestProbeSaysWhoParsesCalls(t *testing.T) {
	for want, engine := range map[string]*proxytest.Engine{
		"qwen3_coder, parsed by the proxy, as": {RefusesTools: true, CallFormat: "qwen3_coder"},
		"hermes, parsed by the backend":        {ToolParser: true, CallFormat: "hermes"},
		"stages.tool_calls.format":             {RefusesTools: true},
	} {
		if _, out, _ := command("probe", "--upstream", engine.Start(t).URL); !strings.Contains(out, want) {
			t.Errorf("want %q in\n%s", want, out)
		}
	}
}

// serving runs the command until the test ends, and returns the URLs that it announces.
func serving(t *testing.T, urls int, args ...string) []string {
	ctx, cancel := context.WithCancel(context.Background())
	var said proxytest.Buffer
	var running sync.WaitGroup
	running.Go(func() {
		if status := run(ctx, args, builtIn(io.Discard, &said)); status != 0 {
			t.Errorf("status %d: %s", status, said.String())
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
	proxytest.Eventually(t, "it has found the backend", func() bool { return strings.Contains(said.String(), `dialect="vllm 0.35.0"`) })
	var found []string
	for _, match := range regexp.MustCompile(` url=(\S+)`).FindAllStringSubmatch(said.String(), -1) {
		found = append(found, match[1])
	}
	if len(found) != urls {
		t.Fatalf("it said %s", said.String())
	}
	return found
}

func fetch(t *testing.T, client *http.Client, url, body string) proxytest.Response {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return proxytest.Read(response)
}

func TestReloadOnChangeAndOnHangUp(t *testing.T) {
	dir := t.TempDir()
	usage := filepath.Join(dir, "usage.jsonl")
	base := "listen: 127.0.0.1:0\nadmin_listen: 127.0.0.1:0\nusage_log: " + usage + "\nupstream: {url: '" + new(proxytest.Engine).Start(t).URL + "'}\n"
	path := write(t, filepath.Join(dir, "proxy.yaml"), base)
	urls := serving(t, 2, "--config", path)
	reasoning := func() string {
		return proxytest.ParseChat(fetch(t, http.DefaultClient, urls[1]+"/v1/chat/completions", proxytest.Ask("<think>|a"))).Reasoning
	}
	if reasoning() != "a" || fetch(t, http.DefaultClient, urls[1]+"/thinkwire/healthz", "").Status != 404 {
		t.Error("not serving as configured")
	}

	write(t, path, base+"stages: {token_count: }")
	proxytest.Eventually(t, "the file is reloaded", func() bool { return reasoning() == "" })

	write(t, path, "nonsense")
	if err := os.Remove(usage); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGHUP)
	proxytest.Eventually(t, "the log is reopened", func() bool { _, err := os.Stat(usage); return err == nil })
	if metrics := fetch(t, http.DefaultClient, urls[0]+"/metrics", "").Body; !strings.Contains(metrics, "thinkwire_config_reload_ok 0") || reasoning() != "" {
		t.Errorf("a bad file changed something:\n%s", metrics)
	}
}

func TestTLSOnBothSidesOverIPv6(t *testing.T) {
	listen := "[::1]:0"
	if ln, err := net.Listen("tcp", listen); err != nil {
		t.Log("no IPv6 here")
		listen = "127.0.0.1:0"
	} else {
		_ = ln.Close()
	}
	aborted := make(chan struct{})
	engine := &proxytest.Engine{Handlers: map[string]http.HandlerFunc{"/silent": func(w http.ResponseWriter, r *http.Request) {
		proxytest.Write(w, "x")
		<-r.Context().Done()
		close(aborted)
	}}}
	backend := httptest.NewTLSServer(engine)
	t.Cleanup(backend.Close)

	dir := t.TempDir()
	key, _ := x509.MarshalPKCS8PrivateKey(backend.TLS.Certificates[0].PrivateKey)
	certFile := write(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw})))
	keyFile := write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	path := write(t, filepath.Join(dir, "proxy.yaml"), "tls: {cert_file: "+certFile+", key_file: "+keyFile+"}\nupstream: {ca_file: "+certFile+"}")
	url := serving(t, 1, "--config", path, "--listen", listen, "--upstream", backend.URL)[0]

	roots := x509.NewCertPool()
	roots.AddCert(backend.Certificate())
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	if got := proxytest.ParseChat(fetch(t, client, url+"/v1/chat/completions", proxytest.Ask("<think>|a|</think>|4", proxytest.Streamed))); got.Count != 1 || got.Content != "4" {
		t.Errorf("got %s", got.Body)
	}
	response, err := client.Get(url + "/silent")
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	proxytest.Await(t, "the backend is stopped", aborted)
}
