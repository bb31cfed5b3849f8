package blocks

import (
	"bytes"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
)

// The Mend functions give an object's member a value, and make no edit if the
// source already has that value. An event can be mended and sent several times.

// MendText mends a string.
func MendText(object sse.Value, key string, text []byte) {
	if member := object.Get(key); member.IsString() && bytes.Equal(member.Text(), text) {
		member.Restore()
	} else {
		object.SetText(key, text)
	}
}

// MendString is [MendText] for text that is a string.
func MendString(object sse.Value, key, text string) {
	var buffer [96]byte // enough for names and ids to stay off the heap
	MendText(object, key, append(buffer[:0], text...))
}

// MendCount mends an integer.
func MendCount(object sse.Value, key string, n int) {
	if member := object.Get(key); member.Count() == n {
		member.Restore()
	} else {
		object.SetCount(key, n)
	}
}

// Mend mends any JSON value.
func Mend(object sse.Value, key string, raw []byte) {
	if member := object.Get(key); bytes.Equal(member.Raw(), raw) {
		member.Restore()
	} else {
		object.Set(key, raw)
	}
}

// TypeOf returns an object's type. The string borrows from the document.
func TypeOf(object sse.Value) string { return bytebuf.View(object.Get("type").Text()) }

// IsText reports whether a value is a string, or stands for an empty one.
func IsText(v sse.Value) bool { return v.IsString() || v.IsNull() }

// IsList reports whether a value is a list of objects, or stands for an empty one.
func IsList(v sse.Value) bool {
	for element := range v.Items() {
		if !element.IsObject() {
			return false
		}
	}
	return v.IsArray() || v.IsNull()
}
