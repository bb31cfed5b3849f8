package stages

import (
	"strings"

	"thinkwire/stages/format"
)

// A Request is one client request, in terms that no API owns. It borrows from
// the request's body, so a filter copies what it needs instead of keeping it.
// Backend, Format, Start and Trace may be kept.
type Request struct {
	// Asked is what the client sent. Send starts as a copy and is what the
	// backend gets; extras in it that were not asked for are taken out of the reply.
	Asked, Send Params

	Choices int
	Tools   []Tool

	// MovesStart names the part of the request, if any, that can make the reply
	// start somewhere other than at the beginning of the assistant's turn.
	MovesStart string

	// Steerable is set if the API lets stages change how the reply is generated:
	// its stops, constraint, budget and history.
	Steerable bool
	// Interruptible is set by [Request.MayInterrupt].
	Interruptible bool
	// Spent is set by a stage that may [Pause] the reply. Its filter keeps it at
	// the number of tokens generated, which the continuation deducts.
	Spent *int
	// Unforced is set by a stage that has the required tool calls written as the
	// answer. A continuation must be asked for in the same way.
	Unforced bool

	// HidingDecided is set before any Prepare if a [Guard] will decide on hiding.
	HidingDecided bool

	Backend Backend

	// Format and Start are set by the splitter for the stages after it. Start
	// takes the prompt's last ids, or nil, and may ask the backend.
	Format *format.Format
	Start  func(promptTail []int32) Start

	Trace *Trace
}

// AskForTokens has the reply show its tokens. Running totals are asked for only
// where ids can be missing: a recent vLLM with a reasoning parser recounts the
// whole reply for each of them.
func (r *Request) AskForTokens() {
	r.Send.Extras |= IDs
	if complete, _ := r.Backend.Has(CompleteIDs); !complete {
		r.Send.Extras |= RunningUsage
	}
}

// MayInterrupt prepares for a filter that ends or pauses the reply. Only a
// stream can be stopped, and the backend sends no usage for one that was.
func (r *Request) MayInterrupt() {
	r.Interruptible = true
	r.Send.Extras |= Stream
	if r.AskForTokens(); r.LeavesHidingToBackend() {
		r.Send.Extras |= RunningUsage // a backend that is left to hide keeps the ids too
	}
}

// LeavesHidingToBackend reports whether the client's wish to have no reasoning is
// forwarded, because no stage takes it over.
func (r *Request) LeavesHidingToBackend() bool { return r.Asked.Hiding == Hidden && !r.HidingDecided }

// Params are the parts of a request that stages may change. A stage replaces a
// slice instead of editing it, as Asked shares it.
type Params struct {
	Extras Extras

	Stop     []string
	KeepStop bool // a matched stop string stays in the text

	MaxTokens int // 0 for no limit
	Budget    int // of reasoning tokens; Unknown for none
	// Budgeted is set once a stage has taken the budget over. The client's fields
	// are then not forwarded, and Budget goes into the backend's own.
	Budgeted bool

	Constraint Constraint
	ToolChoice ToolChoice

	Field  Field
	Hiding Hiding

	// Prefill is the assistant's text so far, for a continuation. It has the
	// opener even where the prompt wrote that, as [Frame] spells it.
	Prefill []byte
	// History, if set, edits each earlier assistant message.
	History func(*Turn)
}

// Extras is a set of things that a reply can be asked to include. Those that
// the backend cannot give are cleared from Send before the filters are made.
type Extras uint8

// The extras.
const (
	Stream       Extras = 1 << iota
	FinalUsage          // totals at the end of a stream
	RunningUsage        // a total on every chunk
	IDs                 // token ids, of the prompt too
	Special             // special tokens in the text
	Unsplit             // the raw text, in place of the backend's own split
)

// Has reports whether all of other is in e.
func (e Extras) Has(other Extras) bool { return e&other == other }

// A Field is a set of names under which a chat reply carries reasoning. The
// empty set means the backend's name where it splits, else reasoning_content.
type Field uint8

// The names.
const (
	FieldReasoning Field = 1 << iota
	FieldReasoningContent
)

// Hiding says who sees the reasoning.
type Hiding uint8

// The settings. In Asked it is the client's wish; in Send it is what the proxy
// does. Once a stage has decided, the wish is not forwarded.
const (
	Undecided Hiding = iota
	Shown
	Hidden
	Enforced // hidden, from a client that must not find a way around it
)

// Hides reports whether reasoning is kept from the client.
func (h Hiding) Hides() bool { return h >= Hidden }

// A Constraint restricts what may be generated.
type Constraint struct {
	Kind ConstraintKind
	// Value is JSON: the schema, the array of choices, the string that holds a
	// regex or grammar, or the whole structural tag. JSONObject has none.
	Value string
}

// A ConstraintKind is the language of a [Constraint].
type ConstraintKind uint8

// The kinds of constraint.
const (
	Unconstrained ConstraintKind = iota
	JSONObject
	JSONSchema
	Choice
	Regex
	Grammar
	StructuralTag
)

// A Tool is a function that the model may call.
type Tool struct {
	Name       string
	Parameters string // a JSON schema, or empty
}

// A ToolChoice says whether the model must call a tool. The zero value leaves
// it to the model.
type ToolChoice struct {
	None, Required bool
	Name           string // the one tool that is required, if not any
	Single         bool   // at most one call
}

// A Turn is an earlier assistant message.
type Turn struct {
	Content   string
	Reasoning string // from either field
	Field     Field  // the names to send Reasoning under
}

// Frame returns what goes around reasoning to make it a block in a prompt.
// Templates put plain-text markers on lines of their own, but not special ones.
func Frame(f *format.Format) (before, after string) {
	before, after = f.Open[0]+f.Label, f.Close[0]
	if f.Special {
		return before, after
	}
	return strings.TrimSuffix(before, "\n") + "\n", "\n" + after + "\n\n"
}

// A Start says where a reply begins, and how that is known.
type Start struct {
	Inside bool
	// From is "config", "prompt_ids", "rendered", "message", "format" or "guess".
	From string
}

// Guessed reports whether neither the operator nor the backend vouches for s.
func (s Start) Guessed() bool { return s.From == "guess" }

// A Trace records how a reply was handled, for the usage log and the metrics.
// It never holds a client's text.
type Trace struct {
	Format     string
	FormatFrom string // "config", or as [format.Detect] says
	Start      Start
	SplitBy    string // "proxy" or "backend"; empty if no reasoning was found
	Source     string // of the reasoning count
}
