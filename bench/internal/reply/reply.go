// Package reply reads a reply of any of the three APIs as a client would, times
// its tokens, and checks that it is right.
package reply

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"
)

// maxChoices bounds what a reply's choice indexes can make the reader allocate.
const maxChoices = 1024

// A Reply is put together from its events, in the terms of a chat completion.
type Reply struct {
	ID      string
	Choices []Choice
	Usage   *Usage // the last one sent, if any

	// Events is the number of JSON events read; a whole reply is one.
	Events int
	// Gaps are the times between the events that carry text for a choice. The wait
	// for a call is none, since a target may hold a call until it is complete.
	Gaps []time.Duration
	// Delays are the times from the mock's writing of an event that carries
	// text to its arrival.
	Delays []time.Duration
}

// A Choice is one of the generations in a reply.
type Choice struct {
	Finish string
	Calls  []Call
	// ReasoningField is the member in which a chat reply had its reasoning.
	ReasoningField string
	// Signature is that of a message's thinking block.
	Signature string

	content   text
	reasoning text // from either field
	firstCall time.Time
	lastText  time.Time
}

// A Call is a call of a tool.
type Call struct {
	ID, Name  string
	Arguments []byte
}

// Content returns the text of the content field.
func (c *Choice) Content() string { return string(c.content.bytes) }

// Reasoning returns the text of the reasoning field, under either name.
func (c *Choice) Reasoning() string { return string(c.reasoning.bytes) }

// A builder assembles a reply from one JSON object or from many.
type builder struct {
	Reply
	api        API
	arrived    time.Time // of the object being read
	usage      string    // decoded at the end, as it can come with every event
	firstUsage string    // of a message, whose last may leave the input out
	done       bool      // the stream's last event has come
}

func (b *builder) add(data []byte, arrived time.Time) *Fault {
	// Unlike gjson's check, this one cannot be made to overflow the stack.
	object := gjson.ParseBytes(data)
	if !json.Valid(data) || !object.IsObject() {
		return Faultf(Malformed, "not a JSON object: %s", Excerpt(string(data)))
	}
	b.Events++
	b.arrived = arrived
	switch b.api {
	case Responses:
		return b.addResponses(object)
	case Messages:
		return b.addMessages(object)
	}
	return b.addChat(object)
}

// choice returns the choice that an event adds to.
func (b *builder) choice(index int64) (*Choice, *Fault) {
	if index < 0 || index >= maxChoices {
		return nil, Faultf(Malformed, "a choice has the index %d", index)
	}
	for len(b.Choices) <= int(index) {
		b.Choices = append(b.Choices, Choice{})
	}
	if b.Choices[index].Finish != "" {
		return nil, Faultf(Malformed, "choice %d goes on after its finish reason", index)
	}
	return &b.Choices[index], nil
}

func (b *builder) addText(index int64, reasoning, content string) *Fault {
	if reasoning == "" && content == "" {
		return nil
	}
	choice, fault := b.choice(index)
	if fault != nil {
		return fault
	}
	choice.reasoning.add(reasoning, b.arrived)
	choice.content.add(content, b.arrived)
	if !choice.lastText.IsZero() {
		b.Gaps = append(b.Gaps, b.arrived.Sub(choice.lastText))
	}
	choice.lastText = b.arrived
	return nil
}

// Places of a piece of a call, for the APIs that do not number calls.
const (
	newCall  = -1
	lastCall = -2
)

// addCall adds a piece to the call at that place among a choice's calls.
func (b *builder) addCall(index int64, place int, id, name, arguments string) *Fault {
	choice, fault := b.choice(index)
	if fault != nil {
		return fault
	}
	if place < 0 {
		place += len(choice.Calls) + 1
	}
	if place < 0 || place > len(choice.Calls) {
		return Faultf(Malformed, "a piece belongs to a call that has not begun")
	}
	if place == len(choice.Calls) {
		choice.Calls = append(choice.Calls, Call{})
	}
	call := &choice.Calls[place]
	call.ID, call.Name, call.Arguments = cmp.Or(call.ID, id), call.Name+name, append(call.Arguments, arguments...)
	choice.firstCall, choice.lastText = earliest(choice.firstCall, b.arrived), time.Time{}
	return nil
}

func (b *builder) addFinish(index int64, reason string) *Fault {
	choice, fault := b.choice(index)
	if fault == nil {
		choice.Finish = reason
	}
	return fault
}

func (b *builder) finish() (*Reply, *Fault) {
	if b.usage == "" {
		return &b.Reply, nil
	}
	var err error
	if b.Usage, err = parseUsage(b.api, b.firstUsage, b.usage); err != nil {
		return nil, Faultf(WrongUsage, "counts are not integers: %s", Excerpt(b.usage))
	}
	return &b.Reply, nil
}
