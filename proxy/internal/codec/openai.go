package codec

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
	"thinkwire/stages"
)

// OpenAIError returns an error body in the shape of OpenAI's APIs.
func OpenAIError(status int, message string) []byte {
	kind := "server_error"
	if status == 403 {
		kind = "permission_error"
	} else if status < 500 {
		kind = "invalid_request_error"
	}
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%d}}`, sse.AppendString(nil, message), kind, status)
}

// CommonKeys are the members that [ReadCommon] needs. Servers take them on every
// API, as they turn the others into chat requests.
var CommonKeys = append([]string{
	"model", "stream", "include_reasoning", "reasoning", "reasoning_effort", "chat_template_kwargs",
	"add_generation_prompt", "continue_final_message",
}, startMovers...)

// startMovers let a client write the prompt's end, see it repeated, or change
// what the backend's own parser does with the reasoning.
var startMovers = []string{
	"chat_template", "echo", "truncate_prompt_tokens", "input_ids", "generation_prompt",
	"reasoning_format", "reasoning_in_content", "chat_parser", "chat_format",
}

// ReadCommon fills in what the APIs share.
func ReadCommon(body Object, r *Request) {
	r.Model, r.Choices = strings.Clone(body.String("model")), 1
	if body.Bool("stream", false) {
		r.Asked.Extras |= stages.Stream
	}

	// Some clients send "reasoning": true, which says nothing about hiding.
	reasoning := body.Within("reasoning", body.Get("reasoning"), "exclude", "effort")
	switch {
	case !body.Bool("include_reasoning", true) || reasoning.Bool("exclude", false):
		r.Asked.Hiding = stages.Hidden
	case body.Has("include_reasoning") || reasoning.Has("exclude"):
		r.Asked.Hiding = stages.Shown
	}

	p := &r.Prompt
	for _, effort := range []gjson.Result{reasoning.Get("effort"), body.Get("reasoning_effort")} {
		if effort.Type == gjson.String && len(effort.Str) <= 16 {
			p.Effort = strings.Clone(effort.Str)
		} else if effort.Type != gjson.Null {
			p.Altered = true
		}
	}
	p.Template = strings.Clone(body.String("chat_template"))
	p.NoGenerationPrompt = !body.Bool("add_generation_prompt", true)
	readArguments(body, r)

	for _, key := range startMovers {
		if body.Has(key) && body.Get(key).Type != gjson.False {
			r.MovesStart = key
		}
	}
	if p.NoGenerationPrompt {
		r.MovesStart = "add_generation_prompt: false"
	}
	if body.Bool("continue_final_message", false) {
		r.MovesStart = "continue_final_message"
	}
}

func readArguments(body Object, r *Request) {
	const key = "chat_template_kwargs"
	movers := []string{"chat_template", "add_generation_prompt", "continue_final_message", "messages", "force_nonempty_content"}
	arguments := body.Object(key, append(movers, "enable_thinking", "thinking")...)
	for _, mover := range movers {
		if arguments.Get(mover).Exists() {
			r.MovesStart = key + "." + mover
		}
	}
	r.Prompt.AddArguments(body.Get(key))
}

// ReadTurn notes the switches in one of a conversation's messages. Call it for
// each, in order.
func ReadTurn(p *backend.Prompt, role, raw string) {
	switch role {
	case "system", "developer":
		if p.HasSystem = true; p.System == "" {
			p.System = backend.Switches(raw)
		}
	case "user":
		p.User = backend.Switches(raw)
	}
	p.AfterTool = role == "tool"
}

// TextOf returns a message's content, which is a string or a list of parts.
func TextOf(content gjson.Result) string {
	if !content.IsArray() {
		return strings.Clone(content.Str)
	}
	var text strings.Builder
	for part := range content.Values() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}

// WithoutHiding returns the body without the client's wish to hide or show
// reasoning, once a stage has taken that over. A server that saw the wish would
// withhold the ids that are needed for the count.
func WithoutHiding(body Body, r *stages.Request) Body {
	if r.Asked.Hiding == stages.Undecided || r.Send.Hiding == stages.Undecided {
		return body
	}
	body = body.Delete("include_reasoning")
	if gjson.Get(sse.View(body), "reasoning.exclude").Exists() {
		if body = body.Delete("reasoning.exclude"); len(gjson.Get(sse.View(body), "reasoning").Map()) == 0 {
			body = body.Delete("reasoning")
		}
	}
	return body
}
