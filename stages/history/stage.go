// Package history is the stage history, which gets the reasoning of earlier turns
// to the chat template in the one form that it reads.
package history

import (
	"strings"
	"unicode"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:    "history",
	Needs:   []string{"reasoning_split"},
	Standby: true,
	New:     func() stages.Stage { return new(stage) },
}

type stage struct{}

func (*stage) Init(stages.Pipeline) error { return nil }

func (*stage) Filter(*stages.Request) stages.Filter { return nil }

func (*stage) Prepare(r *stages.Request) error {
	if r.Steerable {
		r.Send.History = (&conversation{request: r}).edit
	}
	return nil
}

// A conversation asks the backend only once a turn proves to have reasoning, and
// gives every turn the same answer.
type conversation struct {
	request *stages.Request

	field      stages.Field
	knowsField bool

	opened, knowsStart bool
}

func (c *conversation) edit(turn *stages.Turn) {
	f := c.request.Format
	inline, answer := cutBlock(f, turn.Content, c.promptOpens)
	// If the block has no opener and differs from the field, the turn was split,
	// and its answer quotes the closer.
	if turn.Reasoning != "" && strings.TrimSpace(inline) != strings.TrimSpace(turn.Reasoning) {
		inline, answer = cutBlock(f, turn.Content, func() bool { return false })
	}
	reasoning := joinThoughts(turn.Reasoning, inline)
	switch {
	case reasoning == "":
	case c.templateField() != 0:
		*turn = stages.Turn{Content: answer, Reasoning: reasoning, Field: c.field}
	default:
		before, after := f.Frame()
		*turn = stages.Turn{Content: before + strings.Trim(reasoning, lineBreaks) + after + answer}
	}
}

// joinThoughts returns the one of two thoughts that holds the other, or else both.
func joinThoughts(first, second string) string {
	switch {
	case strings.Contains(first, strings.TrimSpace(second)) && first != "":
		return first
	case strings.Contains(second, strings.TrimSpace(first)):
		return second
	}
	return first + "\n" + second
}

func (c *conversation) templateField() stages.Field {
	if !c.knowsField {
		c.field, c.knowsField = c.request.Backend.HistoryField(c.request.Format), true
	}
	return c.field
}

func (c *conversation) promptOpens() bool {
	if !c.knowsStart {
		c.opened, c.knowsStart = c.request.Start(nil).Inside, true
	}
	return c.opened
}

const lineBreaks = "\r\n"

// cutBlock takes a leading block off content. Where prompts open the block, a
// reply that was never split has only its closer. Elsewhere, and after an opener
// in mid-text, a closer is being quoted.
func cutBlock(f *format.Format, content string, promptOpens func() bool) (reasoning, answer string) {
	if !f.Paired() {
		return "", content
	}
	text := strings.TrimLeftFunc(content, unicode.IsSpace)
	before, after, opens := cutFirst(text, f.Open)
	leads := opens && before == ""
	if leads {
		text = strings.TrimPrefix(after, f.Label)
	}
	reasoning, answer, closes := cutFirst(text, f.Close)
	if !leads && (!closes || len(before) < len(reasoning) || !promptOpens()) {
		return "", content
	}
	return strings.Trim(reasoning, lineBreaks), strings.TrimLeft(answer, lineBreaks)
}

// cutFirst is [strings.Cut] at whichever of markers comes first.
func cutFirst(text string, markers []string) (before, after string, found bool) {
	before = text
	for _, marker := range markers {
		if head, tail, ok := strings.Cut(text, marker); ok && len(head) < len(before) {
			before, after, found = head, tail, true
		}
	}
	return before, after, found
}
