package codec

import (
	"slices"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A Level lists the members of one kind of object that hiding has an opinion on.
type Level struct{ Known, Revealing []string }

// Scrub removes the members of object that could spell hidden reasoning out:
// the revealing ones, and a repeat of a known one, which a client might read in
// place of the member that the proxy did. Under enforced hiding it also removes
// every unknown member that could hold text.
func (l *Level) Scrub(object sse.Value, hiding stages.Hiding) {
	if !hiding.Hides() {
		return
	}
	for member := range object.Items() {
		key, holdsText := member.Key(), member.IsString() || member.IsObject() || member.IsArray()
		if slices.Contains(l.Known, key) {
			if isRepeat(object, member) {
				member.Remove()
			}
		} else if holdsText && (hiding == stages.Enforced || slices.Contains(l.Revealing, key)) {
			member.Remove()
		}
	}
}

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
