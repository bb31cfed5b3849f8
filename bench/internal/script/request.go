package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"thinkwire/sse"
)

// A request with this header gets events with this extra top-level field: the
// Unix time, in nanoseconds, at which the mock wrote them. It is asked for in
// a header because some real servers refuse unknown body fields.
const (
	TimestampHeader = "X-Bench-Timestamps"
	TimestampField  = "sent_ns"
)

const (
	maxChoices     = 128
	maxTopLogprobs = 20
	maxNesting     = 256
)

// A Request holds the fields of a chat request that shape its reply.
type Request struct {
	// Messages and Tools borrow from the body, and are not decoded: an agent's
	// history would make the mock slower than the proxies that it measures.
	Messages, Tools sse.Value `json:"-"`
	// Last is the text of the last turn. A reply depends on no other, because
	// a proxy may rewrite the earlier turns.
	Last string `json:"-"`
	// ToolNames are the functions on offer.
	ToolNames []string `json:"-"`

	ToolChoice          any    `json:"tool_choice"`
	Model               string `json:"model"`
	N                   *int   `json:"n"`
	MaxTokens           *int   `json:"max_tokens"`
	MaxCompletionTokens *int   `json:"max_completion_tokens"`

	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage    bool `json:"include_usage"`
		ContinuousUsage bool `json:"continuous_usage_stats"`
	} `json:"stream_options"`
	ReturnTokenIDs bool `json:"return_token_ids"`
	Logprobs       bool `json:"logprobs"`
	TopLogprobs    int  `json:"top_logprobs"`

	AddGenerationPrompt  *bool `json:"add_generation_prompt"`
	ContinueFinalMessage bool  `json:"continue_final_message"`
	TemplateArguments    struct {
		EnableThinking *bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs"`

	IncludeReasoning *bool `json:"include_reasoning"`
	Reasoning        struct {
		Exclude bool `json:"exclude"`
	} `json:"reasoning"`
}

// Content returns the text of a message, sent as a string or as a list of parts.
func Content(message sse.Value) string {
	content := message.Get("content")
	if !content.IsArray() {
		return string(content.Text())
	}
	var parts []string
	for part := range content.Items() {
		parts = append(parts, string(part.Get("text").Text()))
	}
	return joinLines(parts)
}

// lastTurn returns the text of the last message. Several of the user's count as one, as a translation merges them.
func lastTurn(messages []sse.Value) string {
	isUsers := func(i int) bool { return string(messages[i].Get("role").Text()) == "user" }
	first := len(messages) - 1
	for first > 0 && isUsers(first) && isUsers(first-1) {
		first--
	}
	var texts []string
	for _, message := range messages[first:] {
		texts = append(texts, Content(message))
	}
	return joinLines(texts)
}

// joinLines starts each text on a line of its own.
func joinLines(texts []string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	for i := 1; i < len(texts); i++ {
		if !strings.HasSuffix(texts[i-1], "\n") && !strings.HasPrefix(texts[i], "\n") {
			texts[i-1] += "\n"
		}
	}
	return strings.Join(texts, "")
}

// ParseRequest reads and validates the body of a chat request.
func ParseRequest(body []byte) (*Request, error) {
	root, err := new(sse.Doc).Load(body, maxNesting)
	if err != nil {
		return nil, err
	}
	r := Request{Messages: root.Get("messages"), Tools: root.Get("tools")}
	root.Delete("messages")
	root.Delete("tools")
	if err := json.Unmarshal(root.Append(nil), &r); err != nil {
		return nil, err
	}
	if messages := slices.Collect(r.Messages.Items()); len(messages) > 0 {
		r.Last = lastTurn(messages)
	}
	for tool := range r.Tools.Items() {
		if function := tool.Get("function"); function.Exists() { // the other APIs' tools have no such wrapper
			tool = function
		}
		r.ToolNames = append(r.ToolNames, string(tool.Get("name").Text()))
	}
	switch {
	case !r.Messages.HasItems():
		return nil, errors.New("messages must not be empty")
	case r.Choices() < 1 || r.Choices() > maxChoices:
		return nil, fmt.Errorf("n must be from 1 to %d", maxChoices)
	case r.Limit() < 1 && (r.MaxTokens != nil || r.MaxCompletionTokens != nil):
		return nil, errors.New("max_tokens must be at least 1")
	case r.TopLogprobs < 0 || r.TopLogprobs > maxTopLogprobs:
		return nil, fmt.Errorf("top_logprobs must be from 0 to %d", maxTopLogprobs)
	}
	return &r, nil
}

// Choices returns the number of choices asked for.
func (r *Request) Choices() int {
	if r.N == nil {
		return 1
	}
	return *r.N
}

// Limit returns the most tokens that a choice may have, or 0 for no limit.
func (r *Request) Limit() int {
	switch {
	case r.MaxCompletionTokens != nil:
		return *r.MaxCompletionTokens
	case r.MaxTokens != nil:
		return *r.MaxTokens
	}
	return 0
}

// HidesReasoning reports whether the client asked not to see the reasoning.
func (r *Request) HidesReasoning() bool {
	return r.Reasoning.Exclude || r.IncludeReasoning != nil && !*r.IncludeReasoning
}

// WantsCalls reports whether the client expects the model's markup to be made calls.
func (r *Request) WantsCalls() bool { return len(r.ToolNames) > 0 && r.ToolChoice != "none" }
