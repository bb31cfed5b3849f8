package toolformat

import (
	"bytes"
	"errors"

	"thinkwire/stages/internal/scan"
)

// ErrTooDeep is returned for arguments that nest deeper than [Options.Nesting].
var ErrTooDeep = errors.New("a tool call's arguments nest too deeply")

// A Parser takes one choice's text apart. Its result does not depend on how the
// text is cut.
//
// Markup that begins within code of the answer is read on trial: nothing is
// given out, and the backticks within calls do not count. If the code then
// closes, all of it was text. If it never does, it is read again as calls.
type Parser struct {
	reader *Reader
	cursor // in the text that is kept; within a call, at the call's start
	state  parserState
	call   callReader
	code   codeTracker
	trial  trial
	out    output

	sent    int // the text before it has been given out
	textEnd int // the answer before it does not end in whitespace

	// What was read twice is not tried a third time, so that time stays linear.
	plainUntil    int // no markup begins before it
	quotedUntil   int // no call within code is tried before it
	unquotedUntil int // no code begins before it

	sawMarkup, sawAnswer bool // among what has been given out
	textSinceMarkup      bool
}

type parserState uint8

const (
	inText parserState = iota
	inCall
	afterCall // where another call or the section's closer may follow
	failed
)

// A trial remembers where markup within code began.
type trial struct {
	active       bool
	pos, textEnd int
}

// Feed reads more of the text. The pieces are valid until the next call.
func (p *Parser) Feed(text []byte) ([]Piece, error) {
	if p.sent > 0 {
		p.discardSent()
	}
	p.text = append(p.text, text...)
	if p.state == inCall && !p.reader.options.StreamArguments && p.call.absorb(text, len(p.rest())) {
		return nil, nil
	}
	return p.read()
}

// End gives out all that is held. natural says that the model itself ended the
// reply, and no limit or failure. The parser is of no further use.
func (p *Parser) End(natural bool) ([]Piece, error) {
	p.ending = cutEnd
	if natural {
		p.ending = naturalEnd
	}
	return p.read()
}

// Held returns the number of bytes that were fed and have not come out.
func (p *Parser) Held() int { return len(p.text) - p.sent }

func (p *Parser) discardSent() {
	n := p.sent
	p.text, p.sent = p.text[:copy(p.text, p.text[n:])], 0
	p.pos -= n
	p.textEnd -= n
	p.trial.pos -= n
	p.trial.textEnd -= n
	p.plainUntil -= n
	p.quotedUntil -= n
	p.unquotedUntil -= n
}

func (p *Parser) read() ([]Piece, error) {
	p.out.reset()
	for more := true; more; {
		switch p.state {
		case inText:
			more = p.readText()
		case inCall:
			more = p.readCall()
		case afterCall:
			more = p.readAfterCall()
		case failed:
			return p.out.pieces, ErrTooDeep
		}
	}
	return p.out.pieces, nil
}

// readText, readCall and readAfterCall report whether there is more to do
// without more text.
func (p *Parser) readText() bool {
	markers := &p.reader.grammar.markers
	for ; !p.exhausted(); p.pos++ {
		c := p.text[p.pos]
		if p.code.mayEnd(c) && p.applyCodeEnd(p.code.settle(c)) {
			return true
		}
		if markers.Begins(c) && p.pos >= p.plainUntil {
			if o := p.readOpener(); o != mismatched {
				p.sendAnswer()
				return o == matched
			}
		}
		p.code.advance(c, p.pos >= p.unquotedUntil)
		if !scan.IsSpace(c) {
			p.textEnd, p.textSinceMarkup = p.pos+1, true
		}
	}
	if p.ending == notEnded {
		p.sendAnswer()
		return false
	}
	if p.applyCodeEnd(p.code.finish(p.ending == naturalEnd)) {
		return true
	}
	if p.sawMarkup && !p.textSinceMarkup {
		p.send(Markup, p.pos)
	}
	p.sendContent(p.pos)
	return false
}

// applyCodeEnd ends a trial, and reports whether its text has to be read again.
func (p *Parser) applyCodeEnd(end codeEnd) bool {
	if end == codeGoesOn || !p.trial.active {
		return false
	}
	p.trial.active = false
	if end == codeClosed {
		return false
	}
	p.unquotedUntil, p.pos, p.textEnd = p.pos, p.trial.pos, p.trial.textEnd
	return true
}

// readOpener reads the markup that begins here, if any does.
func (p *Parser) readOpener() outcome {
	g, at := p.reader.grammar, p.place()
	switch index, partial := g.markers.Match(p.rest(), p.ending != notEnded, g.misplaced[at]); {
	case partial:
		return incomplete
	case index == scan.None:
		return mismatched
	}

	var head captures
	ahead, quoted := p.cursor, p.code.isOpen()
	s, o := g.matchStart(&ahead, at, &head)
	switch {
	case p.waits(o):
		return incomplete
	case o != matched && quoted:
		return mismatched
	case o != matched:
		return p.rejectOpener(o)
	}

	if quoted && !p.trial.active {
		p.trial = trial{active: true, pos: p.pos, textEnd: p.textEnd}
	}
	switch {
	case quoted && p.pos < p.quotedUntil:
		return mismatched
	case s == nil:
		p.sendAnswer()
		p.passMarkup(ahead.pos)
	default:
		p.beginCall(s, ahead.pos, &head)
	}
	return matched
}

func (p *Parser) place() place {
	switch {
	case p.code.isOpen():
		return afterIndent
	case !p.textSinceMarkup:
		return beforeAnswer
	case !p.code.midLine:
		return atLineStart
	case !p.code.lineText:
		return afterIndent
	}
	return anywhere
}

// rejectOpener deals with an opener that no call follows, because of o.
func (p *Parser) rejectOpener(o outcome) outcome {
	for _, opener := range p.reader.grammar.sure {
		ahead := p.cursor
		switch opened := ahead.skip(opener); {
		case p.waits(opened):
			return incomplete
		case opened == matched:
			p.reject(o, ahead.pos)
			return matched
		}
	}
	return mismatched
}

func (p *Parser) beginCall(s *syntax, bodyPos int, head *captures) {
	p.sendAnswer()
	p.call.begin(s, bodyPos-p.pos, head, p.trial.active)
	p.state = inCall
}

func (p *Parser) readCall() bool {
	c := &p.call
	o := c.read(p.rest(), p.ending)
	if (o == matched || p.reader.options.StreamArguments) && !p.trial.active {
		c.sendArguments(&p.out, o == matched)
	}
	if p.waits(o) {
		return false
	}

	end := p.pos + c.pos
	if o == incomplete {
		end = len(p.text)
	}
	p.state = inText
	switch {
	case o == matched:
		p.passMarkup(end)
		p.state = afterCall
	case p.trial.active:
		p.quotedUntil = max(end, p.pos+1)
	case !c.isMeant():
		p.plainUntil = max(end, p.pos+1)
	case o == tooDeep:
		p.state = failed
	default:
		p.reject(o, end)
	}
	return true
}

func (p *Parser) readAfterCall() bool {
	s := p.call.syntax
	ahead := p.cursor
	closed := mismatched
	if !s.close.isEmpty() {
		closed = ahead.skip(s.close)
	}
	var head captures
	next := mismatched
	if closed != matched {
		next = s.matchHead(&ahead, s.next, &head)
	}
	if p.waits(closed) || p.waits(next) {
		return false
	}

	p.state = inText
	switch {
	case closed == matched:
		p.passMarkup(ahead.pos)
	case next == matched:
		p.beginCall(s, ahead.pos, &head)
	case closed == incomplete, p.ending == cutEnd && p.onlyPaddingLeft():
		p.passMarkup(len(p.text))
	case next == incomplete && p.ending == cutEnd && !p.trial.active && (!s.unsure || !s.close.isEmpty()):
		p.reject(next, len(p.text))
	}
	return true
}

// passMarkup moves past markup, which takes the whitespace before it along.
func (p *Parser) passMarkup(end int) {
	p.pos, p.textEnd = end, end
	p.code.passMarkup()
	if !p.trial.active {
		p.send(Markup, end)
		p.sawMarkup, p.textSinceMarkup = true, false
	}
}

// reject gives out what failed to be a call, because of o. Text up to end is not
// searched again: a call that is quoted in a broken one must not run.
func (p *Parser) reject(o outcome, end int) {
	p.sendAnswer()
	if o == incomplete && p.ending == cutEnd {
		p.send(CutCall, len(p.text))
	} else {
		p.send(NoCall, end)
		p.sawAnswer = true
	}
	p.pos, p.textEnd, p.textSinceMarkup = p.sent, p.sent, true
	p.code.advance(p.text[p.pos-1], false)
}

// sendAnswer gives out the text that is known to be answer.
func (p *Parser) sendAnswer() {
	if p.trial.active {
		p.sendContent(p.trial.textEnd)
	} else {
		p.sendContent(p.textEnd)
	}
}

func (p *Parser) sendContent(end int) {
	if end <= p.sent {
		return
	}
	// Whitespace after calls is padding if the answer only begins here. Within an
	// answer it stays, to keep the words apart.
	if p.sawMarkup && !p.sawAnswer {
		p.send(Markup, end-len(bytes.TrimLeft(p.text[p.sent:end], whitespace)))
	}
	p.send(Content, end)
	p.sawAnswer = true
}

func (p *Parser) send(kind PieceKind, end int) {
	if end > p.sent {
		p.out.add(kind, p.text[p.sent:end], "")
		p.sent = end
	}
}
