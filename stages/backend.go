package stages

import "thinkwire/stages/format"

// A Backend answers questions about the server and the model behind one
// request. Its methods may wait for a look-up, but only briefly: one that fails
// or is slow answers that it does not know.
type Backend interface {
	// Format detects the model's format; see [format.Detect].
	Format() (f *format.Format, from string)

	// Start finds out whether the request's prompt opened a block of format f.
	Start(f *format.Format, promptTail []int32) Start

	// Opening says whether a prompt that opened no block lets the model open one.
	Opening(f *format.Format) Opening

	// CanResume reports whether the backend continues from a closed block.
	CanResume(f *format.Format) bool

	// HistoryField returns the name under which the template reads an earlier
	// turn's reasoning. It is empty if that must be a block in the content.
	HistoryField(f *format.Format) Field

	// Has reports whether the backend has a feature, and whether that is known.
	Has(Feature) (yes, known bool)

	// SawParser records that a reply has shown the feature Parser.
	SawParser()

	// Vocabulary tokenizes a marker or another short text. Answers are cached.
	Vocabulary(text string) (ids []int32, ok bool)
	// Tokenize and Detokenize ask the backend each time.
	Tokenize(text string) (ids []int32, ok bool)
	Detokenize(ids []int32) (text string, ok bool)

	// Notice tells the operator something, once for each model. The message
	// names the remedy and holds no client's text.
	Notice(message string)
}

// An Opening is what a prompt says about a block that it has not opened.
type Opening uint8

// The openings.
const (
	Free        Opening = iota // the model decides
	SwitchedOff                // the request turns thinking off, which the model may not heed
	Closed                     // the prompt has closed a block, or is past the place for one
)

// A Feature is something that only some backends do.
type Feature uint16

// The features.
const (
	// Parser: the server splits reasoning itself. Asking costs no look-up: it is
	// known once a reply, or the look-up for a gate, has shown it.
	Parser Feature = 1 << iota
	// CompleteIDs: a stream can have the id of every token, whatever parsers run.
	CompleteIDs
	// TextLags: with stop strings set, streamed text trails its tokens.
	TextLags
	// EOSWithFinish: the end-of-sequence token comes in the finishing chunk.
	EOSWithFinish
	// ExactCount: the server's own reasoning count leaves the markers out.
	ExactCount
	// Tokenizer: the server tokenizes text on request.
	Tokenizer
	// Withholds: the server may count reasoning that it does not show.
	Withholds
	// Gate: the engine holds a constraint back until the reasoning has ended.
	Gate
	// TriedGate is Gate, for which the backend may be made to generate a few
	// tokens if nothing else tells.
	TriedGate
	// GateReadsPrompt: a prompt that has closed the block opens the gate.
	GateReadsPrompt
	// OwnBudget: the engine can end the reasoning after a number of tokens.
	OwnBudget
	// StructuralTags: a constraint can be a structural tag in xgrammar's format.
	StructuralTags
	// IdleTools: tools stay in the prompt when the tool choice is none.
	IdleTools
)
