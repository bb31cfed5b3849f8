package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"thinkwire/bench/internal/script"
)

// A Prompt is the conversation that one request sends.
type Prompt struct {
	messages []byte // a JSON list
	last     string // the text of the last one
}

// UserPrompt returns a conversation of one user message.
func UserPrompt(text string) Prompt { return Prompt{list([][]byte{message("user", text)}), text} }

// ParsePrompts reads JSON Lines, each with a "prompt" string or a "messages"
// list. Other fields and nulls are ignored, so that data sets can be used as
// they are. The name of the file is for error messages.
func ParsePrompts(name string, data []byte) ([]Prompt, error) {
	var prompts []Prompt
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		prompt, err := parsePrompt(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		prompts = append(prompts, prompt)
	}
	if len(prompts) == 0 {
		return nil, fmt.Errorf("%s: the file has no prompts", name)
	}
	return prompts, nil
}

func parsePrompt(line []byte) (Prompt, error) {
	if !utf8.Valid(line) {
		return Prompt{}, errors.New("the line is not UTF-8; save the file in that encoding")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(line, &fields); err != nil {
		if _, broken := errors.AsType[*json.SyntaxError](err); broken {
			return Prompt{}, fmt.Errorf("invalid JSON: %w", err)
		}
		return Prompt{}, errors.New("the line is not a JSON object")
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	encodedText, hasText := fields["prompt"]
	encodedMessages, hasMessages := fields["messages"]
	if hasText == hasMessages {
		return Prompt{}, errors.New(`a line needs either "prompt" or "messages"`)
	}
	if hasText {
		var text string
		if json.Unmarshal(encodedText, &text) != nil || text == "" {
			return Prompt{}, errors.New(`"prompt" must be a string that is not empty`)
		}
		return UserPrompt(text), nil
	}
	var messages []struct {
		Role string `json:"role"`
	}
	if json.Unmarshal(encodedMessages, &messages) != nil || len(messages) == 0 {
		return Prompt{}, errors.New(`"messages" must be a list of one or more chat messages`)
	}
	for i, message := range messages {
		if message.Role == "" {
			return Prompt{}, fmt.Errorf(`message %d has no "role"`, i+1)
		}
	}
	req, err := script.ParseRequest(fmt.Appendf(nil, `{"messages":%s}`, encodedMessages))
	if err != nil {
		return Prompt{}, err
	}
	return Prompt{encodedMessages, req.Last}, nil
}
