package sse

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/tidwall/gjson"
)

// The reasons why JSON is refused.
var (
	ErrInvalid = errors.New("not valid JSON")
	ErrTooDeep = errors.New("nested too deeply")
)

// A Doc locates values in one JSON document and records edits to them. The
// source is never changed or decoded: [Value.Append] writes its untouched
// spans with the patches in between. The zero Doc is ready to use, and each
// Load reuses its memory.
type Doc struct {
	src    []byte
	view   string // what gjson reads: src, or masked if src has escapes
	masked []byte
	nodes  []node // nodes[0] stands for "absent"
	arena  []byte // decoded strings and patches
}

// A node is a located value. Containers get their children on first use.
type node struct {
	key                 string
	from, start, end    int32 // in src: the key, the value and its end
	patchStart, patchTo int32 // in arena
	parent, child, next int32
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

// keptNodes bounds what a Doc holds on to after a large document.
const keptNodes = 256

// Load checks src and returns its top-level value. Values from an earlier Load
// become invalid. src must stay unchanged while its values are in use.
func (d *Doc) Load(src []byte, maxDepth int) (Value, error) {
	d.Release()
	if err := Check(src, maxDepth); err != nil {
		return Value{}, err
	}
	d.src = bytes.TrimSpace(src)
	d.view = View(d.maskEscapes())
	d.nodes = append(d.nodes, node{}, node{end: int32(len(d.src))})
	return Value{d, 1}, nil
}

// Release drops the Doc's hold on its source and on any outsized buffer.
func (d *Doc) Release() {
	clear(d.nodes)
	if cap(d.nodes) > keptNodes {
		d.nodes = nil
	}
	*d = Doc{nodes: d.nodes[:0], masked: Reuse(d.masked), arena: Reuse(d.arena)}
}

// maskEscapes returns the source with its escapes blanked out, which moves no
// offset. gjson allocates a decoded copy of every escaped string that it passes.
func (d *Doc) maskEscapes() []byte {
	if bytes.IndexByte(d.src, '\\') < 0 {
		return d.src
	}
	d.masked = append(d.masked, d.src...)
	for rest := d.masked; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return d.masked
		}
		rest[i], rest[i+1] = '_', '_'
		rest = rest[i+2:]
	}
}

// locate gives the container at index its children, in one gjson pass.
func (d *Doc) locate(index int32) {
	n := &d.nodes[index]
	n.located = true
	container := gjson.Result{Type: gjson.JSON, Raw: d.view[n.start:n.end], Index: int(n.start)}
	previous := int32(0)
	container.ForEach(func(key, value gjson.Result) bool {
		child := node{key: key.Str, parent: index, start: int32(value.Index), end: int32(value.Index + len(value.Raw))}
		child.from = child.start
		if key.Type == gjson.String {
			child.from = int32(key.Index)
			if raw := View(d.src[key.Index:][:len(key.Raw)]); len(d.masked) > 0 && raw != key.Raw {
				child.key = gjson.Parse(raw).Str
			}
		}
		previous = d.link(previous, child)
		return true
	})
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

// Check reports whether src is valid JSON of at most maxDepth levels. The depth
// comes first, because gjson's validator recurses.
func Check(src []byte, maxDepth int) error {
	if len(src) > maxDepth && tooDeep(src, maxDepth) {
		return ErrTooDeep
	}
	if !gjson.ValidBytes(src) {
		return ErrInvalid
	}
	return nil
}

func tooDeep(src []byte, maxDepth int) bool {
	if bytes.Count(src, []byte("["))+bytes.Count(src, []byte("{")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(src) && depth <= maxDepth; i++ {
		switch c := src[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > maxDepth
}

// View returns b as a string without copying it. The string, and whatever
// gjson finds in it, is valid only while b is unchanged.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
