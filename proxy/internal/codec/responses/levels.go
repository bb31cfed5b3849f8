package responses

import "thinkwire/proxy/internal/codec"

// The members that can hold text and are known to be free of reasoning, or are
// mended to be.
var (
	responseEventLevel = codec.Level{Known: []string{"type", "response"}}
	itemEventLevel     = codec.Level{Known: []string{"type", "item"}}
	partEventLevel     = codec.Level{Known: []string{"type", "item_id", "part"}}
	deltaEventLevel    = codec.Level{Known: []string{"type", "item_id", "delta", "logprobs"}}
	textEventLevel     = codec.Level{Known: []string{"type", "item_id", "text", "refusal", "logprobs"}}
	errorEventLevel    = codec.Level{Known: []string{"type", "error", "code", "message", "param"}}
	toolEventLevel     = codec.Level{Known: []string{
		"type", "item_id", "delta", "name", "arguments", "input", "code", "annotation", "partial_image_b64",
	}}

	responseLevel = codec.Level{
		Known: []string{
			"id", "object", "model", "status", "output", "output_text", "usage", "error", "incomplete_details", "timings",
			// These repeat the request.
			"instructions", "metadata", "tools", "tool_choice", "text", "reasoning", "truncation", "user", "service_tier",
			"previous_response_id", "conversation", "prompt", "prompt_cache_key", "prompt_cache_options",
			"prompt_cache_retention", "safety_identifier",
		},
		// The prompt can hold the reasoning of a stored response.
	}
	messageLevel = codec.Level{
		Known: []string{"id", "type", "role", "status", "phase", "content", "summary"},
	}
	partLevel = codec.Level{Known: []string{"type", "text", "refusal", "annotations", "logprobs"}}
	toolLevel = codec.Level{Known: []string{
		"id", "type", "status", "call_id", "name", "namespace", "caller", "arguments", "input", "output", "outputs", "error",
		"action", "actions", "operation", "queries", "results", "result", "code", "container_id", "server_label", "tools",
		"approval_request_id", "pending_safety_checks", "execution",
	}}
)
