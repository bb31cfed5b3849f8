package responses

import (
	"bytes"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

// The final response can hold more than was streamed. Its items are paired with
// the streamed ones by kind and order, because some servers parse the reply
// afresh for it and give them new ids.

// streamed is a summary of the items that have been read.
type streamed struct {
	opaque   []*item
	messages int // that had text

	thought     [64]byte // the start of the backend's own reasoning
	thoughtSize int
}

// note records some of an item's text, before the item does.
func (s *streamed) note(it *item, text []byte) {
	if it.kind == reasoningItem {
		s.thoughtSize += copy(s.thought[s.thoughtSize:], text)
	} else if !it.hadText {
		s.messages++
	}
}

// isRefiled reports whether a message is the streamed reasoning over again. A
// parser that finds no closer in the whole text can take all of it for answer.
func (s *streamed) isRefiled(message sse.Value) bool {
	thought := bytes.TrimSpace(s.thought[:s.thoughtSize])
	for entry := range message.Get("content").Items() {
		if len(thought) > 0 && bytes.Contains(entry.Get("text").Text(), thought) {
			return true
		}
	}
	return false
}

// readUnstreamed reads what only the final response has.
func (w *rewriter) readUnstreamed(output sse.Value) {
	unpaired := w.streamed
	hadText := unpaired.messages > 0 || unpaired.thoughtSize > 0
	hasReasoning := false
	for object := range output.Items() {
		switch itemKindOf(blocks.TypeOf(object)) {
		case opaqueItem:
			if len(unpaired.opaque) == 0 {
				w.announceOpaque(object)
				continue
			}
			w.completeOpaque(unpaired.opaque[0], object)
			unpaired.opaque = unpaired.opaque[1:]
		case reasoningItem:
			// Beside streamed text it is a copy, even if that came as a message.
			hasReasoning = true
			if !hadText {
				w.readItem(object)
			}
		case messageItem:
			if unpaired.messages > 0 {
				unpaired.messages--
			} else if hasReasoning || !unpaired.isRefiled(object) {
				w.readItem(object)
			}
		}
	}
}

// readItem reads a message or reasoning that came whole. It fills an item that
// the stream began and left empty.
func (w *rewriter) readItem(object sse.Value) {
	kind := itemKindOf(blocks.TypeOf(object))
	if it := w.source.item; w.IsWhole() || it == nil || it.kind != kind || it.hadText {
		w.beginItem(kind, object.Get("id"))
	}
	w.source.item.object = w.keep(w.source.item.object, object)
	w.readParts(object)
}

// completeOpaque ends an item that the stream left open. It keeps the ids that
// the client has seen.
func (w *rewriter) completeOpaque(it *item, final sse.Value) {
	if it.closed || !it.shown {
		return
	}
	if begun := w.itemDoc.load(it.object); blocks.TypeOf(begun) == blocks.TypeOf(final) {
		object := w.Make(final.Raw()).Root
		if id := begun.Get("call_id"); id.Exists() {
			blocks.Mend(object, "call_id", id.Raw())
		}
		it.object = object.Append(nil)
	}
	it.closed = true
	w.sendItem(w.itemEvent(nil, it), itemDone, it)
}
