package toolformat

import (
	"cmp"
	"strings"
)

// A Tool is one that the request offers.
type Tool struct {
	Name       string
	Parameters string // a JSON schema, or empty
}

// Options are the settings of a Reader.
type Options struct {
	// Nesting is the deepest that arguments may nest, their own object
	// included. Zero means 1000.
	Nesting int
	// StreamArguments gives out a call's arguments as they come.
	StreamArguments bool
}

const defaultNesting = 1000

// A Reader holds what the choices of one reply share. It and its parsers are
// for one goroutine at a time.
type Reader struct {
	grammar *grammar
	tools   map[string]*schema
	options Options
}

// NewReader returns a reader of calls to tools. It keeps none of their strings.
func (f *Format) NewReader(tools []Tool, o Options) *Reader {
	o.Nesting = cmp.Or(o.Nesting, defaultNesting)
	r := &Reader{grammar: f.grammar, tools: make(map[string]*schema, len(tools)), options: o}
	for _, tool := range tools {
		var parameters *schema
		if f.usual().body == keyedBody { // the other bodies show their own types
			parameters = newSchema(strings.Clone(tool.Parameters))
		}
		r.tools[strings.Clone(tool.Name)] = parameters
	}
	return r
}

// NewParser returns a parser for one choice.
func (r *Reader) NewParser() *Parser {
	return &Parser{reader: r, call: callReader{reader: r}}
}
