package proxytest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type object = map[string]any

// The ids of the default markers and of the end token.
const (
	OpenerID = 0
	CloserID = 1
	EOSID    = 2
)

const eos = "<|eos|>"

func (e *Engine) dialect() string { return cmp.Or(e.Dialect, "vllm") }

func (e *Engine) markers() []string {
	if e.Markers == nil {
		return []string{"<think>", "</think>"}
	}
	return e.Markers
}

// id returns a token's id, adding it to the vocabulary on first use.
func (e *Engine) id(token string) int {
	if e.ids == nil {
		e.ids = map[string]int{}
		for _, known := range slices.Concat(e.Vocabulary, e.markers(), []string{eos}, e.Special) {
			e.id(known)
		}
	}
	if _, known := e.ids[token]; !known {
		e.ids[token], e.pieces = len(e.pieces), append(e.pieces, token)
	}
	return e.ids[token]
}

// ID returns a token's id.
func (e *Engine) ID(token string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.id(token)
}

// Tokenize returns the ids of a text.
func (e *Engine) Tokenize(text string) []int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tokenize(text)
}

// tokenize takes the longest known token each time, or else one byte.
func (e *Engine) tokenize(text string) []int {
	ids := []int{}
	e.id(eos) // begins the vocabulary
	for text != "" {
		best := text[:1]
		for _, piece := range e.pieces {
			if len(piece) > len(best) && strings.HasPrefix(text, piece) {
				best = piece
			}
		}
		ids, text = append(ids, e.id(best)), text[len(best):]
	}
	return ids
}

// tokenizePlain is tokenize for a text that no template has made.
func (e *Engine) tokenizePlain(text string) []int {
	if !e.Spells {
		return e.tokenize(text)
	}
	ids := make([]int, len(text))
	for i := range ids {
		ids[i] = e.id(text[i : i+1])
	}
	return ids
}

func (e *Engine) detokenize(ids gjson.Result) string {
	var text strings.Builder
	for id := range ids.Values() {
		if i := int(id.Int()); i < len(e.pieces) {
			text.WriteString(e.pieces[i])
		}
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// render is the chat template.
func (e *Engine) render(request gjson.Result) string {
	turn := e.renderCalls(request) + "user: assistant:"
	last := request.Get("messages.@reverse.0")
	switch {
	case e.Template != nil:
		return e.Template(request)
	case request.Get("continue_final_message").Bool():
		return turn + textOf(last.Get("content"))
	case !e.Opened:
		return turn
	case request.Get("chat_template_kwargs.enable_thinking").Raw == "false", request.Get("reasoning_effort").Str == "none":
		return turn + e.markers()[0] + "\n" + e.markers()[1] + "\n"
	}
	return turn + e.markers()[0] + "\n"
}

// lookUp returns the reply to anything but a chat request, or a status.
func (e *Engine) lookUp(path string, body gjson.Result) any {
	switch e.dialect() + " " + path {
	case e.dialect() + " /v1/models":
		owner := cmp.Or(map[string]string{"ollama": "library", "dynamo": "nvidia", "openai": "system"}[e.dialect()], e.dialect())
		return object{"data": []object{{"id": "m", "owned_by": owner, "root": e.Root}}}
	case e.dialect() + " /health":
		return object{}
	case "vllm /version", "ollama /api/version":
		return object{"version": cmp.Or(e.Version, "0.35.0")}
	case "vllm /tokenize", "sglang /v1/tokenize":
		ids := e.tokenizePlain(body.Get("prompt").Str)
		if body.Get("messages").Exists() {
			ids = e.tokenize(e.render(body))
		}
		return object{"tokens": ids, "count": len(ids)}
	case "llamacpp /tokenize":
		return object{"tokens": e.tokenizePlain(body.Get("content").Str)}
	case "vllm /detokenize":
		return object{"prompt": e.detokenize(body.Get("tokens"))}
	case "sglang /v1/detokenize":
		return object{"text": e.detokenize(body.Get("tokens"))}
	case "llamacpp /detokenize":
		return object{"content": e.detokenize(body.Get("tokens"))}
	case "llamacpp /apply-template":
		return object{"prompt": e.render(body)}
	case "llamacpp /props":
		return object{"chat_template": "{{ messages }}" + e.markers()[0]}
	case "ollama /api/show":
		return object{"template": "{{ .Prompt }}" + e.markers()[0]}
	case "ollama /api/chat":
		return object{"_debug_info": object{"rendered_template": e.render(body)}}
	}
	return http.StatusNotFound
}
