package chat

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// A folder builds a whole reply out of the rewritten events of a stream.
type folder struct {
	*rewriter
	events  []byte
	doc     sse.Doc
	size    int
	root    members
	choices []*foldedChoice // by index
}

type foldedChoice struct {
	choice, message members
	calls           []foldedCall
	logprobs, ids   []byte // list elements
}

type foldedCall struct {
	index          int
	call, function members
}

// members is a JSON object under construction, in order of first appearance.
type members []member

type member struct {
	key string
	raw []byte
}

func (m *members) find(key string) *member {
	i := slices.IndexFunc(*m, func(other member) bool { return other.key == key })
	if i < 0 {
		i, *m = len(*m), append(*m, member{key: strings.Clone(key)})
	}
	return &(*m)[i]
}

// set keeps the last value that is not null.
func (m *members) set(key string, raw []byte) (grown int) {
	slot := m.find(key)
	if string(raw) == "null" && slot.raw != nil {
		return 0
	}
	grown = len(raw) - len(slot.raw)
	slot.raw = append(slot.raw[:0], raw...)
	return grown
}

// extend joins strings. Escapes stay as they are, as no piece ends within one.
func (m *members) extend(value sse.Value) (grown int) {
	slot := m.find(value.Key())
	if !value.IsString() || len(slot.raw) == 0 || slot.raw[0] != '"' {
		return m.set(value.Key(), value.Raw())
	}
	slot.raw = append(slot.raw[:len(slot.raw)-1], value.Raw()[1:]...)
	return len(value.Raw()) - len(`""`)
}

func (m members) append(dst []byte) []byte {
	dst = append(dst, '{')
	for _, member := range m {
		dst = append(append(sse.AppendString(codec.Separate(dst), member.key), ':'), member.raw...)
	}
	return append(dst, '}')
}

func (f *folder) Event(dst []byte, e sse.Event) (_ []byte, err error) {
	f.events, err = f.rewriter.Event(bytebuf.Reuse(f.events), e)
	f.fold()
	if err == nil && f.size > f.options.ReplyBody {
		err = codec.ErrTooLarge
	}
	return dst, err
}

func (f *folder) Heartbeat(dst []byte) []byte { return dst }

func (f *folder) End(dst []byte, cause error) (_ []byte, err error) {
	if f.events, err = f.rewriter.End(bytebuf.Reuse(f.events), cause); err != nil {
		return dst, err
	}
	switch {
	case f.run.HasLost():
		return dst, codec.ErrUnreadable // a whole reply has no place for such an event
	case !f.run.Begun() && !f.run.Complete():
		return dst, codec.ErrUnfinished
	}
	f.fold()
	list := []byte{'['}
	for index, choice := range f.choices {
		if choice != nil {
			list = choice.append(codec.Separate(list), f.run.Thought(index))
		}
	}
	f.root.set("object", []byte(`"chat.completion"`))
	f.root.set("choices", append(list, ']'))
	return f.root.append(dst), nil
}

// fold adds the events that the rewriter has just written.
func (f *folder) fold() {
	defer f.doc.Release()
	for events := f.events; len(events) > 0; {
		var e sse.Event
		e, events = sse.Cut(events)
		root, err := f.doc.Load(e.Data, f.options.Nesting)
		if err != nil || !root.IsObject() {
			continue
		}
		for member := range root.Items() {
			if member.Key() == "choices" {
				f.root.set("choices", []byte("[]")) // keeps its place
			} else if member.Key() != "obfuscation" {
				f.size += f.root.set(member.Key(), member.Raw())
			}
		}
		for choice := range root.Get("choices").Items() {
			index := min(max(choice.Get("index").Count(), 0), reply.MaxChoices)
			folded := perchoice.At(&f.choices, index)
			if *folded == nil {
				*folded = newFoldedChoice(index)
			}
			f.size += (*folded).add(choice)
		}
	}
}

func newFoldedChoice(index int) *foldedChoice {
	c := new(foldedChoice)
	c.choice.set("index", strconv.AppendInt(nil, int64(index), 10))
	for _, key := range []string{"message", "logprobs", "finish_reason"} {
		c.choice.set(key, []byte("null"))
	}
	c.message.set("role", []byte(`"assistant"`))
	c.message.set("content", []byte("null"))
	c.message.set("refusal", []byte("null"))
	return c
}

func (c *foldedChoice) add(choice sse.Value) (grown int) {
	for member := range choice.Items() {
		switch member.Key() {
		case "delta":
		case "logprobs":
			grown += extendList(&c.logprobs, member.Get("content"))
		case "token_ids":
			grown += extendList(&c.ids, member)
		default:
			grown += c.choice.set(member.Key(), member.Raw())
		}
	}
	for member := range choice.Get("delta").Items() {
		switch key := member.Key(); {
		case member.IsNull() || string(member.Raw()) == `""`:
		case key == "tool_calls":
			for call := range member.Items() {
				grown += c.addCall(call)
			}
		case isTextKey(key) || key == "refusal":
			grown += c.message.extend(member)
		default:
			grown += c.message.set(key, member.Raw())
		}
	}
	return grown
}

func (c *foldedChoice) addCall(piece sse.Value) (grown int) {
	index := piece.Get("index").Count()
	i := slices.IndexFunc(c.calls, func(call foldedCall) bool { return call.index == index })
	if i < 0 || index < 0 {
		i, c.calls = len(c.calls), append(c.calls, foldedCall{index: index})
		c.calls[i].function.set("arguments", []byte(`""`))
	}
	for member := range piece.Items() {
		if member.Key() != "index" && member.Key() != "function" && string(member.Raw()) != `""` {
			grown += c.calls[i].call.set(member.Key(), member.Raw())
		}
	}
	for member := range piece.Get("function").Items() {
		grown += c.calls[i].function.extend(member)
	}
	return grown
}

func extendList(elements *[]byte, list sse.Value) (grown int) {
	if !list.HasItems() {
		return 0
	}
	more := bytes.TrimSpace(list.Raw()[1 : len(list.Raw())-1])
	*elements = append(append(*elements, ','), more...)
	return len(more)
}

func (c *foldedChoice) append(dst []byte, thought bool) []byte {
	if len(c.calls) > 0 {
		list := []byte{'['}
		for _, call := range c.calls {
			call.call.set("function", call.function.append(nil))
			list = call.call.append(codec.Separate(list))
		}
		c.message.set("tool_calls", append(list, ']'))
	}
	// An answer is null only if reasoning or a call stands in its place.
	if content := c.message.find("content"); !thought && len(c.calls) == 0 && string(content.raw) == "null" {
		content.raw = []byte(`""`)
	}
	if len(c.logprobs) > 0 {
		c.choice.set("logprobs", slices.Concat([]byte(`{"content":[`), c.logprobs[1:], []byte(`],"refusal":null}`)))
	}
	if len(c.ids) > 0 {
		c.choice.set("token_ids", slices.Concat([]byte("["), c.ids[1:], []byte("]")))
	}
	c.choice.set("message", c.message.append(nil))
	return c.choice.append(dst)
}
