package reasoningsplit

import (
	"slices"

	"thinkwire/stages"
)

// A draft holds what follows a tool opener in an open block. If the block goes on
// and closes, that was reasoning; if the choice ends first, it was a call.
type draft struct {
	pieces []piece
	tokens []stages.Token
	size   int

	state draftState
}

type draftState uint8

const (
	undecidedDraft draftState = iota
	reasonedDraft             // the block has closed, and some of its tokens may be still to come
	releasedDraft
	withheldDraft
)

// holdDraft keeps p if it belongs to a draft, and reports whether it did.
func (c *choice) holdDraft(p *piece) bool {
	inBlock := p.Kind == stages.Draft || isBackendCall(p.Span) && p.before != stages.Answer
	if !inBlock {
		return false
	}
	if c.draft == nil || c.draft.state != undecidedDraft {
		c.draft = new(draft)
	}
	if isBackendCall(p.Span) && (!c.hiding || p.Parsed == nil) {
		return false
	}
	kept := *p
	kept.Span = ownSpan(p.Span)
	c.draft.pieces, c.draft.size = append(c.draft.pieces, kept), c.draft.size+len(p.Text)+len(p.Parsed)
	return true
}

// closeDraft passes the held text on as the reasoning that it has proved to be.
func (c *choice) closeDraft() {
	d := c.draft
	for _, p := range d.pieces {
		if isBackendCall(p.Span) {
			p.Hidden = true
		} else {
			p.Kind = stages.Reasoning
		}
		c.appendPiece(&p)
	}
	d.pieces, d.size, d.state = nil, 0, reasonedDraft
}

// endDraft passes on a draft in which the choice has ended. Hiding lets out only
// whole calls, as the model may have been thinking about one.
func (c *choice) endDraft(natural bool) {
	d := c.draft
	var text []byte
	for _, p := range d.pieces {
		if !p.Hidden {
			text = append(text, p.Text...)
		}
	}
	d.state = releasedDraft
	if c.hiding && (!natural || !looksLikeCalls(text, c.grammar.format.Tools)) {
		d.state, c.trace.Withheld = withheldDraft, true
	}
	for _, p := range d.pieces {
		p.Hidden = p.Hidden || d.state == withheldDraft && (!natural || !isBackendCall(p.Span))
		c.appendPiece(&p)
	}
	d.pieces, d.size = nil, 0
}

// pass returns the tokens that can go out, of those held and those just labelled.
func (d *draft) pass(tokens []stages.Token) []stages.Token {
	isDrafted := func(t stages.Token) bool { return t.Kind == stages.Draft || t.Kind == stages.Call }
	if d.state == undecidedDraft {
		first := slices.IndexFunc(tokens, isDrafted)
		if len(d.tokens) > 0 {
			first = 0
		} else if first < 0 {
			return tokens
		}
		for _, t := range tokens[first:] {
			d.tokens, d.size = append(d.tokens, own(t)), d.size+len(t.Logprob)
		}
		return tokens[:first]
	}
	if len(d.tokens) > 0 {
		tokens, d.tokens = append(d.tokens, tokens...), nil
	}
	begun := false
	for i := range tokens {
		switch t := &tokens[i]; {
		case d.state == withheldDraft:
			t.Hidden = true
		case d.state != reasonedDraft:
		case isDrafted(*t):
			t.Kind, begun = stages.Reasoning, true
		case t.Kind == stages.Answer, t.Kind == stages.Marker && begun:
			d.state = releasedDraft
		}
	}
	return tokens
}
