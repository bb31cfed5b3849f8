package responses

import (
	"bytes"
	"slices"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
	"thinkwire/stages"
)

// pendingLogprobs are those of answer tokens, waiting for the next delta. The API
// has no place for those of reasoning.
type pendingLogprobs struct {
	list   []byte // JSON, less its closing bracket
	tokens []byte // their text
}

func (l *pendingLogprobs) isEmpty() bool { return len(l.list) == 0 }

func (l *pendingLogprobs) add(tokens []stages.Token) {
	for i := range tokens {
		t := &tokens[i]
		if t.Hidden || t.Logprob == nil || t.Kind == stages.Reasoning || t.Kind == stages.Marker {
			continue
		}
		if l.isEmpty() {
			l.list = append(l.list, '[')
		}
		l.list, l.tokens = append(codec.Separate(l.list), t.Logprob...), append(l.tokens, t.Text...)
	}
}

// moveLogprobs gives a delta the pending logprobs in place of its own.
func (w *rewriter) moveLogprobs(delta sse.Value, p *part) {
	switch l := &w.logprobs; {
	case p.kind != outputText:
		delta.Delete("logprobs")
	case !l.isEmpty():
		l.list = append(l.list, ']')
		blocks.Mend(delta, "logprobs", l.list)
		p.tokens = append(p.tokens, l.tokens...)
		w.Gather(len(l.tokens))
		l.list, l.tokens = bytebuf.Reuse(l.list), bytebuf.Reuse(l.tokens)
	case delta.Changed() || delta.Get("logprobs").Exists():
		blocks.Mend(delta, "logprobs", emptyList)
	}
}

// keepLogprobs cuts the list in a finished part down to the tokens that were
// sent. It matches from the end, where the answer is. The entries themselves
// cannot be reused from the deltas, which have them in a shorter form.
func keepLogprobs(list sse.Value, sent []byte) {
	if !list.IsArray() && !list.IsNull() {
		list.Remove()
		return
	}
	for _, entry := range slices.Backward(slices.Collect(list.Items())) {
		token := entry.Get("token")
		if rest, found := bytes.CutSuffix(sent, token.Text()); found && len(sent) > 0 && token.IsString() {
			sent = rest
		} else {
			entry.Remove()
		}
	}
}
