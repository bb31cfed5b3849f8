package responses

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/sse"
)

// An item is an element of the client's output. It has one block, unless the backend's has several parts.
type item struct {
	tool   // if it is a call
	id     string
	index  int
	origin *blocks.Item
	parts  []*blocks.Block

	summaries int // of its parts
}

// A partKind holds the names that go with one type of part.
type partKind struct {
	block       blocks.Kind
	name, text  string // its type, and its member with the text
	list, index string // the item's member that lists it, and the events' that numbers it
	part, delta string // the beginnings of the types of the events around it, and of those for its text
}

var (
	outputText    = &partKind{blocks.Answer, "output_text", "text", "content", "content_index", "response.content_part", "response.output_text"}
	refusal       = &partKind{blocks.Refusal, "refusal", "refusal", "content", "content_index", "response.content_part", "response.refusal"}
	attachment    = &partKind{block: blocks.Attachment, list: "content", index: "content_index", part: "response.content_part"}
	reasoningText = &partKind{blocks.Reasoning, "reasoning_text", "text", "content", "content_index", "response.content_part", "response.reasoning_text"}
	summaryText   = &partKind{blocks.Reasoning, "summary_text", "text", "summary", "summary_index", "response.reasoning_summary_part", "response.reasoning_summary_text"}
)

// kindOf returns nil for a block that is no text.
func kindOf(b *blocks.Block) *partKind {
	switch {
	case b.Kind == blocks.Answer:
		return outputText
	case b.Kind == blocks.Refusal:
		return refusal
	case b.Kind == blocks.Attachment:
		return attachment
	case b.Kind != blocks.Reasoning:
		return nil
	case b.Origin != nil && b.Origin.Summary:
		return summaryText
	}
	return reasoningText
}

func (e *encoder) originOf(b *blocks.Block) *blocks.Item {
	if b.Origin != nil {
		return b.Origin.Item
	}
	return e.calls[b.CallID]
}

// continues reports whether a block is a further part of the open item.
func (e *encoder) continues(b *blocks.Block) bool {
	return e.open != nil && kindOf(b) != nil && e.open.origin != nil && e.open.origin == e.originOf(b)
}

// add gives a block its place in the output.
func (e *encoder) add(b *blocks.Block) {
	if !e.continues(b) {
		e.open = e.newItem(b)
		e.items = append(e.items, e.open)
	}
	if e.open.parts = append(e.open.parts, b); kindOf(b) == summaryText {
		e.open.summaries++
	}
}

func (e *encoder) newItem(b *blocks.Block) *item {
	it, prefix := &item{index: len(e.items), origin: e.originOf(b)}, "msg_"
	switch b.Kind {
	case blocks.Reasoning:
		prefix = "rs_"
	case blocks.Call, blocks.Opaque:
		it.tool, prefix = cmp.Or(e.tools[b.Name], tool{call: functionCall, name: b.Name}), "fc_"
	}
	if it.origin != nil && e.byOrigin[it.origin] == nil { // text that a call interrupts makes two items of one
		given := e.load(it.origin.JSON)
		if it.id, e.byOrigin[it.origin] = string(given.Get("id").Text()), it; b.Kind == blocks.Call {
			it.call = string(given.Get("type").Text())
		}
	}
	if it.id == "" {
		it.id = prefix + blocks.Digest(e.id, it.index)
	}
	return it
}

// appendItem appends an item as it stands, or, unless filled is set, as it began.
func (e *encoder) appendItem(dst []byte, it *item, filled bool) []byte {
	b, status := it.parts[len(it.parts)-1], completed
	if it == e.open {
		status = inProgress
	} else if b.Cut {
		status = incomplete
	}
	lists := map[string][]byte{"content": {'['}, "summary": {'['}}
	for _, part := range it.parts {
		if kind := kindOf(part); kind != nil && filled {
			lists[kind.list] = e.appendPart(api.Separate(lists[kind.list]), part, true)
		}
	}
	object := e.load(e.itemJSON(it, b))
	object.SetText("id", []byte(it.id))
	if b.Kind != blocks.Opaque {
		object.SetText("status", []byte(status))
	}
	switch b.Kind {
	case blocks.Opaque:
	case blocks.Call:
		e.writeArguments(object, it, filled)
	case blocks.Reasoning:
		object.Set("summary", append(lists["summary"], ']'))
		fallthrough
	default:
		object.Set("content", append(lists["content"], ']'))
	}
	e.policy.Item(object)
	return object.Append(dst)
}

// itemJSON returns the members that an item has whatever its text.
func (e *encoder) itemJSON(it *item, b *blocks.Block) []byte {
	switch {
	case it.origin != nil:
		return it.origin.JSON
	case b.Kind == blocks.Reasoning:
		return []byte(`{"id":"","type":"reasoning"}`)
	case b.Kind != blocks.Call:
		return []byte(`{"id":"","type":"message","role":"assistant"}`)
	}
	object := fmt.Appendf(nil, `{"id":"","type":%q,"call_id":%s`, it.call, api.Quote(b.CallID))
	if it.call == searchCall {
		return append(object, `,"execution":"client"}`...)
	}
	if it.namespace != "" {
		object = fmt.Appendf(object, `,"namespace":%s`, api.Quote(it.namespace))
	}
	return fmt.Appendf(object, `,"name":%s}`, api.Quote(it.name))
}

// arguments returns those of a call, and the member that has them.
func (e *encoder) arguments(it *item) (key string, text []byte) {
	switch text = it.parts[0].Text; {
	case it.call == customCall && e.native:
		return "input", text
	case it.call == customCall:
		return "input", customInput(text)
	}
	return "arguments", text
}

func (e *encoder) writeArguments(object sse.Value, it *item, filled bool) {
	key, text := e.arguments(it)
	if !filled || it == e.open && e.holdsArguments(it) {
		text = nil
	}
	if it.call == searchCall && json.Valid(text) {
		object.Set(key, text)
	} else {
		object.SetText(key, text)
	}
}

// holdsArguments reports whether a call's text can be sent only once it is complete.
func (e *encoder) holdsArguments(it *item) bool { return it.call != functionCall && !e.native }

func (e *encoder) appendPart(dst []byte, b *blocks.Block, filled bool) []byte {
	kind, given := kindOf(b), []byte("{}")
	if b.Origin != nil && b.Origin.Part != nil {
		given = b.Origin.Part
	}
	if kind == attachment {
		return append(dst, given...)
	}
	text, logprobs := b.Text, b.Logprobs
	if !filled {
		text, logprobs = nil, nil
	}
	part := e.load(given)
	e.policy.Part(part, kind.text)
	part.SetText("type", []byte(kind.name))
	if part.SetText(kind.text, text); kind == outputText {
		if part.Set("logprobs", appendList(nil, logprobs)); !filled || !part.Get("annotations").IsArray() {
			part.Set("annotations", []byte("[]"))
		}
	}
	return part.Append(dst)
}

// appendList appends a list of elements that each begin with a comma.
func appendList(dst, elements []byte) []byte {
	return append(api.AppendLine(append(dst, '['), bytes.TrimPrefix(elements, []byte(","))), ']')
}
