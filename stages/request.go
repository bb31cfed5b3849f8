package stages

import (
	"slices"

	"thinkwire/stages/format"
)

// A Request is one client request, in terms that no API owns. It borrows from
// the request's body, so a filter copies what it needs instead of keeping it.
// Backend, Format, Start and Trace may be kept.
type Request struct {
	// Asked is what the client sent. Send starts as a copy and is what the
	// backend gets; extras in it that were not asked for are taken out of the reply.
	Asked, Send Params
	// Previous is, for a continuation, what the stages made of Send the time before.
	// It means that only during Prepare.
	Previous Params

	Choices int // how many generations the client asked for
	Tools   []Tool

	// MovesStart names the part of the request, if any, that can make the reply
	// start somewhere other than at the beginning of the assistant's turn.
	MovesStart string

	// Steerable is set if stages may change how the reply is generated: its stops,
	// constraint, budget and history. That is too late for a stored one that is fetched.
	Steerable bool
	// Inflexible is set if the request is for a route that takes no such change but to its
	// stops. If a stage makes one, the request goes to another route or is refused.
	Inflexible bool
	// Optional and Standby are those of the [Step] whose Prepare or Filter is running.
	Optional, Standby bool

	// Caller stands for the credentials that came with the request, and is the same for all that had none.
	Caller Digest
	// Conversation returns the digest of all that the prompt is made of. It equals the
	// [TurnCalls.Before] of the reply's own turn in the next request. It is nil if the
	// request has no tools, or the route has no turns to edit.
	Conversation func() Digest
	// ShowsPrompt is set, beside Conversation, if the reply can let the client read the prompt back.
	ShowsPrompt bool
	// PlainTurns reports whether no earlier [Turn] has reasoning, calls or any of those markers.
	// It is quick, and says no when in doubt. It is nil if the route has no turns to edit.
	PlainTurns func(markers []string) bool
	// HistoryOptional is set by a stage whose Send.History may be left out, where a message
	// has a repeated or wrongly cased key. Such a request is otherwise refused.
	HistoryOptional bool
	// Nesting is limits.nesting, for what a stage parses.
	Nesting int

	Backend Backend

	// Format and Start are set by the splitter for the stages after it. Start
	// takes the prompt's last ids, or nil, and may ask the backend.
	Format *format.Format
	Start  func(promptTail []int32) Start

	Trace *Trace

	expected uint8 // a bit for each Finish
	observed bool  // no filter may end the reply
	guarded  bool  // the pipeline has a Guard
}

// Belief returns how the reply is to be read, as far as is known before it begins.
// It needs a splitter.
func (r *Request) Belief() Belief {
	from := r.Trace.FormatFrom
	return Belief{Format: r.Format, FormatFrom: from, FormatEvidence: FormatEvidence(from), Start: r.Start(nil)}
}

// AskForTokens has the reply show its tokens. Running totals are asked for only
// where ids can be missing: a recent vLLM with a reasoning parser recounts the
// whole reply for each of them.
func (r *Request) AskForTokens() {
	r.Send.Extras |= IDs
	if !r.Backend.Has(CompleteIDs) || r.Backend.Has(PromptSizeLast) {
		r.Send.Extras |= RunningUsage
	}
}

// Expect prepares for a filter that may set a chunk's Finish to [Halt] or [Pause].
// It asks for a stream, as nothing else can be stopped, and for its tokens, as
// the backend sends no usage for one that was.
func (r *Request) Expect(finish Finish) {
	r.expected |= 1 << finish
	r.Send.Extras |= Stream
	r.AskForTokens()
	if r.LeavesHidingToBackend() {
		r.Send.Extras |= RunningUsage // a backend that is left to hide keeps the ids too
	}
}

// Expects reports whether a stage has called [Request.Expect] with finish.
func (r *Request) Expects(finish Finish) bool { return r.expected&(1<<finish) != 0 }

// LeavesHidingToBackend reports whether the client's wish to have no reasoning is
// forwarded, because the pipeline has no [Guard] to take it over.
func (r *Request) LeavesHidingToBackend() bool { return r.Asked.Hiding == Hidden && !r.guarded }

// A Digest is a SHA-256 hash.
type Digest [32]byte

// A Tool is a function that the model may call.
type Tool struct {
	Name       string
	Parameters string // a JSON schema, or empty
	Strict     bool   // the arguments must follow it
}

// A Trace records how a reply was handled, for the usage log and the metrics.
// It never holds a client's text.
type Trace struct {
	Format     string // its name
	FormatFrom string // such as [format.FromTemplate]
	Start      Start
	SplitBy    string // "proxy" or "backend"; empty if no reasoning was found
	Source     string // of the reasoning count
	Withheld   bool   // text was kept from the client because nothing showed whether it was reasoning

	CallFormat string // the name of the format of tool calls, if one is known
	// How much markup looked like a call and was none, and for how many earlier turns
	// reasoning was restored, or was looked for in vain.
	NotCalls, Restored, Missed int

	Actions []string // see [Trace.Did]
}

// Did notes what a stage did to a request or a reply, in one word for the usage log's actions.
func (t *Trace) Did(action string) {
	if !slices.Contains(t.Actions, action) {
		t.Actions = append(t.Actions, action)
	}
}
