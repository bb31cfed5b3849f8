package api

import (
	"strings"

	"thinkwire/sse"
)

// Text is what a JSON string has between its quotes. A translation copies it without decoding it.
type Text string

// Escape returns plain text as a Text.
func Escape(plain string) Text { return Text(sse.Escaped(Quote(plain))) }

// Plain returns the decoded text.
func (t Text) Plain() string { return sse.Unquote(`"` + string(t) + `"`) }

// Append appends the text as a JSON string.
func (t Text) Append(dst []byte) []byte { return append(append(append(dst, '"'), t...), '"') }

// lineBreaks are the ways to write one.
var lineBreaks = [...]string{`\n`, `\u000a`, `\u000A`}

// MeetsAtLineBreak reports whether t ends with a line break, or next begins with one.
func (t Text) MeetsAtLineBreak(next Text) bool {
	for _, lineBreak := range lineBreaks {
		if before, ends := strings.CutSuffix(string(t), lineBreak); ends && !sse.EndsInEscape(before) || strings.HasPrefix(string(next), lineBreak) {
			return true
		}
	}
	return false
}
