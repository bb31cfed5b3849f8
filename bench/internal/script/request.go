package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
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
)

// A Request holds the fields of a chat request that shape its reply.
type Request struct {
	Model               string    `json:"model"`
	Messages            []Message `json:"messages"`
	N                   *int      `json:"n"`
	MaxTokens           *int      `json:"max_tokens"`
	MaxCompletionTokens *int      `json:"max_completion_tokens"`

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

// A Message is one turn of a chat.
type Message struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
}

// Content is the text of a message, sent as a string or as a list of parts.
type Content string

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		*c += Content(part.Text)
	}
	return nil
}

// ParseRequest reads and validates the body of a chat request.
func ParseRequest(body []byte) (*Request, error) {
	var r Request
	if err := json.Unmarshal(body, &r); err != nil {
		return nil, err
	}
	switch {
	case len(r.Messages) == 0:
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

// seed depends on the decoded text of the last message alone, because a proxy
// may re-encode a request and rewrite its earlier turns.
func (r *Request) seed() uint64 {
	return uint64(crc32.ChecksumIEEE([]byte(r.Messages[len(r.Messages)-1].Content)))
}
