// Package proxytest runs the proxy over real sockets, in front of a scripted
// backend. It serves thinkwire's own tests, and those of a stage in another module.
//
// A test starts an [Engine], puts a proxy in front of it with [Start], and makes
// requests with [Proxy.Chat] or [Proxy.Blocks]. examples/mask_digits has such a test.
package proxytest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// An Engine imitates an inference server. The zero value is a current vLLM with
// no parser, whose model is called "m" and writes <think> itself. Set the fields
// before Start, or inside Set.
type Engine struct {
	Dialect string // vllm by default; or sglang, llamacpp, ollama, dynamo, openai
	Version string // of vLLM, or of an SGLang before 1.0
	Root    string // the model behind the name
	Key     string // that look-ups need
	Lenient bool   // it ignores fields that it does not know, even as Dynamo or OpenAI

	Opened     bool     // the prompt ends with the opener, unless thinking is off
	Markers    []string // the single tokens, opener and closer first; <think> and </think> by default
	Special    []string // tokens that are left out of the text unless asked for
	Vocabulary []string // tokens that take the first ids
	Spells     bool     // in a plain text, /tokenize reads even a marker byte by byte, as Mistral's tokenizer does
	Parser     bool     // it splits at the markers itself

	// Template returns the prompt for a chat request. The default obeys Opened,
	// and leaves the messages out to keep ids few.
	Template func(request gjson.Result) string

	// ToolParser makes tool_calls of <tool_call>{"name":…,"arguments":…}</tool_call>,
	// if a chat request has tools and its tool_choice is not "none".
	ToolParser bool
	// RefusesTools answers 400 to tools that the model may call, as a vLLM without a tool parser does.
	RefusesTools bool
	// CallFormat names the format in which the default template writes earlier calls, if it does.
	CallFormat string
	// Stores keeps the responses of [Engine.WithAPIs], to be fetched, cancelled and continued.
	Stores bool

	// Script returns the tokens of a choice, less the end token. By default they
	// are the last message cut at each "|", with "||" between choices.
	Script func(request gjson.Result, choice int) []string
	Steps  []int // tokens in each chunk, as a cycle; 1 by default
	Escape bool  // write < and > as JSON escapes, as Go servers do

	// Handlers take the place of the routes at those paths.
	Handlers map[string]http.HandlerFunc

	URL string // set by Start

	mu       sync.Mutex
	ids      map[string]int
	pieces   []string
	requests []Seen

	stored        map[string]*storedResponse
	responseCount int
}

// Seen is a request that the engine received.
type Seen struct {
	Method, Target string
	Header         http.Header
	Body           gjson.Result
}

// Start serves until the test ends.
func (e *Engine) Start(t testing.TB) *Engine {
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	e.URL = server.URL
	return e
}

// Set changes a running engine.
func (e *Engine) Set(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

// Requests returns what has come to paths with that prefix.
func (e *Engine) Requests(prefix string) []Seen {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.requests), func(s Seen) bool { return !strings.HasPrefix(s.Target, prefix) })
}

// LastChat returns the body of the latest chat request.
func (e *Engine) LastChat() gjson.Result {
	requests := e.Requests("/v1/chat/completions")
	return requests[len(requests)-1].Body
}

func (e *Engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(content)
	r.Body = io.NopCloser(strings.NewReader(body.Raw))

	e.mu.Lock()
	e.requests = append(e.requests, Seen{r.Method, r.RequestURI, r.Header, body})
	handler := e.Handlers[r.URL.Path]
	var reply any
	var events []any
	switch {
	case handler != nil:
	case strings.HasPrefix(r.URL.Path, Responses+"/"):
		handler = e.serveAPI(e.storedRoute)
	case r.URL.Path == "/v1/chat/completions" && e.RefusesTools && offersTools(body):
		handler = Reply(http.StatusBadRequest, `{"error":{"message":"this tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set","code":400}}`)
	case r.URL.Path == "/v1/chat/completions":
		reply, events = e.chat(body)
	case e.Key != "" && r.Header.Get("Authorization") != "Bearer "+e.Key:
		reply = http.StatusUnauthorized
	default:
		reply = e.lookUp(r.URL.Path, body)
	}
	escape := e.Escape
	e.mu.Unlock()

	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(escape)
	switch status, failed := reply.(int); {
	case handler != nil:
		handler(w, r)
	case failed:
		http.Error(w, `{"error":"`+http.StatusText(status)+`"}`, status)
	case events == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = encoder.Encode(reply)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = io.WriteString(w, "data: ")
			_ = encoder.Encode(event)
			Write(w, "\n")
		}
		Write(w, "data: [DONE]\n\n")
	}
}

// Write sends text at once.
func Write(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// Events returns a handler that streams one event for each piece of data.
func Events(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, d := range data {
			Write(w, "data: "+d+"\n\n")
		}
	}
}

// Reply returns a handler that answers with JSON.
func Reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// OnChat returns Handlers with h on the chat route.
func OnChat(h http.HandlerFunc) map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"/v1/chat/completions": h}
}
