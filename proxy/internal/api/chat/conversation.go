package chat

import (
	"cmp"
	"slices"

	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A Part is a piece of a message's content: text, unless it has JSON.
type Part struct {
	Text api.Text
	JSON string
}

// Image returns the part for an image. detail may be empty.
func Image(url api.Text, detail string) Part {
	more := ""
	if detail == "low" || detail == "high" {
		more = `,"detail":"` + detail + `"`
	}
	return Part{JSON: `{"type":"image_url","image_url":{"url":"` + string(url) + `"` + more + "}}"}
}

// A Conversation gathers the messages of a chat request.
type Conversation struct {
	field           stages.Field // for earlier reasoning
	keepsLateSystem func() bool

	messages     []byte  // a list that has not been closed
	ends         []int32 // of its elements
	hasReasoning bool

	// The message that is being merged. Templates expect one system message at the
	// start, one for each of the assistant's turns, and nothing between the results of its calls.
	role               string
	content, reasoning []Part
	calls              []byte
	media              []Part // of results, which only a user's message can hold
}

// System adds instructions.
func (c *Conversation) System(parts ...Part) {
	switch {
	case !slices.ContainsFunc(parts, func(p Part) bool { return p != Part{} }):
	case slices.ContainsFunc(parts, isMedia), (len(c.messages) > len("[") || c.role != "" && c.role != "system") && !c.keepsLateSystem():
		c.User(parts...)
	default:
		c.add("system", parts)
	}
}

// User adds what the user says.
func (c *Conversation) User(parts ...Part) { c.add("user", parts) }

// Assistant adds text to the assistant's turn.
func (c *Conversation) Assistant(parts ...Part) { c.add("assistant", parts) }

// Reasoning adds reasoning to the assistant's turn.
func (c *Conversation) Reasoning(text api.Text) {
	if text != "" {
		c.add("assistant", nil)
		c.reasoning, c.hasReasoning = append(c.reasoning, Part{Text: text}), true
	}
}

// Call adds a call to the assistant's turn.
func (c *Conversation) Call(id, name, arguments api.Text) {
	c.add("assistant", nil)
	c.calls = id.Append(append(c.calls, `,{"id":`...))
	c.calls = name.Append(append(c.calls, `,"type":"function","function":{"name":`...))
	c.calls = append(cmp.Or(arguments, "{}").Append(append(c.calls, `,"arguments":`...)), "}}"...)
}

// Result adds what a call returned.
func (c *Conversation) Result(callID api.Text, parts ...Part) {
	c.add("tool", nil)
	for _, part := range parts {
		if isMedia(part) {
			c.media = append(c.media, part)
		}
	}
	c.messages = callID.Append(append(api.Separate(c.messages), `{"role":"tool","tool_call_id":`...))
	c.messages = appendJoined(append(c.messages, `,"content":`...), parts)
	c.closeMessage()
}

func (c *Conversation) closeMessage() {
	c.messages = append(c.messages, '}')
	c.ends = append(c.ends, int32(len(c.messages)))
}

func (c *Conversation) add(role string, parts []Part) {
	if c.role == "tool" && role == "user" {
		c.role, c.content = role, c.media
	} else if role != c.role {
		c.endTurn()
		c.role = role
	}
	c.content = append(c.content, parts...)
}

func (c *Conversation) endTurn() {
	if c.role == "tool" && len(c.media) > 0 {
		c.role, c.content = "user", c.media
	}
	if c.role != "" && c.role != "tool" {
		c.messages = sse.AppendString(append(api.Separate(c.messages), `{"role":`...), c.role)
		c.messages = appendContent(append(c.messages, `,"content":`...), c.content)
		for _, name := range fieldNames {
			if len(c.reasoning) > 0 && c.field&name.field != 0 {
				c.messages = appendJoined(append(sse.AppendString(append(c.messages, ','), name.key), ':'), c.reasoning)
			}
		}
		if len(c.calls) > 0 {
			c.messages = append(append(append(c.messages, `,"tool_calls":[`...), c.calls[len(","):]...), ']')
		}
		c.closeMessage()
	}
	c.role, c.content, c.reasoning, c.calls, c.media = "", c.content[:0], c.reasoning[:0], c.calls[:0], nil
}

func isMedia(p Part) bool { return p.JSON != "" }

// appendContent appends a string if it can, as servers differ in how they join parts.
func appendContent(dst []byte, parts []Part) []byte {
	if !slices.ContainsFunc(parts, isMedia) {
		return appendJoined(dst, parts)
	}
	dst = append(dst, '[')
	for _, part := range parts {
		if isMedia(part) {
			dst = append(api.Separate(dst), part.JSON...)
		} else if part.Text != "" {
			dst = append(part.Text.Append(append(api.Separate(dst), `{"type":"text","text":`...)), '}')
		}
	}
	return append(dst, ']')
}

// appendJoined appends one string, in which each text starts on a line of its own.
func appendJoined(dst []byte, parts []Part) []byte {
	dst = append(dst, '"')
	var last api.Text
	for _, part := range parts {
		if last != "" && part.Text != "" && !last.MeetsAtLineBreak(part.Text) {
			dst = append(dst, `\n`...)
		}
		dst, last = append(dst, part.Text...), cmp.Or(part.Text, last)
	}
	return append(dst, '"')
}
