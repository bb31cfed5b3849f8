package bill

import (
	"errors"
	"fmt"
	"time"

	"thinkwire/sse"
)

const (
	// newestVersion is that of the last format of the usage log. Each earlier one stays readable.
	newestVersion = 1
	// maxCount is far above any real count, and keeps the sum of a billion from overflowing.
	maxCount   = 1 << 32
	maxNesting = 32
)

// A request is what a bill needs of one line. It borrows from the line.
type request struct {
	id               []byte
	time             time.Time // in UTC
	model, team, key []byte
	headers          sse.Value

	tokens    tokens
	estimated bool
	uncounted bool // it may have spent tokens that the proxy never saw
}

type tokens struct{ prompt, cached, completion, reasoning int64 }

func (t *tokens) add(u tokens) {
	*t = tokens{t.prompt + u.prompt, t.cached + u.cached, t.completion + u.completion, t.reasoning + u.reasoning}
}

// parseLine reads a line of the usage log. The request is valid until doc is used again.
func parseLine(doc *sse.Doc, line []byte) (request, error) {
	root, err := doc.Load(line, maxNesting)
	if err != nil {
		return request{}, fmt.Errorf("the line is torn or is not from a usage log: it is %w", err)
	}
	switch version := root.Get("v").Count(); {
	case version < 1:
		return request{}, errors.New(`the line is not from a usage log: it has no version "v"`)
	case version > newestVersion:
		return request{}, fmt.Errorf("the line has version %d, which needs a newer thinkwire", version)
	}

	f := fields{root: root}
	r := request{id: f.text("id"), model: f.text("model"), team: f.textOrNull("team"), key: f.textOrNull("key"), headers: root.Get("headers")}
	f.expect(len(r.id) > 0, "id", "a text that is not empty")
	f.expect(r.time.UnmarshalText(f.text("time")) == nil, "time", "a time such as 2026-12-01T08:00:00Z")
	f.expect(r.headers.IsObject() || r.headers.IsNull(), "headers", "an object")
	r.time = r.time.UTC()

	estimated := string(root.Get("estimated").Raw())
	r.estimated = estimated == "true"
	f.expect(r.estimated || estimated == "false", "estimated", "true or false")

	prompt, hasPrompt := f.count("prompt_tokens")
	cached, _ := f.count("cached_tokens")
	completion, hasCompletion := f.count("completion_tokens")
	reasoning, _ := f.count("reasoning_tokens")
	r.tokens = tokens{prompt, min(cached, prompt), completion, reasoning}
	r.uncounted = string(f.text("outcome")) != "refused" && (!hasPrompt || !hasCompletion)
	return r, f.err
}

// fields reads the members of a line, and keeps the first fault.
type fields struct {
	root sse.Value
	err  error
}

func (f *fields) expect(holds bool, key, what string) {
	if !holds && f.err == nil {
		f.err = fmt.Errorf("%q must be %s", key, what)
	}
}

func (f *fields) text(key string) []byte {
	v := f.root.Get(key)
	f.expect(v.IsString(), key, "a text")
	return v.Text()
}

func (f *fields) textOrNull(key string) []byte {
	v := f.root.Get(key)
	f.expect(v.IsString() || v.IsNull(), key, "a text or null")
	return v.Text()
}

func (f *fields) count(key string) (n int64, known bool) {
	v := f.root.Get(key)
	n = int64(v.Count())
	f.expect(v.Exists() && (v.IsNull() || n >= 0 && n <= maxCount), key, "a number of tokens or null")
	return max(n, 0), !v.IsNull()
}
