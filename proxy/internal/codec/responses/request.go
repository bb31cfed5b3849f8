// Package responses is the codec for /v1/responses.
package responses

import (
	"slices"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/stages"
)

// API describes the route.
var API = codec.API{
	Route:   "/v1/responses",
	Aliases: []string{"/responses"},
	Parse:   parse,
	Error:   codec.OpenAIError,
}

var keys = slices.Concat(codec.CommonKeys, []string{
	"input", "instructions", "tools", "text", "stop", "include_stop_str_in_output", "max_output_tokens", "background",
	"skip_special_tokens", "spaces_between_special_tokens", "enable_response_messages",
})

// An exchange is one request.
type exchange struct {
	blocks.Exchange
	background bool
}

func parse(raw codec.Body, server codec.Server) (*codec.Request, error) {
	body := raw.Read(keys...)
	e := &exchange{Exchange: blocks.NewExchange(raw, server, server.Dialect().Responses()), background: body.Bool("background", false)}
	r := &codec.Request{Codec: e}
	e.ReadCommon(body, r)
	e.ReadEffort("reasoning", body.Within("reasoning", body.Get("reasoning"), "effort"))
	e.readInput(body, r)
	e.Switches.Apply(&r.Prompt)

	p := &r.Asked
	p.Stop, p.KeepStop = blocks.Stops(body.Get("stop")), body.Bool("include_stop_str_in_output", false)
	p.MaxTokens = max(body.Int("max_output_tokens", 0), 0)
	p.Constraint = e.ReadConstraint(body.Within("text", body.Get("text"), "format"))
	if !body.Bool("skip_special_tokens", true) {
		p.Extras |= stages.Special
	}
	if body.Bool("enable_response_messages", false) {
		p.Extras |= stages.IDs
	}
	return r, body.Err()
}

func (e *exchange) readInput(body codec.Object, r *codec.Request) {
	if instructions := body.Get("instructions"); instructions.Str != "" {
		r.Prompt.AddSystem(instructions.Raw)
	}
	input := body.Get("input")
	if !input.IsArray() {
		r.Prompt.SetUser(input.Raw)
		return
	}
	last := codec.ReadTurns(&r.Prompt, input, roleOf)
	item := body.Within("input", last, "type", "role", "status", "content")
	switch roleOf(last) {
	case "user", "tool", "system", "developer":
	case "assistant":
		r.MovesStart = "a trailing assistant item"
		status := item.Get("status").Str
		if e.Habits.Continues || e.Habits.ContinuesIncomplete && (status == inProgress || status == incomplete) {
			r.Prompt.Continues = true
			if item.Get("type").Str != "reasoning" {
				r.Prompt.Continued = codec.TextOf(item.Get("content"))
			}
		}
	default:
		if last.Exists() {
			r.MovesStart = "a last input item of an unknown kind"
		}
	}
}

// roleOf returns the role of the chat message that an input item becomes.
func roleOf(item gjson.Result) string {
	switch kind := item.Get("type").Str; {
	case kind == "" || kind == "message":
		return item.Get("role").Str
	case kind == "reasoning" || isCall(kind):
		return "assistant"
	case isResult(kind):
		return "tool"
	}
	return ""
}

func (e *exchange) Encode(r *stages.Request) ([]byte, error) {
	body, err := e.Settle(r)
	switch {
	case err != nil:
		return nil, err
	case e.background && r.Send.Hiding == stages.Enforced:
		return nil, stages.Refuse("background is not allowed on this server, which keeps reasoning hidden and so serves no stored response")
	case e.background:
		r.Send.Extras = r.Asked.Extras // what is fetched later passes through, extras and all
	case r.Send.Extras.Has(stages.Unsplit) && (r.MovesStart != "" || r.Start(nil).Guessed()):
		r.Send.Extras &^= stages.Unsplit // the backend's parser knows the start better
	}
	if e.Habits.RefusesReasoning && r.Format.Paired() {
		body = withoutReasoning(body)
	}
	return e.Ask(body, r)
}

// withoutReasoning removes the reasoning items that a client sends back.
func withoutReasoning(body codec.Body) codec.Body {
	input := gjson.Get(bytebuf.View(body), "input")
	if !input.Get(`#(type=="reasoning")`).Exists() {
		return body
	}
	kept := []byte{'['}
	for item := range input.Values() {
		if item.Get("type").Str != "reasoning" {
			kept = append(codec.Separate(kept), item.Raw...)
		}
	}
	return body.Set("input", string(kept)+"]")
}
