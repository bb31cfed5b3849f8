package responses

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
	"thinkwire/stages"
)

// The types of the items for calls that the client runs.
const (
	functionCall = "function_call"
	customCall   = "custom_tool_call"
	searchCall   = "tool_search_call"
)

const (
	searchTool   = "tool_search"
	maxNamespace = 256 // each of its tools repeats it
	// customSchema makes a function of a tool whose input is free text.
	customSchema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`
)

// A tool is what a function of the chat request stands for.
type tool struct{ call, namespace, name string }

// chatName returns the one name that a tool has in a chat request.
func chatName(namespace, name string) string {
	if namespace == "" || namespace == "functions" { // which is where a tool without one is
		return name
	}
	return strings.TrimSuffix(namespace, "__") + "__" + name
}

var hostedTools = []string{"web_search", "file_search", "code_interpreter", "image_generation", "mcp", searchTool, "container"}

// isHosted reports whether a tool, or a tool choice, is one that the server runs.
func isHosted(tool gjson.Result) bool {
	return isHostedType(tool.Get("type").Str) && tool.Get("execution").Str != "client"
}

func isHostedType(kind string) bool {
	return slices.ContainsFunc(hostedTools, func(prefix string) bool { return strings.HasPrefix(kind, prefix) })
}

// A toolbox gathers a request's tools, which its input can add to.
type toolbox struct {
	builder    *chat.Builder
	choice     stages.ToolChoice
	allowed    map[string]bool // nil if all are
	byChatName map[string]tool
}

func newToolbox(b *chat.Builder, body api.Object) *toolbox {
	t := &toolbox{builder: b, byChatName: map[string]tool{}}
	mode := body.Get("tool_choice").Str
	if mode == "" {
		switch choice := body.Object("tool_choice", "type", "name", "namespace", "mode", "tools"); choice.String("type") {
		case "":
		case "function", "custom":
			mode, t.choice.Name = "required", chatName(choice.String("namespace"), choice.Need("name"))
		case "allowed_tools":
			mode, t.allowed = choice.String("mode"), map[string]bool{}
			for allowed := range choice.Items("tools", "name", "namespace") {
				t.allowed[chatName(allowed.String("namespace"), allowed.String("name"))] = true
			}
		default:
			choice.Unsupported("type")
		}
	}
	if !slices.Contains([]string{"", "auto", "none", "required"}, mode) {
		body.Unsupported("tool_choice")
	}
	t.choice.None, t.choice.Required, t.choice.Single = mode == "none", mode == "required", !body.Bool("parallel_tool_calls", true)
	t.add(body, "")
	return t
}

// add offers the model the tools that holder lists, and returns their names.
func (t *toolbox) add(holder api.Object, namespace string) (names []string) {
	about := ""
	if namespace != "" && holder.String("description") != "" {
		about = holder.String("description") + "\n\n"
	}
	for given := range holder.Items("tools", "type", "name", "description", "parameters", "strict", "format", "tools", "execution") {
		function, stands := chat.ToolOf(given, "", "parameters"), tool{call: functionCall, namespace: namespace}
		switch kind := given.Need("type"); {
		case kind == "function":
			stands.name = given.Need("name")
		case kind == "custom":
			stands.call, stands.name, function.Parameters = customCall, given.Need("name"), customSchema
			if format := given.Object("format", "syntax", "definition"); format.Has("definition") {
				function.Description += "\n\nThe input must follow this " + format.String("syntax") + " grammar:\n" + format.String("definition")
			}
		case kind == searchTool && given.String("execution") == "client":
			stands.call, stands.name = searchCall, searchTool
		case kind == "namespace" && len(given.String("name")) > maxNamespace:
			given.Fail("name", "must have at most "+strconv.Itoa(maxNamespace)+" bytes")
		case kind == "namespace" && namespace == "":
			names = append(names, t.add(given, given.Need("name"))...)
			continue
		case isHostedType(kind):
			continue
		default:
			given.Unsupported("type")
		}
		function.Name, function.Description, about = chatName(namespace, stands.name), about+function.Description, ""
		switch earlier, taken := t.byChatName[function.Name]; {
		case t.allowed != nil && !t.allowed[function.Name] && (namespace == "" || !t.allowed[namespace]):
			continue
		case taken && earlier != stands:
			given.Fail("name", "is that of another tool, once namespaces are joined to names")
		case !taken:
			t.byChatName[strings.Clone(function.Name)] = tool{stands.call, strings.Clone(namespace), strings.Clone(stands.name)}
			t.builder.AddTool(function)
		}
		names = append(names, function.Name)
	}
	return names
}

// customInput returns the free text in the arguments of a function that stands for a custom tool.
func customInput(arguments []byte) []byte {
	if !json.Valid(arguments) {
		return arguments
	}
	if members := gjson.GetBytes(arguments, "@values").Array(); len(members) == 1 && members[0].Type == gjson.String {
		return []byte(members[0].Str)
	}
	return arguments
}
