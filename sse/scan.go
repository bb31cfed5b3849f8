package sse

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"thinkwire/internal/bytebuf"
)

// The reasons why JSON is refused.
var (
	ErrInvalid = errors.New("not valid JSON")
	ErrTooDeep = errors.New("nested too deeply")
)

// Check reports whether src is valid JSON of at most maxDepth levels. gjson's
// own validator recurses without a limit.
func Check(src []byte, maxDepth int) error {
	s := scanner{src: src, room: maxDepth}
	_, err := s.document(0, 0)
	return err
}

// A Visitor is told where a value lies, at depth 1 if it is in the top-level container.
// An array's elements have no key.
type Visitor func(depth int, key string, start, end int)

// Outline is [Check], and in the same pass visits the end of each value at depths 1 and 2.
func Outline(src []byte, maxDepth int, visit Visitor) error {
	s := scanner{src: src, room: maxDepth, outline: &outline{visit, maxDepth}}
	_, err := s.document(0, 0)
	return err
}

type outline struct {
	visit    Visitor
	maxDepth int
}

// A scanner validates JSON and locates its values in the same pass. gjson takes
// a pass to validate and another for each level, and allocates for each escaped
// string; docs/performance.md has what that costs.
type scanner struct {
	src     []byte
	doc     *Doc // gets the nodes
	outline *outline
	room    int   // levels that may still be opened
	wanted  int32 // the node that must get its children, whatever they are
	deep    bool  // there were too many
}

// failed is returned in place of an offset.
const failed = -1

func (s *scanner) document(root int32, levels int) (end int, err error) {
	end = s.value(s.skipSpace(0), root, levels)
	switch {
	case s.deep:
		return 0, ErrTooDeep
	case end == failed || s.skipSpace(end) < len(s.src):
		return 0, ErrInvalid
	}
	return end, nil
}

// value returns the end of the value at i. It gives the node index children for
// that many levels.
func (s *scanner) value(i int, index int32, levels int) int {
	switch s.at(i) {
	case '"':
		end, _ := s.text(i)
		return end
	case '{':
		return s.container(i, '}', index, levels)
	case '[':
		return s.container(i, ']', index, levels)
	case 'n':
		return s.word(i, "null")
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	}
	return s.number(i)
}

func (s *scanner) container(i int, closer byte, index int32, levels int) int {
	if s.room--; s.room < 0 {
		s.deep = true
		return failed
	}
	i = s.skipSpace(i + 1)
	// A list of ids can be huge, and is read without nodes.
	if closer == ']' && s.at(i) != '{' && index != s.wanted {
		levels = 0
	}
	if levels > 0 {
		s.doc.nodes[index].located = true
	}
	for previous := int32(0); s.at(i) != closer; {
		child := node{parent: index, from: int32(i)}
		if closer == '}' {
			if child.key, i = s.key(i); i == failed {
				return failed
			}
		}
		if child.start, child.first = int32(i), s.at(i); levels > 0 {
			previous = s.doc.link(previous, child)
		}
		if i = s.value(i, previous, levels-1); i == failed {
			return failed
		}
		if levels > 0 {
			s.doc.nodes[previous].end = int32(i)
		} else if o := s.outline; o != nil && o.maxDepth-s.room <= 2 {
			o.visit(o.maxDepth-s.room, child.key, int(child.start), i)
		}
		if i = s.skipSpace(i); s.at(i) == closer {
			break
		}
		if s.at(i) != ',' {
			return failed
		}
		if i = s.skipSpace(i + 1); s.at(i) == closer {
			return failed
		}
	}
	s.room++
	return i + 1
}

// key returns the name at i, and where its value begins.
func (s *scanner) key(i int) (name string, next int) {
	if s.at(i) != '"' {
		return "", failed
	}
	end, escaped := s.text(i)
	if end == failed {
		return "", failed
	}
	raw := s.src[i+1 : end-1]
	if escaped {
		raw = appendUnescaped(nil, raw)
	}
	if end = s.skipSpace(end); s.at(end) != ':' {
		return "", failed
	}
	return bytebuf.View(raw), s.skipSpace(end + 1)
}

func (s *scanner) text(i int) (end int, escaped bool) {
	src := s.src
	for i = skipPlain(src, i+1); i < len(src); i = skipPlain(src, i) {
		switch c := src[i]; {
		case c == '"':
			return i + 1, escaped
		case c != '\\':
			return failed, false
		case unescaped[s.at(i+1)] != 0:
			i, escaped = i+2, true
		case unit(src[i:]) >= 0:
			i, escaped = i+6, true
		default:
			return failed, false
		}
	}
	return failed, false
}

// skipPlain returns the offset of the next quote, backslash or control character. It
// looks at eight bytes at a time: subtracting n from a byte below n sets its high bit.
func skipPlain(src []byte, i int) int {
	const each = 0x0101010101010101
	for ; i+8 <= len(src); i += 8 {
		w := binary.LittleEndian.Uint64(src[i : i+8])
		// Flipping bit 1 keeps the control characters below the space, and puts the quote in its place.
		if found := (((w ^ each*2) - each*(' '+1)) | ((w ^ each*'\\') - each)) &^ w & (each * 0x80); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(src) && src[i] >= ' ' && src[i] != '"' && src[i] != '\\' {
		i++
	}
	return i
}

func (s *scanner) word(i int, word string) int {
	if !bytes.HasPrefix(s.src[i:], []byte(word)) {
		return failed
	}
	return i + len(word)
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		if i++; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(i int) int {
	start := i
	for s.at(i)-'0' < 10 {
		i++
	}
	if i == start {
		return failed
	}
	return i
}

func (s *scanner) skipSpace(i int) int {
	for c := s.at(i); c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t'); c = s.at(i) {
		i++
	}
	return i
}

// at returns 0, which no rule accepts, outside the source.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.src)) {
		return s.src[i]
	}
	return 0
}
