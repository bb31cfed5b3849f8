package redact

import (
	"fmt"
	"strings"

	"thinkwire/sse"
)

var (
	response = allowedMembers{
		"id", "object", "model", "status", "output", "output_text", "usage", "error", "incomplete_details",
		// These repeat the request.
		"instructions", "metadata", "tools", "tool_choice", "text", "reasoning", "truncation", "user", "service_tier",
		"previous_response_id", "conversation", "prompt", "prompt_cache_key", "prompt_cache_options",
		"prompt_cache_retention", "safety_identifier",
	}
	messageItem = allowedMembers{"id", "type", "role", "status", "phase", "content"}
	messagePart = allowedMembers{"type", "text", "refusal", "annotations", "logprobs"}
	toolItem    = allowedMembers{
		"id", "type", "status", "call_id", "name", "namespace", "caller", "arguments", "input", "output", "outputs", "error",
		"action", "actions", "operation", "queries", "results", "result", "code", "container_id", "server_label", "tools",
		"approval_request_id", "pending_safety_checks", "execution",
	}
	toolEvent = allowedMembers{"type", "item_id", "delta", "name", "arguments", "input", "code", "annotation", "partial_image_b64"}
)

// IsAboutTools reports whether the type of a Responses item or event is one of the
// many for tools, which hold no reasoning.
func IsAboutTools(kind string) bool {
	return strings.Contains(kind, "_call") || strings.Contains(kind, "mcp_") || strings.Contains(kind, "tool_search")
}

// PassesType reports whether the client gets a Responses item or event of a type whose text the proxy does not read.
func (p Policy) PassesType(kind string) bool {
	return !p.hides || IsAboutTools(kind) || kind == "response.output_text.annotation.added"
}

// Response redacts a response object, whose output the caller replaces.
func (p Policy) Response(object sse.Value) {
	p.keepOnly(response, object)
	p.keepOnly(nil, object.Get("usage"))
	if p.hides && !object.Get("error").IsNull() {
		object.Set("error", fmt.Appendf(nil, `{"code":"server_error","message":%q}`, Withheld))
	}
}

// Item redacts an item of a response's output. The caller replaces a message's content.
func (p Policy) Item(item sse.Value) {
	if string(item.Get("type").Text()) == "message" {
		p.keepOnly(messageItem, item)
	} else {
		p.keepOnly(toolItem, item)
	}
}

// Part redacts a part of a message, whose text under key the caller replaces, with its logprobs.
func (p Policy) Part(part sse.Value, key string) {
	p.keepOnly(messagePart, part)
	for _, other := range [...]string{"text", "refusal", "logprobs"} {
		if p.hides && other != key {
			part.Delete(other)
		}
	}
}

// Event redacts an event that [Policy.PassesType].
func (p Policy) Event(root sse.Value) { p.keepOnly(toolEvent, root) }
