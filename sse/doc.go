package sse

import (
	"slices"

	"thinkwire/internal/bytebuf"
)

// A Doc locates values in one JSON document and records edits to them. The
// source is never changed or decoded: [Value.Append] writes its untouched
// spans with the patches in between. The zero Doc is ready to use, and each
// Load reuses its memory.
type Doc struct {
	src   []byte
	nodes []node // nodes[0] stands for "absent"
	arena []byte // decoded strings and patches
}

// A node is a located value. Deep containers get their children on first use.
type node struct {
	key                 string
	from, start, end    int32 // in src: the key, the value and its end
	patchStart, patchTo int32 // in arena
	parent, child, next int32
	first               byte // of the value
	located             bool // child is set
	edit                edit
}

type edit uint8

const (
	untouched edit = iota
	inside         // something below it was edited
	replaced
	added
	removed
)

// usualDepth is how many levels are located at once: down to the text of a chunk.
const usualDepth = 4

// keptNodes bounds what a Doc holds on to after a large document.
const keptNodes = 256

// Load checks src and returns its top-level value. Values from an earlier Load
// become invalid. src must stay unchanged while its values are in use.
func (d *Doc) Load(src []byte, maxDepth int) (Value, error) {
	d.Release()
	s := scanner{src: src, doc: d, room: maxDepth}
	start := s.skipSpace(0)
	d.src, d.nodes = src, append(d.nodes, node{}, node{start: int32(start), first: s.at(start)})
	end, err := s.document(1, usualDepth)
	if d.nodes[1].end = int32(end); err != nil {
		return Value{}, err
	}
	return Value{d, 1}, nil
}

// Reserve makes room for n bytes of decoded strings and edits, which a large document would
// otherwise get by many copies.
func (d *Doc) Reserve(n int) { d.arena = slices.Grow(d.arena, n) }

// Release drops the Doc's hold on its source and on any outsized buffer.
func (d *Doc) Release() {
	clear(d.nodes)
	if cap(d.nodes) > keptNodes {
		d.nodes = nil
	}
	*d = Doc{nodes: d.nodes[:0], arena: bytebuf.Reuse(d.arena)}
}

// locate gives the container at index its children.
func (d *Doc) locate(index int32) {
	s := scanner{src: d.src, doc: d, room: len(d.src), wanted: index}
	s.value(int(d.nodes[index].start), index, 1)
}

// link adds child after its sibling previous, or as the first if that is 0.
func (d *Doc) link(previous int32, child node) int32 {
	index := int32(len(d.nodes))
	d.nodes = append(d.nodes, child)
	if previous == 0 {
		d.nodes[child.parent].child = index
	} else {
		d.nodes[previous].next = index
	}
	return index
}
