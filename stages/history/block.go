package history

import (
	"strings"
	"unicode"

	"thinkwire/stages/format"
)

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
