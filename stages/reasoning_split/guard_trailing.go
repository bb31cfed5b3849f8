package reasoningsplit

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// trailingText is what an [answerGuard] needs where stop strings hold the text back. The
// closer's id then comes before the end of the thought's text.
type trailingText struct {
	firstTokens []stages.Token // of the answer

	// Once the closer's id has come: what was held before its chunk, and
	// the offset in the text by which the thought must have ended.
	text, calls, latestEnd int
}

// keepFirstTokens notes the answer's first tokens.
func (c *choice) keepFirstTokens() {
	trail := &c.presplit.guard.trailing
	for _, t := range c.queue.tokens[:c.queue.labelled] {
		if t.Kind == stages.Answer && !t.Guess && len(trail.firstTokens) < c.lag+format.LongestMarker {
			trail.firstTokens = append(trail.firstTokens, stages.Token{ID: t.ID})
		}
	}
}

// answerBegins reports whether the tokens after the closer spell text, which is then no trailing thought.
func (c *choice) answerBegins(text []byte) bool {
	spelled, _ := detokenize(c.backend, c.presplit.guard.trailing.firstTokens)
	return strings.HasPrefix(strings.TrimSpace(spelled), string(bytes.TrimSpace(text)))
}

// dropTrailingThought is for a block that the parser has left before its closer. It waits until the text has
// passed the closer's id, and then ends the thought where the answer's tokens begin. It reports whether it has.
func (c *choice) dropTrailingThought(latest []byte, earlierCalls int, end bool) bool {
	g, trail := &c.presplit.guard, &c.presplit.guard.trailing
	if trail.latestEnd == 0 {
		trail.text, trail.calls, trail.latestEnd = len(g.text)-len(latest), earlierCalls, len(g.text)+utf8.UTFMax*c.lag
	}
	if !end && len(g.text) < trail.latestEnd+format.LongestMarker {
		return false
	}
	at := min(trail.latestEnd, len(g.text))
	if spelled, ok := detokenize(c.backend, trail.firstTokens); ok {
		at = trail.text + startOf([]byte(strings.TrimSpace(spelled)), g.text[trail.text:], at-trail.text)
	} else if c.trace.Withheld = c.trace.Withheld || c.hiding; !c.hiding {
		at = trail.text
	}
	c.relabelUpToCloser(at, at, trail.calls)
	return true
}

// startOf returns the first offset below limit from which text is the beginning of answer, or else limit.
// Text may go on after an answer that is too long to match by chance.
func startOf(answer, text []byte, limit int) int {
	text = bytes.TrimRightFunc(text, unicode.IsSpace)
	for at := range min(limit, len(text)) {
		if bytes.HasPrefix(answer, text[at:]) || len(answer) >= format.LongestMarker && bytes.HasPrefix(text[at:], answer) {
			return at
		}
	}
	return limit
}
