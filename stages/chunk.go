package stages

// Totals is the Choice of a chunk that holds the usage of the whole reply.
const Totals = -1

// Unknown stands for a count or a token id that the backend did not give.
const Unknown = -1

// A Chunk is what one event, or a whole reply, says about one choice. Its text
// and its tokens are separate sequences: they need not line up chunk by chunk.
type Chunk struct {
	Choice int // numbers the generations from 0, or is Totals
	Spans  []Span
	Tokens []Token
	Finish Finish
	// Stop is the stop string that ended the choice, if that is known.
	Stop []byte

	// Usage is the choice's running total, or the reply's in a Totals chunk.
	// It is nil if the event had none.
	Usage *Usage

	// PromptTail holds the last ids of the prompt, if the backend gave them.
	PromptTail []int32
	// PromptText holds the last bytes of the prompt, if the backend gave them.
	PromptText []byte
	// FollowsTool is set in the first chunk of a generation that the backend began by
	// itself, after a tool that it ran. Its prompt may end otherwise than the first.
	FollowsTool bool

	// Retracts is set by the splitter when the choice's earlier chunks prove to have
	// had the wrong labels. All of their text and tokens come again in this one, so a
	// filter forgets what it has gathered of the choice.
	Retracts bool

	// Held is how many bytes the filters keep of this choice until they know what
	// they are. Each adds its own. Past limits.reply_body the reply ends with an error.
	Held int
	// Kept is how many more bytes they keep of it, beside what they pass on. Each adds its
	// own. Both count against limits.memory, and the reply waits while that has no room.
	Kept int

	// Aligned is set by the splitter when the text and the tokens that it has
	// passed on so far end at the same byte.
	Aligned bool

	// DraftedCalls is set by the splitter when so many of the choice's first calls prove
	// to have been written in mid-thought. If the backend has parsed them, they are not sent.
	DraftedCalls int

	// Inside is set by the splitter when the choice has ended in an open block.
	Inside bool

	// Doubt is why the labels of this choice's tokens may be wrong.
	Doubt Doubt

	// Err ends the reply with an error, whose message the client reads.
	Err error

	// Note and Prefill belong to a [Pause].
	Note    []byte
	Prefill *Prefill
}

// A Kind labels text and tokens.
type Kind uint8

// The kinds. Draft and Answer go to the same field.
const (
	Answer    Kind = iota
	Reasoning      // the only kind that is counted as reasoning
	Marker         // framing, which is never sent
	Call           // a tool call
	Draft          // answer that follows a tool opener in a block that is still open
)

// A Span is a run of text of one kind.
//
// A Call with a Tool begins a call, and the Text of it and of the Calls after it
// is the arguments. A Call with neither stands for calls that the backend has
// parsed itself. If it has Parsed, they are sent where the span is, unless it is hidden.
type Span struct {
	Kind    Kind
	Hidden  bool // generated, but not sent
	Derived bool // sent, but generated in another form, which hidden spans have
	Text    []byte
	Tool    string
	Parsed  []byte // a JSON list, as tool_calls is in a chat reply or a chunk of one
}

// A Token is one generated token, of which as little as its existence may be known.
type Token struct {
	ID      int32 // or Unknown
	Kind    Kind
	Guess   bool // Kind may be wrong
	Dropped bool // the backend's parser left it out: only the running total shows it
	Hidden  bool // its id and logprob are not sent

	Text    []byte // known only from a logprob
	Logprob []byte // opaque
}

// A Finish says why a choice ended.
type Finish uint8

// The ways to end. A stage ends a choice early by setting [Halt] or [Pause],
// for which its Prepare calls [Request.Expect].
const (
	Open       Finish = iota // it has not
	Stop                     // by an end-of-sequence or stop token, or a stop string that the backend does not name
	StopString               // by a stop string, whose tokens were generated
	Length                   // by the token limit, or for a reason of the backend's own
	Cut                      // the reply broke off; filters let go of what they hold

	// Halt is a stop that a stage decided on. The choice's later chunks are
	// dropped, and the backend is stopped once no choice is open.
	Halt

	// Pause stops the backend to have it continue after a closed block. The stage
	// sets it with Note, the text to end the reasoning with. The filters then get
	// an empty chunk with Pause and that Note: the splitter closes the block, and
	// the stage sets Prefill, which it must not change afterwards.
	Pause
)

// Usage holds token counts, each of which may be [Unknown].
type Usage struct {
	Prompt, Cached, Completion int
	// Reasoning starts as the backend's own count.
	Reasoning int

	// Apart is set if the backend's count of reasoning is not part of Completion.
	Apart bool

	Counted bool  // a stage has settled Reasoning
	Doubt   Doubt // why the counts are estimates; empty if they are exact
	Publish bool  // write Reasoning into the reply
	Hidden  bool  // the client did not ask for this usage
}

// Generated returns Completion, with the reasoning if the backend counts that apart.
func (u *Usage) Generated() int {
	if u.Apart {
		return u.Completion + u.Reasoning
	}
	return u.Completion
}

// A Doubt says why a count is an estimate. It appears in the usage log.
type Doubt string

// SpoilsText reports whether d puts the split of the text in doubt, and so every
// count that is made from it.
func (d Doubt) SpoilsText() bool {
	return d == StartGuessed || d == FormatUnconfirmed || d == MarkersStripped || d == NotSplit || d == ParserUnclear
}

// The doubts.
const (
	StartGuessed      Doubt = "start_guessed"      // nothing confirmed whether the prompt opened a block
	FormatUnconfirmed Doubt = "format_unconfirmed" // the model may mark its reasoning in a way that the proxy does not know
	ParserUnclear     Doubt = "parser_unclear"     // the backend's parser left too little to tell where the block lay
	NotSplit          Doubt = "not_split"          // no stage looked for reasoning in the text
	MarkersStripped   Doubt = "markers_stripped"   // the backend could not be asked to keep special markers, and showed none
	BoundaryUnplaced  Doubt = "boundary_unplaced"  // a marker fell among tokens that could not be told apart
	TokensMissing     Doubt = "tokens_missing"     // the backend generated tokens that it did not show
	NoTokens          Doubt = "no_tokens"          // the backend gave neither ids nor running totals
	BackendInexact    Doubt = "backend_inexact"    // the backend's own count is not known to be exact
	TextDiffers       Doubt = "text_differs"       // the text, tokenized again, does not add up to the total
	NoUsage           Doubt = "no_usage"           // the backend gave no total
	EventUnreadable   Doubt = "event_unreadable"   // an event could not be understood
	Configured        Doubt = "configured"         // the operator chose the estimate
)
