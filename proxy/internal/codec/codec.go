// Package codec is the contract between the relay and the APIs that it serves. A
// codec owns the bytes: it reads a request for the stages and writes their edits
// back, and does the same for each event of the reply.
package codec

import (
	"errors"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// An API is one route that the stages act on.
type API struct {
	Route   string   // in metrics and the usage log
	Aliases []string // other paths under which some servers have it

	// Parse reads a request. Its error is the client's to read, with status 400.
	Parse func(body Body, dialect *backend.Dialect) (*Request, error)

	// Error returns the body for one of the proxy's own errors.
	Error func(status int, message string) []byte
}

// A Request is a parsed request. It borrows from the body, so the relay lets go
// of it once the backend has been asked, unless the reply may be resumed.
type Request struct {
	stages.Request
	Model  string
	Prompt backend.Prompt
	Codec  Codec
}

// A Codec writes one request and reads its reply.
type Codec interface {
	// Encode returns the body for the backend: the client's, with the difference
	// between Send and Asked written in. It clears the extras in Send that it
	// could not ask for. A [*stages.Refusal] goes to the client.
	Encode(*stages.Request) ([]byte, error)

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

// The ways in which a reply can be unfit to pass on.
var (
	ErrUnfinished = errors.New("the backend's reply ended before it was finished")
	ErrUnreadable = errors.New("the backend's reply could not be understood, and may hold hidden reasoning")
	ErrTooLarge   = errors.New("the backend's reply is larger than limits.reply_body")
)

// A BackendError is an error that the backend sent in place of, or within, a
// reply with status 200.
type BackendError struct {
	Status int    // that it names, or 502
	Body   []byte // its JSON, fit for the client
}

func (*BackendError) Error() string { return "the backend reported an error" }

// Withheld replaces a backend's error message under enforced hiding, as the
// message can quote the generated text.
const Withheld = "the backend reported an error, whose text is withheld because it could hold hidden reasoning"

// A Failure is why a stream broke off, in words that the client may read.
type Failure struct {
	Status  int
	Message string
	Cause   error // for the operator
}

func (f *Failure) Error() string { return f.Message }
func (f *Failure) Unwrap() error { return f.Cause }

// AsFailure returns err as a Failure. Any other error of this package is the
// backend's fault.
func AsFailure(err error) *Failure {
	var failure *Failure
	if errors.As(err, &failure) {
		return failure
	}
	return &Failure{Status: 502, Message: err.Error(), Cause: err}
}

// Comment is the heartbeat that SSE itself provides.
const Comment = ": keep-alive\n\n"
