package history

import (
	"bytes"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/digest"
	"thinkwire/internal/perchoice"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A recorder puts each choice that ends with calls into the memory. It does so in the
// chunk that ends the choice, and so before the client can answer it.
type recorder struct {
	stage          *stage
	caller, before stages.Digest

	choices []record
	size    int // of all the records; past restore_memory the reply is not remembered
}

// A record is what a choice has come to so far.
type record struct {
	reasoning []byte
	end       int // of the reasoning without the padding after it

	calls   []*call       // those that the client gets
	byIndex map[int]*call // the backend's
	made    *call         // the latest that a stage found
	// How many calls the backend has begun, and how many of the first were written in mid-thought.
	begun, drafted int

	size int
}

type call struct {
	id        string
	name      []byte
	arguments []byte
}

func (r *recorder) filter(c *stages.Chunk) {
	if c.Choice == stages.Totals || r.size > int(r.stage.RestoreMemory) {
		return
	}
	choice := perchoice.At(&r.choices, c.Choice)
	r.size -= choice.size
	if c.Retracts {
		*choice = record{}
	}
	choice.drafted = max(choice.drafted, c.DraftedCalls)
	for i := range c.Spans {
		switch s := &c.Spans[i]; {
		case s.Kind == stages.Reasoning && !s.Derived:
			choice.addReasoning(s)
		case s.Kind == stages.Call && s.Parsed != nil:
			for piece := range sse.Elements(bytebuf.View(s.Parsed)) {
				choice.addParsed(piece, s.Hidden)
			}
		case s.Kind == stages.Call && !s.Hidden:
			choice.addMade(s)
		}
	}
	if c.Finish != stages.Open && c.Finish != stages.Pause {
		r.remember(choice)
		*choice = record{}
	}
	c.Kept += choice.size
	if r.size += choice.size; r.size > int(r.stage.RestoreMemory) {
		r.choices = nil
	}
}

// remember also keeps a turn without reasoning, which then does not count as a miss.
func (r *recorder) remember(choice *record) {
	if len(choice.calls) == 0 {
		return
	}
	calls := make([]stages.TurnCall, len(choice.calls))
	for i, c := range choice.calls {
		calls[i] = stages.TurnCall{Name: string(c.name), Arguments: bytebuf.View(c.arguments)}
	}
	r.stage.memory.put(digest.Turn(r.caller, r.before, calls), choice.reasoning[:choice.end], r.stage.bounds())
}

// addReasoning leaves out the padding at both ends, which a template writes itself.
func (r *record) addReasoning(s *stages.Span) {
	padding := s.Hidden && len(bytes.TrimSpace(s.Text)) == 0
	if padding && r.end == 0 {
		return
	}
	r.reasoning, r.size = append(r.reasoning, s.Text...), r.size+len(s.Text)
	if !padding {
		r.end = len(r.reasoning)
	}
}

func (r *record) addMade(s *stages.Span) {
	if s.Tool != "" {
		r.made = &call{name: []byte(s.Tool)}
		r.calls, r.size = append(r.calls, r.made), r.size+overhead
	}
	if r.made != nil {
		r.made.arguments, r.size = append(r.made.arguments, s.Text...), r.size+len(s.Text)
	}
}

// addParsed takes an element of the backend's tool_calls, which borrows from the chunk.
func (r *record) addParsed(piece string, hidden bool) {
	id, function := sse.StringIn(piece, "id"), sse.Member(piece, "function")
	index, err := strconv.Atoi(sse.Member(piece, "index"))
	if err != nil {
		index = stages.Unknown
	}
	name, c := sse.StringIn(function, "name"), r.byIndex[index]
	// Some gateways give all calls one index, and a whole reply gives them none.
	if c == nil || len(name) > 0 && (index == stages.Unknown || len(id) > 0 && c.id != "" && id != c.id) {
		c = &call{id: strings.Clone(id)}
		if r.byIndex == nil {
			r.byIndex = map[int]*call{}
		}
		if !hidden && r.begun >= r.drafted {
			r.calls = append(r.calls, c)
		}
		r.byIndex[index], r.begun, r.size = c, r.begun+1, r.size+overhead+len(id)
	}
	if hidden {
		return
	}
	if len(c.arguments) == 0 && string(c.name) != name { // a name may come in pieces, or again with each
		c.name = append(c.name, name...)
	}
	arguments := digest.Arguments(sse.Member(function, "arguments"))
	c.arguments, r.size = append(c.arguments, arguments...), r.size+len(name)+len(arguments)
}
