package responses

import (
	"slices"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

// The text of a part is repeated in four places. These functions make each of
// them agree with the deltas that were sent.

var emptyList = []byte("[]")

// mendOutput makes a response list the items that the client was given. Where it
// has an item of its own under the same id, that is the one to be mended.
func (w *rewriter) mendOutput(response sse.Value) {
	given := slices.Collect(response.Get("output").Items())
	same, own := response.Get("output").IsArray() && len(given) == len(w.output), map[*item]sse.Value{}
	for i, object := range given {
		it := w.byID[string(idOf(object).Text())]
		_, repeated := own[it]
		wasShown := it != nil && it.shown && it.kind == itemKindOf(blocks.TypeOf(object))
		if !wasShown || repeated || !isReadable(object) {
			same = false
			continue
		}
		w.mendItem(object, it)
		own[it], same = object, same && it.index == i
	}
	if same {
		return
	}
	list := []byte{'['}
	for _, it := range w.output {
		object, found := own[it]
		if !found {
			object = w.itemDoc.load(it.object)
			w.mendItem(object, it)
		}
		list = object.Append(codec.Separate(list))
	}
	response.Set("output", append(list, ']'))
}

func (w *rewriter) mendItem(object sse.Value, it *item) {
	if !object.IsObject() {
		return
	}
	blocks.MendString(object, "id", it.id)
	if it.kind == opaqueItem {
		toolLevel.Scrub(object, w.Hiding)
		return
	}
	w.mendList(object, "content", it)
	w.mendList(object, "summary", it)
	messageLevel.Scrub(object, w.Hiding)
}

func (w *rewriter) mendList(object sse.Value, key string, it *item) {
	parts := slices.DeleteFunc(slices.Clone(it.parts), func(p *part) bool { return p.kind.list != key })
	given := slices.Collect(object.Get(key).Items())
	if slices.EqualFunc(parts, given, (*part).matches) {
		for i, p := range parts {
			w.mendPart(given[i], p)
		}
		return
	}
	list := []byte{'['}
	for _, p := range parts {
		list = w.appendPart(codec.Separate(list), p)
	}
	object.Set(key, append(list, ']'))
}

// matches reports whether object has the part's type.
func (p *part) matches(object sse.Value) bool {
	return object.IsObject() && (p.kind == opaquePart || blocks.TypeOf(object) == p.kind.name)
}

func (w *rewriter) appendPart(dst []byte, p *part) []byte {
	object := w.partDoc.load(p.object)
	if !p.matches(object) {
		object = w.partDoc.load([]byte(p.kind.blank))
	}
	w.mendPart(object, p)
	return object.Append(dst)
}

func (w *rewriter) mendPart(object sse.Value, p *part) {
	if p.kind == opaquePart {
		return
	}
	w.mendText(object, p)
	if p.kind == outputText && !object.Get("annotations").Exists() {
		object.Set("annotations", emptyList)
	}
	partLevel.Scrub(object, w.Hiding)
}

// mendText mends a part, or the event that ends its text.
func (w *rewriter) mendText(object sse.Value, p *part) {
	blocks.MendText(object, p.kind.text, p.text)
	if w.Hiding.Hides() {
		for _, other := range [...]string{"text", "refusal"} {
			if other != p.kind.text {
				object.Delete(other)
			}
		}
	}
	if w.Hiding.Hides() || p.given != len(p.text) {
		keepLogprobs(object.Get("logprobs"), p.tokens)
	}
}

// A keptDoc reads JSON that was checked when it was kept.
type keptDoc struct{ sse.Doc }

func (d *keptDoc) load(kept []byte) sse.Value {
	root, _ := d.Load(kept, len(kept))
	return root
}
