package thinkingbudget

import (
	"bytes"
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A meter follows the one choice of a reply, and ends its reasoning at the budget.
// It goes by the reply's own labels, as a look-up of the start may be wrong.
type meter struct {
	format        *format.Format
	message       []byte
	budget, limit int
	// stopsAtCloser is set if the client wants the reply to end with its reasoning.
	stopsAtCloser bool
	// start is for a budget of 0, which is used up before any label.
	start func(promptTail []int32) stages.Start

	paused bool
	reading
}

// A reading is what a meter has gathered from the labels so far.
type reading struct {
	spent, spentThinking int  // tokens
	tracked              bool // the backend shows its tokens

	inside  bool // as the text has it
	closing bool // the tokens show an end of the block that the text may not yet
	over    bool // no pause can come any more

	thought, answer []byte // what the continuation starts from
}

func (m *meter) filter(chunk *stages.Chunk) {
	if chunk.Retracts && !m.paused {
		m.reading = reading{}
	}
	if m.over || chunk.Choice == stages.Totals {
		return
	}
	if m.budget == 0 && m.spent == 0 && len(chunk.PromptTail) > 0 {
		start := m.start(chunk.PromptTail)
		m.inside = start.Inside && (start.From == stages.StartFromPromptIDs || start.From == stages.StartFromConfig)
	}
	m.count(chunk)
	for i := range chunk.Spans {
		m.read(&chunk.Spans[i])
	}
	switch {
	case m.paused:
		chunk.Prefill = &stages.Prefill{Text: prefill(m.format, m.thought, m.answer), Tokens: m.spent}
		m.reading = reading{over: true}
	case m.over:
		m.reading = reading{over: true}
	case m.spent == 0 && chunk.Usage == nil && len(chunk.PromptTail) == 0:
		// The size of the prompt comes with the first token, and no other reply has it.
	case chunk.Finish != stages.Open || !m.isUsedUp():
	case m.stopsAtCloser:
		chunk.Finish = stages.Halt
	default:
		chunk.Finish, chunk.Note, m.paused = stages.Pause, m.message, true
	}
}

func (m *meter) count(chunk *stages.Chunk) {
	for i := range chunk.Tokens {
		thinks := chunk.Tokens[i].Kind == stages.Reasoning
		if thinks {
			m.spentThinking++
		}
		m.tracked, m.closing = true, !thinks && m.spentThinking > 0
	}
	m.spent += len(chunk.Tokens)

	// Without tokens to go by, a chunk is taken for one.
	isReasoning := func(s stages.Span) bool { return s.Kind == stages.Reasoning }
	if !m.tracked && !m.paused && slices.ContainsFunc(chunk.Spans, isReasoning) {
		m.spentThinking++
		m.spent++
	}
}

func (m *meter) read(s *stages.Span) {
	switch s.Kind {
	case stages.Reasoning:
		m.inside, m.thought = true, append(m.thought, s.Text...)
	case stages.Marker:
		if len(bytes.TrimSpace(s.Text)) == 0 {
			return
		}
		if m.inside && len(m.thought) > 0 {
			m.thought = append(m.thought, '\n') // before that of another block
		}
		m.inside = m.opens(s.Text)
	default:
		if m.inside, m.over = false, m.over || !m.format.Repeats; !m.over {
			m.answer = append(m.answer, s.Text...)
		}
	}
}

func (m *meter) opens(marker []byte) bool {
	return string(marker) == m.format.Label || slices.Contains(m.format.Open, string(marker))
}

// isUsedUp reports whether to end the reasoning now. With no token left for an
// answer, the backend is about to end the reply itself.
func (m *meter) isUsedUp() bool {
	return m.inside && !m.closing && m.spentThinking >= m.budget && (m.limit == 0 || m.spent < m.limit)
}
