package format

import (
	"cmp"
	"slices"
	"strings"
)

// Evidence is what is known about a model. Any of it may be missing.
type Evidence struct {
	Template string            // the chat template, or prompts rendered with it
	IsToken  func(string) bool // whether a text is one entry of the vocabulary
	Names    []string          // as served, then those of its base model

	Renderings Renderings
}

// What gave a format away. The first two are the backend's word for it.
const (
	FromTemplate  = "template"
	FromTokenizer = "tokenizer"
	FromName      = "name"
	FromDefault   = "default" // nothing did, so a leading <think> block is split and nothing else
	FromConfig    = "config"  // the operator named it; Detect never says this
)

// Detect picks a model's format and says what gave it away. What the template
// does in its renderings outranks a marker that only occurs in it, or in the
// vocabulary. A name picks among the rows that have the markers found.
func Detect(e Evidence) (f *Format, from string) {
	named := byName(e.Names)
	if e.inTemplate("<rfl:parameter") {
		named = Lookup("beam") // only its calls differ from gpt_oss
	}
	if f, shown := e.byRenderings(named); f != nil {
		return f, FromTemplate
	} else if shown {
		return Lookup("think"), FromDefault // any signature is known to be wrong
	}
	if f := bySignature(inText, named, e.inTemplate); f != nil {
		return f, FromTemplate
	}
	if e.IsToken != nil {
		// Trying the name's own opener first spares a look-up for each family.
		if named != nil && e.IsToken(named.Open[0]) {
			return named, FromTokenizer
		}
		if f := bySignature(inVocabulary, named, e.IsToken); f != nil {
			return f, FromTokenizer
		}
	}
	if named != nil {
		return named, FromName
	}
	return Lookup("think"), FromDefault
}

func (e Evidence) inTemplate(text string) bool {
	return strings.Contains(e.Template, text) || e.Renderings.has(text)
}

// byRenderings returns the format that the renderings show. It is nil although
// they show one if no more formats can be derived.
func (e Evidence) byRenderings(named *Format) (f *Format, shown bool) {
	r := e.Renderings
	for _, t := range r.turns() {
		m, read := r.read(t)
		encloses := func(f *Format) bool {
			closes := func(closer string) bool { return startsWith(t.after, closer) }
			return (f.Opens(t.before) || f.Opens(m.opener)) && slices.ContainsFunc(f.Close, closes)
		}
		if family := familyThat(encloses); family != nil {
			return family.member(named, m), true
		}
		if read {
			return derived.format(m), true
		}
	}

	// A prose opener may stand for a header that other models have too.
	opened := func(f *Format) bool { return !isProse(f.Open[0]) && f.Opens(r.Prompt) }
	m, read := r.readTag(func(closer string) bool { return e.inTemplate(closer) || e.IsToken != nil && e.IsToken(closer) })
	family := familyThat(opened)
	if family == nil {
		family = familyThat(func(f *Format) bool { return slices.Contains(f.Open, m.opener) })
	}
	switch {
	case family != nil:
		return family.member(named, m), true
	case read:
		return derived.format(m), true
	}
	return nil, false
}

func familyThat(fits func(*Format) bool) *Format {
	for _, f := range byFamily {
		if f.Splits() && fits(f) {
			return f
		}
	}
	return nil
}

// member picks among the rows with f's markers: by the model's name, else by
// the wrapper or the tool opener that its template shows.
func (f *Format) member(named *Format, m markers) *Format {
	if named.sharesMarkers(f) {
		return named
	}
	isWrapper := func(marker string) bool { return strings.TrimSpace(marker) == m.wrapAfterThought }
	return cmp.Or(
		familyThat(func(row *Format) bool { return row.sharesMarkers(f) && slices.ContainsFunc(row.WrapOpen, isWrapper) }),
		familyThat(func(row *Format) bool { return row.sharesMarkers(f) && slices.Contains(row.Tools, m.tool) }),
		f,
	)
}
