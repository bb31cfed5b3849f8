package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A Part is a piece of a message's content: text, unless it has JSON.
type Part struct{ Text, JSON string }

// Image returns the part for an image. detail may be empty.
func Image(url, detail string) Part {
	image := `{"url":` + api.Quote(url)
	if detail == "low" || detail == "high" {
		image += `,"detail":"` + detail + `"`
	}
	return Part{JSON: `{"type":"image_url","image_url":` + image + "}}"}
}

// A Conversation gathers the messages of a chat request.
type Conversation struct {
	field           stages.Field // for earlier reasoning
	keepsLateSystem func() bool

	messages     []byte // each after a comma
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
	case slices.ContainsFunc(parts, isMedia), (len(c.messages) > 0 || c.role != "" && c.role != "system") && !c.keepsLateSystem():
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
func (c *Conversation) Reasoning(text string) {
	if text != "" {
		c.add("assistant", nil)
		c.reasoning, c.hasReasoning = append(c.reasoning, Part{Text: text}), true
	}
}

// Call adds a call to the assistant's turn.
func (c *Conversation) Call(id, name, arguments string) {
	c.add("assistant", nil)
	piece := reply.CallPiece{ID: []byte(id), Name: []byte(name), Arguments: []byte(cmp.Or(arguments, "{}"))}
	c.calls = appendCall(append(c.calls, ','), piece, false)
}

// Result adds what a call returned.
func (c *Conversation) Result(callID string, parts ...Part) {
	c.add("tool", nil)
	for _, part := range parts {
		if isMedia(part) {
			c.media = append(c.media, part)
		}
	}
	c.messages = fmt.Appendf(c.messages, `,{"role":"tool","tool_call_id":%s,"content":%s}`, api.Quote(callID), api.Quote(joinText(parts)))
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
		c.messages = appendContent(fmt.Appendf(c.messages, `,{"role":%q,"content":`, c.role), c.content)
		for _, name := range fieldNames {
			if len(c.reasoning) > 0 && c.field&name.field != 0 {
				c.messages = sse.AppendString(fmt.Appendf(c.messages, `,%q:`, name.key), joinText(c.reasoning))
			}
		}
		if c.calls != nil {
			c.messages = appendList(append(c.messages, ','), "tool_calls", c.calls)
		}
		c.messages = append(c.messages, '}')
	}
	c.role, c.content, c.reasoning, c.calls, c.media = "", nil, nil, nil, nil
}

func isMedia(p Part) bool { return p.JSON != "" }

// appendContent appends a string if it can, as servers differ in how they join parts.
func appendContent(dst []byte, parts []Part) []byte {
	if !slices.ContainsFunc(parts, isMedia) {
		return sse.AppendString(dst, joinText(parts))
	}
	dst = append(dst, '[')
	for _, part := range parts {
		if isMedia(part) {
			dst = append(api.Separate(dst), part.JSON...)
		} else if part.Text != "" {
			dst = append(sse.AppendString(append(api.Separate(dst), `{"type":"text","text":`...), part.Text), '}')
		}
	}
	return append(dst, ']')
}

// joinText starts each text on a line of its own.
func joinText(parts []Part) string {
	var text strings.Builder
	for _, part := range parts {
		if text.Len() > 0 && part.Text != "" && part.Text[0] != '\n' && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		text.WriteString(part.Text)
	}
	return text.String()
}
