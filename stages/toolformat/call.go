package toolformat

import "bytes"

// A callReader reads one call after another, each from its body to its tail.
// It can stop at any byte and go on from there.
type callReader struct {
	reader *Reader
	syntax *syntax
	cursor // in the text from the call's start

	name      string
	declared  bool
	schema    *schema
	arguments []byte // as JSON; it only ever grows, so that it can be streamed
	sent      int    // bytes of it

	onTrial, inTail, selfClosing bool

	// reread counts, over the whole reply, the bytes that were read in search of
	// a better end for a value than the one that was then taken.
	reread int

	literal  literalReader
	envelope envelopeReader
	keyed    keyedReader
}

// maxReread keeps time linear. Past it, a value ends at the first place that it can.
const maxReread = 1 << 20

func (c *callReader) begin(s *syntax, bodyPos int, head *captures, onTrial bool) {
	c.syntax, c.pos, c.arguments, c.sent = s, bodyPos, c.arguments[:0], 0
	c.onTrial, c.inTail, c.selfClosing = onTrial, false, head.selfClosing
	c.setName(head.name)
	c.literal.begin(s.body, c.reader.options.Nesting)
	c.envelope = envelopeReader{scratch: c.envelope.scratch[:0]}
	c.keyed = keyedReader{given: c.keyed.given[:0]}
}

func (c *callReader) setName(name []byte) {
	if c.name != string(name) {
		c.name = string(name)
	}
	c.schema, c.declared = c.reader.tools[c.name]
}

// isMeant reports whether the text so far can only be an attempt at a call.
func (c *callReader) isMeant() bool {
	return !c.syntax.unsure || c.declared && (c.syntax.body != envelopeBody || c.envelope.hasArguments)
}

// isRefused reports whether the name rules out a call.
func (c *callReader) isRefused() bool { return c.syntax.unsure && c.name != "" && !c.declared }

// read goes on reading text, which begins where the call does.
func (c *callReader) read(text []byte, e ending) outcome {
	c.text, c.ending = text, e
	if !c.inTail {
		if o := c.readBody(); o != matched {
			return o
		}
		c.inTail = true
	}
	return c.readTail()
}

// absorb is read's fast path, for new text that only lengthens a string. size is
// that of the call with it. It reports false, and does nothing, for other text.
func (c *callReader) absorb(text []byte, size int) bool {
	if c.pos+len(text) != size {
		return false
	}
	switch l := &c.literal; {
	case c.keyed.inValue, l.state == inGemmaString: // these are written once their end is known
		if c.syntax.inValue.Skip(text) < len(text) {
			return false
		}
	case l.state == inJSONString && (c.syntax.body != envelopeBody || c.envelope.isInArguments()),
		l.state == inPythonString && bytes.IndexByte(text, '\'') < 0:
		if unescapedLen(text) < len(text) {
			return false
		}
		c.arguments = append(c.arguments, text...)
	default:
		return false
	}
	c.pos = size
	return true
}

func (c *callReader) readBody() outcome {
	switch {
	case c.isRefused():
		return mismatched
	case c.selfClosing:
		c.arguments = append(c.arguments, "{}"...)
		return matched
	case c.syntax.body == envelopeBody:
		return c.readEnvelope()
	case c.syntax.body == keyedBody:
		return c.readKeyed()
	}
	return c.literal.read(c, &c.arguments)
}

func (c *callReader) readTail() outcome {
	s := c.syntax
	switch {
	case c.selfClosing, c.ending == naturalEnd && c.onlyPaddingLeft():
		return matched
	case s.tail.isEmpty() && s.unsure && !s.close.isEmpty():
		// With no marker to go by, the list has to go on as one.
		if o := c.peek(s.separator); o != mismatched {
			return o
		}
		return c.sees(']')
	}
	o := c.skip(s.tail)
	switch {
	case o == incomplete && c.ending == naturalEnd:
		c.pos = len(c.text)
		return matched
	case o != mismatched:
		return o
	}
	// What can only come after the call's end stands in for it.
	if !s.close.isEmpty() {
		if o = c.peek(s.close); o != mismatched {
			return o
		}
	}
	return c.peek(s.next)
}

// sendArguments gives out the arguments that are new. Until the call is complete
// it keeps back a closing brace, so that a broken call is never valid JSON.
func (c *callReader) sendArguments(out *output, complete bool) {
	fresh := c.arguments[c.sent:]
	if !complete {
		fresh = bytes.TrimSuffix(fresh, []byte("}"))
	}
	switch {
	case len(fresh) == 0, c.name == "", !c.isMeant():
		return
	case c.sent == 0:
		out.addCopy(CallStart, fresh, c.name)
	default:
		out.addCopy(Arguments, fresh, "")
	}
	c.sent += len(fresh)
}

// rewind goes back to a place where a value could have ended.
func (c *callReader) rewind(pos int) {
	c.reread += c.pos - pos
	c.pos = pos
}

func (c *callReader) mayReread() bool { return c.reread < maxReread }
