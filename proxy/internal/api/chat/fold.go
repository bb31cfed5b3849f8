package chat

import (
	"cmp"
	"slices"
	"strconv"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A folder builds a whole reply out of the rewritten events of a stream.
type folder struct {
	*patcher
	events  []byte
	doc     sse.Doc
	size    int
	root    merged
	choices []*foldedChoice // by index
}

type foldedChoice struct{ choice, message merged }

func (f *folder) Read(dst []byte, e sse.Event) (_ []byte, err error) {
	f.events, err = f.patcher.Read(bytebuf.Reuse(f.events), e)
	return dst, cmp.Or(err, f.fold())
}

func (f *folder) Write(dst []byte, c *stages.Chunk) (_ []byte, err error) {
	f.events, err = f.patcher.Write(bytebuf.Reuse(f.events), c)
	return dst, cmp.Or(err, f.fold())
}

func (f *folder) End(dst []byte, _ sse.Event) []byte {
	f.events = f.appendMissingUsage(bytebuf.Reuse(f.events))
	_ = f.fold()
	list := []byte{'['}
	for index, choice := range f.choices {
		if choice != nil {
			list = choice.append(api.Separate(list), f.run.Thought(index))
		}
	}
	f.root.member("object").set([]byte(`"chat.completion"`))
	f.root.member("choices").set(append(list, ']'))
	return f.root.append(dst)
}

// fold adds the events that the patcher has just written.
func (f *folder) fold() error {
	defer f.doc.Release()
	for events := f.events; len(events) > 0; {
		var e sse.Event
		e, events = sse.Cut(events)
		root, err := f.doc.Load(e.Data, f.options.Nesting)
		if err != nil || !root.IsObject() {
			continue
		}
		for member := range root.Items() {
			switch key := member.Key(); key {
			case "obfuscation":
			case "choices":
				f.root.member(key) // keeps its place
			case "nvext":
				f.size += f.root.member(key).update(member)
			default:
				f.size += f.root.member(key).set(member.Raw())
			}
		}
		for choice := range root.Get("choices").Items() {
			index := min(max(choice.Get("index").Count(), 0), reply.MaxChoices)
			folded := perchoice.At(&f.choices, index)
			if *folded == nil {
				*folded = newFoldedChoice(index)
			}
			if state := f.choice(index); state.retracted {
				message := &(*folded).message
				message.members = slices.DeleteFunc(message.members, func(m *merged) bool { return m.key != "content" && isTextKey(m.key) })
				state.retracted = false
			}
			f.size += (*folded).add(choice)
		}
	}
	if f.size > f.options.ReplyBody {
		return api.ErrTooLarge
	}
	return nil
}

func newFoldedChoice(index int) *foldedChoice {
	c := new(foldedChoice)
	c.choice.member("index").set(strconv.AppendInt(nil, int64(index), 10))
	for _, key := range []string{"message", "logprobs", "finish_reason"} {
		c.choice.member(key)
	}
	c.message.member("role").set([]byte(`"assistant"`))
	c.message.member("content")
	c.message.member("refusal")
	return c
}

func (c *foldedChoice) add(choice sse.Value) (grown int) {
	for member := range choice.Items() {
		switch key := member.Key(); key {
		case "delta":
		case "logprobs":
			grown += c.addLogprobs(member)
		default:
			grown += c.choice.member(key).update(member)
		}
	}
	for member := range choice.Get("delta").Items() {
		if !isBlank(member) && (member.Key() != "tool_calls" || member.HasItems()) {
			grown += c.message.member(member.Key()).join(member)
		}
	}
	return grown
}

func (c *foldedChoice) addLogprobs(piece sse.Value) (grown int) {
	for list := range piece.Items() {
		if list.HasItems() {
			logprobs := c.choice.member("logprobs")
			logprobs.member("content")
			logprobs.member("refusal")
			grown += logprobs.member(list.Key()).extend(list)
		}
	}
	return grown
}

func (c *foldedChoice) append(dst []byte, thought bool) []byte {
	calls := c.message.find("tool_calls")
	if calls != nil {
		for _, call := range calls.items {
			call.remove("index")
		}
	}
	// An answer is null only if something else stands in its place.
	replaced := thought || calls != nil || c.message.find("function_call") != nil || c.message.find("audio") != nil ||
		!c.message.member("refusal").isNull()
	if content := c.message.member("content"); content.isNull() && !replaced {
		content.set([]byte(`""`))
	}
	c.choice.member("message").members = c.message.members
	return c.choice.append(dst)
}
