package format

import (
	"slices"
	"strings"
)

// The made-up conversation of [Renderings]. No template has these by itself.
const (
	SampleQuestion = "Where do otters nap?"
	SampleThought  = "Zebras tally quinces."
	SampleAnswer   = "Under violet kites."
)

// Renderings are one made-up conversation as a model's template writes it. Any
// may be empty.
type Renderings struct {
	// Prompt has the user say SampleQuestion, with the generation prompt and
	// thinking switched on.
	Prompt string
	// Answered has the same user turn, then an assistant turn whose content is
	// SampleAnswer, with no reasoning and no generation prompt.
	Answered string
	// Thought is like Answered, with SampleThought as the assistant's reasoning:
	// as the last turn, and as a turn that calls the tool "f", with its result.
	// Many templates keep the reasoning of only one of the two.
	Thought []string
}

// ShowsNoReasoning reports whether the template gives no sign of reasoning: it
// drops the thought, has no marker, and its generation prompt adds nothing to
// the header of an assistant's turn. A model may still open a block unasked.
func (r Renderings) ShowsNoReasoning() bool {
	if r.Prompt == "" || r.has(SampleThought) || bySignature(inText, nil, r.has) != nil {
		return false
	}
	prompt := afterQuestion(r.Prompt)
	header, answered := r.answerHeader()
	if thinkingTag.MatchString(prompt + header) {
		return false
	}
	return !answered || strings.HasPrefix(withoutSpace(header), withoutSpace(prompt))
}

func (r Renderings) has(text string) bool {
	has := func(rendering string) bool { return strings.Contains(rendering, text) }
	return has(r.Prompt) || has(r.Answered) || slices.ContainsFunc(r.Thought, has)
}

// answerHeader returns what stands between the question and an answer that has
// no reasoning.
func (r Renderings) answerHeader() (header string, ok bool) {
	header, _, ok = strings.Cut(afterQuestion(r.Answered), SampleAnswer)
	if !ok {
		return "", false
	}
	return header, true
}

// afterQuestion drops the system prompt, which may quote markers and may change
// with the thinking switch.
func afterQuestion(rendering string) string {
	if i := strings.LastIndex(rendering, SampleQuestion); i >= 0 {
		return rendering[i+len(SampleQuestion):]
	}
	return rendering
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
