package toolformat

import (
	"strings"
	"unicode/utf8"
)

// openPythonString reads a string's opening quote, and returns it.
func (c *cursor) openPythonString() (string, outcome) {
	for _, quote := range [...]string{`"""`, `'''`, `"`, `'`} {
		if o := c.expect(quote); o == matched || c.waits(o) {
			return quote, o
		}
	}
	return "", mismatched
}

// convertPythonString writes the rest of a string as JSON, with its closing quote.
func (c *cursor) convertPythonString(dst *[]byte, quote string) outcome {
	for {
		start := c.pos
		for !c.exhausted() && c.text[c.pos] != quote[0] && c.text[c.pos] != '\\' {
			c.pos++
		}
		*dst = appendEscaped(*dst, c.text[start:c.pos])
		switch o := c.expect(quote); {
		case o == matched:
			*dst = append(*dst, '"')
			return o
		case o == incomplete:
			return o
		case c.text[c.pos] == quote[0]:
			*dst = appendEscaped(*dst, c.rest()[:1])
			c.pos++
		default:
			if o := c.convertPythonEscape(dst); o != matched {
				return o
			}
		}
	}
}

func (c *cursor) convertPythonEscape(dst *[]byte) outcome {
	const letters, meanings = `\'"abfnrtv`, "\\'\"\a\b\f\n\r\t\v"
	text := c.rest()
	if len(text) < 2 {
		return incomplete
	}
	// Python keeps the backslash of an escape that it does not know.
	char, size, o := uint32('\\'), 1, matched
	switch b := text[1]; {
	case b == '\n':
		c.pos += 2
		return matched
	case b == 'u': // copied, since JSON joins the halves of a surrogate pair
		if size, o = jsonEscapeLen(text); o == matched {
			*dst = append(*dst, text[:size]...)
			c.pos += size
		}
		return o
	case b == 'x':
		char, o = parseHex(text[2:], 2)
		size = len(`\x00`)
	case b == 'U':
		char, o = parseHex(text[2:], 8)
		size = len(`\U00000000`)
	case isOctal(b):
		for char = 0; size < len(`\000`) && size < len(text) && isOctal(text[size]); size++ {
			char = char<<3 | uint32(text[size]-'0')
		}
		if size == len(text) {
			o = incomplete
		}
	case strings.IndexByte(letters, b) >= 0:
		char, size = uint32(meanings[strings.IndexByte(letters, b)]), 2
	}
	if o == matched {
		var encoded [utf8.UTFMax]byte
		*dst = appendEscaped(*dst, utf8.AppendRune(encoded[:0], rune(char)))
		c.pos += size
	}
	return o
}

func isOctal(b byte) bool { return '0' <= b && b <= '7' }
