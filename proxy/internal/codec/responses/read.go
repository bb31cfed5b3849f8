package responses

import (
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

// Events are matched to messages and reasoning items by their order. The indexes
// in them cannot be trusted, and llama.cpp has none.

// readItemEvent reads the event that adds an item, or the one that ends it.
func (w *rewriter) readItemEvent(e blocks.Event, event string) bool {
	object := e.Root.Get("item")
	if !isReadable(object) {
		return false
	}
	kind, id := itemKindOf(blocks.TypeOf(object)), object.Get("id")
	switch {
	case kind == opaqueItem:
		w.passOpaqueItem(e, event)
		return true
	case event == itemAdded:
		w.beginItem(kind, id)
		w.source.item.added = blocks.Hold(e)
	case w.isLate(id):
		return true
	default:
		if it := w.source.item; it == nil || it.kind != kind || it.done != nil {
			w.beginItem(kind, id)
		}
		w.source.item.done = blocks.Hold(e)
	}

	it := w.source.item
	it.object = w.keep(it.object, object)
	if event == itemDone && !it.hadText {
		w.readParts(object)
	}
	w.showReasoning()
	return true
}

// isReadable reports whether an item has a shape in which all of its text can be found.
func isReadable(object sse.Value) bool {
	if itemKindOf(blocks.TypeOf(object)) == opaqueItem {
		return object.IsObject()
	}
	for _, list := range [...]sse.Value{object.Get("summary"), object.Get("content")} {
		if !blocks.IsList(list) {
			return false
		}
		for entry := range list.Items() {
			if !blocks.IsText(entry.Get("text")) {
				return false
			}
		}
	}
	return true
}

// readParts reads the text of an item that had no deltas.
func (w *rewriter) readParts(object sse.Value) {
	it := w.source.item
	announced := w.source.part
	read := func(kind *partKind, entry sse.Value) {
		if announced == nil || announced.kind != kind {
			w.beginPart(kind)
		}
		announced, w.source.part.object = nil, w.keep(w.source.part.object, entry)
		w.readText(entry.Get(kind.text).Text(), entry.Get("logprobs"))
	}
	if it.kind == reasoningItem {
		for entry := range object.Get("summary").Items() {
			read(summaryText, entry)
		}
	}
	for entry := range object.Get("content").Items() {
		read(contentKind(it.kind, blocks.TypeOf(entry)), entry)
	}
}

func (w *rewriter) beginItem(kind itemKind, id sse.Value) {
	if w.called {
		w.called = false
		w.EndGeneration()
	}
	w.switchItem(kind)
	w.name(w.source.item, id)
}

// switchItem ends the backend's item, and starts one that has no id yet.
func (w *rewriter) switchItem(kind itemKind) {
	w.endItem()
	w.Gather(blocks.Overhead)
	w.source = cursor{item: &item{kind: kind, withheld: kind == reasoningItem && w.Hiding.Hides()}}
}

// name gives an item the backend's id, unless that is another item's. vLLM 0.10
// adds a message under the id of the reasoning, and has the right one after that.
func (w *rewriter) name(it *item, id sse.Value) {
	if text := id.Text(); it.id == "" && len(text) > 0 && w.byID[string(text)] == nil {
		it.id = string(text)
		w.byID[it.id] = it
		w.Gather(len(it.id))
	}
}

// isLate reports whether id is that of an item which has been closed for the
// client. llama.cpp ends all of its items after the last.
func (w *rewriter) isLate(id sse.Value) bool {
	it := w.byID[string(id.Text())]
	return it != nil && it != w.source.item
}

// endItem closes the backend's item, and whatever was made of it.
func (w *rewriter) endItem() {
	if it, p := w.source.item, w.source.part; it != nil && !it.hadText && !it.withheld && !it.closed {
		w.show(it)
		if p != nil && !p.closed && (p.kind != opaquePart || !w.Hiding.Hides()) {
			w.showPart(p)
		}
	}
	w.closeItem()
	if it := w.source.item; it != nil {
		it.added, it.done = nil, nil
	}
	w.source = cursor{}
}

// enter makes sure that the backend's item can hold a part of that kind.
func (w *rewriter) enter(e blocks.Event, kind *partKind) {
	id := e.Root.Get("item_id")
	if it := w.source.item; it != nil && it.kind == kind.item && it.done == nil {
		w.name(it, id)
	} else if earlier := w.byID[string(id.Text())]; earlier != nil && earlier.kind == kind.item {
		w.switchItem(kind.item) // a call interrupted that item, and its generation goes on
	} else {
		w.beginItem(kind.item, id)
	}
}

func (w *rewriter) beginPart(kind *partKind) {
	w.Gather(blocks.Overhead)
	w.source.part = &part{kind: kind}
}

func (w *rewriter) readPartAdded(e blocks.Event, event string) bool {
	object := e.Root.Get("part")
	if !object.IsObject() {
		return false
	}
	kind := summaryText
	if event != summaryText.added {
		within := messageItem
		if it := w.source.item; it != nil && it.done == nil {
			within = it.kind
		}
		kind = contentKind(within, blocks.TypeOf(object))
	}
	w.enter(e, kind)
	w.beginPart(kind)
	w.source.part.added, w.source.part.object = blocks.Hold(e), w.keep(nil, object)
	w.showReasoning()
	if kind == opaquePart {
		w.readText(nil, sse.Value{})
	}
	return true
}

// showReasoning opens the backend's own reasoning at once, as it cannot turn out
// to be anything else.
func (w *rewriter) showReasoning() {
	it, p := w.source.item, w.source.part
	if it.kind == reasoningItem && !it.withheld && !it.closed {
		w.show(it)
		if p != nil && !p.closed {
			w.showPart(p)
		}
	}
}

func (w *rewriter) readDelta(e blocks.Event, kind *partKind) bool {
	delta, logprobs := e.Root.Get("delta"), e.Root.Get("logprobs")
	if !delta.IsString() || !blocks.IsList(logprobs) {
		return false
	}
	w.enterPart(e, kind)
	w.delta = e
	if text := delta.Text(); len(text) > 0 || logprobs.HasItems() {
		w.readText(text, logprobs)
	} else if w.open == w.source {
		w.sendDelta(nil)
	}
	w.delta = blocks.Event{}
	return true
}

// enterPart begins a part that the backend has not announced.
func (w *rewriter) enterPart(e blocks.Event, kind *partKind) {
	w.enter(e, kind)
	if p := w.source.part; p == nil || p.kind != kind || p.deltaDone != nil {
		w.beginPart(kind)
	}
}

func (w *rewriter) readDeltaDone(e blocks.Event, kind *partKind) bool {
	text := e.Root.Get(kind.text)
	if !blocks.IsText(text) {
		return false
	}
	if w.isLate(e.Root.Get("item_id")) {
		return true
	}
	w.enterPart(e, kind)
	if w.source.part.given == 0 {
		w.readText(text.Text(), e.Root.Get("logprobs"))
	}
	w.source.part.deltaDone = blocks.Hold(e)
	return true
}

func (w *rewriter) readPartDone(e blocks.Event) bool {
	object, p := e.Root.Get("part"), w.source.part
	if !object.IsObject() || !blocks.IsText(object.Get("text")) {
		return false
	}
	if p == nil || w.isLate(e.Root.Get("item_id")) {
		return true
	}
	if p.given == 0 {
		w.readText(object.Get(p.kind.text).Text(), object.Get("logprobs"))
	}
	p.done, p.object = blocks.Hold(e), w.keep(p.object, object)
	return true
}

// readText reads some of the text of the backend's part.
func (w *rewriter) readText(text []byte, logprobs sse.Value) {
	it, p := w.source.item, w.source.part
	p.given += len(text)
	if len(text) > 0 {
		w.streamed.note(it, text)
		it.hadText = true
	}
	switch {
	case p.kind == opaquePart && w.Hiding.Hides():
	case p.kind == opaquePart, p.kind == refusal: // neither is the model's own text
		w.place(p.kind)
		if len(text) > 0 {
			w.sendDelta(text)
		}
	default:
		if !blocks.IsList(logprobs) || p.kind != outputText {
			logprobs = sse.Value{}
		}
		w.Text(p.kind.item == reasoningItem, text, logprobs)
	}
}
