// Package chat is the codec for /v1/chat/completions.
package chat

import (
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/stages"
)

// API describes the route.
var API = codec.API{
	Route:   "/v1/chat/completions",
	Aliases: []string{"/chat/completions"},
	Parse:   parse,
	Error:   codec.OpenAIError,
}

var keys = slices.Concat(codec.CommonKeys, extraKeys, constraintKeys, budgetKeys(), switchKeys, []string{
	"messages", "n", "tools", "functions", "tool_choice", "parallel_tool_calls", "stop", "include_stop_str_in_output",
	"max_tokens", "max_completion_tokens", "stop_token_ids", "stop_regex",
})

// An exchange is one chat request.
type exchange struct {
	body      codec.Body
	members   codec.Object
	server    codec.Server
	dialect   *backend.Dialect
	continues bool // the last message is the assistant's, and is continued
	added     []backend.Addition
}

func parse(raw codec.Body, server codec.Server) (*codec.Request, error) {
	body, dialect := raw.Read(keys...), server.Dialect()
	e := &exchange{body: raw, members: body, server: server, dialect: dialect}
	r := &codec.Request{Codec: e}
	codec.ReadCommon(body, r)
	r.Steerable = true
	if r.Choices = max(body.Int("n", 1), 1); r.Choices > reply.MaxChoices {
		body.Fail("n", "must be at most "+strconv.Itoa(reply.MaxChoices))
	}
	readSwitches(body, &r.Prompt)
	readMessages(body, r, dialect)
	e.continues = r.Prompt.Continues
	readTools(body, r)
	readLimits(body, &r.Asked)
	r.Asked.StopTokens = body.Get("stop_token_ids").Get("0").Exists() || body.Has("stop_regex")
	readExtras(body, &r.Request, dialect)
	r.Asked.Budget = readBudget(body)
	r.Asked.Constraint = readConstraint(body, dialect)
	r.Asked.Constraint.Unproven = r.Asked.Constraint.Kind != stages.Unconstrained && !dialect.AppliesConstraints()
	r.Shape = shapeOf(r)
	return r, body.Err()
}

var shapeSeed = maphash.MakeSeed()

// shapeOf sums up which members a request has, in any order, and the kind of reply that it asks for.
func shapeOf(r *codec.Request) uint64 {
	shape := maphash.Comparable(shapeSeed, [...]int{int(r.Asked.Extras), min(r.Choices, 2), int(r.Asked.Constraint.Kind)})
	for _, member := range r.Members {
		shape += maphash.String(shapeSeed, member)
	}
	return shape
}

func readMessages(body codec.Object, r *codec.Request, dialect *backend.Dialect) {
	messages := body.Get("messages")
	if !messages.IsArray() {
		return // the backend says what is wrong with it
	}
	last := codec.ReadTurns(&r.Prompt, messages, func(message gjson.Result) string { return message.Get("role").Str })
	switch message := body.Within("messages", last, "role", "content", "reasoning", "reasoning_content"); message.Get("role").Str {
	case "user", "tool", "function", "system", "developer":
	case "assistant":
		r.MovesStart = "a trailing assistant message"
		if body.Bool("continue_final_message", dialect.PrefillWithoutFlag) {
			r.Prompt.Continues, r.Prompt.Continued = true, codec.TextOf(message.Get("content"))
		}
	default:
		r.MovesStart = "a last message of an unknown role"
	}
	// With either of these Dynamo takes the client's prompt in place of the template's.
	nvext := body.Object("nvext", "token_data", "use_raw_prompt")
	if nvext.Has("token_data") || nvext.Bool("use_raw_prompt", false) {
		r.MovesStart, r.Prompt.Altered = "a prompt of its own in nvext", true
	}
}

func readTools(body codec.Object, r *codec.Request) {
	for _, key := range []string{"tools", "functions"} {
		if !body.Get(key).IsArray() {
			continue
		}
		for tool := range body.Get(key).Values() {
			if key == "tools" {
				tool = tool.Get("function")
			}
			if tool.IsObject() {
				r.Tools = append(r.Tools, stages.Tool{Name: tool.Get("name").Str, Parameters: tool.Get("parameters").Raw})
			}
		}
	}
	r.Prompt.Tools = len(r.Tools) > 0

	choice := body.Get("tool_choice")
	name := choice.Get("function.name").Str
	r.Asked.ToolChoice = stages.ToolChoice{
		None: choice.Str == "none", Required: choice.Str == "required" || name != "", Name: name,
		Single: !body.Bool("parallel_tool_calls", true),
	}
}

func (e *exchange) Encode(r *stages.Request) ([]byte, error) {
	e.dialect, e.added = e.server.Dialect(), nil
	body, err := e.writeHistory(codec.WithoutHiding(e.body, r), r)
	if err == nil && r.Send.Prefill != nil {
		body, err = e.writePrefill(body, r)
	}
	if err != nil {
		return nil, err
	}
	body = e.writeConstraint(body, r)
	body = e.writeBudget(body, r)
	body = writeLimits(body, r)
	if r.Send.Constraint != r.Asked.Constraint {
		e.added = append(e.added, backend.AddedTag)
	}
	if r.Send.Budget.Kind == stages.BackendBudget {
		e.added = append(e.added, backend.Addition(e.dialect.BudgetField))
	}
	return e.writeExtras(body, r), nil
}

func (e *exchange) Additions() []backend.Addition { return e.added }
