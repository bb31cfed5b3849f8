package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"thinkwire/bench/internal/script"
)

// RequestOptions say what the requests of a load hold.
type RequestOptions struct {
	Stream    bool `json:"stream"`
	MaxTokens int  `json:"max_tokens,omitzero"`
	// Extra is a JSON object whose fields are added to each body.
	Extra json.RawMessage `json:"extra,omitempty"`
	// Prompts are sent in turn. Without any, each request asks a new
	// question, followed by PromptBytes of filler.
	Prompts     []Prompt `json:"-"`
	PromptBytes int      `json:"prompt_bytes,omitzero"`
}

// A Workload makes the requests of a load. It is safe for concurrent use.
type Workload struct {
	fields  []byte         // the shared fields, and the brace that closes the body
	shared  script.Request // the same fields, decoded
	prompts []Prompt
	filler  string
	asked   atomic.Int64 // no question repeats, so no target finds one cached by another
}

// NewWorkload validates options.
func NewWorkload(options RequestOptions) (*Workload, error) {
	if options.MaxTokens < 0 || options.PromptBytes < 0 {
		return nil, errors.New("--max-tokens and --prompt-bytes must not be negative")
	}
	fields, err := sharedFields(options)
	if err != nil {
		return nil, err
	}
	w := &Workload{fields: fields[1:], prompts: options.Prompts}
	if options.PromptBytes > 0 {
		w.filler = " Ignore the rest of this message." + script.Prose(options.PromptBytes)
	}
	shared, err := script.ParseRequest(w.body("", UserPrompt("")))
	if err != nil {
		return nil, fmt.Errorf("--extra: %w", err)
	}
	w.shared = *shared
	return w, nil
}

func sharedFields(options RequestOptions) ([]byte, error) {
	fields := map[string]json.RawMessage{"stream": fmt.Append(nil, options.Stream)}
	if options.Stream {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	if options.MaxTokens > 0 {
		fields["max_tokens"] = fmt.Append(nil, options.MaxTokens)
	}
	var extra map[string]json.RawMessage
	if len(options.Extra) > 0 && json.Unmarshal(options.Extra, &extra) != nil {
		return nil, errors.New(`--extra must be a JSON object, such as {"temperature":0}`)
	}
	for _, key := range []string{"model", "messages", "stream"} {
		if _, set := extra[key]; set {
			return nil, fmt.Errorf("--extra cannot set %q; see --model, --prompts and --no-stream", key)
		}
	}
	maps.Copy(fields, extra)
	return json.Marshal(fields)
}

// request returns the body of request number i, and what a check needs of it.
func (w *Workload) request(model string, i int) ([]byte, *script.Request) {
	var prompt Prompt
	if len(w.prompts) > 0 {
		prompt = w.prompts[i%len(w.prompts)]
	} else {
		n := w.asked.Add(1)
		prompt = UserPrompt(fmt.Sprintf("What is %d times %d?%s", n+11, n+12, w.filler))
	}
	req := w.shared
	req.Messages = prompt.messages
	return w.body(model, prompt), &req
}

func (w *Workload) body(model string, prompt Prompt) []byte {
	name, _ := json.Marshal(model) // strings always have an encoding
	return slices.Concat([]byte(`{"model":`), name, []byte(`,"messages":`), prompt.encoded, []byte(","), w.fields)
}
