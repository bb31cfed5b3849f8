package responses

import (
	"cmp"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

// Tool calls and items of unknown types pass as they come, with new indexes.
// Several may be open at once.

func (w *rewriter) passOpaqueItem(e blocks.Event, event string) {
	object, index := e.Root.Get("item"), e.Root.Get("output_index").Count()
	var it *item
	if event == itemAdded {
		it = w.beginOpaque(object)
		w.byIndex[index] = it
	} else if it = w.findOpaque(idOf(object), index); it == nil || it.closed {
		w.announceOpaque(object)
		return
	}
	it.closed = event == itemDone
	if it.shown {
		it.object = w.keep(it.object, object)
		w.sendItem(e, event, it)
	}
}

// idOf returns an item's id. llama.cpp gives a call none, and names it by its call_id.
func idOf(object sse.Value) sse.Value {
	if id := object.Get("id"); len(id.Text()) > 0 {
		return id
	}
	return object.Get("call_id")
}

func (w *rewriter) findOpaque(id sse.Value, index int) *item {
	if it := w.byID[string(id.Text())]; it != nil && it.kind == opaqueItem {
		return it
	}
	return w.byIndex[index]
}

func (w *rewriter) beginOpaque(object sse.Value) *item {
	kind := blocks.TypeOf(object)
	if isCall(kind) {
		// The server does not run a function itself, so what follows a call in
		// the middle of a block is more of that block.
		interrupts := w.LeftOpen() && (kind == "function_call" || kind == "custom_tool_call")
		w.Call()
		w.called = w.called || !interrupts
	}
	w.endItem()

	it := &item{kind: opaqueItem}
	w.name(it, idOf(object))
	w.Gather(blocks.Overhead)
	w.lastOpaque, w.streamed.opaque = it, append(w.streamed.opaque, it)
	if isAboutTools(kind) || !w.Hiding.Hides() {
		it.object = w.keep(nil, object)
		w.enlist(it)
	}
	return it
}

// announceOpaque sends both events for an item that came whole.
func (w *rewriter) announceOpaque(object sse.Value) {
	it := w.beginOpaque(object)
	it.closed = true
	if it.shown {
		w.sendItem(w.itemEvent(nil, it), itemAdded, it)
		w.sendItem(w.itemEvent(nil, it), itemDone, it)
	}
}

// passOther renumbers an event that is not about text. Hiding drops it unless it
// is known to be free of reasoning.
func (w *rewriter) passOther(e blocks.Event, kind string) {
	if w.Hiding.Hides() && !isAboutTools(kind) && kind != annotationAdded && kind != "keepalive" {
		return
	}
	id := e.Root.Get("item_id")
	it := w.byID[string(id.Text())]
	if isAboutTools(kind) {
		it = cmp.Or(w.findOpaque(id, e.Root.Get("output_index").Count()), w.lastOpaque)
	}
	if it != nil {
		if it == w.source.item && it.kind == messageItem && !it.shown && !w.Hiding.Hides() {
			w.place(outputText)
		}
		if !it.shown {
			return
		}
		blocks.MendString(e.Root, "item_id", it.id)
		blocks.MendCount(e.Root, "output_index", it.index)
	}
	w.send(e, kind, &toolEventLevel)
}
