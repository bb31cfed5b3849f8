package pause

import (
	"bytes"
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/stopstring"
)

// A Rule says when and how a stage ends the reasoning.
type Rule struct {
	Action  string // for [stages.Trace.Did]
	Message string // to end the reasoning with
	Kept    int    // what a Test adds to [stages.Chunk.Kept]
	// New is called for each reply, and again if its labels are retracted.
	New func() Test
}

// A Test reports whether to end the reasoning, given all of it so far and how many
// tokens that is. From one call to the next the thought only grows.
type Test func(thought []byte, tokens int) bool

// Filter applies rule to the reply to a request that [Prepare] has readied.
// Several stages of a pipeline may run one; the first whose rule applies ends the reasoning.
func Filter(r *stages.Request, rule Rule) stages.Filter {
	l := &limiter{
		rule: rule, format: r.Format, start: r.Start, trace: r.Trace,
		limit: r.Asked.MaxTokens, stopsAtCloser: stopsAtCloser(r), progress: progress{isDue: rule.New()},
	}
	matchStops := stopstring.Filter(r)
	if matchStops == nil {
		return l.filter
	}
	return func(chunk *stages.Chunk) {
		matchStops(chunk)
		l.filter(chunk)
	}
}

// A limiter follows the one choice of a reply, and ends its reasoning by a rule.
// It goes by the reply's own labels, as a look-up of the start may be wrong.
type limiter struct {
	rule   Rule
	format *format.Format
	trace  *stages.Trace
	limit  int // the request's, in tokens
	// stopsAtCloser is set if the client wants the reply to end with its reasoning.
	stopsAtCloser bool
	// start is for a rule that applies before any label, as a budget of 0 does.
	start func(promptTail []int32) stages.Start

	paused bool
	progress
}

// progress is what a limiter has gathered from the labels so far.
type progress struct {
	isDue Test

	generated, reasoningTokens int  // tokens
	hasTokens                  bool // the backend shows its tokens

	inside  bool // as the text has it
	closing bool // the tokens show an end of the block that the text may not yet
	done    bool // no pause can come any more

	thought, answer []byte // what the continuation starts from
}

func (l *limiter) filter(chunk *stages.Chunk) {
	if chunk.Retracts && !l.paused {
		l.progress = progress{isDue: l.rule.New()}
	}
	if l.done || chunk.Choice == stages.Totals {
		return
	}
	if l.generated == 0 && len(chunk.PromptTail) > 0 && l.isDue(l.thought, 0) {
		start := l.start(chunk.PromptTail)
		l.inside = start.Inside && (start.From == stages.StartFromPromptIDs || start.From == stages.StartFromConfig)
	}
	l.count(chunk)
	for i := range chunk.Spans {
		l.read(&chunk.Spans[i])
	}
	chunk.Kept += l.rule.Kept + len(l.thought) + len(l.answer)
	switch {
	case l.paused:
		chunk.Prefill = &stages.Prefill{Text: prefill(l.format, l.thought, l.answer), Tokens: l.generated}
		l.progress = progress{done: true}
	case chunk.Finish == stages.Pause: // by another stage
		l.progress, l.paused = progress{done: true}, true
	case l.done:
		l.progress = progress{done: true}
	case l.generated == 0 && chunk.Usage == nil && len(chunk.PromptTail) == 0:
		// The size of the prompt comes with the first token, and no other reply has it.
	case chunk.Finish != stages.Open || !l.mayEnd() || !l.isDue(l.thought, l.reasoningTokens):
	case l.stopsAtCloser:
		l.trace.Did(l.rule.Action)
		chunk.Finish = stages.Halt
	default:
		l.trace.Did(l.rule.Action)
		chunk.Finish, chunk.Note, l.paused = stages.Pause, []byte(l.rule.Message), true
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

// mayEnd reports whether the reasoning can be ended now. With no token left for an
// answer, the backend is about to end the reply itself.
func (l *limiter) mayEnd() bool {
	return l.inside && !l.closing && (l.limit == 0 || l.generated < l.limit)
}
