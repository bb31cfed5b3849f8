package toolcalls

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/digest"
	"thinkwire/sse"
	"thinkwire/stages"
)

// givenCalls are a choice's calls that come to this stage as calls, in pieces: from the
// backend's parser, or from a stage before it. Each is held until it is complete.
type givenCalls struct {
	held    []*givenCall
	byIndex map[int]*givenCall // of the backend's
	size    int                // bytes
}

type givenCall struct {
	piece     string // the backend's first; empty for a stage's call
	id        string
	name      []byte
	arguments []byte
	muted     bool // it is not sent
	passes    bool // it is not held, or no longer
	closed    bool // its arguments so far end with a brace
	checked   int  // bytes of the arguments that have been found incomplete
}

func (g *givenCalls) last() *givenCall {
	if len(g.held) == 0 {
		return nil
	}
	return g.held[len(g.held)-1]
}

func (g *givenCall) isComplete() bool { return json.Valid(g.arguments) }

// isFollowedBy reports whether a piece with a name begins another call. Some servers
// number no piece, some give all calls one index, and some repeat the name in each piece.
func (g *givenCall) isFollowedBy(id, arguments string, numbered bool) bool {
	if id != "" {
		return id != g.id
	}
	return !numbered || g.closed && (arguments == "" || arguments[0] == '{')
}

func (r *reply) takeCall(c *choice, s *stages.Span) {
	switch {
	case s.Parsed != nil:
		for piece := range sse.Elements(bytebuf.View(s.Parsed)) {
			r.takePiece(c, piece)
		}
		// The stages that count must know that there is text which they cannot see.
		r.spans = append(r.spans, stages.Span{Kind: stages.Call, Hidden: true})
	case s.Tool == "" && len(s.Text) == 0:
		r.spans = append(r.spans, *s)
	default:
		if s.Tool != "" {
			r.hold(c, &givenCall{name: []byte(s.Tool)})
		}
		call, own := c.given.last(), *s
		if own.Hidden = c.muted || call != nil; call != nil {
			call.arguments, c.given.size = append(call.arguments, s.Text...), c.given.size+len(s.Text)
		}
		r.spans = append(r.spans, own)
	}
}

func (r *reply) hold(c *choice, call *givenCall) {
	r.sendComplete(c)
	r.begin(c)
	if call.muted, call.passes = c.muted, r.streams; !r.streams {
		c.given.held, c.given.size = append(c.given.held, call), c.given.size+len(call.piece)
	}
}

// takePiece takes an element of the backend's tool_calls, which borrows from the chunk.
func (r *reply) takePiece(c *choice, piece string) {
	g, rawIndex, function := &c.given, sse.Member(piece, "index"), sse.Member(piece, "function")
	index, _ := strconv.Atoi(strings.Trim(cmp.Or(rawIndex, "0"), `"`)) // anything else counts as 0
	id, name := sse.StringIn(piece, "id"), sse.StringIn(function, "name")
	arguments := digest.Arguments(sse.Member(function, "arguments"))
	call := g.byIndex[index]
	isFirst := call == nil || name != "" && call.isFollowedBy(id, arguments, rawIndex != "")
	if isFirst {
		call = &givenCall{piece: strings.Clone(piece), id: strings.Clone(id)}
		if r.hold(c, call); g.byIndex == nil {
			g.byIndex = map[int]*givenCall{}
		}
		g.byIndex[index] = call
	}
	if rest := strings.TrimSpace(arguments); rest != "" {
		call.closed = strings.HasSuffix(rest, "}")
	}
	if call.passes {
		r.spans = append(r.spans, stages.Span{Kind: stages.Call, Hidden: call.muted, Parsed: []byte("[" + piece + "]")})
		return
	}
	if len(call.arguments) == 0 && name != string(call.name) {
		call.name, g.size = append(call.name, name...), g.size+len(name)
	}
	call.arguments, g.size = append(call.arguments, arguments...), g.size+len(arguments)
	if extra := sse.Member(piece, "extra_content"); strings.HasPrefix(extra, "{") && !isFirst && strings.HasPrefix(call.piece, "{") {
		call.piece = sse.WithMember(call.piece, "extra_content", extra)
		g.size += len(extra)
	}
}

// sendCompleteBefore keeps a call ahead of the text that follows it.
func (r *reply) sendCompleteBefore(c *choice, s *stages.Span) {
	if len(c.given.held) > 0 && len(bytes.TrimSpace(s.Text)) > 0 {
		r.sendComplete(c)
	}
}

// sendComplete sends the first calls, as far as their arguments are complete.
func (r *reply) sendComplete(c *choice) {
	for len(c.given.held) > 0 {
		// The pieces of several calls can alternate. Checking again only what has doubled keeps that linear.
		call := c.given.held[0]
		if size := len(call.arguments); size < 2*call.checked || !call.isComplete() {
			if size >= 2*call.checked {
				call.checked = size
			}
			return
		}
		r.sendFirst(c)
	}
}

// sendGiven sends what is still held at the choice's end, less the calls that were cut.
func (r *reply) sendGiven(c *choice, finish stages.Finish) {
	for len(c.given.held) > 0 {
		call := c.given.held[0]
		// A server's parser may have closed the JSON of the call that the limit cut.
		mayBeClosed := finish == stages.Length && call.piece != "" && call == c.given.last()
		if finish != stages.Stop && (mayBeClosed || len(call.arguments) > 0 && !call.isComplete() || len(call.arguments) == 0 && call == c.given.last()) {
			call.muted = true
			r.trace.Did("cut_call")
		}
		r.sendFirst(c)
	}
}

func (r *reply) sendFirst(c *choice) {
	call := c.given.held[0]
	s := stages.Span{Kind: stages.Call, Hidden: call.muted}
	c.given.held, c.given.size = c.given.held[1:], c.given.size-len(call.arguments)
	if call.piece == "" {
		s.Derived, s.Tool, s.Text = true, string(call.name), call.arguments
	} else {
		piece := call.piece
		if function := sse.Member(piece, "function"); strings.HasPrefix(function, "{") {
			function = sse.WithMember(function, "name", bytebuf.View(sse.AppendString(nil, call.name)))
			function = sse.WithMember(function, "arguments", bytebuf.View(sse.AppendString(nil, call.arguments)))
			piece = sse.WithMember(piece, "function", function)
		}
		s.Parsed = []byte("[" + piece + "]")
	}
	if call.passes, call.arguments = true, nil; len(c.given.held) == 0 {
		c.given.size = 0
	}
	r.spans = append(r.spans, s)
}
