package codec

import (
	"slices"
	"strings"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A Level lists the members of one kind of object that hiding lets through.
type Level struct{ Known []string }

// Scrub removes the members of object that could spell hidden reasoning out: an
// unknown one that can hold text, and a repeat of a known one, which a client might
// read in place of the member that the proxy did.
func (l *Level) Scrub(object sse.Value, hiding stages.Hiding) {
	if !hiding.Hides() {
		return
	}
	for member := range object.Items() {
		if known := slices.Contains(l.Known, member.Key()); known && isRepeat(object, member) || !known && holdsText(member) {
			member.Remove()
		}
	}
}

// holdsText reports whether a value is or has a string or a list, which may be one of token ids.
func holdsText(value sse.Value) bool {
	if !value.IsObject() {
		return value.IsString() || value.HasItems()
	}
	for member := range value.Items() {
		if holdsText(member) || strings.ContainsFunc(member.Key(), isNotInName) { // some shapes of logprobs have tokens for keys
			return true
		}
	}
	return false
}

func isNotInName(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }

// RepeatsKey reports whether an object has a key twice, or too many to tell. It
// is for a codec that would rather refuse such an event than have Scrub drop
// text that it has not read.
func RepeatsKey(object sse.Value) bool {
	const most = 64 // members; the search is quadratic
	n := 0
	for member := range object.Items() {
		n++
		if n > most || isRepeat(object, member) {
			return true
		}
	}
	return false
}

func isRepeat(object, member sse.Value) bool { return object.Get(member.Key()) != member }

// Separate appends a comma, unless dst ends where a list or an object begins.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}
