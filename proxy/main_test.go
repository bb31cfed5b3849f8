package proxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"thinkwire/proxytest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		// fasthttp's clock runs for the life of the process, and its pools of
		// workers notice a shutdown only after a sleep.
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	)
}

const (
	chatRoute = "/v1/chat/completions"
	hide      = `"include_reasoning":false`
	tools     = `"tools":[{"type":"function","function":{"name":"f"}}]`
	enforce   = "stages: {reasoning_split: , token_count: , usage_injection: , include_reasoning: {default: false, enforce: true}}"
)

var (
	ask   = proxytest.Ask
	forms = []string{proxytest.Streamed, proxytest.Whole, proxytest.Unstreamed}
)

// core returns settings with the core stages, and those options for reasoning_split.
func core(split string) string {
	return "stages: {reasoning_split: {" + split + "}, token_count: , usage_injection: , include_reasoning: }\n"
}

// serve starts the engine and a proxy in front of it.
func serve(t testing.TB, e *proxytest.Engine, settings string) *proxytest.Proxy {
	t.Helper()
	return proxytest.Start(t, e.Start(t).URL, settings)
}

// script has the engine generate the tokens between bars. A broken bar stands for a bar within one.
func script(tokens string) func(gjson.Result, int) []string {
	list := strings.Split(tokens, "|")
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], "¦", "|")
	}
	return func(gjson.Result, int) []string { return list }
}

func rawStream(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		proxytest.Write(w, text)
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// delta returns a chunk with those members in its delta, and any more in its choice.
func delta(members string, more ...string) string {
	return fmt.Sprintf(`{"id":"c","object":"chat.completion.chunk","choices":[{%s}]}`,
		strings.Join(append([]string{`"index":0,"delta":{` + members + `}`}, more...), ","))
}

func content(text string, more ...string) string { return delta(`"content":`+quote(text), more...) }

func ids(list ...int) string {
	return `"token_ids":` + strings.Join(strings.Fields(fmt.Sprint(list)), ",")
}

// with adds members to the top level of an event.
func with(event, members string) string { return event[:len(event)-1] + "," + members + "}" }

func usage(completion int, more ...string) string {
	counts := fmt.Sprintf(`"prompt_tokens":5,"completion_tokens":%d,"total_tokens":%d`, completion, 5+completion)
	return `"usage":{` + strings.Join(append([]string{counts}, more...), ",") + "}"
}

func totals(completion int, more ...string) string {
	return with(`{"id":"c","choices":[]}`, usage(completion, more...))
}

const stop = `"finish_reason":"stop"`

// A want is the result that a client should get. A count of -1 stands for any
// that is marked as an estimate.
type want struct {
	reasoning, content string
	count              int
}

func (w want) check(t testing.TB, got proxytest.Chat) {
	t.Helper()
	count := got.Count
	if got.Estimated {
		count = -1
	}
	if got.Reasoning != w.reasoning || got.Content != w.content || count != w.count || got.Count < 0 {
		t.Errorf("got %q, %q and %d tokens (estimated: %v); want %q, %q and %d\n%s",
			got.Reasoning, got.Content, got.Count, got.Estimated, w.reasoning, w.content, w.count, got.Body)
	}
}
