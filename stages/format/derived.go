package format

import (
	"regexp"
	"slices"
	"sync"
)

// markers are what a template's renderings show of a format that has no row.
type markers struct {
	opener, closer string
	frame          [2]string
	tool           string

	wrapAfterThought, wrapAlone, wrapCall string // what may begin the answer
	wrapClose                             string
}

// textTag matches the tags that tokenizers leave in the text as a rule: words
// in the manner of XML, and phrases.
var textTag = regexp.MustCompile(`^(</?[a-zA-Z:-]+>|.* .*|◁.*)$`)

func (m markers) format() *Format {
	isSpecial := func(tag string) bool { return !textTag.MatchString(tag) }
	f := &Format{
		Name: custom, Open: list{m.opener}, Close: list{m.closer}, Framing: m.frame, Tools: present(m.tool),
		WrapOpen: present(m.wrapAfterThought, m.wrapAlone, m.wrapCall), WrapClose: present(m.wrapClose),
		Special: slices.ContainsFunc(anyTag.FindAllString(m.opener+m.closer, -1), isSpecial),
	}
	if m.frame[0] == "" && m.frame[1] != "" {
		f.Start = Inside // the header is the opener
	}
	return f
}

func present(texts ...string) (found []string) {
	for _, text := range texts {
		if text != "" && !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	return found
}

// maxDerived bounds the formats that are made from renderings. Their users keep
// what they compile from each, by its pointer, for as long as they run.
const maxDerived = 1024

// An interner gives equal markers the same Format.
type interner struct {
	mu      sync.Mutex
	formats map[markers]*Format
}

var derived interner

// format returns nil for new markers once there are maxDerived.
func (in *interner) format(m markers) *Format {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.formats == nil {
		in.formats = map[markers]*Format{}
	}
	if in.formats[m] == nil && len(in.formats) < maxDerived {
		in.formats[m] = m.format()
	}
	return in.formats[m]
}
