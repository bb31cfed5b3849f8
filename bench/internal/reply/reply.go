// Package reply reads a chat completion as a client would, times its tokens,
// and checks that it is right.
package reply

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/script"
)

// maxChoices bounds what a reply's choice indexes can make the reader allocate.
const maxChoices = 1024

// A Reply is a chat completion, put together from its events.
type Reply struct {
	ID      string
	Choices []Choice
	Usage   *Usage // the last one sent, if any

	// Events is the number of JSON events read; a whole reply is one.
	Events int
	// Gaps are the times between the events that carry text for a choice.
	Gaps []time.Duration
	// Delays are the times from the mock's writing of an event that carries
	// text to its arrival.
	Delays []time.Duration
}

// A Choice is one of the generations in a reply.
type Choice struct {
	Finish string

	content   text
	reasoning text // from either field
	firstCall time.Time
	lastText  time.Time
}

// Content returns the text of the content field.
func (c *Choice) Content() string { return string(c.content.bytes) }

// Reasoning returns the text of the reasoning field, under either name.
func (c *Choice) Reasoning() string { return string(c.reasoning.bytes) }

// Usage holds the token counts that a reply states.
type Usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Reasoning *int `json:"reasoning_tokens"`
		Estimated bool `json:"reasoning_tokens_estimated"`
	} `json:"completion_tokens_details"`

	// JSON is the object as it was sent.
	JSON string `json:"-"`
}

// A builder assembles a reply from one JSON object or from many.
type builder struct {
	Reply
	usage string // decoded at the end, as it can come with every event
}

func (b *builder) add(data []byte, arrived time.Time) *Fault {
	// Unlike gjson's check, this one cannot be made to overflow the stack.
	object := gjson.ParseBytes(data)
	if !json.Valid(data) || !object.IsObject() {
		return Faultf(Malformed, "not a JSON object: %s", Excerpt(string(data)))
	}
	b.Events++

	var choices, sent, failure gjson.Result
	for key, value := range object.ForEach {
		switch key.Str {
		case "id":
			b.ID = cmp.Or(b.ID, value.Str)
		case "choices":
			choices = value
		case "usage":
			if value.IsObject() {
				b.usage = value.Raw
			}
		case "error":
			failure = value
		case script.TimestampField:
			sent = value
		}
	}
	if failure.Type != gjson.Null {
		return Faultf(ErrorEvent, "%s", Excerpt(failure.Raw))
	}
	if !choices.IsArray() {
		return nil
	}
	for _, choice := range choices.ForEach {
		hasText, fault := b.addChoice(choice, arrived)
		if fault != nil {
			return fault
		}
		if hasText && sent.Exists() {
			b.Delays = append(b.Delays, arrived.Sub(time.Unix(0, sent.Int())))
		}
	}
	return nil
}

func (b *builder) addChoice(object gjson.Result, arrived time.Time) (hasText bool, fault *Fault) {
	var (
		index  int64
		finish string
		d      delta
	)
	for key, value := range object.ForEach {
		switch key.Str {
		case "index":
			index = value.Int()
		case "finish_reason":
			finish = value.Str
		case "delta", "message":
			d = parseDelta(value)
		}
	}
	if index < 0 || index >= maxChoices {
		return false, Faultf(Malformed, "a choice has the index %d", index)
	}
	for len(b.Choices) <= int(index) {
		b.Choices = append(b.Choices, Choice{})
	}
	choice := &b.Choices[index]

	hasText = d != delta{}
	switch {
	case d.reasoning != "" && d.reasoningContent != "" && d.reasoning != d.reasoningContent:
		return false, Faultf(Malformed, "reasoning is %s but reasoning_content is %s",
			Excerpt(d.reasoning), Excerpt(d.reasoningContent))
	case choice.Finish != "" && (hasText || finish != ""):
		return false, Faultf(Malformed, "choice %d goes on after its finish reason", index)
	}
	choice.Finish = cmp.Or(choice.Finish, finish)
	if !hasText {
		return false, nil
	}

	choice.content.add(d.content, arrived)
	choice.reasoning.add(cmp.Or(d.reasoning, d.reasoningContent), arrived)
	if d.calls && choice.firstCall.IsZero() {
		choice.firstCall = arrived
	}
	if !choice.lastText.IsZero() {
		b.Gaps = append(b.Gaps, arrived.Sub(choice.lastText))
	}
	choice.lastText = arrived
	return true, nil
}

func (b *builder) finish() (*Reply, *Fault) {
	if b.usage != "" {
		b.Usage = &Usage{JSON: b.usage}
		if err := json.Unmarshal([]byte(b.usage), b.Usage); err != nil {
			return nil, Faultf(WrongUsage, "counts are not integers: %s", Excerpt(b.usage))
		}
	}
	return &b.Reply, nil
}

// A delta is what an event, or a whole message, adds to a choice.
type delta struct {
	content, reasoning, reasoningContent string
	calls                                bool
}

func parseDelta(object gjson.Result) delta {
	var d delta
	for key, value := range object.ForEach {
		switch key.Str {
		case "content":
			d.content = value.Str
		case "reasoning":
			d.reasoning = value.Str
		case "reasoning_content":
			d.reasoningContent = value.Str
		case "tool_calls":
			d.calls = value.Get("0").Exists()
		}
	}
	return d
}
