package chat

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
)

// The shape of a piece says how it joins what came before: objects merge, lists grow
// and strings run on. Only a string can be meant either way, so the names that are
// known settle that, and joinUnknown the others.
var (
	labelKeys = []string{"role", "id", "type", "format", "status"}
	proseKeys = []string{"text", "thinking", "summary", "refusal"} // each is also a type of part
	otherText = []string{"reasoning_text", "arguments", "input", "transcript"}
)

func isBlank(piece sse.Value) bool {
	return piece.IsNull() || string(piece.Raw()) == `""`
}

// isEmpty is isBlank, or a list or an object with nothing in it.
func isEmpty(piece sse.Value) bool {
	if piece.IsArray() {
		return !piece.HasItems()
	}
	for range piece.Items() {
		return false
	}
	return piece.IsObject() || isBlank(piece)
}

// join adds a piece of a message.
func (g *merged) join(piece sse.Value) (grown int) {
	switch empty := isEmpty(piece); {
	case empty && !g.isNull():
		return 0
	case empty:
		return g.set(piece.Raw())
	case piece.IsObject():
		return g.joinObject(piece)
	case piece.IsArray():
		return g.joinList(piece)
	case piece.IsString() && g.items != nil:
		return g.joinTextPart(piece.Raw())
	case !piece.IsString() || !g.isString() || string(g.raw) == `""` || slices.Contains(labelKeys, g.key):
		return g.set(piece.Raw())
	case g.key == "data":
		return g.joinBase64(piece)
	case isTextKey(g.key) || slices.Contains(proseKeys, g.key) || slices.Contains(otherText, g.key):
		return g.runOn(piece.Raw())
	}
	return g.joinUnknown(piece.Raw())
}

// runOn joins strings. Escapes stay as they are, as no piece ends within one.
func (g *merged) runOn(quoted []byte) (grown int) {
	if !g.isString() {
		return g.set(quoted)
	}
	g.raw = append(g.raw[:len(g.raw)-1], quoted[1:]...)
	return len(quoted) - len(`""`)
}

// joinBase64 joins encoded data, in the middle of which padding would end it for most decoders.
func (g *merged) joinBase64(piece sse.Value) (grown int) {
	const group = 4 // characters
	if at := len(g.raw) - len(`"`) - group; at > 0 && bytes.HasSuffix(g.raw, []byte(`="`)) {
		last, lastErr := base64.StdEncoding.AppendDecode(nil, g.raw[at:at+group])
		joined, err := base64.StdEncoding.AppendDecode(last, piece.Text())
		if lastErr == nil && err == nil {
			before := len(g.raw)
			g.raw = append(base64.StdEncoding.AppendEncode(g.raw[:at], joined), '"')
			return len(g.raw) - before
		}
	}
	return g.runOn(piece.Raw())
}

// joinUnknown takes a string for a label as long as all of its pieces are the same.
// Those that it skips count towards the size, as they may yet be needed.
func (g *merged) joinUnknown(quoted []byte) (grown int) {
	if !g.isText && bytes.Equal(g.raw, quoted) {
		g.repeats++
		return len(quoted)
	}
	if g.repeats > 0 {
		g.raw = slices.Concat([]byte(`"`), bytes.Repeat(g.raw[1:len(g.raw)-1], g.repeats+1), []byte(`"`))
	}
	g.isText, g.repeats = true, 0
	return g.runOn(quoted)
}

func (g *merged) joinObject(piece sse.Value) (grown int) {
	if g.members == nil && (g.key == "function" || g.key == "function_call") {
		g.member("arguments").set([]byte(`""`)) // a call has them, even if no piece does
	}
	for member := range piece.Items() {
		if member.Removed() {
			continue
		}
		if g.find(member.Key()) == nil {
			grown += len(member.Key())
		}
		grown += g.member(member.Key()).join(member)
	}
	return grown
}

func (g *merged) joinList(piece sse.Value) (grown int) {
	if g.items == nil {
		earlier := *g
		if *g = (merged{key: g.key}); earlier.isString() && string(earlier.raw) != `""` {
			g.joinTextPart(earlier.append(nil))
		}
	}
	isFirst := true
	for element := range piece.Items() {
		grown, isFirst = grown+g.joinItem(element, isFirst), false
	}
	return grown
}

// joinItem adds an element to a list, of whose piece it may be the first.
func (g *merged) joinItem(element sse.Value, isFirst bool) (grown int) {
	item := g.continuedBy(element, isFirst)
	if item == nil {
		item = new(merged)
		g.items, grown = append(g.items, item), len(",")
	}
	return grown + item.join(element)
}

// joinText adds text to a string or a list of parts.
func (g *merged) joinText(text []byte) (grown int) {
	if g.items != nil {
		return g.joinTextPart(sse.AppendString(nil, text))
	}
	buf := bytebuf.Borrow()
	defer bytebuf.Return(buf)
	*buf = sse.AppendString(*buf, text)
	if g.isString() && isFull(g.raw, len(*buf)) {
		g.earlier = append(g.earlier, g.raw[1:len(g.raw)-1])
		g.raw = append(make([]byte, 0, blockSize), `""`...)
	}
	return g.runOn(*buf)
}

// joinTextPart adds a string to a list of parts, between which some backends switch.
func (g *merged) joinTextPart(quoted []byte) (grown int) {
	if last := len(g.items) - 1; last < 0 || string(g.items[last].label("type")) != `"text"` {
		part := new(merged)
		grown = part.member("type").set([]byte(`"text"`))
		g.items = append(g.items, part)
	}
	return grown + g.items[len(g.items)-1].member("text").runOn(quoted)
}

// continuedBy returns the item of which element is a further piece, or nil. That is
// the last with its index. Without an index, only prose runs on from event to event.
func (g *merged) continuedBy(element sse.Value, isFirst bool) *merged {
	index := element.Get("index")
	for _, item := range slices.Backward(g.items) {
		switch {
		case index.IsNull() && (!isFirst || !isProse(element)):
			return nil
		case !index.IsNull() && !bytes.Equal(item.label("index"), index.Raw()):
		case item.isDistinctFrom(element):
			return nil
		default:
			return item
		}
	}
	return nil
}

// isProse reports whether a part is of a type such as "text" or "reasoning.summary".
func isProse(part sse.Value) bool {
	kind := string(part.Get("type").Text())
	return slices.Contains(proseKeys, kind[strings.LastIndexByte(kind, '.')+1:])
}

// isDistinctFrom reports whether element begins something new although it stands
// where a further piece of g would.
func (g *merged) isDistinctFrom(element sse.Value) bool {
	differs := func(key string) bool {
		return !isBlank(element.Get(key)) && !bytes.Equal(g.label(key), element.Get(key).Raw())
	}
	if g.find("function") != nil {
		// Some servers make up an id for each piece, and some give all calls one index.
		return differs("id") && g.label("id") != nil && !isBlank(element.Get("function").Get("name"))
	}
	hasProse := slices.ContainsFunc(proseKeys, func(key string) bool { return !isBlank(element.Get(key)) })
	signed := g.label("signature") != nil && isBlank(element.Get("signature"))
	return differs("type") || differs("id") && g.label("id") != nil || signed && hasProse
}

// label returns the JSON of a member, or nil if it is absent or empty.
func (g *merged) label(key string) []byte {
	if member := g.find(key); member != nil && string(member.raw) != `""` {
		return member.raw
	}
	return nil
}
