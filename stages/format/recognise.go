package format

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// LongestMarker bounds the bytes of any marker in the table or read off a
// template. An operator's own markers may be longer.
const LongestMarker = 64

// A sign is a marker that tells a reply's format without any other evidence.
type sign struct {
	text   []byte
	format *Format
	prose  bool
}

var (
	openers = signs(func(f *Format) []string {
		switch {
		case f.Messages != nil:
			return f.Messages.First
		case f.Splits() && isProse(f.Open[0]):
			return nil
		}
		return f.Open
	})
	closers = signs(func(f *Format) []string {
		if f.Messages != nil {
			return f.Messages.Final
		}
		return f.Close
	})
	beginsOpener = func() (first [256]bool) {
		for _, s := range openers {
			first[s.text[0]] = true
		}
		return first
	}()
)

// signs gives each marker to the first of [byFamily] that has it.
func signs(markersOf func(*Format) []string) (all []sign) {
	for _, f := range byFamily {
		for _, marker := range markersOf(f) {
			text := []byte(strings.TrimSpace(marker))
			if !slices.ContainsFunc(all, func(s sign) bool { return bytes.Equal(s.text, text) }) {
				all = append(all, sign{text, f, isProse(marker)})
			}
		}
	}
	return all
}

// isProse reports whether a marker is words that any answer might have.
func isProse(marker string) bool { return !anyTag.MatchString(marker) }

// ByOpener returns the format of the table whose opener, or first message
// header, text begins with after any whitespace. If there is none, partial
// reports that more text could complete one. Openers that are ordinary prose do
// not count. It does not allocate.
func ByOpener(text []byte) (f *Format, partial bool) {
	text = bytes.TrimLeftFunc(text, unicode.IsSpace)
	if len(text) == 0 {
		return nil, true
	}
	if !beginsOpener[text[0]] {
		return nil, false
	}
	for _, s := range openers {
		if bytes.HasPrefix(text, s.text) {
			return s.format, false
		}
		partial = partial || bytes.HasPrefix(s.text, text)
	}
	return nil, partial
}

// ByCloser returns the format of the table whose closer occurs first in text,
// and the closer's offset, or nil and -1. Closers that are ordinary prose count
// only if prose is set. For a format of messages the closer is the header of
// the final answer, since other models end their turns with the same tokens as
// its messages. It does not allocate.
func ByCloser(text []byte, prose bool) (f *Format, at int) {
	at = -1
	for _, s := range closers {
		if s.prose && !prose {
			continue
		}
		if found := bytes.Index(text, s.text); found >= 0 && (f == nil || found < at) {
			f, at = s.format, found
		}
	}
	return f, at
}
