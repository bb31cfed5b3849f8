package reply

import (
	"crypto/rand"
	"iter"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A CallPiece is a tool call, or the next part of one. It borrows from the chunk.
type CallPiece struct {
	Index     int    // among the choice's calls that are sent
	ID, Name  []byte // in its first piece
	Arguments []byte

	// Parsed is the backend's JSON for the piece, unless a stage found the call in the text.
	Parsed sse.Value
	// Moved is set if the backend's own index would leave a gap or be taken.
	Moved bool
}

// calls numbers a choice's calls, whoever found them, less those that are not sent.
type calls struct {
	indexes map[int]int // the client's for each of the backend's, or dropped
	sent    int
	made    int // of those, by a stage
	drafted int // the backend's first so many were written in mid-thought
}

const dropped = -1

// Calls yields the pieces of calls that are sent among spans of the latest chunk.
func (r *Run) Calls(choice int, spans []stages.Span) iter.Seq[CallPiece] {
	return func(yield func(CallPiece) bool) {
		state := &r.choices[choice].calls
		for len(spans) > 0 {
			s, n := &spans[0], 1
			if s.Parsed != nil {
				list, _ := r.parsed.Load(s.Parsed, len(s.Parsed)) // a part of a valid event
				for call := range list.Items() {
					if piece, sent := state.number(call, s.Hidden); sent && !yield(piece) {
						return
					}
				}
			} else if isMade(s) {
				if n = r.joinArguments(spans); !yield(state.make(s.Tool, r.arguments)) {
					return
				}
			}
			spans = spans[n:]
		}
	}
}

func isMade(s *stages.Span) bool {
	return s.Kind == stages.Call && !s.Hidden && (s.Tool != "" || len(s.Text) > 0)
}

// joinArguments gathers those of the call that spans begin with, and returns how many spans it has.
func (r *Run) joinArguments(spans []stages.Span) (n int) {
	r.arguments = r.arguments[:0]
	for ; n < len(spans) && (n == 0 || spans[n].Tool == "" && spans[n].Parsed == nil); n++ {
		if isMade(&spans[n]) {
			r.arguments = append(r.arguments, spans[n].Text...)
		}
	}
	return n
}

// make returns the start of a call to tool, or more arguments if tool is empty.
func (c *calls) make(tool string, arguments []byte) CallPiece {
	if tool == "" {
		return CallPiece{Index: c.sent - 1, Arguments: arguments}
	}
	c.sent, c.made = c.sent+1, c.made+1
	return CallPiece{Index: c.sent - 1, ID: []byte(NewCallID()), Name: []byte(tool), Arguments: arguments}
}

// NewCallID returns an id for a call that has none.
func NewCallID() string { return "call_" + rand.Text() }

func (c *calls) number(call sse.Value, hidden bool) (_ CallPiece, sent bool) {
	if c.indexes == nil {
		c.indexes = map[int]int{}
	}
	given := call.Get("index").Count()
	key := given
	if given == stages.Unknown {
		key = dropped - 1 - len(c.indexes) // it is whole, and no other piece belongs to it
	}
	index, known := c.indexes[key]
	if !known {
		if index = dropped; !hidden && len(c.indexes) >= c.drafted {
			index, c.sent = c.sent, c.sent+1
		}
		c.indexes[key] = index
	}
	function := call.Get("function")
	piece := CallPiece{
		Index: index, ID: call.Get("id").Text(), Name: function.Get("name").Text(), Arguments: function.Get("arguments").Text(),
		Parsed: call, Moved: given != stages.Unknown && (c.sent != len(c.indexes) || c.made > 0),
	}
	if arguments := function.Get("arguments"); arguments.IsObject() {
		piece.Arguments = arguments.Raw()
	}
	return piece, index != dropped && !hidden
}

// FinishReason returns chat's word for how the latest chunk ends its choice, where the backend's was given.
func (r *Run) FinishReason(c *stages.Chunk, given string) string {
	if c.Finish == stages.Halt {
		given = "stop"
	}
	switch calls := &r.choices[c.Choice].calls; {
	case given == "stop" && calls.made > 0:
		return "tool_calls"
	case given == "tool_calls" && c.Finish == stages.Length:
		return "length"
	case given == "tool_calls" && (len(calls.indexes) > 0 || r.SetsCallsAside) && calls.sent == 0:
		return "stop" // they were written in mid-thought, or only quoted
	}
	return given
}
