package blocks

import (
	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/stages"
)

// An Exchange is the part of a [codec.Codec] that both APIs have.
type Exchange struct {
	Habits   backend.Habits
	Switches Switches

	body   codec.Body
	server codec.Server
}

// NewExchange returns the exchange for a request to a route with those habits.
func NewExchange(body codec.Body, server codec.Server, habits backend.Habits) Exchange {
	return Exchange{Habits: habits, body: body, server: server}
}

// ReadCommon is [codec.ReadCommon], and reads the tools and what the route passes
// to the template. Switches are applied once the prompt is complete.
func (e *Exchange) ReadCommon(body codec.Object, r *codec.Request) {
	codec.ReadCommon(body, r)
	if e.Habits.PassesChatFields {
		codec.ReadTemplate(body, &r.Prompt)
	}
	const key = "chat_template_kwargs"
	if arguments := body.Get(key); arguments.IsObject() {
		e.Switches.Add(key, e.Habits.Arguments, func(p *backend.Prompt) { p.AddArguments(arguments) })
	}
	if tools := body.Get("tools"); tools.IsArray() {
		for tool := range tools.Values() {
			r.Tools = append(r.Tools, stages.Tool{Name: tool.Get("name").Str})
		}
	}
	r.Prompt.Tools = len(r.Tools) > 0
}

// ReadEffort notes the member "effort" of the object under key.
func (e *Exchange) ReadEffort(key string, object codec.Object) {
	if effort := object.Get("effort"); effort.String() != "" {
		e.Switches.Add(key+".effort", e.Habits.Effort, func(p *backend.Prompt) { p.SetEffort(effort) })
	}
}

// Stops returns a string or a list of them.
func Stops(value gjson.Result) (stops []string) {
	for _, stop := range value.Array() {
		stops = append(stops, stop.Str)
	}
	return stops
}

// ReadConstraint returns what the member "format" of an object asks the reply to be.
func (e *Exchange) ReadConstraint(object codec.Object) stages.Constraint {
	switch format := object.Within("format", object.Get("format"), "type", "schema"); format.Get("type").Str {
	case "json_schema":
		schema := format.Get("schema")
		return stages.Constraint{Kind: stages.JSONSchema, Value: schema.Raw, Unproven: !e.Habits.HonoursSchema || !schema.IsObject()}
	case "json_object":
		return stages.Constraint{Kind: stages.JSONObject, Unproven: true}
	}
	return stages.Constraint{}
}

// Ask turns on the extras in r.Send that the server has a field for, and clears
// the others. A field that the client has set stays, unless markers depend on it.
func (e *Exchange) Ask(body codec.Body, r *stages.Request) (codec.Body, error) {
	if err := e.admit(r); err != nil {
		return nil, err
	}
	sent := r.Asked.Extras
	for _, ask := range e.Habits.Asks {
		given := gjson.Get(bytebuf.View(body), ask.Path)
		if r.Send.Extras.Has(ask.Extra) && (given.Type == gjson.Null || ask.Extra == stages.Special) {
			body, sent = body.Set(ask.Path, ask.Value), sent|ask.Extra
		}
	}
	r.Send.Extras = sent
	return body, nil
}

// admit refuses a request in whose reply enforced hiding could fail on this route.
func (e *Exchange) admit(r *stages.Request) error {
	if r.Send.Hiding != stages.Enforced {
		return nil
	}
	if e.Habits.DropsSpecial && r.Send.Extras.Has(stages.Special) && !r.Backend.HasParser() {
		return &stages.Refusal{Unavailable: true, Message: "on this route the backend removes the model's reasoning markers, " +
			"so hidden reasoning could show; use /v1/chat/completions"}
	}
	return nil
}

// Additions implements [codec.Codec]. Nothing is withdrawn on these routes.
func (*Exchange) Additions() []backend.Addition { return nil }
