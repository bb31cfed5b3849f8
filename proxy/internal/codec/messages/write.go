package messages

import (
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
	"thinkwire/stages"
)

// Write implements [blocks.Protocol].
func (w *rewriter) Write(c *stages.Chunk) {
	for content, reasoning := range w.Runs(c) {
		if reasoning {
			w.place(thinking)
		} else {
			w.place(text)
		}
		if len(content) > 0 {
			w.sendDelta(content)
		}
	}
}

// place opens the block that text of that kind goes into: the backend's own if
// it fits, else the one that is open, else a new one.
func (w *rewriter) place(kind *blockKind) {
	switch b := w.source; {
	case b != nil && b.kind == kind && !b.closed:
		w.show(b)
	case w.open == nil || w.open.kind != kind:
		w.show(&block{kind: kind})
	}
}

// enlist gives a block its place in the client's content.
func (w *rewriter) enlist(b *block) {
	b.index, b.shown = w.shown, true
	w.shown++
	if w.IsWhole() {
		w.content = append(w.content, b)
	}
}

func (w *rewriter) show(b *block) {
	if b.shown {
		return
	}
	w.close()
	w.enlist(b)
	w.open = b
	e := w.Recall(b.start, `{"type":"","index":0,"content_block":`+b.kind.blank+`}`)
	object := e.Root.Get("content_block")
	blocks.MendText(object, b.kind.name, nil) // any text in it comes as a delta
	b.signed = len(object.Get("signature").Text()) > 0 && w.Hiding != stages.Enforced
	if !b.signed && object.Get("signature").Exists() {
		blocks.MendText(object, "signature", nil)
	}
	b.kind.level.Scrub(object, w.Hiding)
	w.sendTo(b, e, blockStart, &startEventLevel)
}

func (w *rewriter) close() {
	b := w.open
	if b == nil {
		return
	}
	if b.kind == thinking && (b.signature != nil || !b.signed) {
		e := w.Recall(b.signature, `{"type":"","index":0,"delta":{"type":"signature_delta"}}`)
		w.sign(e.Root.Get("delta"), b)
		signatureLevel.Scrub(e.Root.Get("delta"), w.Hiding)
		w.sendTo(b, e, blockDelta, &deltaEventLevel)
	}
	w.sendTo(b, w.Recall(b.stop, `{"type":""}`), blockStop, &bareEventLevel)
	b.closed, w.open = true, nil
}

// sign gives a thinking block a signature unless it has the backend's. Clients
// drop a block that has none, and no self-hosted server checks it. Under enforced
// hiding the backend's is replaced, as it could encode the text.
func (w *rewriter) sign(object sse.Value, b *block) {
	if len(object.Get("signature").Text()) == 0 || w.Hiding == stages.Enforced {
		blocks.MendString(object, "signature", w.Stamp(b.index))
	}
}

// sendDelta adds text to the open block, in the backend's delta if that is being read.
func (w *rewriter) sendDelta(content []byte) {
	b, e := w.open, w.delta
	if w.IsWhole() {
		b.text = append(b.text, content...)
		return
	}
	if !e.Root.Exists() {
		e = w.Make(b.kind.blankDelta)
	}
	delta := e.Root.Get("delta")
	blocks.MendString(delta, "type", b.kind.delta)
	if delta.Changed() {
		delta.Delete(text.name)
		delta.Delete(thinking.name)
	}
	b.kind.level.Scrub(delta, w.Hiding)
	blocks.MendText(delta, b.kind.name, content)
	w.sendTo(b, e, blockDelta, &deltaEventLevel)
}

// sendTo sends an event about a block.
func (w *rewriter) sendTo(b *block, e blocks.Event, kind string, level *codec.Level) {
	blocks.MendCount(e.Root, "index", b.index)
	w.Send(e, kind, level)
}

// mendOpaque mends a block that is not text.
func mendOpaque(object sse.Value, hiding stages.Hiding) {
	if blocks.TypeOf(object) == "tool_use" && !object.Get("input").Exists() {
		object.Set("input", []byte("{}")) // llama.cpp leaves it out
	}
	toolLevel.Scrub(object, hiding)
}

// Interrupt implements [blocks.Protocol]. A block is closed only if the backend closed it.
func (w *rewriter) Interrupt() {
	w.releaseUndecided()
	if w.source != nil && w.source.stop != nil {
		w.endBlock()
	}
}
