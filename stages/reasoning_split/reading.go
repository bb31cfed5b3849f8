package reasoningsplit

import (
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A reading is one way to read a reply: a belief, and what follows from it.
type reading struct {
	*reply
	belief     stages.Belief
	grammar    *grammar
	markers    *format.Format // those that the backend's own parser would remove
	vocabulary vocabulary
}

func (r *reply) newReading(b stages.Belief) reading {
	markers := b.Format
	if !markers.Splits() {
		markers, _ = r.backend.Format() // to count what the backend splits
	}
	return reading{r, b, r.stage.grammar(b.Format), markers, learnVocabulary(r.stage.grammar(markers), r.backend)}
}

// by returns the reading for another belief.
func (r *reading) by(b stages.Belief) *reading {
	if b == r.belief {
		return r
	}
	other := *r
	if other.belief = b; b.Format != r.belief.Format {
		other = r.newReading(b)
	}
	return &other
}

// restart has the choice begin anew under a reading. It works in place, as a copy
// on the stack would double the memory of every stream.
func (c *choice) restart(r *reading) {
	*c = choice{}
	c.reading, c.machine.grammar, c.machine.tools = r, r.grammar, r.tools
	if r.belief.Start.Inside && r.grammar.format.Splits() {
		c.machine.state = startInside
	}
	if r.specials == shownToProxy && r.belief.Format.Special {
		c.machine.isSpecial = specialTokens(r.grammar, r.backend)
	}
}

// mayLackMarkers reports whether the backend may have removed the markers unseen.
func (r *reading) mayLackMarkers() bool { return r.belief.Format.Special && r.specials == removed }

// unproven says why a split that no marker or field has borne out may be wrong.
func (r *reading) unproven() stages.Doubt {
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

// shownBy returns b as the reply's own markers, those of f, have settled it.
func shownBy(b stages.Belief, f *format.Format, inside bool) stages.Belief {
	if f != b.Format {
		b.Format, b.FormatFrom = f, stages.FormatFromReply
	}
	if inside != b.Start.Inside {
		b.Start = stages.Start{Inside: inside, From: stages.StartFromReply}
	}
	b.FormatEvidence, b.Start.Evidence = max(b.FormatEvidence, stages.Confirmed), max(b.Start.Evidence, stages.Confirmed)
	return b
}

// assumed returns b with a start that nothing proves.
func assumed(b stages.Belief, inside bool) stages.Belief {
	if inside && !b.Format.Paired() {
		b.Format, b.FormatEvidence = format.Lookup("think"), stages.Guessed
	}
	if inside != b.Start.Inside {
		b.Start = stages.Start{Inside: inside, From: stages.StartFromGuess}
	}
	return b
}
