package meter

import "bytes"

const (
	maxOutline = 64 << 10
	maxString  = 512
	maxDepth   = 64
)

// An outliner is written JSON of any size in pieces, and keeps enough of each object at the
// top to read its counts from: long strings are emptied, and lists keep their first element.
type outliner struct {
	// each gets every outline. inList is set for the elements of a list at the top.
	each func(outline []byte, inList bool)

	outline []byte
	depth   int    // within the object
	lists   uint64 // a bit for each depth that is a list
	cutAt   int    // the depth of the list whose rest is being skipped; 0 for none
	inList  bool
	spoiled bool // the object is too deep, or its outline too large

	inString, escaped bool
	stringAt          int // where its text begins in the outline; negative once that is left out
}

func (o *outliner) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		switch {
		case o.inString:
			rest = o.readString(rest)
		case o.cutAt > 0:
			rest = o.skip(rest)
		default:
			o.read(rest[0])
			rest = rest[1:]
		}
	}
	return len(p), nil
}

func (o *outliner) keep(text ...byte) {
	if o.spoiled = o.spoiled || len(o.outline)+len(text) > maxOutline; !o.spoiled {
		o.outline = append(o.outline, text...)
	}
}

func (o *outliner) read(b byte) {
	switch {
	case o.depth == 0 && b != '{':
		o.inList = b == '[' || o.inList && b != ']'
	case b == '{', b == '[':
		o.depth++
		if o.lists <<= 1; b == '[' {
			o.lists |= 1
		}
		o.spoiled = o.spoiled || o.depth > maxDepth
		o.keep(b)
	case b == '}', b == ']':
		o.keep(b)
		if o.depth, o.lists = o.depth-1, o.lists>>1; o.depth == 0 {
			if !o.spoiled {
				o.each(o.outline, o.inList)
			}
			o.outline, o.spoiled = o.outline[:0], false
		}
	case b == ',' && o.lists&1 != 0:
		o.cutAt = o.depth
	case b == '"':
		o.keep(b)
		o.inString, o.stringAt = true, len(o.outline)
	case b > ' ':
		o.keep(b)
	}
}

// skip passes over the later elements of a list, up to the next byte that matters.
func (o *outliner) skip(p []byte) (rest []byte) {
	i := bytes.IndexAny(p, `"[]`)
	switch {
	case i < 0:
		return nil
	case p[i] == '"':
		o.inString, o.stringAt = true, -1
	case p[i] == '[':
		o.depth++
	case o.depth > o.cutAt:
		o.depth--
	default:
		o.cutAt = 0
		return p[i:]
	}
	return p[i+1:]
}

func (o *outliner) readString(p []byte) (rest []byte) {
	n := 1
	if o.escaped {
		o.escaped = false
	} else if n = bytes.IndexAny(p, `"\`) + 1; n == 0 {
		n = len(p)
	} else {
		o.inString = p[n-1] == '\\'
		o.escaped = o.inString
	}
	if o.stringAt >= 0 && len(o.outline)-o.stringAt+n > maxString {
		o.outline, o.stringAt = o.outline[:o.stringAt], -1
	}
	if o.stringAt >= 0 {
		o.keep(p[:n]...)
	} else if !o.inString && o.cutAt == 0 {
		o.keep('"')
	}
	return p[n:]
}
