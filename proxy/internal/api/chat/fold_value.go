package chat

import (
	"bytes"
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
)

// A merged is a JSON value that is built out of a stream's pieces. Its zero value
// is null. The methods that add a piece return by how many bytes it has grown.
type merged struct {
	key string // in the object that holds it

	// Only one of these is set.
	raw     []byte    // JSON; in a list, it may be several elements
	members []*merged // in order of first appearance
	items   []*merged

	earlier [][]byte // of a long text, the blocks between the opening quote and the rest of raw

	// Of a string that may be text or a label; see joinUnknown.
	repeats int
	isText  bool
}

// blockSize is what a long text or list is kept in, as one growing buffer would take several times its size.
const blockSize = 16 << 10

// isFull reports whether a further block should take so many more bytes.
func isFull(block []byte, more int) bool {
	return len(block) >= blockSize/8 && len(block)+more > cap(block)
}

func (g *merged) isNull() bool { return g.raw == nil && g.members == nil && g.items == nil }

func (g *merged) isString() bool { return len(g.raw) > 0 && g.raw[0] == '"' }

// find returns a member, or nil.
func (g *merged) find(key string) *merged {
	for _, member := range g.members {
		if member.key == key {
			return member
		}
	}
	return nil
}

// member returns a member, which it adds if need be.
func (g *merged) member(key string) *merged {
	found := g.find(key)
	if found == nil {
		found = &merged{key: strings.Clone(key)}
		g.raw, g.items, g.members = nil, nil, append(g.members, found)
	}
	return found
}

func (g *merged) remove(key string) {
	g.members = slices.DeleteFunc(g.members, func(member *merged) bool { return member.key == key })
}

// set keeps the last value that is not null.
func (g *merged) set(raw []byte) (grown int) {
	if string(raw) == "null" {
		return 0
	}
	grown = len(raw) - len(g.raw)
	*g = merged{key: g.key, raw: append(g.raw[:0], raw...)}
	return grown
}

// update is set, for what describes a reply, but it joins lists of generated ids.
func (g *merged) update(piece sse.Value) (grown int) {
	switch {
	case piece.HasItems() && strings.HasSuffix(g.key, "token_ids") && !strings.HasPrefix(g.key, "prompt"):
		return g.extend(piece.Raw())
	case isEmpty(piece) && !g.isNull():
		return 0
	case piece.IsObject() && !isEmpty(piece):
		for member := range piece.Items() {
			if !member.Removed() {
				grown += g.member(member.Key()).update(member)
			}
		}
		return grown
	}
	return g.set(piece.Raw())
}

// extend appends the elements of a list that has some, without looking into them.
func (g *merged) extend(list []byte) (grown int) {
	more := bytes.TrimSpace(list[1 : len(list)-1])
	if g.items == nil {
		*g = merged{key: g.key, items: []*merged{{raw: bytes.Clone(more)}}}
	} else if run := g.items[len(g.items)-1]; isFull(run.raw, len(more)+1) {
		g.items = append(g.items, &merged{raw: append(make([]byte, 0, blockSize), more...)})
	} else {
		run.raw = append(append(run.raw, ','), more...)
	}
	return len(more) + len(",")
}

func (g *merged) append(dst []byte) []byte {
	switch {
	case g.members != nil:
		dst = append(dst, '{')
		for _, member := range g.members {
			dst = member.append(append(sse.AppendString(api.Separate(dst), member.key), ':'))
		}
		return append(dst, '}')
	case g.items != nil:
		dst = append(dst, '[')
		for _, item := range g.items {
			dst = item.append(api.Separate(dst))
		}
		return append(dst, ']')
	case g.raw == nil:
		return append(dst, "null"...)
	case g.earlier != nil:
		dst = append(dst, '"')
		for _, block := range g.earlier {
			dst = append(dst, block...)
		}
		return append(dst, g.raw[1:]...)
	}
	return append(dst, g.raw...)
}
