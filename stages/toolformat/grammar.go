package toolformat

import (
	"cmp"
	"slices"

	"thinkwire/stages/internal/scan"
)

// A spelling is one way in which a format writes calls, as templates of patterns:
//
//	open  head BODY tail  separator  head BODY tail  close
type spelling struct {
	open, close string // of the section around the calls
	separator   string
	head, tail  string

	// A keyed body is a series of: key VALUE closer gap.
	key, closer, gap string

	traits
}

// traits are the switches of a spelling.
type traits struct {
	body    bodyKind
	style   string // xgrammar's name for a body that is not JSON, if it has one
	perCall bool   // each call is written in a section of its own

	// unsure is set if ordinary text may look like this, so that only a
	// declared name makes a call.
	unsure bool
	place  place // where it may begin

	nameMember, argumentsMember string // that an envelope is written with, if unusual
	nameIsKey                   bool   // the envelope is {"NAME": ARGUMENTS}
	numbered                    bool   // the envelope begins with a tool_call_id

	values        valueKind // of a keyed body
	closerOmitted bool      // models are known to leave out a value's closer
	escapedKeys   bool      // keys have XML entities

	quote string // is on both sides of a string in Gemma's notation
}

// A place is a kind of position in the answer. Each is also all that come before it.
type place uint8

const (
	anywhere    place = iota
	afterIndent       // or within code, where a call is only ever on trial
	atLineStart
	beforeAnswer // or right after other markup

	placeCount
)

type bodyKind uint8

const (
	envelopeBody bodyKind = iota // a JSON object with the name and the arguments
	jsonBody
	keyedBody
	gemmaBody
	pythonBody
)

type valueKind uint8

const (
	verbatimValues valueKind = iota
	paddedValues             // a line break at each end is markup
	xmlValues                // CDATA, or text with entities
	elementValues            // objects and arrays are nested elements
)

// A syntax is a compiled spelling.
type syntax struct {
	open, close, separator, head, tail, key, closer pattern
	gap                                             string
	traits

	first, next pattern  // all that stands before the first body, and before each later one
	inValue     scan.Set // begins the markup that matters within a raw value
}

// A grammar is all that a format reads.
type grammar struct {
	syntaxes  []*syntax // in order of preference
	framing   []pattern // markup of messages, which needs no call around it
	openers   []pattern
	sure      []pattern             // those openers that ordinary text does not have
	markers   scan.Set              // begins each syntax and each piece of framing
	misplaced [placeCount]scan.Mask // the markers that mean nothing at each place
}

func compileGrammar(spellings []spelling, framing []string) *grammar {
	g := new(grammar)
	for _, s := range spellings {
		g.add(syntax{
			open: compilePattern(s.open), close: compilePattern(s.close), separator: compilePattern(s.separator),
			head: compilePattern(s.head), tail: compilePattern(s.tail),
			key: compilePattern(s.key), closer: compilePattern(s.closer), gap: s.gap, traits: s.traits,
		})
	}
	// Models leave out the section's opener.
	if s := *g.syntaxes[0]; !s.open.isEmpty() && s.head.lead() != "" {
		s.open, s.unsure, s.place = pattern{}, true, anywhere
		g.add(s)
	}
	for _, s := range slices.Clone(g.syntaxes) {
		g.addEnvelopes(s)
	}
	for _, template := range framing {
		p := compilePattern(template)
		g.framing = append(g.framing, p)
		g.markers.Add(p.lead())
	}
	return g
}

func (g *grammar) add(s syntax) {
	s.first, s.next = s.open.then(s.head), s.separator.optional().then(s.head)
	for _, marker := range []string{s.head.lead(), s.tail.lead(), s.key.lead(), s.closer.lead(), s.quote} {
		if marker != "" {
			s.inValue.Add(marker)
		}
	}
	g.syntaxes = append(g.syntaxes, &s)
	marker := g.markers.Add(cmp.Or(s.first.lead(), "{"))
	for at := range s.place {
		g.misplaced[at] |= 1 << marker
	}
}

// addEnvelopes lists the opener of s, and lets JSON envelopes follow it.
func (g *grammar) addEnvelopes(s *syntax) {
	if s.place != anywhere {
		return
	}
	envelope := syntax{close: s.close, traits: traits{unsure: s.unsure}}
	if call := s.head.opener(); !call.isEmpty() {
		inHead := envelope
		inHead.open, inHead.head, inHead.tail = s.open, call, s.tail.optional()
		g.add(inHead)
	}

	opener, closer := s.open.opener(), s.close
	if s.open.isEmpty() {
		opener, closer = s.head.opener(), s.tail
	} else {
		envelope.open = opener
		if closer.lead() == "]" && s.body != keyedBody {
			closer.parts = closer.parts[1:]
		}
		envelope.close = closer
		g.add(envelope)
	}
	envelope.open, envelope.separator = opener.then(compilePattern("[")), compilePattern(",")
	envelope.close = compilePattern("]").then(closer.optional())
	g.add(envelope)

	if !slices.ContainsFunc(g.openers, func(p pattern) bool { return p.write(fields{}) == opener.write(fields{}) }) {
		g.openers = append(g.openers, opener)
		if !s.unsure {
			g.sure = append(g.sure, opener)
		}
	}
}

// matchStart reads what stands before the first body of a run of calls. With
// no syntax, what it matched was framing.
func (g *grammar) matchStart(c *cursor, at place, got *captures) (*syntax, outcome) {
	result := mismatched
	for _, s := range g.syntaxes {
		if s.place > at {
			continue
		}
		switch o := s.matchHead(c, s.first, got); {
		case o == matched, c.waits(o):
			return s, o
		case o == incomplete:
			result = o
		}
	}
	for _, p := range g.framing {
		if o := c.skip(p); o == matched || c.waits(o) {
			return nil, o
		}
	}
	return nil, result
}

// matchHead reads p, which is s.first or s.next, if a body of s follows it.
func (s *syntax) matchHead(c *cursor, p pattern, got *captures) outcome {
	*got = captures{}
	ahead := *c
	o := ahead.match(p, got)
	switch {
	case o != matched, s.body == keyedBody:
	case s.body == pythonBody:
		o = ahead.sees('(')
	default:
		o = ahead.sees('{')
	}
	if o == matched {
		*c = ahead
	}
	return o
}
