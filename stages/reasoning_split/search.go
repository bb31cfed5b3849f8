package reasoningsplit

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// leadingMarker returns the format whose marker a reply's first text begins with, and
// whether the reply then started inside a block. If there is none, partial reports
// that more text could complete one.
func (r *reply) leadingMarker(lead []byte, b stages.Belief) (f *format.Format, inside, partial bool) {
	opens, partial := beginsWith(lead, b.Format.Open)
	if opens {
		return b.Format, b.Start.Inside, false
	}
	if b.Start.Guessed() && b.Format.Paired() {
		closes, mayClose := beginsWith(lead, b.Format.Close)
		if partial = partial || mayClose; closes {
			return b.Format, true, false
		}
	}
	f, mayOpen := format.ByOpener(lead)
	if f != b.Format && (b.FormatEvidence.Proves() && !r.hiding || b.Start.Inside && !b.Start.Guessed()) {
		return nil, false, partial || mayOpen && b.Format.Messages != nil
	}
	return f, false, partial || mayOpen
}

// beginsWith reports whether text begins with one of markers, or could with more of it.
func beginsWith(text []byte, markers []string) (found, partial bool) {
	for _, marker := range markers {
		marker = strings.TrimSpace(marker)
		n := min(len(text), len(marker))
		if string(text[:n]) == marker[:n] {
			found, partial = found || n == len(marker), true
		}
	}
	return found, partial && !found
}

// closerIn returns the format whose closer shows text to have begun as reasoning. That is
// doubtful if an answer could have had it too, which only hiding takes for enough.
func (r *splitConfig) closerIn(text []byte, b stages.Belief) (_ *format.Format, doubtful bool) {
	f, at := b.Format, -1
	if f.Paired() {
		at, _ = indexAny(text, f.Close)
	}
	if at < 0 && !b.FormatEvidence.Proves() {
		f, at, doubtful = anyCloser(text)
	}
	if at < 0 {
		return nil, false
	}
	if doubtful = doubtful || (!b.Start.Inside || b.Start.Guessed()) && isQuoted(text[:at], f); doubtful && !r.hiding {
		return nil, false
	}
	return f, doubtful
}

// anyCloser finds the first closer of any known format. One that is ordinary prose
// counts only if text has no other.
func anyCloser(text []byte) (f *format.Format, at int, prose bool) {
	if f, at = format.ByCloser(text, true); at < 0 {
		return nil, -1, false
	}
	if tagged, after := format.ByCloser(text[at:], false); after >= 0 {
		return tagged, at + after, false
	}
	return f, at, true
}

// afterBlanks returns text from its first byte that is no whitespace. blanks says how far
// that has been looked for, so that text which grows is read once.
func afterBlanks(text []byte, blanks *int) []byte {
	rest := bytes.TrimLeftFunc(text[*blanks:], unicode.IsSpace)
	*blanks = len(text) - len(rest)
	return rest
}

// isQuoted reports whether a closer that follows text is being talked about.
func isQuoted(before []byte, f *format.Format) bool {
	opener, _ := indexAny(before, f.Open)
	return opener > 0 && len(bytes.TrimSpace(before[:opener])) > 0 || len(before) > 0 && strings.IndexByte("`'\" (", before[len(before)-1]) >= 0
}

// indexAny returns where the first of any of markers begins and ends, or -1.
func indexAny(text []byte, markers []string) (at, end int) {
	at = -1
	for _, marker := range markers {
		if i := bytes.Index(text, []byte(marker)); i >= 0 && (at < 0 || i < at) {
			at, end = i, i+len(marker)
		}
	}
	return at, end
}

func sharesCloser(a, b *format.Format) bool {
	return slices.ContainsFunc(a.Close, func(closer string) bool { return slices.Contains(b.Close, closer) })
}

// A closerScanner looks for a closer in text that is not kept.
type closerScanner struct {
	recent      []byte
	found, done bool
}

func (w *closerScanner) scan(text []byte, f *format.Format) {
	if w.done || !f.Paired() {
		return
	}
	w.recent = append(w.recent, text...)
	if at, _ := indexAny(w.recent, f.Close); at >= 0 {
		w.found, w.done = !isQuoted(w.recent[:at], f), true
	} else if extra := len(w.recent) - 2*format.LongestMarker; extra > 0 {
		w.recent = w.recent[:copy(w.recent, w.recent[extra:])]
	}
}

// openedBy returns the format whose opener a prompt ends with, the believed one before any other.
func openedBy(prompt string, b stages.Belief) *format.Format {
	if b.Format.Paired() && b.Format.Opens(prompt) {
		return b.Format
	}
	if b.FormatEvidence == stages.Declared {
		return nil
	}
	prompt = strings.TrimSpace(prompt)
	for from := max(len(prompt)-format.LongestMarker, 0); from < len(prompt); from++ {
		if f, _ := format.ByOpener([]byte(prompt[from:])); f.Paired() && f.Opens(prompt) {
			return f
		}
	}
	return nil
}
