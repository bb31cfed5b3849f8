package bench

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// proxyVariable makes the test binary stand in for thinkwire.
const proxyVariable = "BENCH_TEST_PROXY"

// actAsProxy never returns. It relies on the demo's one token to an event.
func actAsProxy(behaviour string, args []string) {
	flags := flag.NewFlagSet("proxy", flag.ExitOnError)
	upstream, listen := flags.String("upstream", "", ""), flags.String("listen", "", "")
	if err := flags.Parse(args); err != nil || behaviour == "crash" {
		log.Fatal("bad configuration")
	}
	log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/thinkwire/healthz" {
			return
		}
		body, err := forward(r, *upstream)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		if behaviour == "split" {
			body = split(body)
		}
		_, _ = io.WriteString(w, body)
	})))
}

func forward(r *http.Request, upstream string) (string, error) {
	req, err := http.NewRequest(r.Method, upstream+r.URL.Path, r.Body)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func split(stream string) string {
	head, rest, _ := strings.Cut(stream, "<think>")
	thought, answer, found := strings.Cut(rest, "</think>")
	if !found {
		return stream
	}
	usage := fmt.Sprintf(`"usage":{"completion_tokens_details":{"reasoning_tokens":%d},`, strings.Count(thought, "data:")-1)
	events := strings.Split(thought, "data:")
	lastWord := &events[len(events)-3] // before the padding and the closer
	*lastWord = strings.Replace(*lastWord, `:\n"`, `:"`, 1)
	thought = strings.NewReplacer(`"content":"\n"`, `"reasoning":""`, `"content":`, `"reasoning":`).Replace(strings.Join(events, "data:"))
	answer = strings.NewReplacer(`"content":"\n\n"`, `"content":""`, `"usage":{`, usage).Replace(answer)
	return head + thought + answer
}

func TestDemo(t *testing.T) {
	tests := []struct {
		behaviour string
		status    int
		want      string
	}{
		{"split", exitOK, `(?s)Before.*content +"<think>.*After.*reasoning +"\w.*"reasoning_tokens":9.* split\), 0 wrong`},
		{"pass", exitFailed, `the reply from thinkwire is not right: wrong_text`},
		{"crash", exitFailed, `(?s)ended before it was ready.*bad configuration`},
	}
	for _, tt := range tests {
		t.Run(tt.behaviour, func(t *testing.T) {
			t.Setenv(proxyVariable, tt.behaviour)
			output := invoke(t.Context(), t, tt.status, "demo", "--proxy", os.Args[0], "--duration=300ms")
			if !regexp.MustCompile(tt.want).MatchString(output) {
				t.Errorf("got\n%s\nwant %s", output, tt.want)
			}
		})
	}
	wantAll(t, invoke(t.Context(), t, exitFailed, "demo", "--proxy", filepath.Join(t.TempDir(), "absent")), "cannot start the proxy")
}
