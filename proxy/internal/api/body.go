package api

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
)

// A Body is a request's body, known to be a JSON object.
type Body []byte

// CheckBody refuses what the proxy and the backend could read differently.
func CheckBody(raw []byte, nesting int) (Body, error) {
	raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	switch err := sse.Check(raw, nesting); {
	case errors.Is(err, sse.ErrTooDeep):
		return nil, fmt.Errorf("the request body is nested deeper than limits.nesting (%d)", nesting)
	case err != nil:
		return nil, errors.New("the request body is not valid JSON")
	case raw[0] != '{':
		return nil, errors.New("the request body must be a JSON object")
	case !utf8.Valid(raw):
		return nil, errors.New("the request body is not valid UTF-8")
	}
	return raw, nil
}

// Read locates the top-level members with those keys.
func (b Body) Read(keys ...string) Object {
	return readObject(gjson.Parse(bytebuf.View(b)), "", new(error), keys)
}

// Set returns the body with a JSON value at an sjson path, which must not come
// from a client.
func (b Body) Set(path, raw string) Body {
	edited, _ := sjson.SetRawBytes(b, path, []byte(raw)) // fails only on a bad path
	return edited
}

// Delete returns the body without the value at a path.
func (b Body) Delete(path string) Body {
	edited, _ := sjson.DeleteBytes(b, path) // fails only on a bad path
	return edited
}

// Prune is [Body.Delete], but also deletes a top-level object that it leaves empty.
func (b Body) Prune(path string) Body {
	if !gjson.Get(bytebuf.View(b), path).Exists() {
		return b
	}
	b = b.Delete(path)
	if parent, _, nested := strings.Cut(path, "."); nested && len(gjson.Get(bytebuf.View(b), parent).Map()) == 0 {
		return b.Delete(parent)
	}
	return b
}

// Separate appends a comma, unless dst ends where a list or an object begins.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

// Quote returns text as a JSON string.
func Quote(text string) string { return string(sse.AppendString(nil, text)) }

// AppendLine appends JSON on one line, as an event's data must be. In JSON a line break can only be spacing.
func AppendLine(dst, json []byte) []byte {
	from := len(dst)
	dst = append(dst, json...)
	for i, c := range dst[from:] {
		if c == '\n' || c == '\r' {
			dst[from+i] = ' '
		}
	}
	return dst
}
