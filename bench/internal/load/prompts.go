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

// ParsePrompts reads JSON objects, one after another or in one array, each with a
// "prompt" string or a "messages" list. Other fields and nulls are ignored, so that
// data sets can be used as they are. The name of the file is for error messages.
func ParsePrompts(name string, data []byte) ([]Prompt, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	errorAt := func(offset int, err error) error {
		return fmt.Errorf("%s:%d: %w", name, lineNumber(data[:offset]), err)
	}
	if !utf8.Valid(data) {
		return nil, errorAt(bytes.IndexRune(data, utf8.RuneError), errors.New("the line is not UTF-8; save the file in that encoding"))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	next := func(separators string) int {
		return len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"+separators))
	}
	var closer string
	if bytes.HasPrefix(data[next(""):], []byte("[")) {
		_, _ = decoder.Token() // which is that bracket
		closer = "]"
	}
	var prompts []Prompt
	for decoder.More() {
		start := next(",")
		prompt, err := decodePrompt(decoder)
		if err != nil {
			return nil, errorAt(start, err)
		}
		prompts = append(prompts, prompt)
	}
	if rest := bytes.TrimSpace(data[next(""):]); string(rest) != closer {
		return nil, errorAt(next(""), errors.New("invalid JSON: the file must hold objects, or one whole array of them"))
	}
	if len(prompts) == 0 {
		return nil, fmt.Errorf("%s: the file has no prompts", name)
	}
	return prompts, nil
}

// lineNumber returns that of the line in which text ends. Lines end with LF, CRLF or CR.
func lineNumber(text []byte) int {
	return 1 + bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}

func decodePrompt(decoder *json.Decoder) (Prompt, error) {
	var fields map[string]json.RawMessage
	if err := decoder.Decode(&fields); err != nil {
		if _, other := errors.AsType[*json.UnmarshalTypeError](err); other {
			return Prompt{}, errors.New(`a prompt must be a JSON object, such as {"prompt":"Hello"}`)
		}
		return Prompt{}, fmt.Errorf("invalid JSON: %w", err)
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	encodedText, hasText := fields["prompt"]
	encodedMessages, hasMessages := fields["messages"]
	if hasText == hasMessages {
		return Prompt{}, errors.New(`an object needs either "prompt" or "messages"`)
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
