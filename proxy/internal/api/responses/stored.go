package responses

import (
	"cmp"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
)

// A note says how the reasoning of a stored response was hidden, so that a fetch hides it
// alike. The proxy remembers it, and has the backend keep it in the response's metadata
// for other replicas and for the time after a restart. It is a list of these words.
const (
	noteKey    = "thinkwire_reasoning"
	noteShown  = "shown"  // as the client asked
	noteHidden = "hidden" // likewise
	noteInside = "inside" // the prompt had opened the block
)

func noteFor(r *stages.Request) string {
	note := map[stages.Hiding]string{stages.Shown: noteShown, stages.Hidden: noteHidden}[r.Asked.Hiding]
	if r.Send.Hiding.Hides() && r.Format.Splits() {
		if start := r.Start(nil); start.Inside && !start.Guessed() {
			return strings.TrimSpace(note + " " + noteInside)
		}
	}
	return note
}

func parseStored(response api.Body, server api.Server, options api.Options) (*api.Request, error) {
	options.ChunkHeartbeat = false // its events are numbered alike each time
	r, err := parseNative(response, server, options, "id")
	n := r.Codec.(*native)
	note := cmp.Or(server.RecallNote(n.members.Get("id").Str), n.members.Get("metadata").Get(noteKey).Str)
	switch {
	case strings.Contains(note, noteHidden):
		r.Asked.Hiding = stages.Hidden
	case strings.Contains(note, noteShown):
		r.Asked.Hiding = stages.Shown
	}
	// A response does not repeat its input, so no look-up tells how that ended.
	r.Steerable, r.Prompt.Altered, r.Prompt.Opened = false, true, strings.Contains(note, noteInside)
	n.prompt = r.Prompt
	r.CallForStages()
	return r, err
}
