package sse

import (
	"bytes"
	"iter"
	"strconv"

	"thinkwire/internal/bytebuf"
)

// A Value is a place in a [Doc]. The zero Value is absent. Reading from an
// absent value or one of the wrong type gives zero results, so lookups chain.
// Reads see the source as it was loaded, whatever has been edited since.
type Value struct {
	doc   *Doc
	index int32
}

func (v Value) node() *node { return &v.doc.nodes[v.index] }

func (v Value) first() byte {
	if v.index == 0 {
		return 0
	}
	return v.node().first
}

// Exists reports whether the value is in the source, if only as null.
func (v Value) Exists() bool { return v.index != 0 }

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return v.index == 0 || v.first() == 'n' }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v.first() == '{' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return v.first() == '[' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v.first() == '"' }

// Raw returns the value's bytes in the source.
func (v Value) Raw() []byte {
	if v.index == 0 {
		return nil
	}
	n := v.node()
	return v.doc.src[n.start:n.end:n.end]
}

// Offset returns where [Value.Raw] begins in the source.
func (v Value) Offset() int {
	if v.index == 0 {
		return 0
	}
	return int(v.node().start)
}

// Key returns the decoded name of an object's member.
func (v Value) Key() string {
	if v.index == 0 {
		return ""
	}
	return v.node().key
}

// Get returns an object's first member called key.
func (v Value) Get(key string) Value {
	if !v.IsObject() {
		return Value{}
	}
	i := v.firstChild()
	for nodes := v.doc.nodes; i != 0; i = nodes[i].next {
		if n := &nodes[i]; n.key == key && n.end > 0 {
			return Value{v.doc, i}
		}
	}
	return Value{}
}

// Items yields the elements of an array or the members of an object.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.firstChild(); i != 0; i = v.doc.nodes[i].next {
			if v.doc.nodes[i].end > 0 && !yield(Value{v.doc, i}) {
				return
			}
		}
	}
}

// Elements is [Value.Items] for an array that may be long. It costs no memory per element: each
// is valid only during its turn, in which nothing else of the Doc may be looked into or edited.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		d := v.doc
		s, index := scanner{src: d.src, doc: d, room: len(d.src)}, int32(len(d.nodes))
		for i, more := s.skipSpace(int(v.node().start)+1), true; more && s.at(i) != ']'; {
			d.nodes = append(d.nodes, node{start: int32(i), first: s.at(i)})
			end := s.value(i, index, 1)
			d.nodes[index].end = int32(end)
			more = yield(Value{d, index})
			clear(d.nodes[index:])
			d.nodes = d.nodes[:index]
			if i = s.skipSpace(end); s.at(i) == ',' {
				i = s.skipSpace(i + 1)
			}
		}
	}
}

func (v Value) firstChild() int32 {
	if !v.IsObject() && !v.IsArray() {
		return 0
	}
	if !v.node().located {
		v.doc.locate(v.index)
	}
	return v.node().child
}

// Text returns a string's decoded bytes, which the caller must not change.
func (v Value) Text() []byte {
	if !v.IsString() {
		return nil
	}
	raw := v.Raw()
	raw = raw[1 : len(raw)-1 : len(raw)-1]
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	d, from := v.doc, len(v.doc.arena)
	d.arena = appendUnescaped(d.arena, raw)
	return d.arena[from:len(d.arena):len(d.arena)]
}

// Count returns the value of a non-negative integer, or -1 for anything else.
func (v Value) Count() int { return parseCount(v.Raw()) }

// Counts yields the elements of a flat array as [Value.Count] reads them,
// from the last n on if n is above 0. It costs no memory per element.
func (v Value) Counts(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := v.lastElements(n); len(rest) > 0; {
			var element []byte
			element, rest, _ = bytes.Cut(rest, []byte(","))
			if !yield(parseCount(bytes.TrimSpace(element))) {
				return
			}
		}
	}
}

// HasItems reports whether v is an array that is not empty.
func (v Value) HasItems() bool { return len(v.lastElements(0)) > 0 }

// CountsLen returns the length of a flat array of numbers.
func (v Value) CountsLen() int {
	elements := v.lastElements(0)
	if len(elements) == 0 {
		return 0
	}
	return bytes.Count(elements, []byte(",")) + 1
}

func (v Value) lastElements(n int) []byte {
	if !v.IsArray() {
		return nil
	}
	raw := v.Raw()
	raw = bytes.TrimSpace(raw[1 : len(raw)-1])
	for cut := len(raw); n > 0 && cut >= 0; n-- {
		if cut = bytes.LastIndexByte(raw[:cut], ','); n == 1 {
			return raw[cut+1:]
		}
	}
	return raw
}

func parseCount(raw []byte) int {
	if len(raw) == 0 || raw[0] < '0' || raw[0] > '9' {
		return -1
	}
	n, err := strconv.Atoi(bytebuf.View(bytes.TrimSuffix(raw, []byte(".0")))) // as a float is written by servers in Python
	if err != nil {
		return -1
	}
	return n
}
