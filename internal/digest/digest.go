// Package digest hashes conversations and tool calls by what they mean, so that a
// digest survives what clients change when they send them back.
package digest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"
	"strconv"

	"thinkwire/sse"
	"thinkwire/stages"
)

// maxDepth keeps the time linear, as each level may be scanned anew. What is nested
// deeper counts as it is spelled.
const maxDepth = 32

// maxNesting bounds the stack. Arguments come in a string, so limits.nesting has not seen them.
const maxNesting = 512

// A Hash takes a sequence of values, and no two sequences give it the same bytes.
type Hash struct {
	sum       hash.Hash
	head      []byte
	arguments sse.Doc
	depth     int
	members   []member // a stack, with those of each open object
}

type member struct {
	key   string
	value sse.Value
}

// New returns an empty Hash.
func New() *Hash { return &Hash{sum: sha256.New()} }

// Sum returns the digest of what has been added so far.
func (h *Hash) Sum() stages.Digest {
	h.head = h.sum.Sum(h.head[:0])
	return stages.Digest(h.head)
}

// Bytes adds bytes as they are.
func (h *Hash) Bytes(b []byte) { h.add('s', b) }

func (h *Hash) add(kind byte, b []byte) {
	h.head = binary.AppendUvarint(append(h.head[:0], kind), uint64(len(b)))
	h.sum.Write(h.head)
	h.sum.Write(b)
}

// Call adds a tool call. An object of one string counts as that string: it is how a custom
// tool's input and broken arguments come back, whatever the model wrote.
func (h *Hash) Call(name, arguments []byte) {
	h.add('c', name)
	if text, wrapped := onlyString(h.load(arguments)); wrapped {
		arguments = bytes.Clone(text) // the next load takes its memory
	}
	switch value := h.load(arguments); {
	case len(bytes.TrimSpace(arguments)) == 0:
		h.add('{', nil)
		h.add('}', nil)
	case value.IsObject():
		h.value(value)
	default:
		h.Bytes(bytes.TrimSpace(arguments))
	}
}

// load returns an absent value for what is not JSON.
func (h *Hash) load(text []byte) sse.Value {
	value, err := h.arguments.Load(text, maxNesting)
	if err != nil {
		return sse.Value{}
	}
	return value
}

func onlyString(object sse.Value) (text []byte, ok bool) {
	if !object.IsObject() {
		return nil, false
	}
	for value := range object.Items() {
		if ok || !value.IsString() {
			return nil, false
		}
		text, ok = value.Text(), true
	}
	return text, ok
}

// value adds JSON, whatever its spacing, its escapes and the spelling of its numbers.
func (h *Hash) value(v sse.Value) {
	h.depth++
	switch {
	case h.depth > maxDepth:
		h.add('r', v.Raw())
	case v.IsNull():
		h.add('0', nil)
	case v.IsString():
		h.Bytes(v.Text())
	case v.IsObject():
		h.object(v)
	case v.IsArray():
		h.add('[', nil)
		for item := range v.Items() {
			h.value(item)
		}
		h.add(']', nil)
	default:
		raw := v.Raw()
		if number, err := strconv.ParseFloat(string(raw), 64); err == nil { // as a client in JavaScript rounds it
			raw = strconv.AppendFloat(nil, number, 'g', -1, 64)
		}
		h.add('n', raw)
	}
	h.depth--
}

// object adds the members in the order of their keys, but for those that say nothing to a model.
func (h *Hash) object(v sse.Value) {
	start := len(h.members)
	for value := range v.Items() {
		if key := value.Key(); !value.IsNull() && key != "cache_control" {
			h.members = append(h.members, member{key, value})
		}
	}
	members := h.members[start:]
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	h.add('{', nil)
	for _, m := range members {
		h.add('k', []byte(m.key))
		h.value(m.value)
	}
	h.add('}', nil)
	h.members = h.members[:start]
}
