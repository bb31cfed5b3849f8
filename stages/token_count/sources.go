package tokencount

import (
	"cmp"
	"math"

	"thinkwire/stages"
)

// bytesPerToken is a rule of thumb for text that nothing else measures.
const bytesPerToken = 4

// byLabels counts the tokens that the stream showed, by id or by running total.
func (c *counter) byLabels(u *stages.Usage) (count, bool) {
	all, eos := &c.all, c.eos
	found := count{all.reasoning, fromUsage, all.doubt}
	if all.hasIDs && c.source != fromUsage {
		found.source = fromIDs
	}
	// Running totals miss only a choice's last tokens, such as its end token.
	unseen := u.Completion - all.tokens
	missesLast := unseen > 0 && all.runningUsage
	onlyEndTokens := unseen == eos && eos == len(c.choices)
	harmless := unseen == 0 || missesLast && (!all.inBlock || onlyEndTokens)
	if missesLast && all.inBlock && eos == 0 {
		found.reasoning += unseen // most likely a stop string, or half a character
	}
	if all.stoppedInBlock > 0 && !all.hasIDs && (unseen > 0 || c.stopKind != stopsInText) {
		if c.stopKind == stopsAtCloser {
			found.reasoning = max(found.reasoning-all.stoppedInBlock, 0)
		}
		// Each of those choices has the token that completed its stop string.
		harmless = all.runningUsage && unseen == all.stoppedInBlock && all.stoppedInBlock == len(c.choices) && c.stopKind != stopsNearMarker
	}
	if u.Completion == stages.Unknown || !harmless || all.reasoning == 0 && all.reasoningText.bytes > 0 {
		found.doubt = cmp.Or(found.doubt, stages.TokensMissing)
	}
	return found, all.tokens > 0 && c.allows(found.source)
}

// byBackend takes the backend's own count. Without a parser it says 0 whatever was generated.
func (c *counter) byBackend(u *stages.Usage) (count, bool) {
	all := &c.all
	found, shown := count{reasoning: u.Reasoning, source: fromBackend}, all.reasoningText.bytes > 0
	if !c.allows(fromBackend) || u.Reasoning == stages.Unknown || u.Reasoning == 0 && (shown || c.source == auto) {
		return found, false
	}
	// In a stream vLLM counts with the text, and misses tokens that gave none.
	// And it goes by ids, so it does no better than the proxy could with them.
	mayMiss := c.streamed && (c.stops || all.nonASCII) || all.hasIDs && all.doubt != ""
	switch {
	case shown && (!c.backendExact || mayMiss || c.trace.SplitBy == "proxy"), !shown && u.Reasoning > 0 && !c.withholds:
		found.doubt = stages.BackendInexact
	case u.Reasoning == 0 && all.doubt.SpoilsText():
		found.doubt = all.doubt
	}
	return found, true
}

// byText needs no tokens: a reply has no reasoning, or has nothing else.
func (c *counter) byText(u *stages.Usage) (count, bool) {
	all, eos := &c.all, c.eos
	found := count{source: "text"}
	if all.doubt.SpoilsText() {
		found.doubt = all.doubt
	}
	if all.reasoningText.bytes+all.reasoning == 0 {
		if all.otherText.spans == 0 && u.Completion > all.markers+eos && (c.trace.Start.Inside || u.Completion > eos+1) {
			found.doubt = cmp.Or(found.doubt, stages.TokensMissing) // tokens that gave no text
		}
		return found, true
	}
	// A parser that drops the closer can leave the answer's padding to be taken for reasoning.
	found.reasoning = u.Completion
	truncated := all.otherText.spans+all.markers+eos == 0 && all.hasWords && c.trace.SplitBy == "proxy" &&
		(all.stoppedInBlock == 0 || c.stopKind == stopsInText)
	return found, truncated && u.Completion != stages.Unknown && c.source == auto
}

// byTokenizer tokenizes the doubtful parts of the text again. It is exact if
// they come to as many tokens as were generated there.
func (c *counter) byTokenizer(u *stages.Usage) (count, bool) {
	found := count{source: fromTokenizer}
	total, lastRecounted := 0, false
	for i := range c.choices {
		t := &c.choices[i]
		if !c.keepsText(t) {
			return found, false
		}
		if t.doubt.SpoilsText() {
			found.doubt = t.doubt
		}
		found.reasoning, total = found.reasoning+t.reasoning, total+t.tokens
		for j := range t.doubtful {
			w := &t.doubtful[j]
			tokens, reasoning, ok := w.recount(c.tokenize)
			if !ok {
				return found, false
			}
			found.reasoning += reasoning - w.reasoning
			if tokens != w.tokens {
				found.doubt = cmp.Or(found.doubt, stages.TextDiffers)
			}
		}
		// Past the last doubt, what follows the reasoning need not add up.
		pastDoubt := len(t.doubtful) > 0 && !t.current.doubtful && !t.inBlock
		if len(c.choices) == 1 && t.runningUsage && pastDoubt {
			break
		}
		tokens, reasoning, ok := t.current.recount(c.tokenize)
		if !ok {
			return found, false
		}
		found.reasoning += reasoning - t.current.reasoning
		total, lastRecounted = total+tokens+t.eos()-t.current.tokens, true
	}
	if u.Completion == stages.Unknown {
		u.Completion, u.Doubt = total, stages.NoUsage
	}
	// A stop string that cut one token off would pass for the end token.
	mayBeCut := c.stops && c.eos > 0 && c.all.otherText.spans == 0
	if lastRecounted && (total != u.Completion || mayBeCut) {
		found.doubt = cmp.Or(found.doubt, stages.TextDiffers)
	}
	return found, len(c.choices) > 0
}

// byEstimate gives the reasoning its share of the tokens: by chunks where most of
// them are one token, else by bytes.
func (c *counter) byEstimate(completion int) count {
	all, eos := &c.all, c.eos
	found := count{source: fromEstimate, doubt: cmp.Or(all.doubt, stages.NoTokens)}
	if c.source == fromEstimate {
		found.doubt = stages.Configured
	}
	spans := all.reasoningText.spans + all.otherText.spans
	body := float64(max(completion-all.markers-eos, min(spans, completion)))
	var share float64
	switch {
	case all.reasoningText.bytes == 0:
		return found
	case c.streamed && all.calls:
		share = float64(max(all.reasoningText.spans, all.reasoningText.bytes/bytesPerToken/2))
	case c.streamed && float64(spans) > body*2/3:
		share = body * float64(all.reasoningText.spans) / float64(spans)
	case all.calls:
		share = float64(all.reasoningText.bytes) / bytesPerToken
	default:
		share = body * float64(all.reasoningText.bytes) / float64(all.reasoningText.bytes+all.otherText.bytes)
	}
	found.reasoning = max(int(math.Round(share)), 1)
	return found
}

// estimateTotal stands in for a total that the backend never gave.
func (c *counter) estimateTotal() int {
	all, eos := &c.all, c.eos
	body := all.reasoningText.spans + all.otherText.spans
	if !c.streamed {
		body = max(body, (all.reasoningText.bytes+all.otherText.bytes)/bytesPerToken)
	}
	return max(body+all.markers+eos, all.tokens)
}
