package xgrammar

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/stages"
)

// Forced calls are written as one JSON list, each item a head, the arguments and
// a brace. The tag fixes every byte outside the arguments. Unlike calls on lines
// of their own, a list is something that every model knows how to end.
const (
	ListStart     = "["
	ListSeparator = ", "
	ListEnd       = "]"
	CallEnd       = '}'
)

// CallHead returns what stands before the arguments of a call in the list.
func CallHead(name string) string { return `{"name": ` + string(encode(name)) + `, "arguments": ` }

// Callable returns the tools among which a forced choice lets the model pick.
func Callable(r *stages.Request) []stages.Tool {
	name := r.Asked.ToolChoice.Name
	return slices.DeleteFunc(slices.Clone(r.Tools), func(tool stages.Tool) bool {
		return tool.Name == "" || name != "" && tool.Name != name
	})
}

// CallList returns the list of calls that the request forces, or nil if it names
// no tool that it has.
func CallList(r *stages.Request) *Element {
	choice := r.Asked.ToolChoice
	calls := &Element{
		Type: "tags_with_separator", Separator: new(ListSeparator),
		AtLeastOne: true, StopAfterFirst: choice.Single || choice.Name != "",
	}
	for _, tool := range Callable(r) {
		calls.Tags = append(calls.Tags, enclosed(CallHead(tool.Name), schema(argumentsOf(tool)), string(CallEnd)))
	}
	if calls.Tags == nil {
		return nil
	}
	return enclosed(ListStart, calls, ListEnd) // xgrammar 0.1.32 refuses a list in the middle of a sequence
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

// CallListSchema is [CallList] as a JSON schema, for which a server is free to choose a library.
func CallListSchema(r *stages.Request) stages.Constraint {
	var calls, definitions []string
	for _, tool := range Callable(r) {
		calls = append(calls, `{"type":"object","properties":{"name":{"const":`+string(encode(tool.Name))+`},"arguments":`+argumentsOf(tool)+
			`},"required":["name","arguments"],"additionalProperties":false}`)
		// A reference is resolved from the root of the whole schema.
		for name, definition := range gjson.Get(tool.Parameters, `\$defs`).All() {
			definitions = append(definitions, name.Raw+":"+definition.Raw)
		}
	}
	list := `{"type":"array","minItems":1,"items":{"anyOf":[` + strings.Join(calls, ",") + `]},"$defs":{` + strings.Join(slices.Compact(slices.Sorted(slices.Values(definitions))), ",") + "}"
	if choice := r.Asked.ToolChoice; choice.Single || choice.Name != "" {
		list += `,"maxItems":1`
	}
	return stages.Constraint{Kind: stages.JSONSchema, Value: list + "}"}
}
