package proxytest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A step is what one chunk holds of one choice.
type step struct {
	tokens             []string
	reasoning, content string
	calls              []callPiece
	total              int
	finish, stop       string
}

func (e *Engine) script(request gjson.Result, choice int) []string {
	if e.Script != nil {
		return e.Script(request, choice)
	}
	choices := strings.Split(textOf(request.Get("messages.@reverse.0.content")), "||")
	return strings.Split(choices[choice%len(choices)], "|")
}

// textOf returns the text of a message's content, which may be a list of parts.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for part := range content.Values() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}

// generate plays a choice as vLLM's detokenizer would: text waits for whole
// characters and for possible stop strings, and the end token has none.
func (e *Engine) generate(request gjson.Result, choice int) []step {
	tokens := append(slices.Clone(e.script(request, choice)), eos)
	limit := int(max(request.Get("max_tokens").Int(), request.Get("max_completion_tokens").Int()))
	stops, lag := request.Get("stop").Array(), 0
	for _, stop := range stops {
		if e.dialect() == "vllm" {
			lag = max(lag, utf8.RuneCountInString(stop.Str)-1)
		}
	}
	var steps []step
	var text string
	for sent, total := 0, 0; ; {
		s := step{}
		for size := e.stepSize(len(steps)); size > 0 && s.finish == ""; size-- {
			token := tokens[total]
			e.id(token)
			s.tokens, total = append(s.tokens, token), total+1
			if token != eos && (!slices.Contains(e.Special, token) || request.Get("skip_special_tokens").Raw == "false") {
				text += token
			}
			for _, stop := range stops {
				if before, _, found := strings.Cut(text, stop.Str); found {
					text, s.finish, s.stop = before, "stop", stop.Str
				}
			}
			if token == eos {
				s.finish = "stop"
			} else if total == limit && s.finish == "" {
				s.finish = "length"
			}
		}
		ready := []rune(strings.ToValidUTF8(text, ""))
		if s.finish == "" {
			ready = ready[:max(len(ready)-lag, 0)]
		}
		if len(ready) > sent {
			s.content, sent = string(ready[sent:]), len(ready)
		}
		s.total = total
		steps = append(steps, s)
		if s.finish != "" {
			return steps
		}
	}
}

func (e *Engine) stepSize(i int) int {
	if len(e.Steps) == 0 {
		return 1
	}
	return e.Steps[i%len(e.Steps)]
}

// parse moves reasoning into its own field, as a server's parser does.
func (e *Engine) parse(request gjson.Result, steps []step) {
	opener, closer := e.markers()[0], e.markers()[1]
	inside, first := strings.HasSuffix(e.render(request), opener+"\n"), true
	for i := range steps {
		s := &steps[i]
		if rest, found := strings.CutPrefix(s.content, opener); found && first {
			s.content, inside = rest, true
		}
		first = false
		if inside {
			var closed bool
			s.reasoning, s.content, closed = strings.Cut(s.content, closer)
			inside = !closed
		}
	}
}

// chat returns a whole reply, or the events of a stream, or a status.
func (e *Engine) chat(request gjson.Result) (whole any, events []any) {
	stream := request.Get("stream").Bool()
	if e.refuses(request, stream) {
		return http.StatusBadRequest, nil
	}
	w := wire{engine: e, request: request, stream: stream, prompt: e.tokenize(e.render(request))}
	var choices []any
	for index := range max(int(request.Get("n").Int()), 1) {
		steps := e.generate(request, index)
		if e.Parser && request.Get("reasoning_format").Str != "none" {
			e.parse(request, steps)
		}
		if e.ToolParser && offersTools(request) {
			steps = parseCalls(steps)
		}
		w.completion += steps[len(steps)-1].total
		if stream {
			events = append(events, w.events(index, steps)...)
		} else {
			choices = append(choices, w.choice(index, "message", merge(steps)))
		}
	}
	if !stream {
		return w.envelope(choices, w.completion, true), nil
	}
	if request.Get("stream_options.include_usage").Bool() {
		events = append(events, w.envelope([]any{}, w.completion, false))
	}
	return nil, events
}

// refuses reports whether the request has a field that the server does not take.
func (e *Engine) refuses(request gjson.Result, stream bool) bool {
	standard := []string{
		"model", "messages", "stream", "stream_options", "n", "stop", "max_tokens", "logprobs",
		"tools", "tool_choice", "parallel_tool_calls", "reasoning_effort", "best_of",
	}
	for key := range request.Keys() {
		strict := e.dialect() == "openai" || e.dialect() == "dynamo" && key.Str != "nvext"
		if strict && !e.Lenient && !slices.Contains(standard, key.Str) {
			return true
		}
	}
	if e.dialect() == "sglang" && stream {
		return request.Get("return_token_ids").Exists()
	}
	return !stream && request.Get("stream_options").IsObject()
}

func merge(steps []step) (all step) {
	for _, s := range steps {
		all.tokens, all.calls = append(all.tokens, s.tokens...), append(all.calls, s.calls...)
		all.reasoning, all.content = all.reasoning+s.reasoning, all.content+s.content
		all.total, all.finish, all.stop = s.total, s.finish, s.stop
	}
	return all
}
