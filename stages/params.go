package stages

// Params are the parts of a request that stages may change. A stage replaces a
// slice instead of editing it, as Asked shares it.
type Params struct {
	Extras Extras

	Stop     []string
	KeepStop bool // a matched stop string stays in the text
	// AwaitUsage lets a reply that a stage has halted run on to the backend's usage,
	// if it shows no tokens to count.
	AwaitUsage bool
	// StopTokens is set if the request names tokens of its own to stop at. No stage changes it.
	StopTokens bool

	MaxTokens int // 0 for no limit
	Budget    Budget

	Constraint Constraint
	ToolChoice ToolChoice

	Field  Field // of the reply
	Hiding Hiding

	// Prefill is nil unless the request is the continuation after a [Pause].
	Prefill *Prefill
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
	Thoughts            // the reasoning, from a server that sends it only on request
	RawText             // all that the model wrote, in place of what the backend's parsers made of it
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

// A Budget limits the tokens of reasoning.
type Budget struct {
	Kind   BudgetKind
	Tokens int
}

// A BudgetKind says who keeps to a [Budget].
type BudgetKind uint8

// The kinds of budget. The client's fields are forwarded only while Send has the
// budget of Asked.
const (
	Unlimited     BudgetKind = iota
	ClientBudget             // the smallest in the client's fields, which the backend may not know
	BackendBudget            // put into the backend's own field; see [Backend.CanKeepBudget]
	ProxyBudget              // kept by a filter
)

// A Constraint restricts what may be generated.
type Constraint struct {
	Kind ConstraintKind
	// Value is JSON: the schema, the array of choices, the string that holds a
	// regex or grammar, or the whole structural tag. JSONObject has none,
	// nor has a schema that only the backend can find.
	Value string
	// Unproven is set if the backend may ignore the constraint, so that a reply
	// which seems to obey it says nothing about where it began.
	Unproven bool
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

// A ToolChoice says whether the model must call a tool. The zero value leaves
// it to the model.
type ToolChoice struct {
	None, Required bool
	Name           string // the one tool that is required, if not any
	Single         bool   // at most one call
}

// A Prefill is the part of a reply from which the backend is to continue.
type Prefill struct {
	// Text is one closed block, as [format.Format.Frame] spells it, and then any answer.
	// It has the opener even where the prompt wrote that.
	Text []byte
	// Tokens is how many were generated for it. They count against the request's limits.
	Tokens int
}

// A Turn is an earlier assistant message. Its strings borrow from a buffer that another request
// will reuse, so a stage clones any that it keeps.
type Turn struct {
	Content   string
	Reasoning string // from either field
	Field     Field  // the names to send Reasoning under
	// Calls is nil if the turn made none. A stage edits them in place, so one that
	// replaces the whole Turn leaves them as they are.
	Calls *TurnCalls
}

// TurnCalls are the calls of a [Turn].
type TurnCalls struct {
	List []TurnCall
	// Before returns what [Request.Conversation] did when the turn was generated. It
	// is nil if that is.
	Before func() Digest
}

// A TurnCall is an earlier call. A new ID is given to its result too. No stage changes Name.
type TurnCall struct{ ID, Name, Arguments string }
