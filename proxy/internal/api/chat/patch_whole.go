package chat

import (
	"slices"

	"thinkwire/sse"
	"thinkwire/stages"
)

func (w *patcher) ReadWhole(dst, body []byte) ([]byte, error) {
	w.borrow()
	defer w.giveBack()
	root, err := w.load(body, "message")
	if err != nil {
		return dst, err
	}
	w.doc.Reserve(len(body))
	w.run.Result.SetID(root.Get("id").Text())
	for choice := range root.Get("choices").Items() {
		w.scratch = w.scratch[:0]
		w.rewriteMessage(root, choice)
	}
	w.writeTotals(root, w.readTotals(findUsage(root)))
	w.stripRoot(root)
	if w.policy.ChatRoot(root); !root.Changed() {
		return append(dst, body...), nil
	}
	return root.Append(dst), nil
}

func (w *patcher) rewriteMessage(root, choice sse.Value) {
	at, d := w.readMessage(root, choice)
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
	w.writeCalls(&at, d, c.Spans, false)
	w.writeTokens(&at, c.Tokens)
	w.writeFinish(choice, c)
	w.policy.ChatChoice(choice, "message", w.run.Place(c))
}

func isThought(s stages.Span) bool { return s.Kind == stages.Reasoning }
