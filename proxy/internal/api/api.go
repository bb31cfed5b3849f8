// Package api is the contract between the relay and the APIs that it serves.
//
//	request:  client's API → stages → backend's route
//	reply:    backend → Reader → stages → Writer → client
//
// A [Pipe] joins a reader to a writer, and decides how a reply ends.
package api

import (
	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// An API is one kind of request that the stages act on.
type API struct {
	Route string // in metrics and the usage log
	// Parse reads a request. Its error is the client's to read, with status 400. It
	// is called again if the backend refuses what a translation chose.
	Parse func(Body, Server, Options) (*Request, error)
	// Error returns the body for an error.
	Error func(*Failure) []byte
}

// A Server is what an API needs of a [backend.Session].
type Server interface {
	Dialect() *backend.Dialect
	Bind(model string, prompt backend.Prompt) (names []string)
	RecallRefusals(shape uint64)
	Withdraw([]backend.Addition)

	// These need Bind.
	SetPrompt(backend.Prompt)
	Echo(*format.Format) string
	KeepsLateSystem() bool
	StoresResponses() (stores, known bool)
	HostsHarmonyTools() bool
	RecallNote(responseID string) string
	RememberNote(responseID, note string)
}

// Options are the settings for one request.
type Options struct {
	ID              string         // unique to the request
	Buffers         *bytebuf.Lease // for what is kept as long as its body; may be nil
	Nesting         int
	ReplyBody       int    // the most bytes that may be kept of a stream
	ChunkHeartbeat  bool   // an event instead of a comment
	Owner           string // the caller's team, if the backend cannot tell teams apart
	Observe         bool   // the request goes to the route that it came for, and the client gets what that sends
	CountsAbandoned bool   // a whole reply is asked for as a stream, where that does not change it
	AlwaysStream    bool   // even where the backend parses a stream differently
	Responses       string // upstream.responses

	// These are set after an attempt that showed the need.
	OverChat  bool // see [Request.MayGoOverChat]
	Unlimited bool // a translation leaves the token limit out, as it is more than the backend has room for

	// SkipEvents is how many events of a stored stream the client has had.
	SkipEvents int
}

// A Request is a parsed request. It borrows from the body, so the relay lets go
// of it once the backend has accepted it, unless the reply may be paused.
type Request struct {
	stages.Request
	Model    string
	Prompt   backend.Prompt
	Codec    Codec
	CallsFor []string // the stages on standby that do what its API promises

	// Translated is set if the request is another API's, and goes to the chat route.
	Translated bool
	// MayGoOverChat is set if a request for the backend's own Responses route asks for nothing that only that has.
	MayGoOverChat bool
	// RepeatsReply is set if the backend's last event holds the whole reply.
	RepeatsReply bool
	// Observed is [Options.Observe].
	Observed bool
	// Background is set if the backend generates whether or not anybody waits for it.
	Background bool

	// Members are the names at the top level of the body. Shape is the same for
	// requests to which a backend should take the same additions.
	Members []string
	Shape   uint64
}

// CallForStages names the stages that keep what the other APIs, unlike chat, promise a request.
func (r *Request) CallForStages() {
	if r.Asked.Budget.Kind != stages.Unlimited {
		r.CallsFor = append(r.CallsFor, "thinking_budget")
	}
	if r.Asked.Hiding.Hides() {
		r.CallsFor = append(r.CallsFor, "include_reasoning")
	}
}

// A Codec writes one request for the backend, and pairs a reader with a writer for its reply.
type Codec interface {
	// Encode returns the body for the backend, with the difference between Send and
	// Asked written in. It clears the extras in Send that it could not ask for. A
	// [*stages.Refusal] goes to the client.
	Encode(*stages.Request) (Body, error)
	// Additions returns what the last Encode put in that the backend may refuse.
	Additions() []backend.Addition
	// Open is called once the backend has accepted the request. If whole is set, the
	// client gets one body even if the backend streams. The pair does not keep r.
	Open(r *stages.Request, run *reply.Run, whole bool) (Reader, Writer)
}

// A Reader finds the text and tokens in the replies of one of the backend's routes,
// runs them through the stages, and has its [Writer] append the result to dst. It
// keeps no reference to its input.
//
// It reports what it could not deal with, and leaves the consequence to the [Pipe]:
// [ErrEnd], [ErrForeign], [ErrGarbled], or any other error to end the reply with.
type Reader interface {
	Read(dst []byte, e sse.Event) ([]byte, error)
	ReadWhole(dst, body []byte) ([]byte, error)
}

// An Abridger is a [Reader] that needs only a part of some long events.
type Abridger interface {
	// Abridger returns what shortens them as they come, or nil; see [sse.Framer.Abridge].
	Abridger() func(begun []byte) []byte
}

// A Writer appends a reply in the client's API. For a client that wants it whole,
// only End appends anything.
type Writer interface {
	// Write appends a chunk that no event of the backend's stands for.
	Write(dst []byte, c *stages.Chunk) ([]byte, error)
	// Pass appends an event as it came, and reports whether the client's stream can have it.
	Pass(dst []byte, e sse.Event) ([]byte, bool)
	// Heartbeat appends bytes that keep a line alive and change nothing.
	Heartbeat(dst []byte) []byte
	// End completes the reply. last is the event that ended the backend's stream, if one did.
	End(dst []byte, last sse.Event) []byte
	// Fail tells the client that its stream has broken off.
	Fail(dst []byte, f *Failure) []byte
}
