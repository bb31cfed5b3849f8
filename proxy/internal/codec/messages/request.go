// Package messages is the codec for Anthropic's /v1/messages.
package messages

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/stages"
)

// API describes the route.
var API = codec.API{Route: "/v1/messages", Parse: parse, Error: errorBody}

var keys = slices.Concat(codec.CommonKeys, []string{"messages", "system", "tools", "thinking", "output_config", "stop_sequences"})

// An exchange is one request.
type exchange struct {
	body     codec.Body
	habits   backend.Habits
	switches blocks.Switches
	parser   bool   // the server has said that it has a reasoning parser
	thinking string // its type
	omitted  bool   // its display
}

func parse(raw codec.Body, dialect *backend.Dialect) (*codec.Request, error) {
	body := raw.Read(keys...)
	e := &exchange{body: raw, habits: dialect.Messages(), parser: dialect.HasParser}
	r := &codec.Request{Codec: e}
	e.switches = blocks.ReadCommon(body, r, e.habits)

	output := body.Within("output_config", body.Get("output_config"), "effort", "format")
	e.switches.ReadEffort("output_config", output, e.habits)
	r.Asked.Constraint = e.switches.ReadConstraint(output, e.habits)
	r.Asked.Stop = blocks.Stops(body.Get("stop_sequences"))
	e.readThinking(body.Object("thinking", "type", "display"), r)
	e.readMessages(body, r)
	e.switches.Apply(&r.Prompt)
	return r, body.Err()
}

func (e *exchange) readThinking(thinking codec.Object, r *codec.Request) {
	e.thinking, e.omitted = thinking.String("type"), thinking.String("display") == "omitted"
	if e.omitted {
		r.Asked.Hiding = stages.Hidden
	}
	switch {
	case e.thinking == "", e.habits.ThinkingNeedsParser && !e.parser:
	case e.habits.ThinkingNeedsParser:
		// The server sets whichever of the two its template reads.
		on := strconv.FormatBool(e.thinking != "disabled")
		e.switches.Add("thinking", e.habits.Thinking, func(p *backend.Prompt) {
			p.Set("enable_thinking", on)
			p.Set("thinking", on)
		})
	case e.thinking == "disabled", e.thinking == "between_tools":
		e.switches.Add("thinking", e.habits.Thinking, func(p *backend.Prompt) { p.Effort = "none" })
	}
}

func (e *exchange) readMessages(body codec.Object, r *codec.Request) {
	if system := body.Get("system"); system.Str != "" || system.IsArray() {
		codec.ReadTurn(&r.Prompt, "system", system.Raw)
	}
	messages := body.Get("messages")
	if !messages.IsArray() {
		return // the backend says what is wrong with it
	}
	var last gjson.Result
	for last = range messages.Values() {
		codec.ReadTurn(&r.Prompt, roleOf(last), last.Raw)
	}
	switch message := body.Within("messages", last, "role", "content"); message.Get("role").Str {
	case "user", "system":
	case "assistant":
		r.MovesStart = "a trailing assistant message"
		if e.habits.Continues {
			r.Prompt.Continues, r.Prompt.Continued = true, codec.TextOf(message.Get("content"))
		}
	default:
		r.MovesStart = "a last message of an unknown role"
	}
}

// roleOf returns the role of the last chat message that a message becomes.
// Servers put a user's tool results ahead of the user's own text.
func roleOf(message gjson.Result) string {
	role, content := message.Get("role").Str, message.Get("content")
	if role != "user" || !content.IsArray() {
		return role
	}
	for block := range content.Values() {
		if block.Get("type").Str != "tool_result" {
			return "user"
		}
		role = "tool"
	}
	return role
}

func (e *exchange) Encode(r *stages.Request) ([]byte, error) {
	body, err := e.switches.Settle(codec.WithoutHiding(e.body, r), r)
	if err != nil {
		return nil, err
	}
	if e.omitted && r.Send.Hiding != stages.Undecided {
		body = body.Delete("thinking.display")
	}
	if r.Format.Splits() && e.wouldBeRefused(r.Backend) {
		body = body.Delete("thinking")
	}
	return blocks.Ask(body, r, e.habits)
}

// wouldBeRefused reports whether the server turns the request's thinking away for
// want of a reasoning parser, which the proxy stands in for. vLLM does not say
// whether it has one, so it gets a budget only once a reply has shown that.
func (e *exchange) wouldBeRefused(server stages.Backend) bool {
	if e.habits.ThinkingNeedsParser {
		return !e.parser && e.thinking != ""
	}
	return e.habits.BudgetNeedsParser && e.thinking == "enabled" && !server.HasParser()
}
