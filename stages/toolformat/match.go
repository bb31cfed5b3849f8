package toolformat

import (
	"slices"

	"thinkwire/stages/internal/scan"
)

// An outcome is the result of trying to read something.
type outcome uint8

const (
	matched    outcome = iota
	incomplete         // the text ran out first
	mismatched
	tooDeep
)

// An ending says whether more text will come, and if not, why.
type ending uint8

const (
	notEnded ending = iota
	naturalEnd
	cutEnd
)

// An incomplete pattern is matched anew when more text comes. These bounds on
// its parts are what keeps that linear.
const (
	maxPadding = 64
	maxField   = 256
)

// A cursor is a place in the text so far. It is copied to look ahead.
type cursor struct {
	text   []byte
	pos    int
	ending ending
}

// captures are the fields that a pattern read. They point into the text.
type captures struct {
	name, key, suffix []byte
	types             typeSet // that the markup gives a value, if any
	selfClosing       bool
}

func (c *cursor) rest() []byte { return c.text[c.pos:] }

func (c *cursor) exhausted() bool { return c.pos == len(c.text) }

// waits reports whether o may change with more text.
func (c *cursor) waits(o outcome) bool { return o == incomplete && c.ending == notEnded }

func (c *cursor) skipPadding() {
	for limit := min(c.pos+maxPadding, len(c.text)); c.pos < limit && scan.IsSpace(c.text[c.pos]); {
		c.pos++
	}
}

// onlyPaddingLeft reports whether the text so far has nothing more to read.
func (c cursor) onlyPaddingLeft() bool {
	c.skipPadding()
	return c.exhausted()
}

// sees looks for the byte b after any padding.
func (c cursor) sees(b byte) outcome {
	c.skipPadding()
	switch {
	case c.exhausted():
		return incomplete
	case c.text[c.pos] != b:
		return mismatched
	}
	return matched
}

// peek is match without moving.
func (c cursor) peek(p pattern) outcome { return c.skip(p) }

// skip is match for a pattern whose fields are of no interest.
func (c *cursor) skip(p pattern) outcome { return c.match(p, new(captures)) }

// match reads p, and moves only if all of it is there.
func (c *cursor) match(p pattern, got *captures) outcome {
	start := c.pos
	for i := range p.parts {
		if o := c.matchPart(&p.parts[i], got); o != matched {
			c.pos = start
			return o
		}
	}
	return matched
}

func (c *cursor) matchPart(p *part, got *captures) outcome {
	switch p.kind {
	case literalPart:
		c.skipPadding()
		return c.expect(p.text)
	case writtenOption, unwrittenOption:
		if c.match(p.group, got) == incomplete && c.ending != naturalEnd {
			return incomplete
		}
		return matched
	case slashField:
		c.skipPadding()
		got.selfClosing = c.expect("/") == matched
		return matched
	case suffixField:
		start := c.pos
		if c.expect(":") != matched {
			return matched
		}
		_, o := c.field(p)
		got.suffix = c.text[start:c.pos]
		return o
	}

	c.skipPadding()
	value, o := c.field(p)
	switch {
	case o != matched:
	case p.choices != nil && !slices.Contains(p.choices, string(value)):
		return mismatched
	case p.kind == nameField:
		got.name = value
	case p.kind == keyField:
		got.key = value
	case p.kind == typeField && (string(value) == "string" || string(value) == "str"), p.kind == stringField && string(value) == "true":
		got.types = stringType
	case p.kind == typeField, p.kind == stringField:
		got.types = encodedTypes
	}
	return o
}

func (c *cursor) expect(text string) outcome {
	rest := c.rest()
	n := min(len(rest), len(text))
	switch {
	case string(rest[:n]) != text[:n]:
		return mismatched
	case n < len(text):
		return incomplete
	}
	c.pos += n
	return matched
}

func (c *cursor) field(p *part) ([]byte, outcome) {
	var quote byte
	if p.quoted && !c.exhausted() && (c.text[c.pos] == '"' || c.text[c.pos] == '\'') {
		quote = c.text[c.pos]
		c.pos++
	}
	start := c.pos
	for ; !c.exhausted() && p.admits(c.text[c.pos], quote); c.pos++ {
		if c.pos-start == maxField {
			return nil, mismatched
		}
	}
	value := c.text[start:c.pos]
	switch {
	case c.exhausted():
		return nil, incomplete
	case len(value) == 0, quote == 0 && value[0] == '/': // that would be a closing tag
		return nil, mismatched
	case quote != 0:
		return value, c.expect(string(quote))
	}
	return value, matched
}

// admits reports whether b can be part of the field.
func (p *part) admits(b, quote byte) bool {
	switch {
	case b == '\n':
		return false
	case quote != 0:
		return b != quote
	case b == p.stop:
		return false
	case p.kind == keyField && !p.quoted, p.kind == typeField && !p.quoted:
		return b != '<'
	}
	return isWordByte(b) || b == ':' || b == '/'
}

func isAlphanumeric(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' || isDigit(b) }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// isWordByte reports whether b can be part of a name or a number.
func isWordByte(b byte) bool {
	return isAlphanumeric(b) || b >= 0x80 || b == '_' || b == '-' || b == '.' || b == '+' || b == '$' || b == '@'
}
