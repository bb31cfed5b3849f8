package api

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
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
	ends         []int32  // of its elements
	edited       []string // its elements, if they have been changed
}

const placeholder = "0"

// CheckBody refuses what the proxy and the backend could read differently.
func CheckBody(raw []byte, nesting int) (Body, error) {
	raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	if len(raw) > math.MaxInt32 {
		return Body{}, errors.New("the request body is larger than 2 GiB")
	}
	var found conversationFinder
	switch err := sse.Outline(raw, nesting, found.visit); {
	case errors.Is(err, sse.ErrTooDeep):
		return Body{}, fmt.Errorf("the request body is nested deeper than limits.nesting (%d)", nesting)
	case err != nil:
		return Body{}, errors.New("the request body is not valid JSON")
	case raw[0] != '{':
		return Body{}, errors.New("the request body must be a JSON object")
	case !utf8.Valid(raw):
		return Body{}, errors.New("the request body is not valid UTF-8")
	}
	if found.key == "" {
		return Body{outline: JSON(raw)}, nil
	}
	text := bytebuf.View(raw)
	outline := JSON(text[:found.start] + placeholder + text[found.end:])
	return Body{outline: outline, key: found.key, conversation: text[found.start:found.end], ends: found.ends}, nil
}

// A conversationFinder finds a body's first messages, or else its first input.
type conversationFinder struct {
	key        string
	start, end int
	ends       []int32 // of its elements, from its start
	latest     []int32 // the ends in the member that is being scanned
}

func (f *conversationFinder) visit(depth int, key string, start, end int) {
	switch {
	case depth > 1:
		f.latest = append(f.latest, int32(end))
	case key == "messages" && f.key != "messages", key == "input" && f.key == "":
		*f = conversationFinder{key: strings.Clone(key), start: start, end: end, ends: f.latest}
		for i := range f.ends {
			f.ends[i] -= int32(start)
		}
	default:
		f.latest = f.latest[:0]
	}
}

// ChatBody returns a body of those members and a raw list of messages, each of which ends at one of ends.
func ChatBody(members JSON, messages string, ends []int32) Body {
	return Body{outline: members.Set("messages", placeholder), key: "messages", conversation: messages, ends: ends}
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

// Messages yields the raw messages of a chat request, without scanning them.
func (b Body) Messages() iter.Seq[string] {
	return func(yield func(string) bool) {
		if b.edited != nil || b.key != "messages" || b.conversation[0] != '[' {
			slices.Values(b.edited)(yield)
			return
		}
		start := int32(len("["))
		for _, end := range b.ends {
			if !yield(strings.TrimLeft(b.conversation[start:end], ", \t\r\n")) {
				return
			}
			start = end
		}
	}
}

// WithMessages returns a chat request with those messages in place of its own.
func (b Body) WithMessages(messages []string) Body {
	if b.key != "messages" {
		b = ChatBody(JSON(b.Write(nil)), "[]", nil)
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
