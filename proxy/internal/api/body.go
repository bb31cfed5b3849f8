package api

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
)

// A Body is a request's body, known to be a JSON object. Its conversation, which is nearly all
// of an agent's, stays in the buffer that it came in until the body is written out. The other
// members are a copy, so that editing them is cheap and what is read from them outlives the buffer.
type Body struct {
	outline JSON // has a placeholder for the conversation

	key          string   // of the conversation; empty if there is none
	conversation string   // as it came
	edited       []string // its elements, if they have been changed
}

const placeholder = "0"

// CheckBody refuses what the proxy and the backend could read differently.
func CheckBody(raw []byte, nesting int) (Body, error) {
	raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	switch err := sse.Check(raw, nesting); {
	case errors.Is(err, sse.ErrTooDeep):
		return Body{}, fmt.Errorf("the request body is nested deeper than limits.nesting (%d)", nesting)
	case err != nil:
		return Body{}, errors.New("the request body is not valid JSON")
	case raw[0] != '{':
		return Body{}, errors.New("the request body must be a JSON object")
	case !utf8.Valid(raw):
		return Body{}, errors.New("the request body is not valid UTF-8")
	}
	for _, key := range [...]string{"messages", "input"} {
		if before, conversation, after := sse.CutMember(bytebuf.View(raw), key); conversation != "" {
			return Body{outline: JSON(before + placeholder + after), key: key, conversation: conversation}, nil
		}
	}
	return Body{outline: JSON(raw)}, nil
}

// ChatBody returns a body of those members and a raw list of messages.
func ChatBody(members JSON, messages string) Body {
	return Body{outline: members.Set("messages", placeholder), key: "messages", conversation: messages}
}

// Read locates the top-level members with those keys. It has the conversation as that came.
func (b Body) Read(keys ...string) Object {
	o := readObject(string(b.outline), "", new(error), keys)
	if i := slices.Index(keys, b.key); i >= 0 {
		o.values[i] = b.conversation
	}
	return o
}

// Get is [JSON.Get]. Like the three edits that follow, it does not reach into the conversation.
func (b Body) Get(path string) gjson.Result { return b.outline.Get(path) }

// Set is [JSON.Set].
func (b Body) Set(path, raw string) Body { b.outline = b.outline.Set(path, raw); return b }

// Delete is [JSON.Delete].
func (b Body) Delete(path string) Body { b.outline = b.outline.Delete(path); return b }

// Prune is [JSON.Prune].
func (b Body) Prune(path string) Body { b.outline = b.outline.Prune(path); return b }

// Messages returns the raw messages of a chat request, in a list that is the caller's.
func (b Body) Messages() []string {
	if b.edited != nil || b.key != "messages" {
		return slices.Clone(b.edited)
	}
	return slices.Collect(sse.Elements(b.conversation))
}

// WithMessages returns a chat request with those messages in place of its own.
func (b Body) WithMessages(messages []string) Body {
	if b.key != "messages" {
		b = ChatBody(JSON(b.Write(nil)), "[]")
	}
	b.edited = messages
	return b
}

// Write returns the body's bytes, in a buffer from lease.
func (b Body) Write(lease *bytebuf.Lease) []byte {
	before, after := string(b.outline), ""
	if b.key != "" {
		before, _, after = sse.CutMember(before, b.key)
	}
	if b.edited == nil {
		dst := lease.Take(len(b.outline) + len(b.conversation))
		return append(append(append(dst, before...), b.conversation...), after...)
	}
	size := len(b.outline) + len("[]")
	for _, message := range b.edited {
		size += len(message) + len(",")
	}
	dst := append(append(lease.Take(size), before...), '[')
	for _, message := range b.edited {
		dst = append(Separate(dst), message...)
	}
	return append(append(dst, ']'), after...)
}
