package toolformat

import "bytes"

const hexDigits = "0123456789abcdef"

// skipJSONSpace skips any amount of whitespace, and reports whether a byte follows.
func (c *cursor) skipJSONSpace() bool {
	for ; !c.exhausted(); c.pos++ {
		if b := c.text[c.pos]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return true
		}
	}
	return false
}

// copyJSONString copies the rest of a string, with its closing quote. It escapes
// the control characters that models write bare, as their meaning is plain.
func (c *cursor) copyJSONString(dst *[]byte) outcome {
	for {
		rest := c.rest()
		n := unescapedLen(rest)
		*dst = append(*dst, rest[:n]...)
		c.pos += n
		if n == len(rest) {
			return incomplete
		}
		switch rest = rest[n:]; rest[0] {
		case '"':
			*dst = append(*dst, '"')
			c.pos++
			return matched
		case '\\':
			size, o := jsonEscapeLen(rest)
			if o != matched {
				return o
			}
			*dst = append(*dst, rest[:size]...)
			c.pos += size
		default:
			*dst = appendEscaped(*dst, rest[:1])
			c.pos++
		}
	}
}

// jsonEscapeLen measures the escape that text begins with.
func jsonEscapeLen(text []byte) (int, outcome) {
	if len(text) < 2 {
		return 0, incomplete
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2, matched
	case 'u':
		_, o := parseHex(text[2:], 4)
		return len(`\u0000`), o
	}
	return 0, mismatched
}

// parseHex reads a number of exactly so many digits.
func parseHex(text []byte, digits int) (value uint32, o outcome) {
	for _, b := range text[:min(digits, len(text))] {
		switch lower := b | 0x20; {
		case isDigit(b):
			value = value<<4 | uint32(b-'0')
		case 'a' <= lower && lower <= 'f':
			value = value<<4 | uint32(lower-'a'+10)
		default:
			return 0, mismatched
		}
	}
	if len(text) < digits {
		return 0, incomplete
	}
	return value, matched
}

// unescapedLen measures the beginning of text that a JSON string holds as it is.
func unescapedLen(text []byte) int {
	for i, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			return i
		}
	}
	return len(text)
}

func appendString(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

// appendEscaped works on bytes, so text may end within a character.
func appendEscaped(dst, text []byte) []byte {
	for {
		n := unescapedLen(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return dst
		}
		switch b := text[n]; b {
		case '"', '\\':
			dst = append(dst, '\\', b)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&0xf])
		}
		text = text[n+1:]
	}
}

// isJSONNumber checks the spelling alone, so a number may be of any size.
func isJSONNumber(word []byte) bool {
	word = bytes.TrimPrefix(word, []byte("-"))
	rest, ok := cutDigits(word)
	if !ok || word[0] == '0' && len(word)-len(rest) > 1 {
		return false
	}
	if len(rest) > 0 && rest[0] == '.' {
		rest, ok = cutDigits(rest[1:])
	}
	if ok && len(rest) > 1 && rest[0]|0x20 == 'e' {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest)
	}
	return ok && len(rest) == 0
}

func cutDigits(text []byte) (rest []byte, found bool) {
	rest = bytes.TrimLeft(text, "0123456789")
	return rest, len(rest) < len(text)
}
