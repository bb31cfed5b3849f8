// Package toolformat reads and writes tool calls as each family of models
// spells them. A format is a row of patterns (table.go) over a few grammars for
// the arguments; a [Parser] takes a reply apart by one such row, as it arrives.
package toolformat

import (
	"slices"
	"strings"
)

// A Format is one way of writing tool calls. Formats are shared: never edit one.
type Format struct {
	Name    string
	Aliases []string // other names that engines have for the same thing
	IDs     IDRule

	grammar *grammar
	suffix  string // that a checkpoint adds to its tags, if Detect saw one
}

// An IDRule says which call ids a model expects in its history.
type IDRule uint8

// The rules for ids.
const (
	AnyID             IDRule = iota
	PositionalID             // functions.NAME:N, where N counts the conversation's calls
	NineAlphanumerics        // exactly nine letters or digits
)

// A Call is a tool's name and its arguments.
type Call struct {
	Name      string
	Arguments []byte // a JSON object
}

// All returns every format, in the order of the docs.
func All() []*Format { return slices.Clone(table()) }

// Names returns every name and alias.
func Names() []string {
	var names []string
	for _, f := range table() {
		names = append(append(names, f.Name), f.Aliases...)
	}
	return names
}

// Lookup finds a format by name or alias, or returns nil. It ignores case and
// takes - for _.
func Lookup(name string) *Format {
	name = canonical(name)
	for _, f := range table() {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f
		}
	}
	return nil
}

// Advice says why an engine's parser has no format here, and what to set
// instead. It is empty for any other name.
func Advice(name string) string {
	switch canonical(name) {
	case "hf", "response_template":
		return "that parser reads its markers from the checkpoint's response_template, which the proxy cannot see; " +
			"set `format: auto` to read them off the chat template, or name the model's own format"
	case "ergo":
		return "that parser tells calls from text by token ids alone; " +
			"start the server with `--tool-call-parser ergo`, and set `format: auto` and `parser: auto`"
	}
	return ""
}

func canonical(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// Openers returns the markers that can begin call markup, the usual one first.
// A JSON envelope is read after each. It is empty for a format that has none.
func (f *Format) Openers() []string {
	var openers []string
	for _, opener := range f.grammar.openers {
		openers = append(openers, opener.write(fields{suffix: f.suffix}))
	}
	return openers
}

// Family says in words what kind of format this is.
func (f *Format) Family() string {
	switch s := f.usual(); {
	case s.body == envelopeBody:
		return "JSON envelope"
	case s.body == jsonBody:
		return "header and JSON"
	case s.body == gemmaBody:
		return "Gemma notation"
	case s.body == pythonBody:
		return "Python calls"
	case s.values == elementValues:
		return "element tree"
	}
	return "keyed raw values"
}

// usual returns the syntax that the model is trained to write.
func (f *Format) usual() *syntax { return f.grammar.syntaxes[0] }
