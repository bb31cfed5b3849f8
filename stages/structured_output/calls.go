package structuredoutput

import (
	"slices"
	"strings"

	"thinkwire/stages"
)

// Forced calls are written as one JSON list, each item a head, the arguments and
// a brace. The tag fixes every byte outside the arguments. Unlike calls on lines
// of their own, a list is something that every model knows how to end.
const (
	listStart     = "["
	listSeparator = ", "
	listEnd       = "]"
	callEnd       = '}'
)

func headOf(name string) string { return `{"name": ` + string(encode(name)) + `, "arguments": ` }

// callable returns the tools among which a forced choice lets the model pick.
func callable(r *stages.Request) []stages.Tool {
	name := r.Asked.ToolChoice.Name
	return slices.DeleteFunc(slices.Clone(r.Tools), func(tool stages.Tool) bool {
		return tool.Name == "" || name != "" && tool.Name != name
	})
}

// callsTo returns the list of calls that the request forces, or nil if it names
// no tool that it has.
func callsTo(r *stages.Request) *element {
	choice := r.Asked.ToolChoice
	calls := &element{
		Type: "tags_with_separator", Separator: listSeparator,
		AtLeastOne: true, StopAfterFirst: choice.Single || choice.Name != "",
	}
	for _, tool := range callable(r) {
		calls.Tags = append(calls.Tags, enclosed(headOf(tool.Name), schema(argumentsOf(tool)), string(callEnd)))
	}
	if calls.Tags == nil {
		return nil
	}
	return enclosed(listStart, calls, listEnd) // xgrammar 0.1.32 refuses a list in the middle of a sequence
}

// argumentsOf returns the schema of a tool's arguments, which are an object even
// where its parameters leave that open.
func argumentsOf(tool stages.Tool) string {
	members, isObject := strings.CutPrefix(tool.Parameters, "{")
	if !isObject || strings.TrimSpace(members) == "}" {
		return `{"type":"object","properties":{},"additionalProperties":false}`
	}
	return tool.Parameters
}
