// Package bytebuf helps the path of an event to reuse its buffers.
package bytebuf

import "unsafe"

// MaxKept is the most that a stream holds on to between events, so that one
// huge event, such as a prompt's ids, does not stay in memory.
const MaxKept = 16 << 10

// Reuse empties a scratch buffer, or lets go of one that has grown past [MaxKept].
func Reuse(buf []byte) []byte {
	if cap(buf) > MaxKept {
		return nil
	}
	return buf[:0]
}

// View returns b as a string without copying it. The string, and whatever
// gjson finds in it, is valid only while b is unchanged.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Bytes returns s as bytes without copying it. They must not be changed.
func Bytes(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
