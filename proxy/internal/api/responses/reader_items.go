package responses

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// isList reports whether a value is a list whose elements are all fit, or stands for an empty one.
func isList(list sse.Value, isFit func(sse.Value) bool) bool {
	for element := range list.Items() {
		if !isFit(element) {
			return false
		}
	}
	return list.IsArray() || list.IsNull()
}

// isReadable reports whether an item has a shape in which all of its text can be found.
func isReadable(item sse.Value) bool {
	return item.IsObject() && (!isText(typeOf(item)) || isList(item.Get("summary"), isPart) && isList(item.Get("content"), isPart))
}

func isPart(part sse.Value) bool {
	return part.IsObject() && (part.Get("text").IsString() || part.Get("text").IsNull())
}

// idOf returns an item's id. llama.cpp gives a call none, and names it by its call_id.
func idOf(item sse.Value) string {
	return cmp.Or(string(item.Get("id").Text()), string(item.Get("call_id").Text()))
}

func (r *reader) keep(kept *[]byte, json []byte) {
	r.out.Keep(len(json) - len(*kept))
	*kept = bytes.Clone(json)
}

func (r *reader) readItemEvent(dst []byte, root sse.Value, done bool) (_ []byte, err error) {
	object, index := root.Get("item"), root.Get("output_index").Count()
	if !isReadable(object) {
		return dst, api.ErrGarbled
	}
	s, kind := r.byID[idOf(object)], typeOf(object)
	if s == nil || s.kind != kind {
		if s = r.byIndex[index]; isText(kind) {
			s = r.text
		}
	}
	if !done || s == nil || s.kind != kind || s.Done {
		if s, dst, err = r.beginItem(dst, object); index != stages.Unknown {
			r.byIndex[index] = s
		}
	}
	if err != nil || !done {
		return dst, err
	}
	return r.finishItem(dst, s, object, true)
}

// newSource gives an item the backend's id, unless that is another's. vLLM 0.10 adds
// a message under the id of the reasoning.
func (r *reader) newSource(kind, id string, json []byte) *source {
	s := &source{kind: strings.Clone(kind), index: len(r.sources)}
	r.sources = append(r.sources, s)
	r.out.Keep(blocks.Overhead)
	if r.keep(&s.JSON, json); r.byID[id] != nil {
		s.JSON = []byte(api.JSON(s.JSON).Delete("id"))
	} else if id != "" {
		r.byID[id] = s
	}
	if isText(kind) {
		r.text = s
	}
	return s
}

func (r *reader) beginItem(dst []byte, object sse.Value) (_ *source, _ []byte, err error) {
	s := r.newSource(typeOf(object), idOf(object), object.Raw())
	switch s.name = string(object.Get("name").Text()); {
	case isText(s.kind):
	case isCall(s.kind):
		id := cmp.Or(string(object.Get("call_id").Text()), reply.NewCallID())
		r.encoder.calls[id] = &s.Item
		dst, err = r.readCall(dst, s, fmt.Sprintf(`"id":%s,"function":{"name":%s}`, api.Quote(id), api.Quote(s.name)))
	case redact.IsAboutTools(s.kind):
		dst, err = r.endGeneration(dst)
		fallthrough
	case r.encoder.policy.PassesType(s.kind):
		if err == nil && !r.halted {
			r.out.AddOpaque(&s.Item)
			dst, err = r.out.Send(dst)
		}
	}
	return s, dst, err
}

// readCall has the stages see a piece of a call as a chat reply has it.
func (r *reader) readCall(dst []byte, s *source, members string) ([]byte, error) {
	d := r.run.Next(r.generation)
	d.Call, d.Calls = true, fmt.Appendf(nil, `[{"index":%d,%s}]`, s.index, members)
	return r.filter(dst, d)
}

func (r *reader) readArguments(dst []byte, s *source, text []byte) ([]byte, error) {
	s.start = append(s.start, text...)
	if begun := bytes.TrimSpace(s.start); r.checksCalls && s.kind == functionCall && len(begun) > 0 && begun[0] != '{' {
		return dst, api.ErrUnreadable // the backend did not apply its grammar, so they are the reasoning
	}
	return r.readCall(dst, s, `"function":{"arguments":`+api.Quote(string(text))+"}")
}

// finishItem reads what no delta has given of an item. If keepsIDs is set, object has those that the client has seen.
func (r *reader) finishItem(dst []byte, s *source, object sse.Value, keepsIDs bool) (_ []byte, err error) {
	if s.Done || s.kind != typeOf(object) {
		return dst, nil
	}
	if s.Done = true; keepsIDs || !isCall(s.kind) {
		if other := r.byID[idOf(object)]; other != nil && other != s {
			object.Delete("id")
		}
		r.keep(&s.JSON, object.Append(nil))
	}
	switch {
	case isCall(s.kind):
		if rest, continues := bytes.CutPrefix(append(object.Get("arguments").Text(), object.Get("input").Text()...), s.start); continues {
			return r.readArguments(dst, s, rest)
		}
	case isText(s.kind) && s.start == nil:
		dst, err = r.readParts(dst, s, object)
	case isText(s.kind) && s.part.Part == nil: // no event has announced it
		for part := range object.Get(s.partKind.list).Items() {
			r.keep(&s.part.Part, part.Raw())
		}
	}
	if s.kind == reasoning && s.start == nil && r.encoder.policy.PassesType(s.kind) {
		r.out.AddOpaque(&s.Item) // it may have encrypted_content
	}
	if err != nil {
		return dst, err
	}
	return r.out.Send(dst)
}

func (r *reader) readParts(dst []byte, s *source, object sse.Value) (_ []byte, err error) {
	for _, list := range [...]string{"summary", "content"} {
		for part := range object.Get(list).Items() {
			kind := kindOfPart(s.kind, part, list == "summary")
			if r.beginPart(s, kind, part); err == nil {
				dst, err = r.readText(dst, s, part.Get(kind.text).Text(), part.Get("logprobs"))
			}
		}
	}
	return dst, err
}

var partKinds = map[string]*partKind{
	"": outputText, "text": outputText, outputText.name: outputText, refusal.name: refusal,
	"thinking": reasoningText, reasoning: reasoningText, reasoningText.name: reasoningText, summaryText.name: reasoningText,
}

// kindOfPart ignores the type of a part of reasoning, which vLLM 0.10 calls output_text.
func kindOfPart(item string, part sse.Value, summary bool) *partKind {
	switch {
	case summary:
		return summaryText
	case item == reasoning:
		return reasoningText
	}
	return cmp.Or(partKinds[typeOf(part)], attachment)
}

func (r *reader) beginPart(s *source, kind *partKind, part sse.Value) {
	s.part, s.partKind, s.partSize = &blocks.Origin{Kind: kind.block, Item: &s.Item, Summary: kind == summaryText}, kind, 0
	if part.IsObject() {
		r.keep(&s.part.Part, part.Raw())
	}
	if (kind.block == blocks.Reasoning) != (s.kind == reasoning) {
		s.part.Item = nil // it cannot stay in an item of that type
	}
}

// sourceFor returns the item that takes text of a kind, which the backend may not have announced.
func (r *reader) sourceFor(event sse.Value, kind *partKind) *source {
	wanted, json, id := message, `{"type":"message","role":"assistant"}`, event.Get("item_id").Text()
	if kind.block == blocks.Reasoning {
		wanted, json = reasoning, `{"type":"reasoning"}`
	}
	if s := r.byID[string(id)]; s != nil && s.kind == wanted {
		return s
	}
	if r.text != nil && r.text.kind == wanted && !r.text.Done {
		return r.text
	}
	return r.newSource(wanted, string(id), []byte(api.JSON(json).Set("id", api.Quote(string(id)))))
}

func (r *reader) readPartEvent(dst []byte, root sse.Value, summary, done bool) ([]byte, error) {
	part, within := root.Get("part"), message
	if !isPart(part) {
		return dst, api.ErrGarbled
	}
	if s := cmp.Or(r.byID[string(root.Get("item_id").Text())], r.text); done && s != nil {
		within = s.kind
	} else if r.text != nil && !r.text.Done {
		within = r.text.kind
	}
	kind := kindOfPart(within, part, summary)
	s := r.sourceFor(root, kind)
	if !done || s.partKind != kind {
		r.beginPart(s, kind, part)
	}
	if r.keep(&s.part.Part, part.Raw()); !done || s.partSize > 0 {
		return dst, nil
	}
	return r.readText(dst, s, part.Get(kind.text).Text(), part.Get("logprobs"))
}

func (r *reader) readTextEvent(dst []byte, root sse.Value, kind *partKind, done bool) ([]byte, error) {
	text := root.Get("delta")
	if done {
		text = root.Get(kind.text)
	}
	if !text.IsString() && (!done || !text.IsNull()) {
		return dst, api.ErrGarbled
	}
	s := r.sourceFor(root, kind)
	if s.partKind != kind {
		r.beginPart(s, kind, sse.Value{})
	}
	if done && s.partSize > 0 {
		return dst, nil
	}
	return r.readText(dst, s, text.Text(), root.Get("logprobs"))
}

// readText reads some of the text of an item's part.
func (r *reader) readText(dst []byte, s *source, text []byte, logprobs sse.Value) ([]byte, error) {
	const enough = 64 // bytes to know a text again by
	s.partSize, r.out.Origin = s.partSize+len(text), s.part
	s.start = append(s.start, text[:min(len(text), enough-len(s.start))]...)
	switch {
	case s.partKind == attachment && !r.encoder.policy.PassesUnread():
		return dst, nil
	case s.partKind == attachment, s.partKind == refusal && len(text) > 0: // neither is the model's own text
		return r.out.Add(dst, s.partKind.block, text)
	}
	d := r.run.Next(r.generation)
	if s.partKind.block == blocks.Reasoning {
		d.Reasoning = text
	} else if d.Answer = text; logprobs.IsArray() {
		for entry := range logprobs.Items() {
			d.Logprobs = append(d.Logprobs, reply.Logprob{ID: stages.Unknown, Text: entry.Get("token").Text(), Raw: entry.Raw()})
		}
	}
	if len(text)+len(d.Logprobs) == 0 {
		return dst, nil
	}
	return r.filter(dst, d)
}
