// Package digest hashes conversations and tool calls by what they mean, so that a
// digest survives what clients change when they send them back. It holds only within one process.
package digest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
	"thinkwire/stages"
)

// maxDepth keeps the time linear, as each level is scanned anew. What is nested
// deeper counts as it is spelled.
const maxDepth = 32

// maxNesting bounds the stack. Arguments come in a string, so limits.nesting has not seen them.
const maxNesting = 512

// longText is the size past which a text counts by its length and a quick hash, whose seed
// is secret. A caller's own digest is shorter, so SHA-256 alone keeps callers apart.
const longText = 64

var seed = maphash.MakeSeed()

// Turn names a turn of a caller's conversation. The ids of its calls have no part in that, as they repeat.
func Turn(caller, before stages.Digest, calls []stages.TurnCall) stages.Digest {
	h := hashes.Get().(*hash)
	defer h.release()
	h.record = append(append(h.record, caller[:]...), before[:]...)
	for _, call := range calls {
		h.call(call.Name, call.Arguments)
	}
	return h.sum()
}

// A hash takes a sequence of values, each with its kind and its length.
type hash struct {
	record  []byte // the last sum, and what has been added since
	decoded []byte
	depth   int
	members []member // a stack, with those of each open object
}

type member struct{ key, raw string }

var hashes = sync.Pool{New: func() any { return new(hash) }}

func (h *hash) release() {
	if max(cap(h.record), cap(h.decoded)) <= bytebuf.MaxShared {
		h.record = h.record[:0]
		hashes.Put(h)
	}
}

// sum returns the digest of what has been added so far.
func (h *hash) sum() stages.Digest {
	sum := sha256.Sum256(h.record)
	h.record = append(h.record[:0], sum[:]...)
	return sum
}

func (h *hash) add(kind byte, text string) {
	h.record = binary.AppendUvarint(append(h.record, kind), uint64(len(text)))
	if len(text) > longText {
		h.record = binary.LittleEndian.AppendUint64(h.record, maphash.String(seed, text))
	} else {
		h.record = append(h.record, text...)
	}
}

// text returns that of a raw string, which is valid until the next call.
func (h *hash) text(raw string) string {
	h.decoded = sse.AppendUnquoted(h.decoded[:0], raw)
	return bytebuf.View(h.decoded)
}

// call adds a tool call. An object of one string counts as that string: it is how a custom
// tool's input and broken arguments come back, whatever the model wrote.
func (h *hash) call(name, arguments string) {
	h.add('c', name)
	object := objectIn(arguments)
	if raw, wrapped := onlyString(object); wrapped {
		arguments = sse.Unquote(raw)
		object = objectIn(arguments)
	}
	switch arguments = strings.TrimSpace(arguments); {
	case arguments == "":
		h.object("{}")
	case object != "":
		h.value(object)
	default:
		h.add('s', arguments)
	}
}

// objectIn returns "" for what is not a JSON object.
func objectIn(text string) string {
	object := bytes.TrimSpace(bytebuf.Bytes(text))
	if !bytes.HasPrefix(object, []byte("{")) || sse.Check(object, maxNesting) != nil {
		return ""
	}
	return bytebuf.View(object)
}

func onlyString(object string) (only string, ok bool) {
	for _, raw := range sse.Members(object) {
		if ok || raw[0] != '"' {
			return "", false
		}
		only, ok = raw, true
	}
	return only, ok
}

// value adds JSON, whatever its spacing, its escapes and the spelling of its numbers.
func (h *hash) value(raw string) {
	h.depth++
	switch {
	case h.depth > maxDepth:
		h.add('r', raw)
	case raw == "" || raw == "null":
		h.add('0', "")
	case raw[0] == '"':
		h.add('s', h.text(raw))
	case raw[0] == '{':
		h.object(raw)
	case raw[0] == '[':
		h.add('[', "")
		for element := range sse.Elements(raw) {
			h.value(element)
		}
		h.add(']', "")
	case raw == "true" || raw == "false":
		h.add('b', raw)
	default:
		if number, err := strconv.ParseFloat(raw, 64); err == nil { // as a client in JavaScript rounds it
			raw = strconv.FormatFloat(number, 'g', -1, 64)
		}
		h.add('n', raw)
	}
	h.depth--
}

// object adds the members in the order of their keys, but for those that say nothing to a model.
func (h *hash) object(object string) {
	start := len(h.members)
	for key, raw := range sse.Members(object) {
		if raw != "null" && key != "cache_control" {
			h.members = append(h.members, member{key, raw})
		}
	}
	members := h.members[start:]
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	h.add('{', "")
	for _, m := range members {
		h.add('k', m.key)
		h.value(m.raw)
	}
	h.add('}', "")
	clear(members)
	h.members = h.members[:start]
}
