package toolformat

import "bytes"

// A literalReader reads one value in JSON, in Python's notation or in Gemma's,
// and writes it as JSON. The three nest alike; their keys and strings differ.
// JSON is copied, with its whitespace.
type literalReader struct {
	notation bodyKind
	nesting  int
	state    literalState
	stack    []container
	isKey    bool // the string or word that is being read
	comma    bool // was the last thing read
	from     int  // where the word began, or the part of a Gemma string that is not yet written

	pythonQuote string
	gemma       gemmaString
}

type literalState uint8

const (
	beforeItem literalState = iota // a member's key, an element, or the whole value
	beforeColon
	beforeValue
	afterValue
	inWord
	inJSONString
	inPythonString
	inGemmaString
)

type container struct {
	closer            byte
	isObject          bool
	hasItem, hasComma bool
}

// isCall reports whether the members are Python's keyword arguments.
func (c *container) isCall() bool { return c.isObject && c.closer == ')' }

func (l *literalReader) begin(notation bodyKind, nesting int) {
	*l = literalReader{notation: notation, nesting: nesting, stack: l.stack[:0]}
}

// appendLiteral appends text as JSON, if all of it is one value in JSON or Python.
func appendLiteral(dst, text []byte, notation bodyKind, nesting int) ([]byte, outcome) {
	c := callReader{cursor: cursor{text: text, ending: naturalEnd}}
	c.literal.begin(notation, nesting)
	c.literal.state = beforeValue
	extended := dst
	switch o := c.literal.read(&c, &extended); {
	case o == tooDeep:
		return dst, o
	case o != matched, c.skipJSONSpace():
		return dst, mismatched
	}
	return extended, matched
}

func (l *literalReader) read(c *callReader, dst *[]byte) outcome {
	for l.state != afterValue || len(l.stack) > 0 {
		var o outcome
		switch l.state {
		case inJSONString:
			o = l.endToken(c.copyJSONString(dst))
		case inPythonString:
			o = l.endToken(c.convertPythonString(dst, l.pythonQuote))
		case inGemmaString:
			o = l.endToken(l.readGemmaString(c, dst))
		case inWord:
			o = l.endToken(l.readWord(c, dst))
		default:
			o = l.readSyntax(c, dst)
		}
		if o != matched {
			return o
		}
	}
	return matched
}

func (l *literalReader) endToken(o outcome) outcome {
	switch {
	case o != matched:
	case l.isKey:
		l.state = beforeColon
	default:
		l.state = afterValue
	}
	return o
}

// readSyntax reads a piece of punctuation, or begins a key or a value.
func (l *literalReader) readSyntax(c *callReader, dst *[]byte) outcome {
	start := c.pos
	found := c.skipJSONSpace()
	if l.notation == jsonBody && len(l.stack) > 0 {
		*dst = append(*dst, c.text[start:c.pos]...)
	}
	if !found {
		return incomplete
	}
	if len(l.stack) == 0 {
		return l.beginValue(c, dst)
	}

	b, top := c.text[c.pos], &l.stack[len(l.stack)-1]
	switch {
	case l.state == beforeValue:
		return l.beginValue(c, dst)
	case l.state == beforeColon:
		if top.isCall() && b != '=' || !top.isCall() && b != ':' {
			return mismatched
		}
		*dst, l.state = append(*dst, ':'), beforeValue
	case b == top.closer:
		return l.closeContainer(c, dst)
	case l.state == beforeItem:
		return l.beginItem(c, dst, top)
	case b == ',':
		l.state, l.comma, top.hasComma = beforeItem, true, true
		if l.notation == jsonBody {
			*dst = append(*dst, ',')
		}
	default:
		return mismatched
	}
	c.pos++
	return matched
}

func (l *literalReader) closeContainer(c *callReader, dst *[]byte) outcome {
	top := l.stack[len(l.stack)-1]
	isGrouping := top.closer == ')' && !top.isObject && top.hasItem && !top.hasComma // (1) is no tuple
	switch {
	case l.comma && l.notation == jsonBody, isGrouping:
		return mismatched
	case top.isObject:
		*dst = append(*dst, '}')
	default:
		*dst = append(*dst, ']')
	}
	l.stack, l.state, l.comma = l.stack[:len(l.stack)-1], afterValue, false
	c.pos++
	return matched
}

func (l *literalReader) beginItem(c *callReader, dst *[]byte, top *container) outcome {
	// Outside JSON a comma may trail, so it is written only now.
	if l.comma && l.notation != jsonBody {
		*dst = append(*dst, ',')
	}
	l.comma, top.hasItem = false, true
	if !top.isObject {
		l.state = beforeValue
		return matched
	}
	l.isKey = true
	o := l.beginString(c, dst)
	if o == mismatched && (top.isCall() || l.notation == gemmaBody) {
		l.state, l.from = inWord, c.pos
		return matched
	}
	return o
}

func (l *literalReader) beginValue(c *callReader, dst *[]byte) outcome {
	l.isKey = false
	var opened container
	switch b := c.text[c.pos]; {
	case b == '{':
		opened = container{closer: '}', isObject: true}
	case b == '[':
		opened = container{closer: ']'}
	case b == '(' && l.notation == pythonBody:
		opened = container{closer: ')', isObject: l.state == beforeItem}
	case isWordByte(b):
		l.state, l.from = inWord, c.pos
		return matched
	default:
		return l.beginString(c, dst)
	}
	switch {
	case len(l.stack) >= l.nesting:
		return tooDeep
	case opened.isObject:
		*dst = append(*dst, '{')
	default:
		*dst = append(*dst, '[')
	}
	l.stack, l.state = append(l.stack, opened), beforeItem
	c.pos++
	return matched
}

func (l *literalReader) beginString(c *callReader, dst *[]byte) outcome {
	var o outcome
	state := inJSONString
	switch {
	case l.notation == pythonBody:
		state = inPythonString
		l.pythonQuote, o = c.openPythonString()
	case l.notation == gemmaBody && c.text[c.pos] != '"':
		state, o = inGemmaString, c.expect(c.syntax.quote)
		l.from, l.gemma = c.pos, gemmaString{}
	default:
		o = c.expect(`"`)
	}
	if o == matched {
		*dst, l.state = append(*dst, '"'), state
	}
	return o
}

// readWord reads a number, a constant, or a key that has no quotes.
func (l *literalReader) readWord(c *callReader, dst *[]byte) outcome {
	spaced := l.isKey && l.notation == gemmaBody
	for !c.exhausted() && (isWordByte(c.text[c.pos]) || spaced && isGemmaKeyByte(c.text[c.pos])) {
		c.pos++
	}
	if c.exhausted() && (c.ending != naturalEnd || len(l.stack) > 0) {
		return incomplete
	}
	word := c.text[l.from:c.pos]
	switch constant := jsonConstant(word); {
	case len(word) == 0:
		return mismatched
	case l.isKey:
		*dst = appendString(*dst, bytes.TrimRight(word, " "))
	case constant == string(word), constant != "" && l.notation != jsonBody:
		*dst = append(*dst, constant...)
	case isJSONNumber(word):
		*dst = append(*dst, word...)
	default:
		return mismatched
	}
	return matched
}

// jsonConstant returns JSON's spelling of a constant of JSON or Python, or "".
func jsonConstant(word []byte) string {
	switch string(word) {
	case "true", "True":
		return "true"
	case "false", "False":
		return "false"
	case "null", "None":
		return "null"
	}
	return ""
}
