package thinkingbudget

import (
	"bytes"
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A meter follows the one choice of a reply, and pauses it at its budget.
type meter struct {
	format  *format.Format
	message []byte

	budget, limit int
	spent         int  // tokens of any kind
	thought       int  // tokens of reasoning
	tracked       bool // the backend shows its tokens

	inside  bool // as the text has it
	closing bool // the tokens show an end of the block that the text may not yet
	paused  bool
	over    bool // no pause can come any more

	// text is what the continuation starts from. It begins with the first
	// reasoning, or with an answer that came before it.
	text   []byte
	framed bool // text begins with reasoning
}

func (m *meter) filter(chunk *stages.Chunk) {
	if m.over || chunk.Choice == stages.Totals {
		return
	}
	m.count(chunk)
	for i := range chunk.Spans {
		m.read(&chunk.Spans[i])
	}
	switch {
	case m.paused:
		chunk.Prefill = &stages.Prefill{Text: m.prefill(), Tokens: m.spent}
		m.over, m.text = true, nil
	case m.over:
		m.text = nil
	case m.spent == 0 && chunk.Usage == nil && len(chunk.PromptTail) == 0:
		// The size of the prompt comes with the first token, and no other reply has it.
	case chunk.Finish == stages.Open && m.isUsedUp():
		chunk.Finish, chunk.Note, m.paused = stages.Pause, m.message, true
	}
}

func (m *meter) count(chunk *stages.Chunk) {
	for i := range chunk.Tokens {
		thinks := chunk.Tokens[i].Kind == stages.Reasoning
		if thinks {
			m.thought++
		}
		m.tracked, m.closing = true, !thinks && m.thought > 0
	}
	m.spent += len(chunk.Tokens)

	// Without tokens to go by, a chunk is taken for one.
	isReasoning := func(s stages.Span) bool { return s.Kind == stages.Reasoning }
	if !m.tracked && !m.paused && slices.ContainsFunc(chunk.Spans, isReasoning) {
		m.thought++
		m.spent++
	}
}

func (m *meter) read(s *stages.Span) {
	switch s.Kind {
	case stages.Reasoning:
		m.inside, m.framed = true, m.framed || len(m.text) == 0
	case stages.Marker:
		padding := len(bytes.TrimSpace(s.Text)) == 0
		m.inside = m.inside && padding || m.opens(s.Text)
		if len(m.text) == 0 {
			return
		}
	default:
		m.inside, m.over = false, m.over || !m.format.Repeats
	}
	if !m.over {
		m.text = append(m.text, s.Text...)
	}
}

func (m *meter) opens(marker []byte) bool {
	return string(marker) == m.format.Label || slices.Contains(m.format.Open, string(marker))
}

// isUsedUp reports whether to pause now. With no token left for an answer, the
// backend is about to end the reply itself.
func (m *meter) isUsedUp() bool {
	return m.inside && !m.closing && m.thought >= m.budget && (m.limit == 0 || m.spent < m.limit)
}

// prefill returns the text so far with its block closed.
func (m *meter) prefill() []byte {
	before, after := m.format.Frame()
	text := m.text
	if strings.HasPrefix(after, "\n") {
		text = bytes.TrimRight(text, "\n")
	}
	if !m.framed && len(text) > 0 {
		return append(text, after...)
	}
	return slices.Concat([]byte(before), bytes.TrimLeft(text, "\n"), []byte(after))
}
