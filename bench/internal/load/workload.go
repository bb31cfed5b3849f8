package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"thinkwire/bench/internal/reply"
	"thinkwire/bench/internal/script"
)

// RequestOptions say what the requests of a load hold.
type RequestOptions struct {
	API       reply.API `json:"api,omitzero"`
	Stream    bool      `json:"stream"`
	MaxTokens int       `json:"max_tokens,omitzero"`
	// Extra is a JSON object whose fields are added to each body.
	Extra json.RawMessage `json:"extra,omitempty"`
	// Prompts are sent in turn. Without any, each request asks a new
	// question, followed by PromptBytes of filler.
	Prompts     []Prompt `json:"-"`
	PromptBytes int      `json:"prompt_bytes,omitzero"`
	// Turns, if above 0, makes each request a turn of an agent's session of that
	// many, which begins with PromptBytes of history.
	Turns int `json:"turns,omitzero"`
}

// A Workload makes the requests of a load. It is safe for concurrent use.
type Workload struct {
	api     reply.API
	fields  []byte         // the shared fields, and the brace that closes the body
	shared  script.Request // what they mean for the reply
	prompts []Prompt
	filler  string
	agents  *agents // nil without sessions
}

// asked numbers the questions. None repeats, so no target finds one cached by another.
var asked atomic.Int64

const maxPromptBytes = 100_000_000

// NewWorkload validates options.
func NewWorkload(options RequestOptions) (*Workload, error) {
	if options.MaxTokens < 0 || options.PromptBytes < 0 || options.Turns < 0 {
		return nil, errors.New("--max-tokens, --prompt-bytes and --turns must not be negative")
	}
	if options.PromptBytes > maxPromptBytes {
		return nil, fmt.Errorf("--prompt-bytes must be at most %d", maxPromptBytes)
	}
	if options.Turns > 0 && len(options.Prompts) > 0 {
		return nil, errors.New("an agent's session cannot be made from --prompts")
	}
	d := dialectOf(options.API)
	fields, err := sharedFields(d, options)
	if err != nil {
		return nil, err
	}
	// A reply is checked as that of the same request in chat's terms.
	asChat, _ := sharedFields(dialectOf(reply.Chat), options) // the extras have passed
	shared, err := script.ParseRequest(slices.Concat([]byte(`{"messages":[{}],`), asChat))
	if err != nil {
		return nil, fmt.Errorf("--extra: %w", err)
	}
	w := &Workload{api: options.API, fields: fields, shared: *shared, prompts: options.Prompts}
	if options.Turns > 0 {
		w.agents = newAgents(d, options.Turns, options.PromptBytes)
	} else if options.PromptBytes > 0 {
		w.filler = " Ignore the rest of this message." + script.Prose(options.PromptBytes)
	}
	return w, nil
}

// sharedFields returns a JSON object without its opening brace.
func sharedFields(d dialect, options RequestOptions) ([]byte, error) {
	fields := map[string]json.RawMessage{"stream": fmt.Append(nil, options.Stream)}
	maps.Copy(fields, d.fields)
	if options.Stream {
		maps.Copy(fields, d.streamFields)
	}
	if options.MaxTokens > 0 {
		fields[d.limitKey] = fmt.Append(nil, options.MaxTokens)
	}
	if options.Turns > 0 {
		if fields["tools"] = tools(d); d.systemKey != "" {
			fields[d.systemKey] = quote(instructions())
		}
	}
	var extra map[string]json.RawMessage
	if len(options.Extra) > 0 && json.Unmarshal(options.Extra, &extra) != nil {
		return nil, errors.New(`--extra must be a JSON object, such as {"temperature":0}`)
	}
	for _, key := range []string{"model", "messages", d.historyKey, "stream"} {
		if _, set := extra[key]; set {
			return nil, fmt.Errorf("--extra cannot set %q; see --model, --prompts and --no-stream", key)
		}
	}
	maps.Copy(fields, extra)
	var object bytes.Buffer
	encoder := json.NewEncoder(&object)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(object.Bytes()[1:]), nil
}

// A request is one that is ready to be sent.
type request struct {
	script.Request // what a check needs of it

	api reply.API
	// body is in pieces, so that thousands of open streams can share a long history.
	body    [][]byte
	session *session // nil unless it is an agent's
}

// request returns request number i of a load.
func (w *Workload) request(model string, i int) *request {
	r := &request{Request: w.shared, api: w.api}
	n := asked.Add(1)
	var history [][]byte
	switch {
	case w.agents != nil:
		r.session = w.agents.take(n)
		r.Last, history = r.session.last, [][]byte{[]byte("["), r.session.task, w.agents.past, r.session.history, []byte("]")}
	case len(w.prompts) > 0:
		prompt := w.prompts[i%len(w.prompts)]
		r.Last, history = prompt.last, [][]byte{prompt.messages}
	default:
		prompt := UserPrompt(fmt.Sprintf("What is %d times %d?%s", n+11, n+12, w.filler))
		r.Last, history = prompt.last, [][]byte{prompt.messages}
	}
	head := fmt.Appendf(nil, `{"model":%s,%q:`, quote(model), dialectOf(w.api).historyKey)
	r.body = slices.Concat([][]byte{head}, history, [][]byte{[]byte(","), w.fields})
	return r
}

// answer lets the session of a request go on from its right reply, or reports that it cannot.
func (w *Workload) answer(r *request, got *reply.Reply) (endsEarly bool) {
	return r.session != nil && w.agents.answer(r.session, &got.Choices[0], asked.Add(1))
}
