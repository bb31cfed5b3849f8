package responses

import (
	"cmp"
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
)

var itemKeys = []string{"type", "role", "content", "summary", "status", "call_id", "name", "namespace", "arguments", "input", "output", "tools"}

func translateInput(b *chat.Builder, body api.Object, tools *toolbox) {
	b.System(chat.Part{Text: body.Text("instructions")})
	if !body.IsList("input") {
		b.User(chat.Part{Text: body.NeedText("input")})
		return
	}
	unfinished := false
	for item := range body.Items("input", itemKeys...) {
		translateItem(b, item, tools)
		status := item.Get("status").Str
		unfinished = item.Get("role").Str == "assistant" && (status == inProgress || status == incomplete)
	}
	if unfinished {
		b.Continue()
	}
}

func translateItem(b *chat.Builder, item api.Object, tools *toolbox) {
	switch item.String("type") {
	case "", "message":
		translateMessage(b, item)
	case "reasoning":
		// What is only in encrypted_content was written by another server, and is of no use to this one.
		thoughts := partsOf(item, "content")
		if !slices.ContainsFunc(thoughts, func(p chat.Part) bool { return p.Text != "" }) {
			thoughts = partsOf(item, "summary")
		}
		for _, thought := range thoughts {
			b.Reasoning(thought.Text)
		}
	case functionCall:
		b.Call(item.NeedText("call_id"), nameOf(item), item.Text("arguments"))
	case customCall:
		b.Call(item.NeedText("call_id"), nameOf(item), api.Escape(`{"input":`+api.Quote(item.String("input"))+"}"))
	case searchCall:
		b.Call(item.NeedText("call_id"), searchTool, api.Escape(item.Get("arguments").String()))
	case "function_call_output", "custom_tool_call_output":
		b.Result(item.NeedText("call_id"), partsOf(item, "output")...)
	case "tool_search_output":
		b.Result(item.NeedText("call_id"), chat.Part{Text: "These tools can be called: " + api.Escape(strings.Join(tools.add(item, ""), ", "))})
	case "additional_tools":
		tools.add(item, "")
	default:
		item.Unsupported("type")
	}
}

func nameOf(call api.Object) api.Text {
	return api.Escape(chatName(call.String("namespace"), call.Need("name")))
}

func translateMessage(b *chat.Builder, item api.Object) {
	switch parts := partsOf(item, "content"); item.Need("role") {
	case "system", "developer":
		b.System(parts...)
	case "user":
		b.User(parts...)
	case "assistant":
		b.Assistant(parts...)
	default:
		item.Unsupported("role")
	}
}

// partsOf returns a member that is a string or a list of parts.
func partsOf(item api.Object, key string) (parts []chat.Part) {
	if !item.IsList(key) {
		return []chat.Part{{Text: item.Text(key)}}
	}
	for part := range item.Items(key, "type", "text", "refusal", "image_url", "detail", "input_audio") {
		switch part.Need("type") {
		case "input_text", "output_text", "text", "reasoning_text", "summary_text":
			parts = append(parts, chat.Part{Text: part.NeedText("text")})
		case "refusal":
			parts = append(parts, chat.Part{Text: part.NeedText("refusal")})
		case "input_image":
			if !part.Has("image_url") {
				part.Fail("image_url", "is required, as an uploaded file cannot be carried to the backend's chat route")
			}
			parts = append(parts, chat.Image(part.Text("image_url"), part.String("detail")))
		case "input_audio":
			part.Object("input_audio")
			parts = append(parts, chat.Part{JSON: `{"type":"input_audio","input_audio":` + cmp.Or(part.Get("input_audio").Raw, "null") + "}"})
		default:
			part.Unsupported("type")
		}
	}
	return parts
}
