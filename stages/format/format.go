// Package format describes how each family of models marks its reasoning.
// A format is a row of data; reasoning_split turns the row into a machine.
package format

import (
	"slices"
	"strings"
)

// custom names every format whose markers are not from the table.
const custom = "custom"

// A Format is one way of marking reasoning. Formats are shared: never edit one.
type Format struct {
	Name    string
	Aliases []string // other engines' names for the same thing

	// Open and Close are the markers, the usual spelling first. A format
	// without them does not split.
	Open, Close []string
	Label       string   // belongs to the opener, if it follows in full
	Tools       []string // begin a tool call, and so end reasoning

	// WrapOpen and WrapClose enclose the answer, optionally.
	WrapOpen, WrapClose []string
	WrapEndsReasoning   bool // even without a closer

	Repeats     bool      // every opener begins a block, not only a leading one
	StrayCloser bool      // a closer at the very start is dropped
	Padded      bool      // one line break on each side of the closer is dropped
	Aside       [2]string // enclose a piece of answer within a block
	Messages    *Messages // set if the reply is a series of messages with headers
	Prefix      string    // put before the answer

	// Framing is what the template writes before and after a thought, padding
	// included, if it was read off the template; see [Format.Frame].
	Framing [2]string

	// Special is set if a server removes the markers unless asked to keep
	// special tokens.
	Special bool

	// These are for a start that has to be guessed; see [Format.StartsInside].
	Start  Default
	Switch []string // the template arguments that turn thinking on and off
	Off    []string // values that mean off, beyond the usual ones
}

// Splits reports whether the format has reasoning to separate. A nil one has none.
func (f *Format) Splits() bool { return f != nil && len(f.Open) > 0 }

// Paired reports whether reasoning is a block between an opener and a closer,
// rather than one of a series of [Messages].
func (f *Format) Paired() bool { return f.Splits() && f.Messages == nil }

// Frame returns what goes around reasoning to make it a block in a prompt.
// Templates put plain-text markers on lines of their own, but not special ones.
// The format must split.
func (f *Format) Frame() (before, after string) {
	if f.Framing[1] != "" {
		return f.Framing[0], f.Framing[1]
	}
	before, after = f.Open[0]+f.Label, f.Close[0]
	if f.Special {
		return before, after
	}
	return strings.TrimSuffix(before, "\n") + "\n", "\n" + after + "\n\n"
}

// All returns every format, in the order of the docs.
func All() []*Format { return slices.Clone(table) }

// Names returns every name and alias.
func Names() []string {
	var names []string
	for _, f := range table {
		names = append(append(names, f.Name), f.Aliases...)
	}
	return names
}

// Lookup finds a format by name or alias, or returns nil. It ignores case and
// takes - for _.
func Lookup(name string) *Format {
	name = canonical(name)
	for _, f := range table {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f
		}
	}
	return nil
}

// Advice says what to set instead of an engine's parser that stands for no one
// format. It is empty for any other name.
func Advice(name string) string {
	switch canonical(name) {
	case "hf", "response_template":
		return "that parser reads its markers from the checkpoint's response_template; " +
			"set `format: auto` to read them off the chat template, or give them as `markers: {open: ..., close: ...}`"
	}
	return ""
}

func canonical(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// WithMarkers returns a copy of f that has the operator's own markers.
func (f *Format) WithMarkers(opener, closer string) *Format {
	own := *f
	own.Name, own.Aliases, own.Framing = custom, nil, [2]string{}
	own.Open, own.Close = []string{opener}, []string{closer}
	return &own
}
