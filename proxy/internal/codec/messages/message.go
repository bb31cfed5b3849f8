package messages

import (
	"fmt"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
	"thinkwire/stages"
)

func (w *rewriter) passMessageStart(e blocks.Event) bool {
	message := e.Root.Get("message")
	if !message.IsObject() {
		return false
	}
	w.Run.Result.SetID(message.Get("id").Text())
	w.readPrompt(message.Get("usage"))
	if w.Hiding.Hides() {
		blocks.Mend(message, "content", []byte("[]"))
	}
	messageLevel.Scrub(message, w.Hiding)
	w.Send(e, messageStart, &messageEventLevel)
	return true
}

func stopReason(e blocks.Event) []byte { return e.Root.Get("delta").Get("stop_reason").Text() }

func (w *rewriter) passMessageDelta(e blocks.Event) {
	if reason := stopReason(e); len(reason) > 0 || w.finished {
		w.finish(reason)
		w.sendMessageDelta(e)
	} else {
		w.undecided = blocks.Hold(e)
	}
}

// releaseUndecided sends the held message_delta, now that it is known whether it was the last.
func (w *rewriter) releaseUndecided() {
	if w.undecided != nil {
		w.sendMessageDelta(w.Recall(w.undecided, ""))
		w.undecided = nil
	}
}

func (w *rewriter) sendMessageDelta(e blocks.Event) {
	if w.finished {
		w.writeUsage(e.Root)
	}
	delta := e.Root.Get("delta")
	if w.Hiding.Hides() {
		delta.Delete("content")
	}
	messageLevel.Scrub(delta, w.Hiding)
	w.Send(e, messageDelta, &deltaEventLevel)
}

// RewriteWhole implements [blocks.Protocol].
func (w *rewriter) RewriteWhole(message sse.Value) bool {
	content := message.Get("content")
	if !content.IsArray() {
		return false
	}
	for object := range content.Items() {
		if !isReadable(object) {
			return false
		}
	}
	w.Run.Result.SetID(message.Get("id").Text())
	for object := range content.Items() {
		b := w.begin(object)
		b.object = object.Raw()
		if b.kind != nil {
			w.readText(object.Get(b.kind.name).Text())
		}
	}
	w.finish(message.Get("stop_reason").Text())

	list := []byte{'['}
	for _, b := range w.content {
		list = w.appendBlock(codec.Separate(list), b)
	}
	blocks.Mend(message, "content", append(list, ']'))
	w.writeUsage(message)
	messageLevel.Scrub(message, w.Hiding)
	return true
}

func (w *rewriter) appendBlock(dst []byte, b *block) []byte {
	if b.object == nil {
		b.object = []byte(b.kind.blank)
	}
	object := w.Make(b.object).Root
	if b.kind == nil {
		mendOpaque(object, w.Hiding)
		return object.Append(dst)
	}
	blocks.MendText(object, b.kind.name, b.text)
	if b.kind == thinking {
		w.sign(object, b)
	}
	b.kind.level.Scrub(object, w.Hiding)
	return object.Append(dst)
}

// finish ends the text, once, and closes the last block.
func (w *rewriter) finish(reason []byte) {
	if w.finished {
		return
	}
	w.finished = true
	w.Run.Result.SetFinishReason(reason)
	switch string(reason) {
	case "end_turn", "tool_use":
		w.Finish(stages.Stop)
	case "stop_sequence":
		w.Finish(stages.StopString)
	default:
		w.Finish(stages.Length)
	}
	w.endBlock()
}

const countKey = "thinking_tokens"

// readPrompt notes the size of the prompt. The API leaves cached tokens out of
// input_tokens, and the usage log does not.
func (w *rewriter) readPrompt(usage sse.Value) {
	w.Cached = max(w.Cached, usage.Get("cache_read_input_tokens").Count())
	w.written = max(w.written, usage.Get("cache_creation_input_tokens").Count())
	if fresh := usage.Get("input_tokens").Count(); fresh != stages.Unknown {
		w.Prompt = fresh + max(w.Cached, 0) + w.written
	}
}

func (w *rewriter) writeUsage(holder sse.Value) {
	usage := holder.Get("usage")
	w.readPrompt(usage)
	u := w.Run.Totals(stages.Usage{
		Prompt: w.Prompt, Cached: w.Cached,
		Completion: usage.Get("output_tokens").Count(), Reasoning: usage.Get(blocks.Details).Get(countKey).Count(),
	})
	blocks.Publish(holder, countKey, u, func(u *stages.Usage) string {
		fresh := max(u.Prompt-max(u.Cached, 0)-w.written, 0)
		return fmt.Sprintf(`"input_tokens":%d,"output_tokens":%d`, fresh, max(u.Completion, 0))
	})
}
