package blocks

import (
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// ReadCommon is [codec.ReadCommon], less what the server takes on chat requests
// alone. It leaves the switches to be applied once the prompt is complete.
func ReadCommon(body codec.Object, r *codec.Request, habits backend.Habits) (switches Switches) {
	codec.ReadCommon(body, r)
	p := &r.Prompt
	if arguments := p.Arguments; len(arguments) > 0 {
		switches.Add("chat_template_kwargs", habits.Arguments, func(p *backend.Prompt) { p.Arguments = maps.Clone(arguments) })
	}
	p.Arguments, p.Effort = nil, ""
	if !habits.PassesChatFields {
		p.Template, p.NoGenerationPrompt = "", false
	}

	if tools := body.Get("tools"); tools.IsArray() {
		for tool := range tools.Values() {
			r.Tools = append(r.Tools, stages.Tool{Name: tool.Get("name").Str})
		}
	}
	p.Tools = len(r.Tools) > 0
	return switches
}

// ReadEffort notes the member "effort" of the object under key.
func (s *Switches) ReadEffort(key string, object codec.Object, habits backend.Habits) {
	const longest = 16 // it goes into a cache key
	if effort := object.Get("effort").Str; effort != "" {
		effort = strings.Clone(effort[:min(len(effort), longest)])
		s.Add(key+".effort", habits.Effort, func(p *backend.Prompt) { p.Effort = effort })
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
func (s *Switches) ReadConstraint(object codec.Object, habits backend.Habits) stages.Constraint {
	switch format := object.Within("format", object.Get("format"), "type", "schema"); format.Get("type").Str {
	case "json_schema":
		schema := format.Get("schema")
		s.unprovenConstraint = !habits.HonoursSchema || !schema.IsObject()
		return stages.Constraint{Kind: stages.JSONSchema, Value: schema.Raw}
	case "json_object":
		s.unprovenConstraint = true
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
	if habits.DropsSpecial && r.Send.Extras.Has(stages.Special) && !r.Backend.HasParser() {
		return &stages.Refusal{Unavailable: true, Message: "on this route the backend removes the model's reasoning markers, " +
			"so hidden reasoning could show; use /v1/chat/completions"}
	}
	return nil
}
