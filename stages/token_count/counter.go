package tokencount

import (
	"cmp"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// A counter counts one reply.
type counter struct {
	source   string
	tokenize func(string) ([]int32, bool) // nil if that source is not to be had
	trace    *stages.Trace

	streamed, stops bool
	idsSuffice      bool // ids place every boundary that the text could
	backendExact    bool
	withholds       bool
	unsplit         bool // no stage looks for reasoning in the text
	stopKind        stopKind

	choices []tally
	// Set by countReply: its choices added up, and their end tokens.
	all tally
	eos int
}

// A count is one source's answer.
type count struct {
	reasoning int
	source    string
	doubt     stages.Doubt
}

func (c *counter) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		c.countReply(chunk.Usage)
		return
	}
	t := perchoice.At(&c.choices, chunk.Choice)
	if t.add(chunk); c.unsplit && t.reasoningText.bytes == 0 {
		t.doubt = stages.NotSplit
	}
	if c.keepsText(t) {
		t.keepText(chunk, c.source == auto)
	}
	chunk.Kept += t.kept
	// A backend that withholds reasoning knows better than the text.
	if u := chunk.Usage; u != nil && (!c.withholds || t.reasoningText.bytes > 0 || u.Reasoning <= 0) {
		u.Reasoning, u.Doubt, u.Counted = min(t.reasoning, u.Completion), cmp.Or(u.Doubt, t.labelDoubt()), true
		// Among several tokens, the end token or what a parser sends next may have passed for reasoning.
		if !t.hasIDs && t.lastReasoningStep > 1 {
			u.Doubt = cmp.Or(u.Doubt, stages.BoundaryUnplaced)
		}
	}
}

func (c *counter) keepsText(t *tally) bool {
	return c.tokenize != nil && (!t.hasIDs || !c.idsSuffice) && t.kept <= maxKept
}

// countReply puts the reply's count into u: that of the first source that is exact. If
// none is, the backend's own stands, and failing that the first that gives one at all.
func (c *counter) countReply(u *stages.Usage) {
	c.all, c.eos = c.sum()
	sources := []func(*stages.Usage) (count, bool){c.byLabels, c.byBackend, c.byText, c.byTokenizer}
	if u.Apart && c.allows(fromBackend) {
		sources = sources[1:2] // the others know only the completion's tokens
	} else if c.withholds && c.all.reasoningText.bytes == 0 && u.Reasoning > 0 {
		sources[0], sources[1] = sources[1], sources[0]
	}
	var best count
	for _, source := range sources {
		found, ok := source(u)
		if ok && (best.source == "" || found.doubt == "" || found.source == fromBackend && found.reasoning > 0) {
			best = found
		}
		if ok && found.doubt == "" {
			break
		}
	}
	if u.Completion == stages.Unknown {
		u.Completion, u.Doubt = max(c.estimateTotal(), best.reasoning), stages.NoUsage
	}
	if best.source == "" {
		best = c.byEstimate(u.Completion)
	}
	if u.Apart = u.Apart && best.source == fromBackend; best.reasoning > u.Completion && !u.Apart {
		best.reasoning, best.doubt = u.Completion, cmp.Or(best.doubt, stages.TokensMissing)
	}
	u.Reasoning, u.Doubt, u.Counted = best.reasoning, cmp.Or(u.Doubt, best.doubt), true
	c.trace.Source = best.source
}

func (c *counter) allows(source string) bool { return c.source == auto || c.source == source }

// sum adds the choices up. Its text is left out.
func (c *counter) sum() (all tally, eos int) {
	all.runningUsage = true
	for i := range c.choices {
		t := &c.choices[i]
		all.tokens += t.tokens
		all.reasoning += t.reasoning
		all.markers += t.markers
		all.reasoningText.add(t.reasoningText)
		all.otherText.add(t.otherText)
		all.runningUsage = all.runningUsage && t.runningUsage
		all.hasIDs = all.hasIDs || t.hasIDs
		all.inBlock = all.inBlock || t.inBlock
		all.calls = all.calls || t.calls
		all.nonASCII = all.nonASCII || t.nonASCII
		all.hasWords = all.hasWords || t.hasWords
		if !all.doubt.SpoilsText() {
			all.doubt = cmp.Or(t.labelDoubt(), all.doubt)
		}
		all.stoppedInBlock += t.stoppedInBlock
		eos += t.eos()
	}
	return all, eos
}
