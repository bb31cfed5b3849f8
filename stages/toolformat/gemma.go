package toolformat

import "strings"

// A gemmaString is the state of reading a string that has no escapes. A quote
// ends it only if the arguments go on after it, and not within a quoted call.
type gemmaString struct {
	calls int // that are open within the string
	// fallback is the first quote that would have ended the string but for
	// those calls, or zero. It does if they never close.
	fallback int
}

func isGemmaKeyByte(b byte) bool { return b >= ' ' && strings.IndexByte(`:,{}[]<"`, b) < 0 }

func (l *literalReader) readGemmaString(c *callReader, dst *[]byte) outcome {
	g := &l.gemma
	o := l.findGemmaQuote(c)
	if o == incomplete && c.ending == naturalEnd && g.fallback > 0 && !c.onTrial {
		c.rewind(g.fallback)
		o = matched
	}
	end := c.pos
	if o != matched && g.fallback > 0 {
		end = g.fallback
	}
	*dst, l.from = appendEscaped(*dst, c.text[l.from:end]), end
	if o == matched {
		*dst = append(*dst, '"')
		c.pos += len(c.syntax.quote)
	}
	return o
}

// findGemmaQuote moves to the quote that ends the string.
func (l *literalReader) findGemmaQuote(c *callReader) outcome {
	s, g := c.syntax, &l.gemma
	for ; ; c.pos++ {
		if c.pos += s.inValue.Skip(c.rest()); c.exhausted() {
			return incomplete
		}
		ahead := c.cursor
		quote := ahead.expect(s.quote)
		if quote == matched {
			quote = l.seesArgumentsGoOn(ahead, s)
		}
		ahead = c.cursor
		head, tail := s.matchHead(&ahead, s.head, new(captures)), c.peek(s.tail)
		switch {
		case c.waits(quote), c.waits(head), c.waits(tail):
			return incomplete
		case quote == matched && (g.calls == 0 || !c.mayReread()):
			return matched
		case quote == matched && g.fallback == 0:
			g.fallback = c.pos
		case head == matched:
			g.calls++
		case tail == matched && g.calls > 0:
			g.calls--
		}
	}
}

// seesArgumentsGoOn looks for what can follow a string at this depth.
func (l *literalReader) seesArgumentsGoOn(c cursor, s *syntax) outcome {
	if l.isKey {
		return c.sees(':')
	}
	for depth := len(l.stack) - 1; depth >= max(0, len(l.stack)-maxPadding); depth-- {
		open := l.stack[depth]
		c.skipPadding()
		if c.expect(",") == matched {
			return seesGemmaItem(c, open)
		}
		if o := c.expect(string(open.closer)); o != matched {
			return o
		}
	}
	if len(l.stack) > maxPadding || c.ending != notEnded && c.onlyPaddingLeft() {
		return matched
	}
	return c.peek(s.tail)
}

// seesGemmaItem looks for what can follow a comma.
func seesGemmaItem(c cursor, open container) outcome {
	if !open.isObject {
		return matched
	}
	c.skipPadding()
	start := c.pos
	for !c.exhausted() && c.pos-start < maxField && isGemmaKeyByte(c.text[c.pos]) {
		c.pos++
	}
	if c.pos == start && !c.exhausted() && strings.IndexByte(`<"}`, c.text[c.pos]) >= 0 {
		return matched
	}
	return c.sees(':')
}
