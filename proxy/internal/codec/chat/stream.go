package chat

import (
	"bytes"
	"cmp"
	"fmt"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// stream is the state that only streamed replies need.
type stream struct {
	envelope []byte // an event with the stream's id and model, and no choices
	hasIDs   bool   // the client gets token ids

	promptText []byte        // its end, from an annotation, until the first chunk
	spareUsage *stages.Usage // that came in some other place than the usual one

	summed int  // completion tokens of the choices that have sent a usage of their own
	done   bool // [DONE] has been sent
	failed *codec.BackendError
}

func (w *rewriter) Event(dst []byte, e sse.Event) ([]byte, error) {
	if len(e.Data) == 0 {
		return w.appendDataless(dst, &e), nil
	}
	w.borrow()
	defer w.giveBack()
	if stamped, ok := w.stamp(dst, e.Raw); ok {
		return stamped, nil
	}
	w.stencilHolds = false // this event may change how the next is rewritten
	root, err := w.doc.Load(e.Data, w.options.Nesting)
	if err != nil || codec.IsError(root) || !w.understood(root, "delta") {
		return w.appendOther(dst, &e, root)
	}

	if w.envelope == nil {
		w.keepEnvelope(root)
	}
	keep, token := w.rewrite(root)
	dst = w.appendRewritten(dst, e, root, keep)
	if token.text.Exists() {
		w.cutStencil(e, root, token, keep)
	}
	if w.run.Paused() {
		dst = w.appendFlush(dst)
	}
	return dst, nil
}

// appendDataless reads the end of the prompt from an annotation, and passes on any other such event.
func (w *rewriter) appendDataless(dst []byte, e *sse.Event) []byte {
	if string(e.Name) == backend.PromptAnnotation {
		if !w.continues {
			w.promptText = bytes.Clone(lastBytes([]byte(backend.Annotation(*e))))
		}
		if w.leftovers.promptText {
			return dst
		}
	}
	return codec.AppendDataless(dst, *e, w.hiding)
}

// keepSpareUsage keeps a usage that is not in its usual place, and reports whether there was one.
func (w *rewriter) keepSpareUsage(root sse.Value) bool {
	usage := findUsage(root)
	if usage.IsObject() {
		w.spareUsage = new(w.readTotals(usage))
	}
	return usage.IsObject()
}

// appendOther deals with an event that is no chunk. root is absent if it is no JSON.
func (w *rewriter) appendOther(dst []byte, e *sse.Event, root sse.Value) ([]byte, error) {
	switch {
	case codec.IsDone(e):
		return w.appendDone(dst, *e)
	case !root.Exists() && e.Unterminated:
		return dst, nil // the stream was cut, which End reports
	case !codec.IsError(root):
		return w.appendUnreadable(dst, *e, !root.Exists() || root.Get("choices").Exists())
	}
	dst = w.appendFlush(dst)
	w.failed = w.backendError(root)
	if w.hiding.Hides() {
		return appendError(dst, w.failed.Body), nil
	}
	return e.Append(dst), nil
}

// rewrite edits an event, and reports whether anything is left to send.
func (w *rewriter) rewrite(root sse.Value) (keep bool, token plainToken) {
	choices, usage := 0, root.Get("usage")
	for range root.Get("choices").Items() {
		choices++
	}
	running, dropped := false, 0
	for choice := range root.Get("choices").Items() {
		at, d := w.read(root, choice, "delta")
		running = choices == 1 && w.readRunning(root, d)
		c := w.filter(d)
		if c == nil {
			choice.Remove()
			dropped++
			continue
		}
		if choices == 1 {
			token = w.findPlain(root, &at, d, c)
		}
		if w.rewriteDelta(&at, d, c) {
			keep = true
		} else if choices > 1 {
			choice.Remove()
		}
		if running && c.Usage != nil && !w.leftovers.runningUsage {
			w.patchUsage(usage, c.Usage)
			keep = keep || !w.hiding.Hides()
		}
	}
	switch {
	case usage.IsObject() && !running:
		keep = w.rewriteTotals(root) || keep
	case running && w.leftovers.runningUsage, !running && w.leftovers.usage:
		usage.Remove()
	}
	if !usage.IsObject() && w.keepSpareUsage(root) {
		token.text = sse.Value{} // a stencil would miss the next
	}

	w.stripRoot(root)
	if w.run.Resumed() {
		w.adopt(root)
	}
	if w.hiding.Hides() {
		w.scrubRoot(root)
		return keep, token
	}
	if choices == 0 {
		return keep || !usage.IsObject(), token
	}
	return keep || dropped < choices && (!root.Changed() || hasOthers(&rootLevel, root)), token
}

// rewriteTotals deals with a usage that is not one choice's running total.
func (w *rewriter) rewriteTotals(root sse.Value) (shown bool) {
	given := w.readTotals(root.Get("usage"))
	if w.usagePerChoice {
		w.summed += max(given.Completion, 0)
		given.Completion = w.summed
		w.expected--
		if w.expected > 0 {
			root.Delete("usage")
			return false
		}
	}
	if w.run.Stopped() || w.run.Paused() {
		root.Delete("usage") // the tally follows
		return false
	}
	return w.writeTotals(root, given)
}

func (w *rewriter) appendRewritten(dst []byte, e sse.Event, root sse.Value, keep bool) []byte {
	switch {
	case len(w.leading) > 0:
		return w.appendSeveral(dst, e, root, keep)
	case !keep:
		return dst
	case !root.Changed() && !w.hiding.Hides():
		return e.Append(dst)
	}
	return sse.AppendData(w.appendFields(dst, e), root)
}

// appendSeveral appends a copy of the event for each leading choice, and then the
// event itself if it is kept.
func (w *rewriter) appendSeveral(dst []byte, e sse.Event, root sse.Value, keep bool) []byte {
	from := len(w.scratch)
	if keep {
		w.scratch = sse.AppendData(w.appendFields(w.scratch, e), root)
		// Ids must come once.
		root.Delete("nvext")
		root.Delete("prompt_token_ids")
	}
	if w.run.Settled() {
		root.Delete("usage") // so must a reply's total, unlike a running one
	}
	for rest := w.leading; len(rest) > 0; {
		var choice []byte
		choice, rest, _ = bytes.Cut(rest, []byte(endOfChoice))
		root.Set("choices", choice)
		dst = sse.AppendData(w.appendFields(dst, e), root)
	}
	return append(dst, w.scratch[from:]...)
}

// appendFields keeps an event's name and id, unless nothing unread may pass.
func (w *rewriter) appendFields(dst []byte, e sse.Event) []byte {
	if w.hiding.Hides() {
		return dst
	}
	return e.AppendFields(dst)
}

// appendDone ends the stream at the backend's [DONE].
func (w *rewriter) appendDone(dst []byte, e sse.Event) ([]byte, error) {
	if w.hiding.Hides() && w.run.MayHaveLostCloser() {
		return dst, codec.ErrUnreadable
	}
	dst, w.done = w.appendEnding(dst), true
	if w.hiding.Hides() {
		return append(dst, codec.Done...), nil
	}
	return e.Append(dst), nil
}

// appendError appends an event with a body from [codec.OpenAIError], which is one line.
func appendError(dst, body []byte) []byte { return fmt.Appendf(dst, "data: %s\n\n", body) }

// appendUnreadable passes on an event that is not a chat chunk, unless reasoning
// is hidden. If such an event may have held the opener, what follows cannot be
// told from an answer, so the stream ends.
func (w *rewriter) appendUnreadable(dst []byte, e sse.Event, mayHoldTokens bool) ([]byte, error) {
	if mayHoldTokens {
		w.run.Lost()
	}
	switch {
	case !w.hiding.Hides():
		return e.Append(dst), nil
	case w.ungrammatical, !w.run.Thinking() && bytes.Contains(e.Data, []byte("content")):
		return dst, codec.ErrUnreadable
	}
	return dst, nil
}

func (w *rewriter) Heartbeat(dst []byte) []byte {
	if !w.options.ChunkHeartbeat {
		return append(dst, codec.Comment...)
	}
	w.borrow()
	defer w.giveBack()
	// Clients that take choices[0] crash on an empty list.
	return w.appendMade(dst, []byte(`[{"index":0,"delta":{},"finish_reason":null}]`))
}

func (w *rewriter) End(dst []byte, cause error) ([]byte, error) {
	w.borrow()
	defer w.giveBack()
	switch {
	case w.failed != nil:
		return dst, w.failed
	case w.done:
		return dst, nil
	case cause == nil && w.run.Stopped():
		return append(w.appendEnding(dst), codec.Done...), nil
	case cause == nil && w.run.Complete():
		return w.appendEnding(dst), nil
	}
	failure := codec.AsFailure(cmp.Or(cause, codec.ErrUnfinished))
	return appendError(w.appendFlush(dst), codec.OpenAIError(failure.Status, failure.Message)), failure
}

// appendEnding appends what is still held, and a usage if the backend sent none.
func (w *rewriter) appendEnding(dst []byte) []byte {
	dst = w.appendFlush(dst)
	if w.run.Settled() || w.failed != nil || !w.run.Begun() {
		return dst
	}
	if given := w.run.Given(); given.Completion != stages.Unknown {
		w.run.Totals(given) // for the log: the client has had it
		return dst
	}
	root, given := w.loadEnvelope(), reply.NoUsage()
	if w.spareUsage != nil {
		given = *w.spareUsage
	} else if w.summed > 0 {
		given.Completion = w.summed
	}
	if w.writeTotals(root, given) {
		dst = sse.AppendData(dst, root)
	}
	return dst
}

// backendError reads an error that came with status 200, and the usage beside it.
func (w *rewriter) backendError(root sse.Value) *codec.BackendError {
	if usage := findUsage(root); usage.IsObject() {
		w.run.Totals(w.readTotals(usage))
	}
	return codec.NewBackendError(root, w.hiding.Hides(), codec.OpenAIError)
}
