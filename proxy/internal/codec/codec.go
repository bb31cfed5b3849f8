// Package codec is the contract between the relay and the APIs that it serves. A
// codec owns the bytes: it reads a request for the stages and writes their edits
// back, and does the same for each event of the reply.
package codec

import (
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// An API is one route that the stages act on.
type API struct {
	Route   string   // in metrics and the usage log
	Aliases []string // other paths under which some servers have it

	// Parse reads a request. Its error is the client's to read, with status 400.
	Parse func(body Body, server Server) (*Request, error)

	// Error returns the body for one of the proxy's own errors.
	Error func(status int, message string) []byte
}

// A Server is what a codec needs of a [backend.Session]. Only Dialect may be
// called before Parse has returned.
type Server interface {
	Dialect() *backend.Dialect
	Echo(*format.Format) string
	Reshape(backend.Prompt)
}

// A Request is a parsed request. It borrows from the body, so the relay lets go
// of it once the backend has been asked, unless the reply may be resumed.
type Request struct {
	stages.Request
	Model  string
	Prompt backend.Prompt
	Codec  Codec

	// Members are the names at the top level of the body. Shape is the same for
	// requests to which a backend should take the same additions.
	Members []string
	Shape   uint64
}

// A Codec writes one request and reads its reply.
type Codec interface {
	// Encode returns the body for the backend: the client's, with the difference
	// between Send and Asked written in. It clears the extras in Send that it
	// could not ask for. A [*stages.Refusal] goes to the client.
	Encode(*stages.Request) ([]byte, error)

	// Additions returns what the last Encode put in that the backend may refuse.
	Additions() []backend.Addition

	// Rewriter is called after Encode. What it returns keeps neither the request nor
	// another, which makes a second Run for a reply whose ids come only at its end.
	Rewriter(r *stages.Request, run *reply.Run, another func() *reply.Run, options Options) Rewriter
}

// Options are the settings that a rewriter needs.
type Options struct {
	Nesting        int
	ReplyBody      int  // the most bytes that may be gathered from a stream
	ChunkHeartbeat bool // an event instead of a comment
}

// A Rewriter turns one reply into what the client gets. Its methods append to
// dst and keep no reference to their input.
//
// If the client asked for a whole reply and the backend streams, Event appends
// nothing and End appends the whole body.
type Rewriter interface {
	// Event rewrites one event. An error ends the stream. It leaves
	// Run.Flush used up if Run.Paused.
	Event(dst []byte, e sse.Event) ([]byte, error)

	// Heartbeat appends bytes that keep a line alive and change nothing.
	Heartbeat(dst []byte) []byte

	// End ends a stream that broke off for cause, or, if that is nil, one that
	// the backend ended or was stopped in. It returns an error unless the reply
	// is complete: a [*BackendError] if the client has been given the backend's
	// own, else one for which it has appended an error event.
	End(dst []byte, cause error) ([]byte, error)

	// Whole rewrites a reply that is not streamed.
	Whole(dst, body []byte) ([]byte, error)
}
