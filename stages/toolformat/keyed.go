package toolformat

import (
	"bytes"
	"slices"
)

// A keyedReader is the state of reading keys, each with a value that is not escaped.
type keyedReader struct {
	inValue bool
	given   []*schema // the declared parameters that have had a value

	key     span    // in the call's text
	schema  *schema // of the value
	types   typeSet
	start   int // of the value
	written int // the value before it is among the arguments, as a string's beginning; or zero
	search  valueSearch
}

type span struct{ from, to int }

func (c *callReader) readKeyed() outcome {
	k := &c.keyed
	for {
		if k.inValue {
			if o := c.readValue(); o != matched {
				return o
			}
		}
		var got captures
		switch o := c.match(c.syntax.key, &got); {
		case o == matched:
			c.beginValue(&got)
		case c.waits(o):
			return o
		default:
			return c.endKeyed(o)
		}
	}
}

// endKeyed closes the arguments if the call's end follows. key is why no key does.
func (c *callReader) endKeyed(key outcome) outcome {
	o := c.peek(c.syntax.tail)
	switch {
	case o == incomplete && c.ending == naturalEnd && (len(c.arguments) > 0 || c.declared):
	case o == mismatched:
		return key
	case o != matched:
		return o
	}
	if len(c.arguments) == 0 {
		c.arguments = append(c.arguments, '{')
	}
	c.arguments = append(c.arguments, '}')
	return matched
}

func (c *callReader) beginValue(got *captures) {
	k, key := &c.keyed, got.key
	from := cap(c.text) - cap(key) // as key is a slice of the text
	*k = keyedReader{inValue: true, given: k.given, key: span{from, from + len(key)}, start: c.pos}
	if c.syntax.escapedKeys {
		key = decodeEntities(key)
	}
	if p := c.schema.declaredProperty(key); p != nil && !slices.Contains(k.given, p) {
		k.given = append(k.given, p)
	}
	k.schema, k.types = c.schema.property(key), got.types
	if k.types == 0 {
		k.types = k.schema.allowedTypes()
	}

	separator := byte(',')
	if len(c.arguments) == 0 {
		separator = '{'
	}
	c.arguments = append(appendString(append(c.arguments, separator), key), ':')
}

// awaits reports whether key is a declared parameter that has had no value.
func (c *callReader) awaits(key []byte) bool {
	p := c.schema.declaredProperty(key)
	return p != nil && !slices.Contains(c.keyed.given, p)
}

func (c *callReader) readValue() outcome {
	k := &c.keyed
	end, o := c.findValueEnd()
	if o != matched {
		if c.reader.options.StreamArguments {
			c.streamValue(k.search.certainUntil(c.pos))
		}
		return o
	}

	k.inValue = false
	value := c.unpadded(end)
	if k.written > 0 {
		c.arguments = append(appendEscaped(c.arguments, c.text[k.written:value.to]), '"')
		return matched
	}
	text := c.text[value.from:value.to]
	nesting := c.reader.options.Nesting - 1
	switch c.syntax.values {
	case xmlValues:
		text = decodeXML(text)
	case elementValues:
		if c.arguments, o = appendElements(c.arguments, text, c.syntax, k.schema, nesting); o != mismatched {
			return o
		}
	}
	c.arguments, o = appendTyped(c.arguments, text, k.types, nesting)
	return o
}

// unpadded returns the value, if it ends at end.
func (c *callReader) unpadded(end int) span {
	value := span{c.keyed.start, end}
	if c.syntax.values == paddedValues {
		if bytes.HasPrefix(c.text[value.from:value.to], []byte("\n")) {
			value.from++
		}
		if bytes.HasSuffix(c.text[value.from:value.to], []byte("\n")) {
			value.to--
		}
	}
	return value
}

// isPlainString reports whether a value that begins with so many bytes is a
// string that needs no decoding, whatever follows.
func (c *callReader) isPlainString(size int) bool {
	k := &c.keyed
	if size == 0 || c.syntax.values == xmlValues || c.syntax.values == elementValues && k.schema == nil {
		return false
	}
	return k.types == stringType || k.types == stringType|nullType && size > len("null")
}

// streamValue writes the value up to end, if it is sure to be a string.
func (c *callReader) streamValue(end int) {
	k := &c.keyed
	value := c.unpadded(end)
	if k.written == 0 {
		if !c.isPlainString(value.to - value.from) {
			return
		}
		c.arguments, k.written = append(c.arguments, '"'), value.from
	}
	c.arguments, k.written = appendEscaped(c.arguments, c.text[k.written:value.to]), value.to
}
