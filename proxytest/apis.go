package proxytest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The routes of the APIs whose replies are lists of blocks.
const (
	Responses = "/v1/responses"
	Messages  = "/v1/messages"
)

// WithAPIs adds the route [Responses], on which the engine has
// the quirks of its dialect. A request with tools gets a call after its text.
func (e *Engine) WithAPIs() *Engine {
	e.Handlers = map[string]http.HandlerFunc{Responses: e.serveAPI(e.createResponse)}
	return e
}

// An apiReply is either whole or a stream of events.
type apiReply struct {
	status int // of a whole reply; 200 by default
	whole  object
	events []object
}

func (e *Engine) serveAPI(answer func(r *http.Request, body gjson.Result) apiReply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		reply := answer(r, gjson.ParseBytes(content))
		escape := e.Escape
		e.mu.Unlock()

		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(escape)
		if reply.whole != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(cmp.Or(reply.status, http.StatusOK))
			_ = encoder.Encode(reply.whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range reply.events {
			_, _ = io.WriteString(w, "event: "+event["type"].(string)+"\ndata: ")
			_ = encoder.Encode(event)
			Write(w, "\n")
		}
	}
}

// A played is one generation, ready to be put into a response.
type played struct {
	reasoning, answer []string // the deltas
	echo              string   // that llama.cpp puts before the whole answer
	calls, truncated  bool
	prompt, ids       []int
	raw               string
}

const callArguments = `{"city":"Paris"}`

// play generates as for the chat request that a server makes of request.
func (e *Engine) play(request, last gjson.Result, limit int64, thinkingOff bool) played {
	chat := object{
		"messages": []object{{"role": "user", "content": textOf(last)}}, "max_tokens": limit,
		"chat_template_kwargs": request.Get("chat_template_kwargs").Value(), "skip_special_tokens": request.Get("skip_special_tokens").Value(),
	}
	if thinkingOff {
		chat["reasoning_effort"] = "none"
	}
	encoded, _ := json.Marshal(chat)
	asChat := gjson.ParseBytes(encoded)

	steps, prompt := e.generate(asChat, 0), e.render(asChat)
	all := merge(steps)
	p := played{prompt: e.tokenize(prompt), raw: all.content, truncated: all.finish == "length"}
	p.calls = request.Get("tools").Exists() && !p.truncated
	if p.calls {
		all.tokens = slices.Insert(all.tokens, len(all.tokens)-1, "<tool_call>", callArguments, "</tool_call>")
		p.raw += "<tool_call>" + callArguments + "</tool_call>"
	}
	for _, token := range all.tokens {
		p.ids = append(p.ids, e.id(token))
	}
	if e.Parser && request.Get("reasoning_format").Str != "none" {
		e.parse(asChat, steps)
	} else if at := strings.Index(prompt, e.markers()[0]); at >= 0 && e.dialect() == "llamacpp" {
		p.echo = prompt[at:]
	}
	for _, s := range steps {
		if s.reasoning != "" {
			p.reasoning = append(p.reasoning, s.reasoning)
		}
		if s.content != "" {
			p.answer = append(p.answer, s.content)
		}
	}
	return p
}

// NamedEvents returns a handler that streams each piece of data as an event of its type.
func NamedEvents(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, d := range data {
			Write(w, Named(d))
		}
	}
}

// Named returns data as an event of its type.
func Named(data string) string {
	if kind := gjson.Get(data, "type").Str; kind != "" {
		return "event: " + kind + "\ndata: " + data + "\n\n"
	}
	return "data: " + data + "\n\n"
}
