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

// A knownMarker is a marker that tells a reply's format without any other evidence.
type knownMarker struct {
	text   []byte
	format *Format
	prose  bool
}

var (
	openers = knownMarkers(func(f *Format) []string {
		switch {
		case f.Messages != nil:
			return f.Messages.First
		case f.Splits() && isProse(f.Open[0]):
			return nil
		}
		return f.Open
	})
	closers = knownMarkers(func(f *Format) []string {
		if f.Messages != nil {
			return f.Messages.Final
		}
		return f.Close
	})
	beginsOpener = func() (first [256]bool) {
		for _, m := range openers {
			first[m.text[0]] = true
		}
		return first
	}()
)

// knownMarkers gives each marker to the first of [byFamily] that has it.
func knownMarkers(markersOf func(*Format) []string) (all []knownMarker) {
	for _, f := range byFamily {
		for _, marker := range markersOf(f) {
			text := []byte(strings.TrimSpace(marker))
			if !slices.ContainsFunc(all, func(m knownMarker) bool { return bytes.Equal(m.text, text) }) {
				all = append(all, knownMarker{text, f, isProse(marker)})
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
	for _, m := range openers {
		if bytes.HasPrefix(text, m.text) {
			return m.format, false
		}
		partial = partial || bytes.HasPrefix(m.text, text)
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
	for _, m := range closers {
		if m.prose && !prose {
			continue
		}
		if found := bytes.Index(text, m.text); found >= 0 && (f == nil || found < at) {
			f, at = m.format, found
		}
	}
	return f, at
}
