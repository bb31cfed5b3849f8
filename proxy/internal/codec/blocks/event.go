package blocks

import (
	"crypto/sha256"
	"fmt"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// An Event is an event and its data. One that the proxy made has only Root.
type Event struct {
	sse.Event
	Root sse.Value
}

// A Held is a copy of an event whose place in the client's stream is not known yet.
type Held []byte

// Hold copies an event.
func Hold(e Event) Held { return e.Append(nil) }

// Recall returns a held event, or if there is none, one made of the JSON
// fallback. It is valid until the next Recall or Make.
func (r *Reply) Recall(held Held, fallback string) Event {
	if held == nil {
		return r.Make([]byte(fallback))
	}
	e, _ := sse.Cut(held)
	return Event{e, r.Make(e.Data).Root}
}

// Make returns an event with that data, which is valid JSON. It is valid until
// the next Recall or Make.
func (r *Reply) Make(data []byte) Event {
	const ownNesting = 8 // what the proxy puts around the backend's JSON
	root, _ := r.spare.Load(data, r.Options.Nesting+ownNesting)
	return Event{Root: root}
}

// Send writes an event as one of that type, less the members that hiding removes
// at its level. If nothing in it has changed, it goes out byte for byte.
func (r *Reply) Send(e Event, kind string, level *codec.Level) {
	if r.whole {
		return
	}
	level.Scrub(e.Root, r.Hiding)
	MendString(e.Root, "type", kind)
	switch trusted := e.Raw != nil && r.Hiding != stages.Enforced; {
	case trusted && !e.Root.Changed():
		r.out = e.Append(r.out)
	case trusted && string(e.Name) == kind:
		r.out = sse.AppendData(e.AppendFields(r.out), e.Root)
	default:
		r.out = sse.AppendData(sse.AppendName(r.out, kind), e.Root)
	}
}

// Stamp returns hex digits that stand for the reply's nth block. They depend on
// nothing else, so the way in which the text was cut cannot change them.
func (r *Reply) Stamp(n int) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d", r.Run.Result.ID, n)))
}
