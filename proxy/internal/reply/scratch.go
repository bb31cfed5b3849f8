package reply

import (
	"sync"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A scratch holds the chunk that is on its way. Streams share the few that are
// ever in use, which therefore stay in the CPU's cache.
type scratch struct {
	delta  Delta
	chunk  stages.Chunk
	spans  []stages.Span
	tokens []stages.Token
	usage  stages.Usage

	parsed    sse.Doc // of the calls that the backend has parsed
	arguments []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (r *Run) borrow() {
	if r.scratch == nil {
		r.scratch = scratches.Get().(*scratch)
	}
}

// Rest lets other replies use the memory of the last Delta and Chunk, which are
// invalid from here on.
func (r *Run) Rest() {
	const keptTokens = 256 // a whole reply's are not worth keeping
	if r.scratch != nil && cap(r.tokens) <= keptTokens {
		r.parsed.Release()
		r.arguments = bytebuf.Reuse(r.arguments)
		scratches.Put(r.scratch)
	}
	r.scratch = nil
}
