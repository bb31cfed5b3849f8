package stages

import (
	"thinkwire/stages/format"
	"thinkwire/stages/toolformat"
)

// A Backend answers questions about the server and the model behind one
// request. Except for Has, a method may wait for a look-up, but only briefly:
// one that fails or is slow answers that it does not know.
//
// Only the proxy implements Backend, and methods may be added to it. A fake in a
// test embeds the interface.
type Backend interface {
	// Has reports whether this kind of server has a feature.
	Has(Feature) bool

	// Format detects the model's format; see [format.Detect].
	Format() (f *format.Format, from string)
	// Start finds out whether the request's prompt opened a block of format f.
	Start(f *format.Format, promptTail []int32) Start
	// Verify returns b with the best evidence that a reply which has begun can get,
	// by a look-up of its own if need be. If the model has changed, so may b.
	Verify(b Belief, seen Sighting) Belief
	// SawStart records where a reply proved to start when nothing else had told.
	SawStart(inside bool)
	// Opening says whether a prompt that opened no block lets the model open one.
	Opening(f *format.Format) Opening
	// CanResume reports whether the backend continues from a closed block.
	CanResume(f *format.Format) bool
	// HistoryField returns the name under which the template reads an earlier
	// turn's reasoning. It is empty if that must be a block in the content.
	HistoryField(f *format.Format) Field

	// HasParser reports whether the server is known to split reasoning itself,
	// because it says so, or a reply or TryGate has shown it.
	HasParser() bool
	// SawParser records that a reply came split.
	SawParser()
	// HasGate reports whether the engine is known to hold a constraint back until
	// the reasoning has ended.
	HasGate() bool
	// TryGate is HasGate, but has the backend generate a few tokens if nothing
	// else tells.
	TryGate() (gated, known bool)
	// CanKeepBudget reports whether the engine is known to take a [Budget].
	CanKeepBudget() bool

	// Calls says how the model writes tool calls, and whether the server parses them.
	Calls() CallSupport

	// Vocabulary tokenizes a marker or another short text. Answers are cached.
	Vocabulary(text string) (ids []int32, ok bool)
	// Tokenize and Detokenize ask the backend each time.
	Tokenize(text string) (ids []int32, ok bool)
	Detokenize(ids []int32) (text string, ok bool)

	// Notice tells the operator something, once for each model. The message
	// names the remedy and holds no client's text.
	Notice(message string)
}

// A CallSupport is what is known of a model's tool calls on a server.
type CallSupport struct {
	// Format is the one in which the model's template writes a made-up call. It is nil
	// if that is none of the known, or the server does not show its prompts.
	Format *toolformat.Format
	// Pending is set if the look-up of the format has failed in a way that may pass.
	Pending bool
	// Unparsed is set if the server is known to run no tool parser. If Refused is set
	// too, it takes tools only with a tool choice of none.
	Unparsed, Refused bool
	// Parsed is set if the server has said that it runs one.
	Parsed bool
}

// A Feature is a fact about a kind of server, whatever flags it was started with.
type Feature uint32

// The features.
const (
	CompleteIDs      Feature = 1 << iota // a stream can have the id of every token, whatever parsers run
	TextLags                             // with stop strings set, streamed text trails its tokens
	EOSWithFinish                        // the end-of-sequence token comes in the finishing chunk
	ExactCount                           // its own reasoning count leaves the markers out
	Tokenizer                            // it tokenizes text on request
	Withholds                            // it may count reasoning that it does not show
	GateReadsPrompt                      // it holds no constraint back after a prompt that has closed the block
	StructuralTags                       // a constraint can be a structural tag in xgrammar's format
	IdleTools                            // tools stay in the prompt when the tool choice is none
	Streams                              // a whole reply can be asked for as a stream
	TakesReasoning                       // it has not refused earlier reasoning in a form that the proxy chose
	NamesStop                            // a reply that a stop string ended says so
	NamesLoneStop                        // but only if it has one choice
	OptionalParser                       // a request can turn its reasoning parser off
	StripsSpecial                        // it removes special tokens from the text unless asked to keep them
	ShowsRawText                         // a reply can have [RawText]
	PromptSizeLast                       // a stream without running totals shows the size of its prompt only at its end
	LeavesBlockEarly                     // in a stream, its two parsers together take any closer in the prompt for the end of the reasoning
)

// An Opening is what a prompt says about a block that it has not opened.
type Opening uint8

// The openings.
const (
	MayOpen     Opening = iota // the model decides
	SwitchedOff                // the request turns thinking off, which the model may not heed
	CannotOpen                 // the prompt has closed a block, or is past the place for one
)
