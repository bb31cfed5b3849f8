package reasoningsplit

import (
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A splitConfig is a belief about a reply's format and start, with the grammar and
// the token ids that follow from it.
type splitConfig struct {
	*reply
	belief     stages.Belief
	grammar    *grammar
	markers    *format.Format // those that the backend's own parser would remove
	vocabulary vocabulary
}

func (r *reply) newSplitConfig(b stages.Belief) splitConfig {
	markers := b.Format
	if !markers.Splits() {
		markers, _ = r.backend.Format() // to count what the backend splits
	}
	return splitConfig{r, b, r.stage.grammar(b.Format), markers, lookUpVocabulary(r.stage.grammar(markers), r.backend)}
}

// withBelief returns the config for another belief.
func (r *splitConfig) withBelief(b stages.Belief) *splitConfig {
	if b == r.belief {
		return r
	}
	other := *r
	if other.belief = b; b.Format != r.belief.Format {
		other = r.newSplitConfig(b)
	}
	return &other
}

// restart has the choice begin anew under a config. It works in place, as a copy
// on the stack would double the memory of every stream.
func (c *choice) restart(r *splitConfig) {
	*c = choice{queue: tokenQueue{tokens: c.queue.handOver()}}
	c.splitConfig, c.machine.grammar, c.machine.tools = r, r.grammar, r.tools
	if r.belief.Start.Inside && r.grammar.format.Splits() {
		c.machine.state = startInside
	}
	if r.specials == shownToProxy && r.belief.Format.Special {
		c.machine.isSpecial = specialTokens(r.grammar, r.backend)
	}
}

// mayLackMarkers reports whether the backend may have removed the markers unseen.
func (r *splitConfig) mayLackMarkers() bool { return r.belief.Format.Special && r.specials == removed }

// evidenceDoubt says why a split that no marker or field has borne out may be wrong.
func (r *splitConfig) evidenceDoubt() stages.Doubt {
	switch {
	case !r.belief.Start.Evidence.Proves():
		return stages.StartGuessed
	case !r.belief.FormatEvidence.Proves():
		return stages.FormatUnconfirmed
	case r.mayLackMarkers():
		return stages.MarkersStripped
	}
	return ""
}

// confirmedByMarkers returns b as the reply's own markers, those of f, have proved it.
func confirmedByMarkers(b stages.Belief, f *format.Format, inside bool) stages.Belief {
	if f != b.Format {
		b.Format, b.FormatFrom = f, stages.FormatFromReply
	}
	if inside != b.Start.Inside {
		b.Start = stages.Start{Inside: inside, From: stages.StartFromReply}
	}
	b.FormatEvidence, b.Start.Evidence = max(b.FormatEvidence, stages.Confirmed), max(b.Start.Evidence, stages.Confirmed)
	return b
}

// withAssumedStart returns b with a start that nothing proves.
func withAssumedStart(b stages.Belief, inside bool) stages.Belief {
	if inside && !b.Format.Paired() {
		b.Format, b.FormatEvidence = format.Lookup("think"), stages.Guessed
	}
	if inside != b.Start.Inside {
		b.Start = stages.Start{Inside: inside, From: stages.StartFromGuess}
	}
	return b
}
