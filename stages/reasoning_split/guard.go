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

	trailing trailingText

	suspect          suspicion
	closers          []string
	blanks, searched int    // bytes of text that are whitespace, and that hold no closer
	reasoningPrefix  []byte // how the reasoning begins
	cameAlone        bool   // some reasoning has come without a copy
	hideTokens       bool   // the chunk's tokens may be those of reasoning
}

// reasoningPrefixBytes is how much of the reasoning an answer must begin with to be suspected of repeating it.
const reasoningPrefixBytes = 16

type suspicion uint8

const (
	unexamined suspicion = iota
	reopened             // the answer begins with an opener
	repeated             // it begins as the reasoning did
	drafted              // it begins with a tool opener, and no closer has shown
	called               // it begins with a call or follows a faulty parser, and nothing shows whether the block had closed
	cleared
)

// guardAnswer passes on as much of a chunk's answer and calls as is known to be that.
func (c *choice) guardAnswer(chunk *stages.Chunk, natural bool) {
	g := &c.presplit.guard
	answer, earlierCalls := textOf(chunk.Spans, stages.Answer), len(g.calls)
	if reasoning := textOf(chunk.Spans, stages.Reasoning); len(reasoning) > 0 && c.hiding {
		n := min(len(reasoning), reasoningPrefixBytes-len(g.reasoningPrefix))
		g.reasoningPrefix = bytes.TrimLeftFunc(append(g.reasoningPrefix, reasoning[:n]...), unicode.IsSpace)
		if !g.cameAlone && len(g.text) == 0 {
			rest := c.dropRepeat(answer, reasoning, natural)
			answer, g.cameAlone = rest, len(rest) == len(answer) && len(bytes.TrimSpace(reasoning)) > 0
		}
	}
	g.text, g.size = append(g.text, answer...), g.size+len(answer)
	if i := slices.IndexFunc(chunk.Spans, isBackendCall); i >= 0 {
		g.calls, g.size = append(g.calls, cloneSpan(chunk.Spans[i])), g.size+len(chunk.Spans[i].Parsed)
	}
	end := chunk.Finish != stages.Open
	if c.lag > 0 && (g.suspect == unexamined || g.suspect == drafted) {
		c.keepFirstTokens()
	}
	if g.suspect == unexamined && !c.examineAnswer(end || len(g.calls) > 0) {
		return
	}
	if g.suspect != cleared {
		g.hideTokens = true
		if closed := c.dropUpToCloser(answer, earlierCalls, end); !closed && !end {
			return
		} else if !closed {
			c.withholdUnclosed(natural)
		}
	}
	if len(g.text) > 0 {
		c.spans = append(c.spans, stages.Span{Kind: stages.Answer, Text: g.text})
	}
	c.spans = append(c.spans, g.calls...)
	*g = answerGuard{suspect: cleared, hideTokens: g.hideTokens}
}

// dropUpToCloser takes what is held before a closer for reasoning, and reports whether there was one.
func (c *choice) dropUpToCloser(latest []byte, earlierCalls int, end bool) (closed bool) {
	g := &c.presplit.guard
	from := max(g.searched-format.LongestMarker, 0)
	at, after := indexAny(g.text[from:], g.closers)
	g.searched = len(g.text)
	switch {
	case at >= 0 && g.suspect == called && earlierCalls == 0: // nothing tells which came before the closer
		c.relabelUpToCloser(from+at, from+after, len(g.calls))
	case at >= 0:
		c.relabelUpToCloser(from+at, from+after, earlierCalls)
	case g.size == 0 && !end: // SGLang sends a step's tokens with its reasoning, and then its answer
		return false
	case g.suspect == drafted && c.presplit.sawCloser && c.lag > 0:
		return c.dropTrailingThought(latest, earlierCalls, end)
	case g.suspect == drafted && c.presplit.sawCloser: // the parser has taken the closer out
		at = len(g.text) - len(c.answerByIDs(latest))
		c.relabelUpToCloser(at, at, earlierCalls)
	default:
		return false
	}
	return true
}

// withholdUnclosed keeps back what is held at the end, unless a natural end clears it.
func (c *choice) withholdUnclosed(natural bool) {
	g := &c.presplit.guard
	if !c.hiding || natural && (g.suspect == called || g.suspect == repeated || g.suspect == drafted && looksLikeCalls(g.text, c.markers.Tools)) {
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
	tokens := c.queue.tokens[:c.queue.labelled]
	first := slices.IndexFunc(tokens, func(t stages.Token) bool { return t.Kind == stages.Answer })
	if first < 0 || len(text) == 0 {
		return nil
	}
	spelled, _ := detokenize(c.backend, tokens[first:])
	if words := strings.TrimSpace(spelled); words != "" && bytes.HasSuffix(bytes.TrimSpace(text), []byte(words)) {
		indent, _, _ := strings.Cut(spelled, words)
		return text[len(bytes.TrimSuffix(text[:bytes.LastIndex(text, []byte(words))], []byte(indent))):]
	}
	if !c.hiding {
		return text
	}
	c.trace.Withheld = true
	return nil
}

// dropRepeat returns answer without a copy of the reasoning that came beside it.
// At a natural end, a short answer may happen to be all that was thought.
func (c *choice) dropRepeat(answer, reasoning []byte, natural bool) []byte {
	rest, repeats := bytes.CutPrefix(bytes.TrimLeftFunc(answer, unicode.IsSpace), bytes.TrimSpace(reasoning))
	rest = bytes.TrimLeftFunc(rest, unicode.IsSpace)
	closes, mayClose := beginsWith(rest, c.markers.Close)
	if !repeats || len(answer) == 0 || !closes && (natural || !mayClose) {
		return answer
	}
	if len(bytes.TrimSpace(reasoning)) == 0 && !bytes.Equal(answer, reasoning) {
		return answer
	}
	c.spans = append(c.spans, stages.Span{Kind: stages.Marker, Text: answer[:len(answer)-len(rest)]})
	c.presplit.guard.hideTokens = true
	return rest
}

// examineAnswer decides what the start of the answer is suspected of, or reports that it must wait.
func (c *choice) examineAnswer(now bool) (decided bool) {
	g := &c.presplit.guard
	lead := afterBlanks(g.text, &g.blanks)
	if !c.hiding {
		calls, mayCall := beginsWith(lead, c.markers.Tools)
		if g.closers = c.markers.Close; calls {
			g.suspect = drafted
		} else if now || !mayCall {
			g.suspect = cleared
		}
		return g.suspect != unexamined
	}
	opens, mayOpen := beginsWith(lead, c.markers.Open)
	closes, mayClose := beginsWith(lead, c.markers.Close)
	other, mayBeOther := format.ByOpener(lead)
	var calls, mayCall, repeats, mayRepeat bool
	if len(g.reasoningPrefix) > 0 && g.cameAlone && !c.presplit.sawCloser {
		repeats, mayRepeat = beginsWith(lead, []string{string(g.reasoningPrefix)})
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
	case len(g.calls) > 0 && !c.presplit.sawCloser && (len(lead) == 0 || c.hasCloser(lead)), c.leavesEarly && !c.presplit.sawCloser:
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

func (c *choice) hasCloser(text []byte) bool {
	at, _ := indexAny(text, c.markers.Close)
	return at >= 0
}

// relabelUpToCloser takes the text up to a closer for more of the reasoning, and so many of the held calls.
func (c *choice) relabelUpToCloser(at, after, calls int) {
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
