package toolcalls

import (
	"bytes"
	"errors"
	"strings"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
	"thinkwire/stages/toolformat"
)

var errTooDeep = errors.New("tool_calls: a call is nested deeper than limits.nesting")

// A reply holds what the choices of one reply share.
type reply struct {
	format  *toolformat.Format
	reader  *toolformat.Reader
	trace   *stages.Trace
	streams bool // arguments are sent as they come
	single  bool // at most one call is sent
	limit   int  // of tokens; 0 for none

	choices []choice
	spans   []stages.Span
}

type choice struct {
	parser *toolformat.Parser
	kind   stages.Kind // of the text that it was last fed
	given  givenCalls
	tokens int
	calls  int  // that have begun
	muted  bool // the latest is not sent
}

func (r *reply) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	c := perchoice.At(&r.choices, chunk.Choice)
	if chunk.Retracts {
		*c = choice{}
	}
	c.tokens += len(chunk.Tokens)
	clear(r.spans)
	r.spans = r.spans[:0]
	for i := range chunk.Spans {
		r.read(c, chunk, &chunk.Spans[i])
	}
	if chunk.Finish != stages.Open && chunk.Finish != stages.Pause {
		r.end(c, chunk)
	}
	held := c.given.size
	if c.parser != nil {
		held += c.parser.Held()
	}
	chunk.Spans, chunk.Held, chunk.Aligned = r.spans, chunk.Held+held, chunk.Aligned && held == 0
}

func (r *reply) read(c *choice, chunk *stages.Chunk, s *stages.Span) {
	switch {
	case s.Hidden:
		r.spans = append(r.spans, *s)
	case s.Kind == stages.Call:
		r.endText(c, chunk, true)
		r.takeCall(c, s)
	case s.Kind == stages.Reasoning, s.Kind == stages.Marker:
		r.sendCompleteBefore(c, s)
		r.spans = append(r.spans, *s)
	case c.parser == nil && c.calls > 0 && bytes.HasPrefix(bytes.TrimSpace(s.Text), []byte("<")) && r.endsCall(s.Text):
		// SGLang's parser lets a call's closer through if one step also begins the next call.
		r.spans = append(r.spans, stages.Span{Kind: stages.Call, Hidden: true, Text: s.Text})
	default:
		if r.sendCompleteBefore(c, s); c.parser == nil {
			c.parser = r.reader.NewParser()
		}
		pieces, err := c.parser.Feed(s.Text)
		c.kind = s.Kind
		r.addPieces(c, chunk, pieces, err)
	}
}

// addPieces keeps the markup, hidden, for the stages that count what was generated.
func (r *reply) addPieces(c *choice, chunk *stages.Chunk, pieces []toolformat.Piece, err error) {
	if err != nil {
		chunk.Err = errTooDeep
	}
	from := len(r.spans)
	for i := range pieces {
		switch p := &pieces[i]; p.Kind {
		case toolformat.CallStart:
			r.begin(c)
			fallthrough
		case toolformat.Arguments:
			r.spans = append(r.spans, stages.Span{Kind: stages.Call, Hidden: c.muted, Derived: true, Tool: p.Name, Text: p.Text})
		case toolformat.NoCall:
			r.trace.NotCalls++
			fallthrough
		case toolformat.Content:
			r.spans = append(r.spans, stages.Span{Kind: c.kind, Text: p.Text})
		case toolformat.CutCall:
			r.trace.Did("cut_call")
			fallthrough
		default:
			r.spans = append(r.spans, stages.Span{Kind: stages.Call, Hidden: true, Text: p.Text})
		}
	}
	// The parser's next call reuses its memory, and there may be one for this very chunk.
	if len(chunk.Spans) > 1 || chunk.Finish != stages.Open {
		for i := from; i < len(r.spans); i++ {
			r.spans[i].Text = bytes.Clone(r.spans[i].Text)
		}
	}
}

// begin notes the start of a call, and decides whether it is sent.
func (r *reply) begin(c *choice) {
	if c.calls++; r.single && c.calls > 1 {
		c.muted = true
		r.trace.Did("extra_call")
	}
}

func (r *reply) endText(c *choice, chunk *stages.Chunk, natural bool) {
	if c.parser != nil {
		pieces, err := c.parser.End(natural)
		r.addPieces(c, chunk, pieces, err)
		c.parser = nil
	}
}

// endsCall reports whether text, less its padding, is how the format's calls end.
func (r *reply) endsCall(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && strings.HasSuffix(strings.TrimSpace(r.format.Example()), string(text))
}

func (r *reply) end(c *choice, chunk *stages.Chunk) {
	r.endText(c, chunk, chunk.Finish == stages.Stop || r.endsCall(chunk.Stop)) // a client may stop at that marker

	// Some servers say that a reply ended with its calls when the limit cut the last of them.
	if last := c.given.last(); last != nil && chunk.Finish == stages.Stop && r.limit > 0 && c.tokens >= r.limit && !last.isComplete() {
		chunk.Finish = stages.Length
	}
	r.sendGiven(c, chunk.Finish)
}
