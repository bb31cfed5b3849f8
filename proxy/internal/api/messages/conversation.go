package messages

import (
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
)

var blockKeys = []string{
	"type", "text", "thinking", "id", "name", "input", "tool_use_id", "content", "is_error", "source", "title", "context", "tool_name",
}

// billingLine begins a line of Claude Code's system prompt that is meant for Anthropic's
// servers. It changes within a conversation, which would spoil the prefix cache.
const billingLine = "x-anthropic-billing-header:"

func translateMessages(b *chat.Builder, body api.Object) {
	system := partsOf(body, "system")
	for i, part := range system {
		if text := part.Text.Plain(); strings.HasPrefix(text, billingLine) {
			_, rest, _ := strings.Cut(text, "\n")
			system[i].Text = api.Escape(rest)
		}
	}
	b.System(system...)

	role := ""
	for message := range body.Items("messages", "role", "content") {
		switch role = message.Need("role"); role {
		case "system", "developer":
			b.System(partsOf(message, "content")...)
		case "user":
			translateUser(b, message)
		case "assistant":
			translateAssistant(b, message)
		default:
			message.Unsupported("role")
		}
	}
	switch role {
	case "":
		body.Fail("messages", "must have at least one message")
	case "assistant":
		b.Continue()
	}
}

// translateUser puts the results of calls first, as nothing may come between them and the calls.
func translateUser(b *chat.Builder, message api.Object) {
	if !message.IsList("content") {
		b.User(chat.Part{Text: message.NeedText("content")})
		return
	}
	var said []chat.Part
	hasResults := false
	for block := range message.Items("content", blockKeys...) {
		if block.String("type") != "tool_result" {
			said = appendParts(said, block)
			continue
		}
		result := partsOf(block, "content")
		if block.Bool("is_error", false) {
			result = slices.Insert(result, 0, chat.Part{Text: "Error:"}) // chat has no flag for it
		}
		b.Result(block.NeedText("tool_use_id"), result...)
		hasResults = true
	}
	if len(said) > 0 || !hasResults {
		b.User(said...)
	}
}

func translateAssistant(b *chat.Builder, message api.Object) {
	if !message.IsList("content") {
		b.Assistant(chat.Part{Text: message.NeedText("content")})
		return
	}
	b.Assistant()
	for block := range message.Items("content", blockKeys...) {
		switch block.String("type") {
		case "thinking":
			b.Reasoning(block.Text("thinking"))
		case "redacted_thinking": // only Anthropic can read it
		case "tool_use":
			block.Object("input")
			b.Call(block.NeedText("id"), block.NeedText("name"), argumentsOf(block))
		default:
			b.Assistant(appendParts(nil, block)...)
		}
	}
}

func argumentsOf(call api.Object) api.Text {
	if !call.Has("input") {
		return ""
	}
	return api.Escape(call.Raw("input"))
}

// partsOf returns a member that is a string or a list of blocks.
func partsOf(holder api.Object, key string) (parts []chat.Part) {
	if !holder.IsList(key) {
		return []chat.Part{{Text: holder.Text(key)}}
	}
	for block := range holder.Items(key, blockKeys...) {
		parts = appendParts(parts, block)
	}
	return parts
}

func appendParts(parts []chat.Part, block api.Object) []chat.Part {
	switch block.Need("type") {
	case "text":
		return append(parts, chat.Part{Text: block.NeedText("text")})
	case "tool_reference":
		return append(parts, chat.Part{Text: "The tool " + block.NeedText("tool_name") + " can be called."})
	case "search_result":
		return appendText(append(parts, chat.Part{Text: block.Text("title")}, chat.Part{Text: block.Text("source")}), block)
	case "image":
		return append(parts, imageOf(block))
	case "document":
		return appendDocument(append(parts, chat.Part{Text: block.Text("title")}, chat.Part{Text: block.Text("context")}), block)
	}
	block.Unsupported("type")
	return parts
}

var sourceKeys = []string{"type", "media_type", "data", "url", "content"}

func imageOf(block api.Object) chat.Part {
	source := block.Object("source", sourceKeys...)
	switch source.Need("type") {
	case "base64":
		return chat.Image("data:"+source.NeedText("media_type")+";base64,"+source.NeedText("data"), "")
	case "url":
		return chat.Image(source.NeedText("url"), "")
	}
	source.Unsupported("type")
	return chat.Part{}
}

func appendDocument(parts []chat.Part, block api.Object) []chat.Part {
	switch source := block.Object("source", sourceKeys...); source.Need("type") {
	case "text":
		return append(parts, chat.Part{Text: source.NeedText("data")})
	case "content":
		return appendText(parts, source)
	}
	block.Fail("source", "is a document other than plain text, such as a PDF, which cannot be carried to the backend's chat route")
	return parts
}

// appendText appends the content of a document or a search result, in which nothing nests further.
func appendText(parts []chat.Part, holder api.Object) []chat.Part {
	if !holder.IsList("content") {
		return append(parts, chat.Part{Text: holder.Text("content")})
	}
	for block := range holder.Items("content", blockKeys...) {
		if block.String("type") == "image" {
			parts = append(parts, imageOf(block))
		} else {
			parts = append(parts, chat.Part{Text: block.NeedText("text")})
		}
	}
	return parts
}
