// Package blocks is what the writers of the Responses and Messages APIs share. In
// both, a reply is a list of blocks, each of reasoning, answer or a tool call, and a
// stream opens, fills and closes one after the other.
package blocks

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/stages"
)

// A Kind says what a block holds.
type Kind uint8

// The kinds.
const (
	Answer Kind = iota
	Reasoning
	Refusal
	Attachment // a part of the backend's own message that is not text
	Call
	Opaque // an item of the backend's own that has no generated text, such as the use of a hosted tool
)

// A Block is one element of a reply.
type Block struct {
	Kind Kind
	// Text is what has been generated; of a call, the arguments.
	Text []byte
	// Logprobs holds the entries for an answer's tokens, each after a comma.
	Logprobs []byte

	CallID, Name string
	Origin       *Origin // nil unless the backend has such a block too
	Cut          bool    // the reply ended in it, and not by the model's choice

	choice             int
	opened             bool
	waits              bool // it was not complete when the next began, so that waits for the reply's end
	sent, sentLogprobs int  // bytes
}

// An Origin is the backend's own item, or a part of one, whose ids and other members a block keeps.
type Origin struct {
	Kind    Kind
	Item    *Item
	Part    []byte // its latest JSON
	Summary bool   // the part is one of the reasoning's summary
}

// An Item is one of the output of the backend's own Responses route.
type Item struct {
	JSON []byte // the latest
	Done bool
}

// An Ending is how a reply ended.
type Ending struct {
	Blocks   []*Block
	Finish   stages.Finish
	Stop     string // the stop string, if that is known
	Filtered bool   // by the provider's content filter
	Usage    *stages.Usage
	Whole    bool // nothing has been sent
}

// Has reports whether the reply has a block of that kind.
func (e *Ending) Has(kind Kind) bool {
	return slices.ContainsFunc(e.Blocks, func(b *Block) bool { return b.Kind == kind })
}

// Needs says what an [Encoder] wants of a [Writer].
type Needs struct {
	Text    bool // it repeats a block's text after the deltas
	Outline bool // hidden reasoning leaves an empty block
}

// An Encoder spells blocks in one API. Of a whole reply it gets only Begin and End,
// and the output of Begin is dropped.
type Encoder interface {
	Needs() Needs
	// Begin comes first. model is the backend's name for it, if it has given one.
	Begin(dst []byte, run *reply.Run, model string) []byte
	Open(dst []byte, b *Block) []byte
	Delta(dst []byte, b *Block, text, logprobs []byte) []byte
	Close(dst []byte, b *Block) []byte
	// End appends the last events, or the whole reply. It returns the API's word for how that ended.
	End(dst []byte, e *Ending) (_ []byte, reason string)
	Fail(dst []byte, f *api.Failure) []byte
	Heartbeat(dst []byte) []byte
}

// AppendCount appends the members of a usage's details, with the reasoning count under key.
func AppendCount(dst []byte, key string, u *stages.Usage) []byte {
	dst = fmt.Appendf(dst, `{%q:%d`, key, max(u.Reasoning, 0))
	if u.Doubt != "" || !u.Counted {
		dst = append(dst, `,"reasoning_tokens_estimated":true`...)
	}
	return append(dst, '}')
}

// Digest returns hex digits that stand for a reply's nth block. They depend on
// nothing else, so the way in which the text was cut cannot change them.
func Digest(replyID string, n int) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d", replyID, n)))
}
