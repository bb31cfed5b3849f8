package responses

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
)

// A note says how the reasoning of a stored response was hidden, so that a fetch hides it
// alike. The proxy remembers it, and has the backend keep it in the response's metadata
// for other replicas and for the time after a restart. It is a list of these words.
const (
	noteKey     = "thinkwire_reasoning"
	noteShown   = "shown"   // as the client asked
	noteHidden  = "hidden"  // likewise
	noteInside  = "inside"  // the prompt had opened the block
	noteFollows = "follows" // an earlier turn was hidden as its client asked
	noteOwner   = "team:"   // and a hash of its name
)

// noteFor also marks the request's conversation, if its reasoning is hidden.
func (n *native) noteFor(r *stages.Request) string {
	note := map[stages.Hiding]string{stages.Shown: noteShown, stages.Hidden: noteHidden}[r.Asked.Hiding]
	member := n.members.Get("conversation")
	conversation := cmp.Or(member.Str, member.Get("id").Str)
	if HoldsHidden(n.server, n.members.Get("previous_response_id").Str) || HoldsHidden(n.server, conversation) {
		note += " " + noteFollows
	}
	if conversation != "" && r.Asked.Hiding.Hides() {
		n.server.RememberNote(conversation, noteHidden)
	}
	if r.Send.Hiding.Hides() && r.Format.Splits() {
		if start := r.Start(nil); start.Inside && !start.Guessed() {
			note += " " + noteInside
		}
	}
	if n.options.Owner != "" {
		note += " " + ownerNote(n.options.Owner)
	}
	return strings.TrimSpace(note)
}

func ownerNote(team string) string {
	return fmt.Sprintf("%s%.8x", noteOwner, sha256.Sum256([]byte(team)))
}

// ErrNotOwned is for a stored response of another team's. The backend cannot tell, if all teams reach it with one key.
var ErrNotOwned = api.Failf(http.StatusNotFound, "no response with that id was found")

func isAnothers(note, team string) bool {
	return team != "" && strings.Contains(note, noteOwner) && !strings.Contains(note, ownerNote(team))
}

// IsAnothers reports whether a stored response is known to belong to another team.
func IsAnothers(server api.Server, id, team string) bool {
	return id != "" && isAnothers(server.RecallNote(id), team)
}

// HoldsHidden reports whether a stored response or conversation is known to have a turn whose client hid its reasoning.
func HoldsHidden(server api.Server, id string) bool {
	note := server.RecallNote(id)
	return strings.Contains(note, noteHidden) || strings.Contains(note, noteFollows)
}

func parseStored(response api.Body, server api.Server, options api.Options) (*api.Request, error) {
	options.ChunkHeartbeat = false // its events are numbered alike each time
	r, err := parseNative(response, server, options, "id")
	n := r.Codec.(*native)
	note := cmp.Or(server.RecallNote(n.members.Get("id").Str), n.members.Get("metadata").Get(noteKey).Str)
	switch {
	case isAnothers(note, options.Owner):
		return r, ErrNotOwned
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
