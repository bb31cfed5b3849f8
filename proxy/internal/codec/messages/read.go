package messages

import (
	"strings"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

func kindOf(object sse.Value) *blockKind {
	switch blocks.TypeOf(object) {
	case text.name:
		return text
	case thinking.name:
		return thinking
	}
	return nil
}

// isReadable reports whether a block has a shape in which all of its text can be found.
func isReadable(object sse.Value) bool {
	kind := kindOf(object)
	return object.IsObject() && (kind == nil || blocks.IsText(object.Get(kind.name)))
}

func (w *rewriter) readStart(e blocks.Event) bool {
	object := e.Root.Get("content_block")
	if !isReadable(object) {
		return false
	}
	b := w.begin(object)
	w.byIndex[e.Root.Get("index").Count()] = b
	switch {
	case b.kind != nil:
		b.start = blocks.Hold(e)
		if b.kind == thinking && !w.Hiding.Hides() {
			w.show(b) // it cannot turn out to be anything else
		}
		w.readText(object.Get(b.kind.name).Text())
	case b.shown:
		mendOpaque(object, w.Hiding)
		w.sendTo(b, e, blockStart, &startEventLevel)
	}
	return true
}

// begin ends the backend's block, and returns its next.
func (w *rewriter) begin(object sse.Value) *block {
	if kind := kindOf(object); kind != nil {
		return w.beginText(kind)
	}
	name := blocks.TypeOf(object)
	isCall, isResult := strings.HasSuffix(name, "tool_use"), strings.HasSuffix(name, "tool_result")
	if isCall {
		w.Call()
	}
	if isResult || isCall && name != "tool_use" {
		w.EndGeneration() // the server has run the tool itself, and the model goes on
	}
	w.endBlock()
	w.Gather(blocks.Overhead)
	b := new(block)
	if isCall || isResult || !w.Hiding.Hides() {
		w.enlist(b)
	}
	return b
}

func (w *rewriter) beginText(kind *blockKind) *block {
	w.endBlock()
	w.Gather(blocks.Overhead)
	w.source = &block{kind: kind}
	return w.source
}

// endBlock closes the backend's block, and whatever was made of it.
func (w *rewriter) endBlock() {
	b := w.source
	if b != nil && !b.hadText && (b.kind == text || !w.Hiding.Hides() || w.Outline) {
		w.show(b)
	}
	w.close()
	if b != nil {
		b.start, b.signature, b.stop = nil, nil, nil
	}
	w.source = nil
}

func (w *rewriter) readText(content []byte) {
	w.source.hadText = w.source.hadText || len(content) > 0
	w.Text(w.source.kind == thinking, content, sse.Value{})
}

func (w *rewriter) readDelta(e blocks.Event) bool {
	delta := e.Root.Get("delta")
	name := blocks.TypeOf(delta)
	for _, kind := range [...]*blockKind{text, thinking} {
		if name == kind.delta {
			return w.readTextDelta(e, kind, delta.Get(kind.name))
		}
	}
	b := w.byIndex[e.Root.Get("index").Count()]
	switch known := name == "input_json_delta" || name == "citations_delta"; {
	case name == "":
		return false
	case b == nil:
	case name == "signature_delta":
		// llama.cpp signs after the next block has begun, when it is too late.
		if b == w.source {
			b.signature = blocks.Hold(e)
		}
	case !w.Hiding.Hides() && b == w.source:
		w.show(b)
		fallthrough
	case known || !w.Hiding.Hides():
		if b.shown && !b.closed {
			toolDeltaLevel.Scrub(delta, w.Hiding)
			w.sendTo(b, e, blockDelta, &deltaEventLevel)
		}
	}
	return true
}

func (w *rewriter) readTextDelta(e blocks.Event, kind *blockKind, content sse.Value) bool {
	if !content.IsString() {
		return false
	}
	if w.source == nil || w.source.kind != kind {
		w.beginText(kind) // the backend has gone back to a block that overlaps another
	}
	w.delta = e
	if content := content.Text(); len(content) > 0 {
		w.readText(content)
	} else if w.open == w.source {
		w.sendDelta(nil)
	}
	w.delta = blocks.Event{}
	return true
}

func (w *rewriter) readStop(e blocks.Event) {
	switch b := w.byIndex[e.Root.Get("index").Count()]; {
	case b == nil:
	case b == w.source:
		b.stop = blocks.Hold(e)
	case b.kind == nil && b.shown && !b.closed:
		b.closed = true
		w.sendTo(b, e, blockStop, &bareEventLevel)
	}
}
