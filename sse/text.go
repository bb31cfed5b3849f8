package sse

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The short escapes, and the bytes that they stand for.
const (
	escapeLetters = `"\bfnrt/`
	escapedBytes  = "\"\\\b\f\n\r\t/"
)

// unescaped has the byte for each letter of a short escape.
var unescaped = func() (table [256]byte) {
	for i, letter := range []byte(escapeLetters) {
		table[letter] = escapedBytes[i]
	}
	return table
}()

// AppendString appends text as a JSON string. It escapes only what JSON
// requires, and undoes what [Value.Text] did to a lone surrogate.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		surrogate := c == 0xED && i+2 < len(text) && text[i+1]&0xE0 == 0xA0 && text[i+2]&0xC0 == 0x80
		if c >= ' ' && c != '"' && c != '\\' && !surrogate {
			continue
		}
		dst = append(dst, text[copied:i]...)
		if short := strings.IndexByte(escapedBytes, c); short >= 0 {
			dst = append(dst, '\\', escapeLetters[short])
		} else if surrogate {
			dst = appendUnit(dst, 0xD000|rune(text[i+1]&0x3F)<<6|rune(text[i+2]&0x3F))
			i += 2
		} else {
			dst = appendUnit(dst, rune(c))
		}
		copied = i + 1
	}
	return append(append(dst, text[copied:]...), '"')
}

func appendUnit(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// appendUnescaped appends the text of a valid JSON string, given without its
// quotes. A lone surrogate keeps its value in three bytes, as its other half
// may come in the next event.
func appendUnescaped(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...)
		}
		dst, raw = append(dst, raw[:i]...), raw[i:]
		if raw[1] != 'u' {
			dst, raw = append(dst, unescaped[raw[1]]), raw[2:]
			continue
		}
		switch r := unit(raw); {
		case !utf16.IsSurrogate(r):
			dst, raw = utf8.AppendRune(dst, r), raw[6:]
		case utf16.DecodeRune(r, unit(raw[6:])) != utf8.RuneError:
			dst, raw = utf8.AppendRune(dst, utf16.DecodeRune(r, unit(raw[6:]))), raw[12:]
		default:
			dst, raw = append(dst, 0xED, 0x80|byte(r>>6&0x3F), 0x80|byte(r&0x3F)), raw[6:]
		}
	}
}

// unit returns the value of the \u escape that raw starts with, or -1.
func unit(raw []byte) (r rune) {
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return -1
	}
	for _, c := range raw[2:6] {
		switch letter := c | 0x20; {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= letter && letter <= 'f':
			r = r<<4 | rune(letter-'a'+10)
		default:
			return -1
		}
	}
	return r
}
