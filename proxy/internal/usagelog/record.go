package usagelog

import (
	"encoding/json"
	"log/slog"
	"time"
)

// version is that of the line format. Fields may be added within a version.
const version = 1

// A Record is one line; docs/operation.md describes each field. nil is written as
// null, for what the proxy never saw.
type Record struct {
	Version    int       `json:"v"`
	Time       time.Time `json:"time"`
	ID         string    `json:"id"`
	RequestID  string    `json:"request_id"`
	ResponseID *string   `json:"response_id"`

	Route   string            `json:"route"`
	Model   string            `json:"model"`
	Key     *string           `json:"key"`
	Team    *string           `json:"team"`
	Headers map[string]string `json:"headers"`

	Status       int     `json:"status"`
	Outcome      string  `json:"outcome"`
	FinishReason *string `json:"finish_reason"`

	PromptTokens     *int    `json:"prompt_tokens"`
	CachedTokens     *int    `json:"cached_tokens"`
	CompletionTokens *int    `json:"completion_tokens"`
	ReasoningTokens  *int    `json:"reasoning_tokens"`
	Estimated        bool    `json:"estimated"`
	Why              *string `json:"why_estimated"`
	Source           *string `json:"source"`

	Format     *string `json:"format"`
	FormatFrom *string `json:"format_from"`
	Start      *string `json:"start"`
	StartFrom  *string `json:"start_from"`
	SplitBy    *string `json:"split_by"`

	ToolCalls int      `json:"tool_calls"`
	Actions   []string `json:"actions"`

	FirstTokenMs  *float64 `json:"first_token_ms"`
	FirstAnswerMs *float64 `json:"first_answer_ms"`
	DurationMs    float64  `json:"duration_ms"`
}

func (r Record) line() []byte {
	r.Version = version
	line, _ := json.Marshal(r) // it holds nothing that cannot be encoded
	return append(line, '\n')
}

// LogValue implements [slog.LogValuer].
func (r *Record) LogValue() slog.Value {
	line := r.line()
	return slog.AnyValue(json.RawMessage(line[:len(line)-1]))
}
