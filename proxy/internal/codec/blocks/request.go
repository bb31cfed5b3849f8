package blocks

import (
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// ReadCommon is [codec.ReadCommon], less the switches that the server takes on
// chat requests alone. The caller sets the effort from the API's own field.
func ReadCommon(body codec.Object, r *codec.Request, habits backend.Habits) {
	codec.ReadCommon(body, r)
	p := &r.Prompt
	p.Effort = ""
	if !habits.PassesChatFields {
		p.Template, p.NoGenerationPrompt = "", false
	}
	if habits.DropsArguments {
		p.Arguments = nil
	}

	if tools := body.Get("tools"); tools.IsArray() {
		for tool := range tools.Values() {
			r.Tools = append(r.Tools, stages.Tool{Name: tool.Get("name").Str})
		}
	}
	p.Tools = len(r.Tools) > 0
}

// Effort returns the member "effort" of an object.
func Effort(object codec.Object) string {
	const longest = 16 // it goes into a cache key
	effort := object.Get("effort").Str
	return strings.Clone(effort[:min(len(effort), longest)])
}

// Stops returns a string or a list of them.
func Stops(value gjson.Result) (stops []string) {
	for _, stop := range value.Array() {
		stops = append(stops, stop.Str)
	}
	return stops
}

// Constraint returns what the member "format" of an object forces the reply to be.
func Constraint(object codec.Object) stages.Constraint {
	switch format := object.Within("format", object.Get("format"), "type", "schema"); format.Get("type").Str {
	case "json_schema":
		return stages.Constraint{Kind: stages.JSONSchema, Value: format.Get("schema").Raw}
	case "json_object":
		return stages.Constraint{Kind: stages.JSONObject}
	}
	return stages.Constraint{}
}

// Ask turns on the extras in r.Send that the server has a field for, and clears
// the others. A field that the client has set stays, unless markers depend on it.
func Ask(body codec.Body, r *stages.Request, habits backend.Habits) (codec.Body, error) {
	if err := admit(r, habits); err != nil {
		return nil, err
	}
	sent := r.Asked.Extras
	for _, ask := range habits.Asks {
		given := gjson.Get(sse.View(body), ask.Path)
		if r.Send.Extras.Has(ask.Extra) && (given.Type == gjson.Null || ask.Extra == stages.Special) {
			body, sent = body.Set(ask.Path, ask.Value), sent|ask.Extra
		}
	}
	r.Send.Extras = sent
	return body, nil
}

// admit refuses a request in whose reply enforced hiding could fail on this route.
func admit(r *stages.Request, habits backend.Habits) error {
	if r.Send.Hiding != stages.Enforced {
		return nil
	}
	if parser, _ := r.Backend.Has(stages.Parser); !parser && habits.DropsSpecial && r.Send.Extras.Has(stages.Special) {
		return &stages.Refusal{Unavailable: true, Message: "on this route the backend removes the model's reasoning markers, " +
			"so hidden reasoning could show; use /v1/chat/completions"}
	}
	if session, ok := r.Backend.(*backend.Session); ok && session.HasUnprovenSwitch() && !r.Start(nil).Inside {
		return stages.Refuse("a thinking switch is not allowed on this route: the backend may ignore it, and this server keeps reasoning hidden")
	}
	return nil
}
