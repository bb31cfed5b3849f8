package chat

import (
	"bytes"
	"fmt"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A patcher is both reader and writer of a reply to a chat client. It records what the
// stages change as patches to the backend's own event, so all else goes out as it came.
type patcher struct {
	reader

	options    api.Options
	field      stages.Field // as configured
	nulls      []string     // see [backend.Dialect]
	wantsUsage bool
	envelope   []byte // an event with the stream's id and model, and no choices
	sentUsage  bool
}

func (e *codec) newPatcher(r *stages.Request, run *reply.Run) *patcher {
	return &patcher{
		reader: e.newReader(r, run), options: e.options, field: r.Send.Field, nulls: e.dialect.Nulls,
		wantsUsage: r.Asked.Extras.Has(stages.FinalUsage) || !r.Asked.Extras.Has(stages.Stream),
	}
}

func (w *patcher) Read(dst []byte, e sse.Event) ([]byte, error) {
	if len(e.Data) == 0 {
		return dst, w.readDataless(&e)
	}
	w.borrow()
	defer w.giveBack()
	if rewritten, ok := w.rewriteByRule(dst, e.Raw); ok {
		return rewritten, nil
	}
	root, err := w.load(e.Data, "delta")
	if err != nil {
		return dst, err
	}
	if w.envelope == nil {
		w.keepEnvelope(root)
	}
	keep, token := w.rewrite(root)
	if len(w.leading) > 0 {
		dst = w.appendSeveral(dst, &e, root, keep)
	} else if keep {
		dst = w.policy.AppendEvent(dst, &e, root)
	}
	if token.text.Exists() {
		w.learnRule(&e, root, &token, keep)
	}
	return dst, nil
}

// rewrite edits an event, and reports whether anything is left to send.
func (w *patcher) rewrite(root sse.Value) (keep bool, token plainToken) {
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
			token = w.findLabelled(root, &at, d, c)
		}
		if w.rewriteDelta(&at, d, c) {
			keep = true
		} else if choices > 1 {
			choice.Remove()
		}
		if running && c.Usage != nil && !w.unrequested.runningUsage {
			w.patchUsage(usage, c.Usage)
			keep = keep || w.policy.PassesUnread()
		}
	}
	switch reported := w.report(root, running); {
	case reported && !usage.IsObject():
		token.text = sse.Value{} // a rule would miss the next
	case reported && (w.usagePerChoice && w.expected > 0 || w.run.Stopped() || w.run.Paused()):
		usage.Remove() // the whole reply's follows
	case reported:
		keep, w.sentUsage = w.writeTotals(root, w.run.Given()) || keep, true
	case running && w.unrequested.runningUsage, !running && w.unrequested.usage:
		usage.Remove()
	}
	w.stripRoot(root)
	if w.run.Resumed() {
		w.adopt(root)
	}
	switch hasOthers := w.policy.ChatRoot(root); {
	case keep || !w.policy.PassesUnread():
		return keep, token
	case choices == 0:
		return !usage.IsObject(), token
	default:
		return dropped < choices && (!root.Changed() || hasOthers), token
	}
}

// appendSeveral appends a copy of the event for each leading choice, and then the
// event itself if it is kept.
func (w *patcher) appendSeveral(dst []byte, e *sse.Event, root sse.Value, keep bool) []byte {
	from := len(w.scratch)
	if keep {
		w.scratch = w.policy.AppendEvent(w.scratch, e, root)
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
		dst = w.policy.AppendEvent(dst, e, root)
	}
	return append(dst, w.scratch[from:]...)
}

func (w *patcher) Heartbeat(dst []byte) []byte {
	if !w.options.ChunkHeartbeat {
		return append(dst, api.Comment...)
	}
	w.borrow()
	defer w.giveBack()
	// Clients that take choices[0] crash on an empty list.
	return w.appendMade(dst, []byte(`[{"index":0,"delta":{},"finish_reason":null}]`))
}

func (*patcher) Pass(dst []byte, e sse.Event) ([]byte, bool) { return e.Append(dst), true }

func (*patcher) Fail(dst []byte, f *api.Failure) []byte {
	return fmt.Appendf(dst, "data: %s\n\n", api.ChatError(f))
}

func (w *patcher) End(dst []byte, last sse.Event) []byte {
	switch dst = w.appendMissingUsage(dst); {
	case last.Raw != nil && w.policy.PassesUnread():
		return last.Append(dst)
	case last.Raw != nil, w.run.Stopped():
		return append(dst, api.Done...)
	}
	return dst
}

// appendMissingUsage appends a usage if the backend sent none in the usual place.
func (w *patcher) appendMissingUsage(dst []byte) []byte {
	if w.run.Settled() || !w.run.Begun() || w.sentUsage && w.run.Given().Completion != stages.Unknown {
		return dst
	}
	w.borrow()
	defer w.giveBack()
	if root := w.loadEnvelope(); w.writeTotals(root, w.run.Given()) {
		dst = sse.AppendData(dst, root)
	}
	return dst
}
