package sse

import (
	"iter"
	"strings"

	"thinkwire/internal/bytebuf"
)

// The functions here read JSON that has passed [Check], and keep no index of it. They
// jump from quote to quote with vector instructions, so long strings cost next to
// nothing, and they decode only keys. What they return borrows from their input.

// Members yields the decoded keys and the raw values of an object, and nothing for another value.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, raw string) bool) {
		if !strings.HasPrefix(object, "{") {
			return
		}
		for key, rest := cutValue(object[1:]); key != ""; key, rest = cutValue(rest) {
			var raw string
			if raw, rest = cutValue(rest); !yield(Unquote(key), raw) {
				return
			}
		}
	}
}

// Member returns the raw value of an object's first member called key, or "".
func Member(object, key string) string {
	_, raw, _ := CutMember(object, key)
	return raw
}

// StringIn returns the text of an object's first member called key, or "" if that is no string.
func StringIn(object, key string) string { return Unquote(Member(object, key)) }

// CutMember cuts an object around what [Member] returns.
func CutMember(object, key string) (before, raw, after string) {
	if strings.HasPrefix(object, "{") {
		for name, rest := cutValue(object[1:]); name != ""; name, rest = cutValue(rest) {
			if raw, rest = cutValue(rest); Unquote(name) == key {
				return object[:len(object)-len(rest)-len(raw)], raw, rest
			}
		}
	}
	return object, "", ""
}

// WithMember returns a copy of an object in which key has a raw value.
func WithMember(object, key, raw string) string {
	if before, old, after := CutMember(object, key); old != "" {
		return before + raw + after
	}
	open := strings.TrimSpace(strings.TrimSuffix(object, "}"))
	if open != "{" {
		open += ","
	}
	return string(AppendString([]byte(open), key)) + ":" + raw + "}"
}

// Elements yields the raw elements of an array, and nothing for another value.
func Elements(array string) iter.Seq[string] {
	return func(yield func(raw string) bool) {
		if !strings.HasPrefix(array, "[") {
			return
		}
		for raw, rest := cutValue(array[1:]); raw != "" && yield(raw); {
			raw, rest = cutValue(rest)
		}
	}
}

// Unquote returns the text of a raw string, or "" for another value.
func Unquote(raw string) string {
	escaped := Escaped(raw)
	if strings.IndexByte(escaped, '\\') < 0 {
		return escaped
	}
	return bytebuf.View(AppendUnquoted(make([]byte, 0, len(escaped)), raw))
}

// AppendUnquoted appends what [Unquote] returns.
func AppendUnquoted(dst []byte, raw string) []byte {
	return appendUnescaped(dst, bytebuf.Bytes(Escaped(raw)))
}

// Escaped returns what a raw string has between its quotes, or "" for another value.
func Escaped(raw string) string {
	if len(raw) < len(`""`) || raw[0] != '"' {
		return ""
	}
	return raw[1 : len(raw)-1]
}

// cutValue returns the next key or value in a container, which is empty at its end.
func cutValue(s string) (raw, rest string) {
	for s != "" && (s[0] <= ' ' || s[0] == ',' || s[0] == ':') {
		s = s[1:]
	}
	end := 0
	switch {
	case s == "":
	case s[0] == '"':
		end = stringEnd(s, 0)
	case s[0] == '{', s[0] == '[':
		end = containerEnd(s)
	default:
		for end < len(s) && s[end] > ' ' && s[end] != ',' && s[end] != ']' && s[end] != '}' {
			end++
		}
	}
	return s[:end], s[end:]
}

func containerEnd(s string) int {
	for i, depth := 0, 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			i = stringEnd(s, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// stringEnd returns the offset after the string that opens at i.
func stringEnd(s string, i int) int {
	for {
		next := strings.IndexByte(s[i+1:], '"')
		if next < 0 {
			return len(s)
		}
		if i += 1 + next; !EndsInEscape(s[:i]) {
			return i + 1
		}
	}
}

// EndsInEscape reports whether the byte that follows a part of a raw string is escaped.
func EndsInEscape(part string) (odd bool) {
	for i := len(part) - 1; i >= 0 && part[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}
