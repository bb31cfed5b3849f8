package api

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
	"thinkwire/stages"
)

// CommonKeys are the members that this file reads. Servers take them on their own
// Responses route too, as they turn that into a chat request.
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
	r.Model, r.Choices, r.Members, r.Steerable = strings.Clone(body.String("model")), 1, body.Keys(), true
	if body.Bool("stream", false) {
		r.Asked.Extras |= stages.Stream
	}

	// Some clients send "reasoning": true, which says nothing about hiding.
	reasoning := body.Within("reasoning", body.Raw("reasoning"), "exclude")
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

// ReadTurns notes what raw messages do to the prompt's end, and returns
// the last of them. roleOf gives the role of the chat message that one becomes.
func ReadTurns(p *backend.Prompt, messages iter.Seq[string], roleOf func(message string) string) (last string) {
	var lastUser string
	for last = range messages {
		role := roleOf(last)
		switch role {
		case "system", "developer":
			p.AddSystem(last)
		case "user":
			lastUser = last
		}
		p.AfterTool = role == "tool"
	}
	p.SetUser(lastUser)
	return last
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

// WriteStops writes the stop strings, if a stage has changed them.
func WriteStops(body Body, r *stages.Request) Body {
	switch {
	case slices.Equal(r.Send.Stop, r.Asked.Stop):
		return body
	case len(r.Send.Stop) == 0:
		return body.Delete("stop")
	}
	list := []byte{'['}
	for _, stop := range r.Send.Stop {
		list = sse.AppendString(Separate(list), stop)
	}
	return body.Set("stop", string(list)+"]")
}

var shapeSeed = maphash.MakeSeed()

// ShapeOf sums up a request's members, in any order, and other traits of it.
func ShapeOf[T comparable](members []string, traits T) uint64 {
	shape := maphash.Comparable(shapeSeed, traits)
	for _, member := range members {
		shape += maphash.String(shapeSeed, member)
	}
	return shape
}
