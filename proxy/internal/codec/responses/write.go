package responses

import (
	"fmt"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/stages"
)

// Write implements [blocks.Protocol].
func (w *rewriter) Write(c *stages.Chunk) {
	w.logprobs.add(c.Tokens)
	for text, reasoning := range w.Runs(c) {
		if reasoning {
			w.place(reasoningText)
		} else {
			w.place(outputText)
		}
		w.sendDelta(text)
	}
	if p := w.open.part; p != nil && p.kind == outputText && !w.logprobs.isEmpty() {
		w.sendDelta(nil) // tokens can come out after their text, or have none
	}
}

// place opens the item and the part that text of that kind goes into: the
// backend's own if they fit, else those that are open, else new ones.
func (w *rewriter) place(kind *partKind) {
	it := w.source.item
	if it == nil || it.kind != kind.item || it.closed {
		it = w.open.item
	}
	if it == nil || it.kind != kind.item {
		it = &item{kind: kind.item}
		w.Gather(blocks.Overhead)
	}
	w.show(it)

	fits := func(p *part) bool {
		return p != nil && !p.closed && (p.kind == kind || p.kind == summaryText && kind == reasoningText)
	}
	switch {
	case it == w.source.item && fits(w.source.part):
		w.showPart(w.source.part)
	case !fits(w.open.part):
		w.Gather(blocks.Overhead)
		w.showPart(&part{kind: kind})
	}
}

// enlist gives an item its place in the client's output.
func (w *rewriter) enlist(it *item) {
	it.index, it.shown = len(w.output), true
	w.output = append(w.output, it)
	if it.id == "" {
		it.id = [...]string{messageItem: "msg_", reasoningItem: "rs_", opaqueItem: "item_"}[it.kind] + w.Stamp(it.index)
	}
}

// blankItems have the members that servers insist on when an item is sent back.
var blankItems = [...]string{
	messageItem:   `{"id":"","type":"message","role":"assistant","status":"in_progress","content":[]}`,
	reasoningItem: `{"id":"","type":"reasoning","summary":[],"content":[],"status":"in_progress"}`,
}

func (w *rewriter) show(it *item) {
	if it.shown {
		return
	}
	w.closeItem()
	w.enlist(it)
	w.open.item = it
	if it.object == nil {
		it.object = []byte(blankItems[it.kind])
	}
	w.sendItem(w.itemEvent(it.added, it), itemAdded, it)
}

func (w *rewriter) closeItem() {
	it := w.open.item
	if it == nil {
		return
	}
	w.closePart()
	it.closed, w.open.item = true, nil
	if object := w.Make(it.object).Root; it.done == nil && string(object.Get("status").Text()) == inProgress {
		object.SetText("status", []byte(w.status))
		it.object = object.Append(nil)
	}
	w.sendItem(w.itemEvent(it.done, it), itemDone, it)
}

func (w *rewriter) itemEvent(held blocks.Held, it *item) blocks.Event {
	if held != nil || w.IsWhole() {
		return w.Recall(held, "{}")
	}
	return w.Make(fmt.Appendf(nil, `{"type":"","item":%s}`, it.object))
}

func (w *rewriter) sendItem(e blocks.Event, event string, it *item) {
	w.mendItem(e.Root.Get("item"), it)
	blocks.MendCount(e.Root, "output_index", it.index)
	w.send(e, event, &itemEventLevel)
}

func (w *rewriter) showPart(p *part) {
	if p.shown {
		return
	}
	w.closePart()
	it := w.open.item
	if p.kind == summaryText {
		p.index, it.summaries = it.summaries, it.summaries+1
	} else {
		p.index = len(it.parts) - it.summaries
	}
	p.shown, it.parts, w.open.part = true, append(it.parts, p), p
	w.sendPart(p.added, p.kind.added)
}

func (w *rewriter) closePart() {
	p := w.open.part
	if p == nil {
		return
	}
	if p.kind != opaquePart && !w.IsWhole() {
		e := w.Recall(p.deltaDone, `{"type":""}`)
		w.locate(e)
		w.mendText(e.Root, p)
		if p.kind == outputText && e.Root.Changed() && !e.Root.Get("logprobs").IsArray() {
			e.Root.Set("logprobs", emptyList)
		}
		w.send(e, p.kind.deltaDone, &textEventLevel)
	}
	w.sendPart(p.done, p.kind.done)
	p.closed, p.added, p.deltaDone, p.done, w.open.part = true, nil, nil, nil, nil
}

// sendPart sends an event that holds the open part as it now stands.
func (w *rewriter) sendPart(held blocks.Held, event string) {
	if w.IsWhole() {
		return
	}
	e, p := w.Recall(held, `{"type":""}`), w.open.part
	w.locate(e)
	if object := e.Root.Get("part"); p.matches(object) {
		w.mendPart(object, p)
	} else {
		e.Root.Set("part", w.appendPart(nil, p))
	}
	w.send(e, event, &partEventLevel)
}

// locate points an event at the open part.
func (w *rewriter) locate(e blocks.Event) {
	it, p := w.open.item, w.open.part
	blocks.MendString(e.Root, "item_id", it.id)
	blocks.MendCount(e.Root, "output_index", it.index)
	blocks.MendCount(e.Root, p.kind.index, p.index)
}

// sendDelta adds text to the open part, in the backend's delta if that is being read.
func (w *rewriter) sendDelta(text []byte) {
	p := w.open.part
	p.text = append(p.text, text...)
	w.Gather(len(text))

	e := w.delta
	if !e.Root.Exists() {
		e = w.Recall(nil, `{"type":""}`)
	}
	w.locate(e)
	blocks.MendText(e.Root, "delta", text)
	w.moveLogprobs(e.Root, p)
	w.send(e, p.kind.delta, &deltaEventLevel)
}

// Interrupt implements [blocks.Protocol]. An item is closed only if the backend closed it.
func (w *rewriter) Interrupt() {
	if it := w.source.item; it != nil && it.done != nil {
		w.endItem()
	}
}
