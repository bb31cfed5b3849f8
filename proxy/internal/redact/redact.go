// Package redact decides what is withheld from a client for whom reasoning is hidden.
//
// The stages hide the text and tokens that they know to be reasoning. This package
// deals with all else that a backend sends and that could repeat it: members that
// the proxy does not read, SSE fields and comments, and error messages.
package redact

import (
	"slices"
	"strings"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A Policy is for one reply. Where reasoning is shown, its methods withhold nothing.
type Policy struct{ hides bool }

// For returns the policy for a reply with that setting.
func For(hiding stages.Hiding) Policy { return Policy{hiding.Hides()} }

// PassesUnread reports whether what the proxy has not read may reach the client.
func (p Policy) PassesUnread() bool { return !p.hides }

// AppendEvent appends an event whose data root holds with its edits. If there are
// none, and nothing is withheld, it goes out byte for byte.
func (p Policy) AppendEvent(dst []byte, e *sse.Event, root sse.Value) []byte {
	switch {
	case p.hides:
		return sse.AppendData(dst, root)
	case root.Changed():
		return sse.AppendData(e.AppendFields(dst), root)
	}
	return e.Append(dst)
}

// allowedMembers lists the members of one kind of object that are known to hold no
// reasoning, or to have had it taken out.
type allowedMembers []string

// keepOnly removes the members of object that could spell hidden reasoning out: an
// unknown one that can hold text, and a repeat of an allowed one, which a client might
// read in place of the member that the proxy did.
func (p Policy) keepOnly(allowed allowedMembers, object sse.Value) {
	if !p.hides {
		return
	}
	for member := range object.Items() {
		if known := slices.Contains(allowed, member.Key()); known && isRepeat(object, member) || !known && holdsText(member) {
			member.Remove()
		}
	}
}

// passesOthers reports whether object has a member of the backend's own that says
// something, and that the client gets.
func (p Policy) passesOthers(known allowedMembers, object sse.Value) bool {
	if p.hides {
		return false
	}
	for member := range object.Items() {
		if !member.IsNull() && !member.Changed() && !slices.Contains(known, member.Key()) {
			return true
		}
	}
	return false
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

// IsAmbiguous reports whether an object has a key twice, or too many to tell, so
// that redacting it could drop text that the proxy has not read.
func (p Policy) IsAmbiguous(object sse.Value) bool {
	const most = 64 // members; the search is quadratic
	if !p.hides {
		return false
	}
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
