package toolformat

import "github.com/tidwall/gjson"

// An envelopeReader is the state of reading a JSON object that holds a call's
// name and arguments, in either order.
type envelopeReader struct {
	state   envelopeState
	member  memberKind // whose value is being read
	scratch []byte     // a key, or a value other than the arguments

	hasArguments, hasUnknown bool
}

type envelopeState uint8

const (
	beforeEnvelope envelopeState = iota
	inMemberKey
	beforeMemberColon
	beforeMemberValue
	inMemberValue
	afterMember
)

type memberKind uint8

const (
	otherMember memberKind = iota
	nameMember
	argumentsMember
	encodedArgumentsMember // a string of JSON, or null
)

func (e *envelopeReader) isInArguments() bool {
	return e.state == inMemberValue && e.member == argumentsMember
}

func (c *callReader) readEnvelope() outcome {
	e := &c.envelope
	for {
		var o outcome
		switch e.state {
		case inMemberKey:
			o = c.literal.read(c, &e.scratch)
			if o == matched {
				e.state = beforeMemberColon
			}
		case inMemberValue:
			o = c.readMemberValue()
		default:
			if !c.skipJSONSpace() {
				return incomplete
			}
			if e.state == afterMember && c.text[c.pos] == '}' {
				c.pos++
				return c.endEnvelope()
			}
			o = c.readEnvelopeSyntax(c.text[c.pos])
		}
		if o != matched {
			return o
		}
	}
}

// readEnvelopeSyntax reads what stands between keys and values, at the byte b.
func (c *callReader) readEnvelopeSyntax(b byte) outcome {
	e := &c.envelope
	switch {
	case e.state == beforeMemberValue:
		return c.beginMemberValue(b)
	case e.state == beforeMemberColon && b == ':' && e.scratch[0] == '"':
		e.state = beforeMemberValue
	case e.state == beforeEnvelope && b == '{', e.state == afterMember && b == ',':
		e.state, e.scratch = inMemberKey, e.scratch[:0]
		c.literal.begin(jsonBody, 0)
	default:
		return mismatched
	}
	c.pos++
	return matched
}

// beginMemberValue decides what a member is, by its key and its value's first byte.
func (c *callReader) beginMemberValue(first byte) outcome {
	e := &c.envelope
	e.member = otherMember
	if c.syntax.nameIsKey && c.name == "" && !e.hasArguments && first == '{' {
		c.setName(decodeString(e.scratch))
		e.member = argumentsMember
	} else {
		switch string(e.scratch) {
		case `"name"`, `"tool_name"`:
			e.member = nameMember
		case `"arguments"`, `"parameters"`, `"args"`:
			e.member = argumentsMember
		case `"id"`, `"tool_call_id"`, `"type"`:
		default:
			e.hasUnknown = true
		}
	}

	switch {
	case e.hasUnknown && c.syntax.unsure, // an answer in JSON, or a tool's definition
		e.member == nameMember && (c.name != "" || first != '"'),
		e.member == argumentsMember && e.hasArguments:
		return mismatched
	case e.member == argumentsMember:
		e.hasArguments = true
		if first != '{' {
			e.member = encodedArgumentsMember
		}
	}
	e.state, e.scratch = inMemberValue, e.scratch[:0]
	c.literal.begin(jsonBody, c.reader.options.Nesting)
	return matched
}

func (c *callReader) readMemberValue() outcome {
	e := &c.envelope
	dst := &e.scratch
	if e.member == argumentsMember {
		dst = &c.arguments
	}
	if o := c.literal.read(c, dst); o != matched {
		return o
	}
	e.state = afterMember
	switch e.member {
	case nameMember:
		if c.setName(decodeString(e.scratch)); c.name == "" || c.isRefused() {
			return mismatched
		}
	case encodedArgumentsMember:
		return c.decodeArguments(e.scratch)
	}
	return matched
}

func (c *callReader) decodeArguments(value []byte) outcome {
	if string(value) == "null" || string(value) == `""` {
		return matched
	}
	if value[0] != '"' {
		return mismatched
	}
	arguments, o := appendLiteral(c.arguments, decodeString(value), jsonBody, c.reader.options.Nesting)
	switch {
	case o != matched:
		return o
	case arguments[0] != '{':
		return mismatched
	}
	c.arguments = arguments
	return matched
}

func (c *callReader) endEnvelope() outcome {
	// Unknown members in place of the arguments may be the arguments: they must not be lost.
	if c.name == "" || !c.isMeant() || c.envelope.hasUnknown && !c.envelope.hasArguments {
		return mismatched
	}
	if len(c.arguments) == 0 {
		c.arguments = append(c.arguments, "{}"...)
	}
	return matched
}

// decodeString returns the text of a valid JSON string.
func decodeString(quoted []byte) []byte { return []byte(gjson.ParseBytes(quoted).Str) }
