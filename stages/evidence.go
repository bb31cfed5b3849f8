package stages

import "thinkwire/stages/format"

// Evidence says what a belief about a reply rests on, weakest first. Hiding and
// exact counts need evidence that [Evidence.Proves]; a server's own parser is
// turned off only on more than a guess.
type Evidence uint8

// The kinds of evidence.
const (
	// Guessed is a model's name, a table, or how earlier replies went.
	Guessed Evidence = iota
	// LookedUp is what the backend said before this request. Another model may
	// have taken its place since.
	LookedUp
	// Confirmed is what this very reply showed, or a look-up that was made for it
	// once its generation had begun.
	Confirmed
	// Declared is the operator's word.
	Declared
)

// Proves reports whether e holds for the reply at hand.
func (e Evidence) Proves() bool { return e >= Confirmed }

// A Belief is how a reply is to be read: by which markers, and from where.
type Belief struct {
	Format         *format.Format
	FormatFrom     string // such as [format.FromTemplate]
	FormatEvidence Evidence
	Start          Start
}

// Evidence returns the weaker of that for the format and that for the start.
func (b Belief) Evidence() Evidence { return min(b.FormatEvidence, b.Start.Evidence) }

// Settled reports whether text may be taken for answer on b. A start that was
// read off a prompt is only as good as the markers that were looked for in it.
func (b Belief) Settled() bool { return b.Evidence().Proves() || b.Start.Evidence == Declared }

// What a format is known from, beyond what [format.Detect] says.
const (
	FormatFromPlainTemplate = "plain_template" // it and the vocabulary show that the model does not reason
	FormatFromReply         = "reply"          // its own markers, or those that its prompt ends with
)

// FormatEvidence returns what a format rests on before any reply has borne it out.
func FormatEvidence(from string) Evidence {
	switch from {
	case format.FromConfig:
		return Declared
	case format.FromTemplate, format.FromTokenizer, FormatFromPlainTemplate:
		return LookedUp
	}
	return Guessed
}

// A Start says where a reply begins, and how that is known.
type Start struct {
	Inside   bool   // the prompt has opened a block of reasoning
	From     string // one of the constants below
	Evidence Evidence
}

// What a [Start] is known from.
const (
	StartFromConfig       = "config"
	StartFromPromptIDs    = "prompt_ids"
	StartFromPromptText   = "prompt_text"
	StartFromRendered     = "rendered"      // a prompt of the same shape, as the backend renders it
	StartFromMessage      = "message"       // the one that the reply continues
	StartFromFormat       = "format"        // no prompt opens its blocks
	StartFromReply        = "reply"         // its own markers or fields
	StartFromEarlierReply = "earlier_reply" // to a request of the same shape
	StartFromGuess        = "guess"
)

// Guessed reports whether neither the operator nor the backend vouches for s.
func (s Start) Guessed() bool { return s.Evidence == Guessed }

// A Sighting is what a reply has shown before any marker.
type Sighting struct {
	// The end of its prompt, as ids and as text. Either may be missing.
	PromptTail []int32
	PromptText string
	// Bracketed is set if its text begins as a marker might.
	Bracketed bool
}
