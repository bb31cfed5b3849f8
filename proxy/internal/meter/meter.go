// Package meter reads the usage of a reply that no stage acts on, such as one of
// completions or embeddings, while its bytes pass by.
package meter

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/reply"
	"thinkwire/stages"
)

// Where the counts are in the replies of OpenAI's routes, Cohere's, and the servers' own.
var (
	promptPaths = []string{
		"usage.prompt_tokens", "usage.input_tokens", "usage.tokens.input_tokens", "meta.billed_units.input_tokens",
		"meta_info.prompt_tokens", "tokens_evaluated", "prompt_eval_count", "usage.total_tokens",
	}
	completionPaths = []string{
		"usage.completion_tokens", "usage.output_tokens", "usage.tokens.output_tokens", "meta_info.completion_tokens", "tokens_predicted", "eval_count",
	}
	cachedPaths    = []string{"usage.prompt_tokens_details.cached_tokens", "meta_info.cached_tokens", "usage.cache_read_input_tokens"}
	reasoningPaths = []string{"usage.completion_tokens_details.reasoning_tokens"}
	finishPaths    = []string{"choices.0.finish_reason", "stop_reason", "delta.stop_reason", "done_reason"}
	textPaths      = []string{
		"choices.0.text", "response", "thinking", "message.content", "message.thinking", "content", "delta.text", "delta.thinking", "delta.partial_json",
	}
)

// A Meter is for one request and its reply.
type Meter struct {
	model  string
	result reply.Result
	body   outliner
	asked  asked

	total   stages.Usage         // the backend's last word on the whole reply
	running map[int]stages.Usage // by choice or sequence, until that comes
	texts   int                  // events that had any
}

// New returns a meter that has seen nothing.
func New() *Meter {
	m := &Meter{total: reply.NoUsage(), running: map[int]stages.Usage{}}
	m.body.each = m.read
	return m
}

// Request returns a writer for the request's body, in which it finds the model.
func (m *Meter) Request() io.Writer {
	return &outliner{each: func(outline []byte, _ bool) {
		for key, value := range gjson.ParseBytes(outline).ForEach {
			if key.Str == "model" { // of several, servers take the last
				m.model = value.Str
			}
		}
	}}
}

// Model returns the model that the request names, or else the reply.
func (m *Meter) Model() string { return m.model }

// Write takes the next piece of a reply that is JSON, or lines of it.
func (m *Meter) Write(p []byte) (int, error) { return m.body.Write(p) }

func (m *Meter) read(outline []byte, inList bool) {
	root := gjson.ParseBytes(outline)
	kind := root.Get("type").Str
	if kind == "message_start" {
		root = root.Get("message")
	}
	m.model = cmp.Or(m.model, root.Get("model").Str)
	if m.result.ID == "" {
		m.result.SetID([]byte(root.Get("id").Str))
	}
	if m.result.FinishReason == "" {
		m.result.SetFinishReason(first(root, finishPaths).Str)
	}
	if slices.ContainsFunc(textPaths, func(path string) bool { return root.Get(path).Str != "" }) {
		if m.texts++; m.result.FirstToken.IsZero() {
			m.result.FirstToken = time.Now()
		}
	}

	u := stages.Usage{
		Prompt: count(root, promptPaths), Completion: max(count(root, completionPaths), 0),
		Cached: count(root, cachedPaths), Reasoning: count(root, reasoningPaths),
	}
	if u.Prompt != stages.Unknown { // Messages counts the prompt's cached part apart
		u.Prompt += int(root.Get("usage.cache_read_input_tokens").Uint() + root.Get("usage.cache_creation_input_tokens").Uint())
	}
	if kind == "message_start" {
		u.Completion = stages.Unknown // its 0 would pass for the count of a stream that is abandoned
	}
	switch index, isPart := m.partOf(root); {
	case u.Prompt == stages.Unknown:
		if kind == "message_delta" {
			m.total.Completion = u.Completion
		}
	case inList:
		m.total = sum(m.total, u)
	case !isPart:
		m.total = u
	case index >= 0 && index < reply.MaxChoices:
		m.running[index] = u
	}
}

// partOf reports whether the usage in root is that of one choice or sequence, and of which.
func (m *Meter) partOf(root gjson.Result) (index int, isPart bool) {
	if choice := root.Get("choices.0"); choice.Exists() {
		return int(choice.Get("index").Int()), m.asked.perChoice
	}
	sequence := root.Get("index") // of a batch on SGLang's and llama.cpp's own routes
	return int(sequence.Int()), sequence.Type == gjson.Number && sequence.Num >= 0
}

func first(root gjson.Result, paths []string) (value gjson.Result) {
	for _, path := range paths {
		if value = root.Get(path); value.Type != gjson.Null {
			break
		}
	}
	return value
}

func count(root gjson.Result, paths []string) int {
	if value := first(root, paths); value.Type == gjson.Number && value.Num >= 0 && value.Num < 1<<40 {
		return int(value.Num)
	}
	return stages.Unknown
}

func sum(a, b stages.Usage) stages.Usage {
	add := func(a, b int) int { return max(a, b, a+b) } // either may be unknown
	return stages.Usage{
		Prompt: add(a.Prompt, b.Prompt), Cached: add(a.Cached, b.Cached), Completion: add(a.Completion, b.Completion), Reasoning: add(a.Reasoning, b.Reasoning),
	}
}

// Result returns what the reply has come to so far.
func (m *Meter) Result() reply.Result {
	result, u := m.result, m.total
	if u.Prompt == stages.Unknown {
		counted := map[int]bool{} // a prompt counts once for all of its choices
		for index, running := range m.running {
			if prompt := index / max(m.asked.choices, 1); counted[prompt] {
				running.Prompt, running.Cached = stages.Unknown, stages.Unknown
			} else {
				counted[prompt] = true
			}
			u = sum(u, running)
		}
	}
	if u.Completion == stages.Unknown && m.texts > 1 { // one may be a whole reply
		u.Completion, u.Doubt = m.texts, stages.NoUsage
	}
	result.Usage = u
	return result
}

// Finishing reports whether the reply has generated all that it will, and its usage is still to come.
func (m *Meter) Finishing() bool {
	return m.result.FinishReason != "" && m.asked.choices == 1 && m.asked.prompts <= 1
}
