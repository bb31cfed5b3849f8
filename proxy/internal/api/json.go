package api

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/sse"
)

// JSON is the text of a valid value. Each edit makes a copy, so it is for small ones.
type JSON string

// Get returns the value at a gjson path.
func (j JSON) Get(path string) gjson.Result { return gjson.Get(string(j), path) }

// Set returns j with a JSON value at an sjson path, which must not come from a client.
func (j JSON) Set(path, raw string) JSON {
	edited, _ := sjson.SetRaw(string(j), path, raw) // fails only on a bad path
	return JSON(edited)
}

// Delete returns j without the value at a path.
func (j JSON) Delete(path string) JSON {
	edited, _ := sjson.Delete(string(j), path) // fails only on a bad path
	return JSON(edited)
}

// Prune is [JSON.Delete], but also deletes a top-level object that it leaves empty.
func (j JSON) Prune(path string) JSON {
	if !j.Get(path).Exists() {
		return j
	}
	j = j.Delete(path)
	if parent, _, nested := strings.Cut(path, "."); nested && len(j.Get(parent).Map()) == 0 {
		return j.Delete(parent)
	}
	return j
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
