package responses

import (
	"fmt"
	"strconv"

	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/sse"
)

func (e *encoder) Open(dst []byte, b *blocks.Block) []byte {
	if e.continues(b) {
		e.add(b)
	} else {
		dst = e.closeItem(dst)
		e.add(b)
		dst = e.appendItemEvent(dst, "added", e.open, false)
	}
	if kind := kindOf(b); kind != nil {
		dst = e.appendEvent(dst, kind.part+".added", e.appendPart(append(e.appendPlace(nil, kind), `,"part":`...), b, false))
	}
	return dst
}

func (e *encoder) appendItemEvent(dst []byte, step string, it *item, filled bool) []byte {
	return e.appendEvent(dst, "response.output_item."+step, e.appendItem(fmt.Appendf(nil, `,"output_index":%d,"item":`, it.index), it, filled))
}

// appendPlace appends the members that point at the open item, and at its last part if that has a kind.
func (e *encoder) appendPlace(dst []byte, kind *partKind) []byte {
	it := e.open
	dst = strconv.AppendInt(append(sse.AppendString(append(dst, `,"item_id":`...), it.id), `,"output_index":`...), int64(it.index), 10)
	if kind == nil {
		return dst
	}
	index := len(it.parts) - it.summaries - 1
	if kind == summaryText {
		index = it.summaries - 1
	}
	return strconv.AppendInt(append(append(append(dst, `,"`...), kind.index...), `":`...), int64(index), 10)
}

// deltaType returns the beginning of the types of the events for a block's text, or "" if it has none.
func (e *encoder) deltaType(kind *partKind) string {
	switch {
	case kind != nil:
		return kind.delta
	case e.open.parts[0].Kind == blocks.Opaque, e.open.call == searchCall:
		return ""
	case e.open.call == customCall:
		return "response.custom_tool_call_input"
	}
	return "response.function_call_arguments"
}

func (e *encoder) Delta(dst []byte, b *blocks.Block, text, logprobs []byte) []byte {
	if b.Kind == blocks.Call && e.holdsArguments(e.open) {
		return dst
	}
	return e.appendText(dst, kindOf(b), ".delta", "delta", text, logprobs)
}

func (e *encoder) appendText(dst []byte, kind *partKind, step, key string, text, logprobs []byte) []byte {
	from := len(dst)
	dst = e.appendPlace(e.beginEvent(dst, e.deltaType(kind), step), kind)
	dst = sse.AppendString(append(append(append(dst, `,"`...), key...), `":`...), text)
	if kind == outputText {
		dst = appendList(append(dst, `,"logprobs":`...), logprobs)
	} else if key == "arguments" {
		dst = sse.AppendString(append(dst, `,"name":`...), e.open.name)
	}
	return e.endEvent(dst, from)
}

// Close leaves an item of the backend's own open, as another part may follow.
func (e *encoder) Close(dst []byte, b *blocks.Block) []byte {
	it := e.open
	if kind := kindOf(b); kind != nil {
		if kind != attachment {
			dst = e.appendText(dst, kind, ".done", kind.text, b.Text, b.Logprobs)
		}
		if dst = e.appendEvent(dst, kind.part+".done", e.appendPart(append(e.appendPlace(nil, kind), `,"part":`...), b, true)); it.origin != nil {
			return dst
		}
	} else if e.deltaType(nil) != "" {
		key, text := e.arguments(it)
		if e.holdsArguments(it) {
			dst = e.appendText(dst, nil, ".delta", "delta", text, nil)
		}
		dst = e.appendText(dst, nil, ".done", key, text, nil)
	}
	return e.closeItem(dst)
}

func (e *encoder) closeItem(dst []byte) []byte {
	it := e.open
	if it == nil {
		return dst
	}
	e.open = nil
	return e.appendItemEvent(dst, "done", it, true)
}
