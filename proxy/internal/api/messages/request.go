// Package messages serves Anthropic's /v1/messages from the backend's chat route.
package messages

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
	"thinkwire/stages"
)

// The routes.
var (
	API = api.API{Route: "/v1/messages", Parse: parse, Error: errorBody}
	// CountTokens has the same request, which is not generated from.
	CountTokens = api.API{Route: "/v1/messages/count_tokens", Parse: parse, Error: errorBody}
)

var keys = chat.BuilderKeys(
	"messages", "system", "max_tokens", "stop_sequences", "tools", "tool_choice", "thinking",
	"output_config", "output_format",
)

func parse(raw api.Body, server api.Server, options api.Options) (*api.Request, error) {
	body := raw.Read(keys...)
	b, e := chat.NewBuilder(body, server, options), &encoder{id: "msg_" + options.ID, model: strings.Clone(body.String("model"))}
	b.SetLimit("max_tokens")
	if options.Unlimited {
		e.liftedLimit = body.Int("max_tokens", 0)
	}
	translateStops(b, body)
	translateMessages(b, body)
	translateTools(b, body)

	output := body.Object("output_config", "effort", "format")
	b.SetFormat(body, "output_format") // its name while it was in beta
	b.SetFormat(output, "format")
	thinking := body.Object("thinking", "type", "budget_tokens", "display")
	if thinks := translateThinking(b, thinking); thinks {
		b.SetEffort(output.String("effort"))
	}
	if e.omitsThinking = thinking.String("display") == "omitted"; e.omitsThinking {
		b.Hiding = stages.Hidden
	}

	r, err := b.Request(e)
	if len(r.Asked.Stop) > 0 && server.Dialect().NeedsStopsMatched() {
		r.CallsFor = append(r.CallsFor, "answer_stop") // the reply must name the stop sequence
	}
	return r, err
}

func translateStops(b *chat.Builder, body api.Object) {
	stops := body.Get("stop_sequences")
	for _, stop := range stops.Array() {
		if stop.Type != gjson.String {
			body.Fail("stop_sequences", "must be a list of strings")
		}
	}
	if body.Has("stop_sequences") && stops.Get("#").Raw != "0" {
		b.Set("stop", stops.Raw)
	}
}

// translateThinking reports whether the model may think.
func translateThinking(b *chat.Builder, thinking api.Object) bool {
	switch thinking.String("type") {
	case "":
	case "disabled":
		b.SetThinking(false)
		return false
	default:
		b.SetThinking(true)
	}
	if tokens := thinking.Int("budget_tokens", 0); tokens < 0 {
		thinking.Fail("budget_tokens", "must be 0 or more")
	} else if thinking.Has("budget_tokens") {
		b.Budget = stages.Budget{Kind: stages.ClientBudget, Tokens: tokens}
	}
	return true
}

// hostedTools begin the types of the tools that Anthropic runs itself.
var hostedTools = []string{"web_search", "web_fetch", "code_execution", "tool_search", "mcp_toolset", "advisor"}

func translateTools(b *chat.Builder, body api.Object) {
	choice := body.Object("tool_choice", "type", "name", "disable_parallel_tool_use")
	wanted := stages.ToolChoice{Single: choice.Bool("disable_parallel_tool_use", false)}
	switch choice.String("type") {
	case "", "auto":
	case "none":
		wanted.None = true
	case "any":
		wanted.Required = true
	case "tool":
		wanted.Required, wanted.Name = true, choice.Need("name")
	default:
		choice.Unsupported("type")
	}
	for tool := range body.Items("tools", "type", "name", "description", "input_schema", "input_examples", "strict") {
		kind := tool.String("type")
		isHosted := slices.ContainsFunc(hostedTools, func(prefix string) bool { return strings.HasPrefix(kind, prefix) })
		switch {
		case kind == "", kind == "custom", tool.Has("input_schema"):
			function := chat.ToolOf(tool, tool.Need("name"), "input_schema")
			if tool.Has("input_examples") {
				function.Description += "\n\nExamples of its input: " + tool.Get("input_examples").Raw
			}
			b.AddTool(function)
		case !isHosted, wanted.Name != "" && wanted.Name == tool.String("name"):
			tool.Unsupported("type") // only Anthropic's models know its schema, or only its servers run it
		}
	}
	b.SetToolChoice(wanted)
}
