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
	blocks.Exchange
	parser   bool   // the server has said that it has a reasoning parser
	thinking string // its type
	omitted  bool   // its display
}

func parse(raw codec.Body, server codec.Server) (*codec.Request, error) {
	body := raw.Read(keys...)
	e := &exchange{Exchange: blocks.NewExchange(raw, server, server.Dialect().Messages()), parser: server.Dialect().HasParser}
	r := &codec.Request{Codec: e}
	e.ReadCommon(body, r)

	output := body.Within("output_config", body.Get("output_config"), "effort", "format")
	e.ReadEffort("output_config", output)
	r.Asked.Constraint = e.ReadConstraint(output)
	r.Asked.Stop = blocks.Stops(body.Get("stop_sequences"))
	e.readThinking(body.Object("thinking", "type", "display"), r)
	e.readMessages(body, r)
	e.Switches.Apply(&r.Prompt)
	return r, body.Err()
}

func (e *exchange) readThinking(thinking codec.Object, r *codec.Request) {
	e.thinking, e.omitted = thinking.String("type"), thinking.String("display") == "omitted"
	if e.omitted {
		r.Asked.Hiding = stages.Hidden
	}
	switch {
	case e.thinking == "", e.Habits.ThinkingNeedsParser && !e.parser:
	case e.Habits.ThinkingNeedsParser:
		// The server sets whichever of the two its template reads.
		on := strconv.FormatBool(e.thinking != "disabled")
		e.Switches.Add("thinking", e.Habits.Thinking, func(p *backend.Prompt) {
			p.Set("enable_thinking", on)
			p.Set("thinking", on)
		})
	case e.thinking == "disabled", e.thinking == "between_tools":
		e.Switches.Add("thinking", e.Habits.Thinking, func(p *backend.Prompt) { p.Effort = "none" })
	}
}

func (e *exchange) readMessages(body codec.Object, r *codec.Request) {
	if system := body.Get("system"); system.Str != "" || system.IsArray() {
		r.Prompt.AddSystem(system.Raw)
	}
	messages := body.Get("messages")
	if !messages.IsArray() {
		return // the backend says what is wrong with it
	}
	last := codec.ReadTurns(&r.Prompt, messages, roleOf)
	switch message := body.Within("messages", last, "role", "content"); message.Get("role").Str {
	case "user", "system":
	case "assistant":
		r.MovesStart = "a trailing assistant message"
		if e.Habits.Continues {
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
	body, err := e.Settle(r)
	if err != nil {
		return nil, err
	}
	if e.omitted && r.Send.Hiding != stages.Undecided {
		body = body.Delete("thinking.display")
	}
	if r.Format.Splits() && e.wouldBeRefused(r.Backend) {
		body = body.Delete("thinking")
	}
	return e.Ask(body, r)
}

// wouldBeRefused reports whether the server turns the request's thinking away for
// want of a reasoning parser, which the proxy stands in for. vLLM does not say
// whether it has one, so it gets a budget only once a reply has shown that.
func (e *exchange) wouldBeRefused(server stages.Backend) bool {
	if e.Habits.ThinkingNeedsParser {
		return !e.parser && e.thinking != ""
	}
	return e.Habits.BudgetNeedsParser && e.thinking == "enabled" && !server.HasParser()
}
