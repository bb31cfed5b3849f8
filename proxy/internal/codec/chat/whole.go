package chat

import (
	"bytes"
	"slices"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

func (w *rewriter) Whole(dst, body []byte) ([]byte, error) {
	w.borrow()
	defer w.giveBack()
	root, err := w.doc.Load(body, w.options.Nesting)
	if err == nil && codec.IsError(root) {
		return dst, w.backendError(root)
	}
	if err != nil || !w.understood(root, "message") {
		if w.hiding.Hides() {
			return dst, codec.ErrUnreadable
		}
		return append(dst, body...), nil
	}
	w.run.Result.SetID(root.Get("id").Text())
	for choice := range root.Get("choices").Items() {
		w.scratch = w.scratch[:0]
		w.rewriteMessage(root, choice)
	}
	w.writeTotals(root, w.readTotals(findUsage(root)))
	w.stripRoot(root)
	w.scrubRoot(root)
	if !root.Changed() {
		return append(dst, body...), nil
	}
	return root.Append(dst), nil
}

func (w *rewriter) rewriteMessage(root, choice sse.Value) {
	at, d := w.read(root, choice, "message")
	if d.Finish == stages.Open {
		d.Finish = stages.Length // nothing more will come
	}
	if d.Finish == stages.Stop && w.limit > 0 && len(d.IDs) == 0 && findUsage(root).Get("completion_tokens").Count() >= w.limit {
		d.Finish = stages.Length // whatever a gateway calls it
	}
	if generated, echoed := bytes.CutPrefix(d.Answer, []byte(w.echo)); echoed && w.echo != "" && len(d.Reasoning) == 0 {
		d.Answer = generated
		at.message.SetText("content", generated)
	}
	c := w.run.Filter(d)
	if c == nil {
		choice.Remove()
		return
	}
	answer := w.join(c.Spans, isAnswer)
	w.writeText(&at, d, w.join(c.Spans, isReasoning), answer)
	if len(answer) == 0 && !w.keepsParts(&at) && (len(d.Answer) > 0 || at.content.IsString() && slices.ContainsFunc(c.Spans, isThought)) {
		at.message.Set("content", []byte("null"))
	}
	w.choice(c.Choice).drafted = c.DraftedCalls
	w.writeCalls(&at, d, w.choice(c.Choice), c.Spans, false)
	w.writeTokens(&at, c.Tokens)
	w.writeFinish(choice, c)
	w.scrubChoice(&at, c, "message")
}

func isThought(s stages.Span) bool { return s.Kind == stages.Reasoning }
