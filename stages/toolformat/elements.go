package toolformat

import "bytes"

// arrayItem names the elements of an array.
const arrayItem = "item"

// An elementReader converts a complete value that is a tree of elements.
type elementReader struct {
	cursor
	syntax *syntax
	out    []byte
}

// appendElements appends text as an object or an array, if it is a series of
// elements and the schema allows either.
func appendElements(dst, text []byte, s *syntax, of *schema, nesting int) ([]byte, outcome) {
	r := elementReader{cursor: cursor{text: text, ending: naturalEnd}, syntax: s, out: dst}
	if !r.seesChildren(of) {
		return dst, mismatched
	}
	switch o := r.readChildren(of, nesting); {
	case o == tooDeep:
		return dst, o
	case o != matched, r.skipJSONSpace():
		return dst, mismatched
	}
	return r.out, matched
}

// seesChildren reports whether an element's content is a container, perhaps an empty one.
func (r *elementReader) seesChildren(of *schema) bool {
	types := of.allowedTypes()
	if r.peek(r.syntax.key) == matched {
		return of == nil || types&containerTypes != 0
	}
	return types&containerTypes != 0 && types&stringType == 0 && (r.onlyPaddingLeft() || r.peek(r.syntax.closer) == matched)
}

func (r *elementReader) readChildren(of *schema, nesting int) outcome {
	if nesting <= 0 {
		return tooDeep
	}
	var child captures
	more := r.match(r.syntax.key, &child) == matched
	types := of.allowedTypes() & containerTypes
	isArray := types == arrayType || types != objectType && string(child.key) == arrayItem
	brackets := "{}"
	if isArray {
		brackets = "[]"
	}

	r.out = append(r.out, brackets[0])
	for more {
		inner := of.item()
		if !isArray {
			inner = of.property(child.key)
			r.out = append(appendString(r.out, child.key), ':')
		}
		if o := r.readElement(child.key, inner, nesting-1); o != matched {
			return o
		}
		if more = r.match(r.syntax.key, &child) == matched; more {
			r.out = append(r.out, ',')
		}
	}
	r.out = append(r.out, brackets[1])
	return matched
}

// readElement reads an element's content and its closer.
func (r *elementReader) readElement(key []byte, of *schema, nesting int) (o outcome) {
	if r.seesChildren(of) {
		if o = r.readChildren(of, nesting); o == matched && !r.skipTag(r.syntax.closer, key) {
			return mismatched
		}
		return o
	}
	for start, quoted := r.pos, 0; ; {
		if r.pos += r.syntax.inValue.Skip(r.rest()); r.exhausted() {
			return mismatched
		}
		switch end := r.pos; {
		case r.skipTag(r.syntax.key, key):
			quoted++
		case !r.skipTag(r.syntax.closer, key):
			r.pos++
		case quoted > 0:
			quoted--
		default:
			r.out, o = appendTyped(r.out, r.text[start:end], of.allowedTypes(), nesting)
			return o
		}
	}
}

// skipTag reads the tag p if it has the name key.
func (r *elementReader) skipTag(p pattern, key []byte) bool {
	var got captures
	ahead := r.cursor
	if ahead.match(p, &got) != matched || !bytes.Equal(got.key, key) {
		return false
	}
	r.cursor = ahead
	return true
}
