package format

import (
	"slices"
	"strings"
	"unicode"
)

// A Default says where replies start when the prompt cannot be seen.
type Default uint8

// Where the engines' defaults differ a format starts outside, which never
// hides an answer.
const (
	Outside Default = iota
	Inside
	InsideUnlessOff // by one of the format's switches
	InsideIfOn
)

// StartsInside guesses the start state from a request's template arguments,
// each given as its text. reasoning_effort counts as one of them.
func (f *Format) StartsInside(arguments map[string]string) bool {
	if f.Start == Outside || f.Start == Inside {
		return f.Start == Inside
	}
	for _, key := range f.Switch {
		if value, given := arguments[key]; given {
			off := []string{"false", "0", "none", "no_think", "disabled"}
			return !slices.Contains(off, value) && !slices.Contains(f.Off, value)
		}
	}
	return f.Start == InsideUnlessOff && arguments["reasoning_effort"] != "none"
}

// Opens reports whether a rendered prompt ends with the opener.
func (f *Format) Opens(prompt string) bool {
	prompt = strings.TrimRightFunc(prompt, unicode.IsSpace)
	prompt = strings.TrimSuffix(prompt, strings.TrimSpace(f.Label))
	return slices.ContainsFunc(f.Open, func(opener string) bool {
		return strings.HasSuffix(prompt, strings.TrimSpace(opener))
	})
}

// LeavesOpen reports whether the last marker in text is an opener, and whether
// there is a marker at all.
func (f *Format) LeavesOpen(text string) (open, marked bool) {
	opened, closed := lastEnd(text, f.Open), lastEnd(text, f.Close)
	return opened > closed, opened > 0 || closed > 0
}

// lastEnd returns the offset after the last of any of the markers, or 0.
func lastEnd(text string, markers []string) (end int) {
	for _, marker := range markers {
		if i := strings.LastIndex(text, marker); i >= 0 {
			end = max(end, i+len(marker))
		}
	}
	return end
}
