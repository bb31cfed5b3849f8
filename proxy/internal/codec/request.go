package codec

import (
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// CommonKeys are the members that this file reads. Servers take them on every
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

// ReadCommon fills in what the APIs share. It leaves the prompt to the caller, as
// routes differ in what reaches the template.
func ReadCommon(body Object, r *Request) {
	r.Model, r.Choices, r.Members = strings.Clone(body.String("model")), 1, body.Keys()
	if body.Bool("stream", false) {
		r.Asked.Extras |= stages.Stream
	}

	// Some clients send "reasoning": true, which says nothing about hiding.
	reasoning := body.Within("reasoning", body.Get("reasoning"), "exclude")
	switch {
	case !body.Bool("include_reasoning", true) || reasoning.Bool("exclude", false):
		r.Asked.Hiding = stages.Hidden
	case body.Has("include_reasoning") || reasoning.Has("exclude"):
		r.Asked.Hiding = stages.Shown
	}

	r.MovesStart = movesStart(body)
}

// movesStart names the member, if any, that can move the start of the reply.
func movesStart(body Object) (member string) {
	const key = "chat_template_kwargs"
	movers := []string{"chat_template", "add_generation_prompt", "continue_final_message", "messages", "force_nonempty_content"}
	// The two switches are located only to have a repeat of them refused.
	arguments := body.Object(key, append(movers, "enable_thinking", "thinking")...)
	for _, mover := range movers {
		if arguments.Get(mover).Exists() {
			member = key + "." + mover
		}
	}
	for _, mover := range startMovers {
		if body.Has(mover) && body.Get(mover).Type != gjson.False {
			member = mover
		}
	}
	if !body.Bool("add_generation_prompt", true) {
		member = "add_generation_prompt: false"
	}
	if body.Bool("continue_final_message", false) {
		member = "continue_final_message"
	}
	return member
}

// ReadTemplate reads the members that replace the chat template or its ending.
func ReadTemplate(body Object, p *backend.Prompt) {
	p.Template = strings.Clone(body.String("chat_template"))
	p.NoGenerationPrompt = !body.Bool("add_generation_prompt", true)
}

// ReadTurns notes what a list of messages does to the prompt's end, and returns
// the last of them. roleOf gives the role of the chat message that one becomes.
func ReadTurns(p *backend.Prompt, messages gjson.Result, roleOf func(gjson.Result) string) (last gjson.Result) {
	var lastUser string
	for last = range messages.Values() {
		role := roleOf(last)
		switch role {
		case "system", "developer":
			p.AddSystem(last.Raw)
		case "user":
			lastUser = last.Raw
		}
		p.AfterTool = role == "tool"
	}
	p.SetUser(lastUser)
	return last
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
	return body.Delete("include_reasoning").Prune("reasoning.exclude")
}
