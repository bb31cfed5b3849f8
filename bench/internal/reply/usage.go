package reply

import (
	"cmp"
	"encoding/json"
	"errors"
)

// Usage holds the token counts that a reply states.
type Usage struct {
	Prompt, Completion, Total int
	Reasoning                 *int // nil if it is not stated
	Estimated                 bool

	// JSON is the object as it was sent.
	JSON string
}

// wireUsage has the members of all three APIs.
type wireUsage struct {
	Total int `json:"total_tokens"`

	Prompt            int         `json:"prompt_tokens"`
	Completion        int         `json:"completion_tokens"`
	CompletionDetails wireDetails `json:"completion_tokens_details"`

	Input         int         `json:"input_tokens"`
	CacheRead     int         `json:"cache_read_input_tokens"`
	CacheCreation int         `json:"cache_creation_input_tokens"`
	Output        int         `json:"output_tokens"`
	OutputDetails wireDetails `json:"output_tokens_details"`
}

type wireDetails struct {
	Reasoning *int `json:"reasoning_tokens"`
	Thinking  *int `json:"thinking_tokens"`
	Estimated bool `json:"reasoning_tokens_estimated"`
}

// parseUsage lays the last usage of a reply over the first, which may be empty.
func parseUsage(api API, first, last string) (*Usage, error) {
	var w wireUsage
	err := errors.Join(json.Unmarshal([]byte(cmp.Or(first, "{}")), &w), json.Unmarshal([]byte(last), &w))
	switch api {
	case Responses:
		return &Usage{w.Input, w.Output, w.Total, w.OutputDetails.Reasoning, w.OutputDetails.Estimated, last}, err
	case Messages:
		prompt := w.Input + w.CacheRead + w.CacheCreation
		return &Usage{prompt, w.Output, prompt + w.Output, w.OutputDetails.Thinking, w.OutputDetails.Estimated, last}, err
	}
	return &Usage{w.Prompt, w.Completion, w.Total, w.CompletionDetails.Reasoning, w.CompletionDetails.Estimated, last}, err
}
