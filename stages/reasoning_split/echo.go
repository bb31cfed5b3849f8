package reasoningsplit

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// An answerGuard keeps hidden reasoning out of what a backend calls the answer. A
// gateway may repeat the reasoning there. A parser may change fields at a tool opener
// in mid-thought, or at the closer's id while the text still trails it.
type answerGuard struct {
	text  []byte
	calls []stages.Span
	size  int // of both

	opening []stages.Token // the answer's first tokens, while text trails them

	suspect          suspicion
	closers          []string
	blanks, searched int    // bytes of text that are whitespace, and that hold no closer
	thought          []byte // how the reasoning begins
	apart            bool   // some reasoning has come without a copy
	tainted          bool   // the chunk's tokens may be those of reasoning
}

// thoughtSample is how much of the reasoning an answer must begin with to be suspected of repeating it.
const thoughtSample = 16

type suspicion uint8

const (
	unexamined suspicion = iota
	reopened             // the answer begins with an opener
	repeated             // it begins as the reasoning did
	drafted              // it begins with a tool opener, and no closer has shown
	called               // it begins with a call, and nothing shows whether the block had closed
	cleared
)

// guardAnswer passes on as much of a chunk's answer and calls as is known to be that.
func (c *choice) guardAnswer(chunk *stages.Chunk, natural bool) {
	g := &c.presplit.guard
	answer, earlierCalls := textOf(chunk.Spans, stages.Answer), len(g.calls)
	if thought := textOf(chunk.Spans, stages.Reasoning); len(thought) > 0 {
		g.thought = bytes.TrimLeftFunc(append(g.thought, thought[:min(len(thought), thoughtSample-len(g.thought))]...), unicode.IsSpace)
		if !g.apart && len(g.text) == 0 {
			rest := c.dropRepeat(answer, thought, natural)
			answer, g.apart = rest, len(rest) == len(answer) && len(bytes.TrimSpace(thought)) > 0
		}
	}
	g.text, g.size = append(g.text, answer...), g.size+len(answer)
	if i := slices.IndexFunc(chunk.Spans, isBackendCall); i >= 0 {
		g.calls, g.size = append(g.calls, ownSpan(chunk.Spans[i])), g.size+len(chunk.Spans[i].Parsed)
	}
	end := chunk.Finish != stages.Open
	if c.lag > 0 && g.suspect == unexamined {
		c.keepOpening()
	}
	if g.suspect == unexamined && !c.examineAnswer(end || len(g.calls) > 0) {
		return
	}
	if g.suspect != cleared {
		g.tainted = true
		if closed := c.dropUpToCloser(answer, earlierCalls); !closed && !end {
			return
		} else if !closed {
			c.withholdUnclosed(natural)
		}
	}
	if len(g.text) > 0 {
		c.spans = append(c.spans, stages.Span{Kind: stages.Answer, Text: g.text})
	}
	c.spans = append(c.spans, g.calls...)
	*g = answerGuard{suspect: cleared, tainted: g.tainted}
}

// dropUpToCloser takes what is held before a closer for reasoning, and reports whether there was one.
func (c *choice) dropUpToCloser(latest []byte, earlierCalls int) (closed bool) {
	g := &c.presplit.guard
	from := max(g.searched-format.LongestMarker, 0)
	at, after := indexAny(g.text[from:], g.closers)
	g.searched = len(g.text)
	switch {
	case at >= 0 && g.suspect == called && earlierCalls == 0: // nothing tells which came before the closer
		c.dropThought(from+at, from+after, len(g.calls))
	case at >= 0:
		c.dropThought(from+at, from+after, earlierCalls)
	case g.suspect == drafted && c.presplit.sawCloser: // the parser has taken the closer out
		at = len(g.text) - len(c.answerByIDs(latest))
		c.dropThought(at, at, earlierCalls)
	default:
		return false
	}
	return true
}

// withholdUnclosed keeps back what is held at the end, unless a natural end clears it.
func (c *choice) withholdUnclosed(natural bool) {
	g := &c.presplit.guard
	if natural && (g.suspect == called || g.suspect == repeated || g.suspect == drafted && looksLikeCalls(g.text, c.markers.Tools)) {
		return
	}
	c.spans, g.text = append(c.spans, stages.Span{Kind: stages.Draft, Hidden: true, Text: g.text}), nil
	if c.trace.Withheld = true; !natural {
		g.calls = nil
	}
}

// answerByIDs returns the end of text that the chunk's answer tokens spell. If that
// cannot be found, all of it is withheld.
func (c *choice) answerByIDs(text []byte) []byte {
	tokens := c.queue.tokens[:c.queue.settled]
	first := slices.IndexFunc(tokens, func(t stages.Token) bool { return t.Kind == stages.Answer })
	if first < 0 || len(text) == 0 {
		return nil
	}
	spelled, _ := detokenize(c.backend, tokens[first:])
	if spelled = strings.TrimSpace(spelled); spelled != "" && bytes.HasSuffix(bytes.TrimSpace(text), []byte(spelled)) {
		return text[bytes.LastIndex(text, []byte(spelled)):]
	}
	c.trace.Withheld = true
	return nil
}

// dropRepeat returns answer without a copy of the reasoning that came beside it.
// At a natural end, a short answer may happen to be all that was thought.
func (c *choice) dropRepeat(answer, thought []byte, natural bool) []byte {
	rest, repeats := bytes.CutPrefix(bytes.TrimLeftFunc(answer, unicode.IsSpace), bytes.TrimSpace(thought))
	rest = bytes.TrimLeftFunc(rest, unicode.IsSpace)
	closes, mayClose := beginsWith(rest, c.markers.Close)
	if !repeats || len(answer) == 0 || !closes && (natural || !mayClose) {
		return answer
	}
	if len(bytes.TrimSpace(thought)) == 0 && !bytes.Equal(answer, thought) {
		return answer
	}
	c.spans = append(c.spans, stages.Span{Kind: stages.Marker, Text: answer[:len(answer)-len(rest)]})
	c.presplit.guard.tainted = true
	return rest
}

// examineAnswer decides what the start of the answer is suspected of, or reports that it must wait.
func (c *choice) examineAnswer(now bool) (decided bool) {
	g := &c.presplit.guard
	lead := afterBlanks(g.text, &g.blanks)
	opens, mayOpen := beginsWith(lead, c.markers.Open)
	closes, mayClose := beginsWith(lead, c.markers.Close)
	other, mayBeOther := format.ByOpener(lead)
	var calls, mayCall, repeats, mayRepeat bool
	if len(g.thought) > 0 && g.apart && !c.presplit.sawCloser {
		repeats, mayRepeat = beginsWith(lead, []string{string(g.thought)})
	}
	if !c.presplit.sawCloser {
		calls, mayCall = beginsWith(lead, c.markers.Tools)
	}
	switch g.closers = c.markers.Close; {
	case opens, closes:
		g.suspect = reopened
	case other.Paired() && c.belief.FormatEvidence != stages.Confirmed:
		g.suspect, g.closers = reopened, other.Close
	case repeats:
		g.suspect = repeated
	case calls, c.presplit.endedAtTool:
		g.suspect = drafted
	case len(g.calls) > 0 && !c.presplit.sawCloser && (len(lead) == 0 || c.hasCloser(lead)):
		g.suspect = called
	case !now && (mayOpen || mayClose || mayBeOther || mayCall || mayRepeat || len(g.text) < utf8.UTFMax*c.lag && utf8.RuneCount(g.text) < c.lag):
		return false
	default:
		if at, after := indexAny(g.text, g.closers); at >= 0 && utf8.RuneCount(g.text[:at]) <= c.lag && c.lag > 0 && !c.answerBegins(g.text[:after]) {
			c.spans, g.text = append(c.spans, stages.Span{Kind: stages.Reasoning, Text: g.text[:at]}), g.text[after:]
		}
		g.suspect = cleared
	}
	return true
}

// keepOpening notes the answer's first tokens, for answerBegins.
func (c *choice) keepOpening() {
	g := &c.presplit.guard
	for _, t := range c.queue.tokens[:c.queue.settled] {
		if t.Kind == stages.Answer && !t.Guess && len(g.opening) < c.lag+format.LongestMarker {
			g.opening = append(g.opening, stages.Token{ID: t.ID})
		}
	}
}

// answerBegins reports whether the tokens after the closer spell text, which is then no trailing thought.
func (c *choice) answerBegins(text []byte) bool {
	spelled, _ := detokenize(c.backend, c.presplit.guard.opening)
	return strings.HasPrefix(strings.TrimSpace(spelled), string(bytes.TrimSpace(text)))
}

func (c *choice) hasCloser(text []byte) bool {
	at, _ := indexAny(text, c.markers.Close)
	return at >= 0
}

// dropThought takes the text up to a closer for more of the reasoning, and so many of the held calls.
func (c *choice) dropThought(at, after, calls int) {
	g := &c.presplit.guard
	kind := stages.Marker // a repeat, which has been counted
	if g.suspect == drafted || g.suspect == called {
		kind = stages.Reasoning
		for i := range calls {
			g.calls[i].Hidden = true
		}
	}
	c.spans = append(c.spans, stages.Span{Kind: kind, Text: g.text[:at]}, stages.Span{Kind: stages.Marker, Text: g.text[at:after]})
	c.presplit.unclear = c.presplit.unclear || at > 0 && !c.presplit.sawCloser
	g.text = bytes.TrimLeft(g.text[after:], lineBreaks)
}
