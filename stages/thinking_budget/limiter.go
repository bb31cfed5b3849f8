package thinkingbudget

import (
	"bytes"
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A limiter follows the one choice of a reply, and ends its reasoning at the budget.
// It goes by the reply's own labels, as a look-up of the start may be wrong.
type limiter struct {
	format        *format.Format
	message       []byte
	budget, limit int
	// stopsAtCloser is set if the client wants the reply to end with its reasoning.
	stopsAtCloser bool
	// start is for a budget of 0, which is used up before any label.
	start func(promptTail []int32) stages.Start

	paused bool
	progress
}

// progress is what a limiter has gathered from the labels so far.
type progress struct {
	generated, reasoningTokens int  // tokens
	hasTokens                  bool // the backend shows its tokens

	inside  bool // as the text has it
	closing bool // the tokens show an end of the block that the text may not yet
	done    bool // no pause can come any more

	thought, answer []byte // what the continuation starts from
}

func (l *limiter) filter(chunk *stages.Chunk) {
	if chunk.Retracts && !l.paused {
		l.progress = progress{}
	}
	if l.done || chunk.Choice == stages.Totals {
		return
	}
	if l.budget == 0 && l.generated == 0 && len(chunk.PromptTail) > 0 {
		start := l.start(chunk.PromptTail)
		l.inside = start.Inside && (start.From == stages.StartFromPromptIDs || start.From == stages.StartFromConfig)
	}
	l.count(chunk)
	for i := range chunk.Spans {
		l.read(&chunk.Spans[i])
	}
	switch {
	case l.paused:
		chunk.Prefill = &stages.Prefill{Text: prefill(l.format, l.thought, l.answer), Tokens: l.generated}
		l.progress = progress{done: true}
	case l.done:
		l.progress = progress{done: true}
	case l.generated == 0 && chunk.Usage == nil && len(chunk.PromptTail) == 0:
		// The size of the prompt comes with the first token, and no other reply has it.
	case chunk.Finish != stages.Open || !l.isUsedUp():
	case l.stopsAtCloser:
		chunk.Finish = stages.Halt
	default:
		chunk.Finish, chunk.Note, l.paused = stages.Pause, l.message, true
	}
}

func (l *limiter) count(chunk *stages.Chunk) {
	for i := range chunk.Tokens {
		thinks := chunk.Tokens[i].Kind == stages.Reasoning
		if thinks {
			l.reasoningTokens++
		}
		l.hasTokens, l.closing = true, !thinks && l.reasoningTokens > 0
	}
	l.generated += len(chunk.Tokens)

	// Without tokens to go by, a chunk is taken for one.
	isReasoning := func(s stages.Span) bool { return s.Kind == stages.Reasoning }
	if !l.hasTokens && !l.paused && slices.ContainsFunc(chunk.Spans, isReasoning) {
		l.reasoningTokens++
		l.generated++
	}
}

func (l *limiter) read(s *stages.Span) {
	switch s.Kind {
	case stages.Reasoning:
		l.inside, l.thought = true, append(l.thought, s.Text...)
	case stages.Marker:
		if len(bytes.TrimSpace(s.Text)) == 0 {
			return
		}
		if l.inside && len(l.thought) > 0 {
			l.thought = append(l.thought, '\n') // before that of another block
		}
		l.inside = l.opens(s.Text)
	default:
		if l.inside, l.done = false, l.done || !l.format.Repeats; !l.done {
			l.answer = append(l.answer, s.Text...)
		}
	}
}

func (l *limiter) opens(marker []byte) bool {
	return string(marker) == l.format.Label || slices.Contains(l.format.Open, string(marker))
}

// isUsedUp reports whether to end the reasoning now. With no token left for an
// answer, the backend is about to end the reply itself.
func (l *limiter) isUsedUp() bool {
	return l.inside && !l.closing && l.reasoningTokens >= l.budget && (l.limit == 0 || l.generated < l.limit)
}
