// Package chat is the codec for /v1/chat/completions.
package chat

import (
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

var keys = slices.Concat(codec.CommonKeys, extraKeys, constraintKeys, []string{
	"messages", "n", "tools", "functions", "tool_choice", "parallel_tool_calls", "stop", "include_stop_str_in_output",
	"max_tokens", "max_completion_tokens", "thinking_token_budget", "thinking_budget_tokens", "thinking",
})

// An exchange is one chat request.
type exchange struct {
	body      codec.Body
	dialect   *backend.Dialect
	continues bool     // the last message is the assistant's, and is continued
	added     []string // the paths of the extras that the proxy alone asked for
}

func parse(raw codec.Body, dialect *backend.Dialect) (*codec.Request, error) {
	body := raw.Read(keys...)
	e := &exchange{body: raw, dialect: dialect}
	r := &codec.Request{Codec: e}
	codec.ReadCommon(body, r)
	r.Steerable = true
	if r.Choices = max(body.Int("n", 1), 1); r.Choices > reply.MaxChoices {
		body.Fail("n", "must be at most "+strconv.Itoa(reply.MaxChoices))
	}
	readMessages(body, r, dialect)
	e.continues = r.Prompt.Continues
	readTools(body, r)
	readExtras(body, &r.Asked, dialect)
	readLimits(body, &r.Asked)
	r.Asked.Constraint = readConstraint(body, dialect)
	return r, body.Err()
}

func readMessages(body codec.Object, r *codec.Request, dialect *backend.Dialect) {
	messages := body.Get("messages")
	if !messages.IsArray() {
		return // the backend says what is wrong with it
	}
	var last gjson.Result
	for last = range messages.Values() {
		codec.ReadTurn(&r.Prompt, last.Get("role").Str, last.Raw)
	}
	message := body.Within("messages", last, "role", "content", "reasoning", "reasoning_content")
	if message.Get("role").Str != "assistant" {
		if role := message.Get("role").Str; role != "user" && role != "tool" && role != "function" && role != "system" && role != "developer" {
			r.MovesStart = "a last message of an unknown role"
		}
		return
	}
	r.MovesStart = "a trailing assistant message"
	if body.Bool("continue_final_message", dialect.PrefillWithoutFlag) {
		r.Prompt.Continues, r.Prompt.Continued = true, codec.TextOf(message.Get("content"))
	}
}

func readTools(body codec.Object, r *codec.Request) {
	add := func(function gjson.Result) {
		r.Tools = append(r.Tools, stages.Tool{Name: function.Get("name").Str, Parameters: function.Get("parameters").Raw})
	}
	for _, key := range []string{"tools", "functions"} {
		if !body.Get(key).IsArray() {
			continue
		}
		for tool := range body.Get(key).Values() {
			if key == "tools" {
				tool = tool.Get("function")
			}
			if tool.IsObject() {
				add(tool)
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

func readLimits(body codec.Object, p *stages.Params) {
	for _, stop := range body.Get("stop").Array() {
		if stop.Type != gjson.String {
			body.Fail("stop", "must be a string or a list of strings")
		}
		p.Stop = append(p.Stop, stop.Str)
	}
	p.KeepStop = body.Bool("include_stop_str_in_output", false)
	p.MaxTokens = max(body.Int("max_completion_tokens", body.Int("max_tokens", 0)), 0)

	for _, budget := range []int{
		body.Int("thinking_token_budget", stages.Unknown),
		body.Int("thinking_budget_tokens", stages.Unknown),
		body.Within("reasoning", body.Get("reasoning"), "max_tokens").Int("max_tokens", stages.Unknown),
		body.Within("thinking", body.Get("thinking"), "budget_tokens").Int("budget_tokens", stages.Unknown),
	} {
		if budget >= 0 && (p.Budget.Kind == stages.Unlimited || budget < p.Budget.Tokens) {
			p.Budget = stages.Budget{Kind: stages.ClientBudget, Tokens: budget}
		}
	}
}

func (e *exchange) Encode(r *stages.Request) ([]byte, error) {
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
	return e.writeExtras(body, r), nil
}
