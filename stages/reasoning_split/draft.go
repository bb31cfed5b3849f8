package reasoningsplit

import (
	"bytes"
	"slices"
	"strings"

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
	if isBackendCall(p.Span) && p.Parsed == nil {
		return false
	}
	kept := *p
	kept.Span = cloneSpan(p.Span)
	c.draft.pieces, c.draft.size = append(c.draft.pieces, kept), c.draft.size+len(p.Text)+len(p.Parsed)
	return true
}

// closeDraft passes the held text on as the reasoning that it has proved to be.
func (c *choice) closeDraft() {
	d := c.draft
	for _, p := range d.pieces {
		if isBackendCall(p.Span) {
			c.spans = append(c.spans, stages.Span{Kind: stages.Call, Hidden: true, Parsed: p.Parsed})
			continue
		}
		p.Kind = stages.Reasoning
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

// passDraft leaves a chunk the tokens that can go out, of those held and those just labelled.
func (c *choice) passDraft(chunk *stages.Chunk) {
	d, tokens := c.draft, chunk.Tokens
	first := slices.IndexFunc(tokens, isDrafted)
	if len(d.tokens) > 0 {
		first = 0
	}
	if d.state == undecidedDraft {
		if first >= 0 {
			chunk.Tokens = tokens[:first]
			for _, t := range tokens[first:] {
				d.tokens, d.size = append(d.tokens, cloneToken(t)), d.size+len(t.Logprob)
			}
		}
		chunk.Held, chunk.Kept = chunk.Held+d.size, chunk.Kept+(len(d.tokens)+len(d.pieces))*entrySize
		return
	}
	end := len(d.tokens) + max(first, 0)
	if len(d.tokens) > 0 {
		tokens, d.tokens = append(d.tokens, tokens...), nil
	}
	for end < len(tokens) && isDrafted(tokens[end]) {
		end++
	}
	for i := max(first, 0); i < end; i++ {
		switch t := &tokens[i]; d.state {
		case withheldDraft:
			t.Hidden = true
		case reasonedDraft:
			t.Kind = stages.Reasoning
		}
	}
	if chunk.Tokens = tokens; end < len(tokens) && (first >= 0 || tokens[end].Kind != stages.Reasoning) {
		c.draft = nil
	}
}

func isDrafted(t stages.Token) bool { return t.Kind == stages.Draft || t.Kind == stages.Call }

// A callCount goes by ids to count the calls that were written out in a block which
// then closed. A backend's tool parser takes them for real ones, and may take their text away.
type callCount struct {
	open, drafted int
	left          int // whose markup is still in the reasoning, so that no parser has made them calls
	over          bool
	last          []int32 // the ids of the tag that ends a call
}

func (c *choice) countDraftedCalls(tokens []stages.Token) {
	count, f := &c.calls, c.markers
	if len(f.Tools) == 0 || count.over {
		return
	}
	// A mention of the opener is no call, so the tag that ends one counts where there is such a token.
	for i := range tokens {
		switch marker := c.vocabulary.markerOf(&tokens[i]); {
		case slices.Contains(f.Close, marker):
			count.drafted, count.over = count.open, true
			return
		case marker == f.Tools[0]:
			if count.last, _ = c.backend.Vocabulary(endTag(marker)); len(count.last) != 1 {
				count.open++
			}
		case len(count.last) == 1 && tokens[i].ID == count.last[0]:
			count.open++
		}
	}
}

// closesAfter reports whether the closer is among tokens.
func (c *choice) closesAfter(tokens []stages.Token) bool {
	return slices.ContainsFunc(tokens, func(t stages.Token) bool { return slices.Contains(c.markers.Close, c.vocabulary.markerOf(&t)) })
}

// looksLikeCalls reports whether text is the markup of tool calls and nothing else.
func looksLikeCalls(text []byte, openers []string) bool {
	for rest := bytes.TrimSpace(text); len(rest) > 0; {
		at, end := indexAny(rest, openers)
		if at != 0 {
			return false
		}
		call := rest[end:]
		if next, _ := indexAny(call, openers[:1]); next >= 0 {
			call, rest = call[:next], call[next:]
		} else {
			rest = nil
		}
		body := bytes.TrimSpace(call)
		if _, after, ended := bytes.Cut(body, []byte(endTag(openers[0]))); ended && len(after) > 0 {
			return false
		}
		if len(body) == 0 || strings.IndexByte(">]}", body[len(body)-1]) < 0 {
			return false
		}
		if prose := strings.IndexByte(" `'.,", call[0]) >= 0; prose && strings.IndexByte("<[{", body[0]) < 0 {
			return false
		}
	}
	return true
}

// endTag returns the tag that ends what opener begins, if the format is made of such tags.
func endTag(opener string) string { return "</" + opener[1:] }
