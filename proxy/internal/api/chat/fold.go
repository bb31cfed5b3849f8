package chat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A folder builds a whole reply out of a stream. Text, tokens and calls come from the
// chunks that the stages leave, and all else from the backend's events.
type folder struct {
	*patcher
	blanks  []backend.Blank
	size    int
	root    merged
	usage   []byte          // the backend's latest
	choices []*foldedChoice // by index
}

type foldedChoice struct{ choice, message merged }

func (f *folder) Read(dst []byte, e sse.Event) ([]byte, error) {
	if len(e.Data) == 0 {
		return dst, f.readDataless(&e)
	}
	f.borrow()
	defer f.giveBack()
	root, err := f.load(e.Data, "delta")
	if err != nil && (!errors.Is(err, api.ErrForeign) || !root.IsObject()) {
		return dst, err
	}
	running := false
	for choice := range root.Get("choices").Items() {
		at, d := f.read(root, choice, "delta")
		running = f.readRunning(root, d)
		if c := f.run.Filter(d); c != nil {
			f.addChunk(c, f.keepsParts(&at), idsKey(&at))
			f.addOthers(&at, c)
		}
	}
	if usage := root.Get("usage"); f.report(root, running) && usage.IsObject() {
		f.usage = bytes.Clone(usage.Raw())
	}
	f.addRoot(root)
	return dst, f.checkSize()
}

func (f *folder) Write(dst []byte, c *stages.Chunk) ([]byte, error) {
	f.borrow()
	defer f.giveBack()
	f.addChunk(c, false, "token_ids")
	return dst, f.checkSize()
}

func (f *folder) checkSize() error {
	if f.run.Kept = f.size; f.size > f.options.ReplyBody {
		return api.ErrTooLarge
	}
	return nil
}

func (f *folder) folded(index int) *foldedChoice {
	slot := perchoice.At(&f.choices, index)
	if *slot == nil {
		c := new(foldedChoice)
		c.choice.member("index").set(strconv.AppendInt(nil, int64(index), 10))
		for _, key := range []string{"message", "logprobs", "finish_reason"} {
			c.choice.member(key)
		}
		c.message.member("role").set([]byte(`"assistant"`))
		c.message.member("content")
		c.message.member("refusal")
		*slot = c
	}
	return *slot
}

func (f *folder) addChunk(c *stages.Chunk, hasParts bool, idsKey string) {
	to := f.folded(c.Choice)
	for _, name := range fieldNames {
		if c.Retracts {
			to.message.remove(name.key)
		}
		if text := f.join(c.Spans, isReasoning); len(text) > 0 && f.reasoningNames()&name.field != 0 {
			f.size += to.message.member(name.key).joinText(text)
		}
	}
	if text := f.join(c.Spans, isAnswer); len(text) > 0 && !hasParts {
		f.size += to.message.member("content").joinText(text)
	}
	if ids := f.idList(c.Tokens); f.hasIDs && len(ids) > len("[]") {
		f.size += to.choice.member(idsKey).extend(ids)
	}
	f.addLogprobs(to, "content", f.logprobList(c.Tokens))
	for piece := range f.run.Calls(c.Choice, c.Spans) {
		if !piece.Parsed.Exists() {
			piece.Index += reply.MaxChoices // which no call of the backend's has
			piece.Parsed, _ = f.spare.Load(appendCall(nil, piece, true), f.nesting)
		}
		f.policy.ChatCall(piece.Parsed)
		f.size += to.message.member("tool_calls").joinItem(piece.Parsed, true)
	}
}

func (f *folder) addLogprobs(to *foldedChoice, key string, list []byte) {
	if len(list) > len("[]") {
		logprobs := to.choice.member("logprobs")
		logprobs.member("content")
		logprobs.member("refusal")
		f.size += logprobs.member(key).extend(list)
	}
}

// addOthers adds what a choice has beside what the stages see.
func (f *folder) addOthers(at *choiceParts, c *stages.Chunk) {
	to := f.folded(c.Choice)
	f.stripChoice(at)
	f.policy.ChatChoice(at.choice, "delta", f.run.Place(c))
	for member := range at.choice.Items() {
		if key := member.Key(); !member.Changed() && key != "delta" && key != "logprobs" && key != idsKey(at) {
			f.size += to.choice.member(key).update(member)
		}
	}
	if refusal := at.logprobs.Get("refusal"); refusal.HasItems() && !refusal.Changed() {
		f.addLogprobs(to, "refusal", refusal.Raw())
	}
	for member := range at.message.Items() {
		isSeen := isTextKey(member.Key()) && (member != at.content || !f.keepsParts(at)) || member == at.calls
		if !isSeen && !isBlank(member) && !member.Removed() {
			f.size += to.message.member(member.Key()).join(member)
		}
	}
	if reason := f.finishReason(at.choice, c); reason != "" {
		to.choice.member("finish_reason").set(sse.AppendString(nil, reason))
	}
}

func (f *folder) addRoot(root sse.Value) {
	f.stripRoot(root)
	f.policy.ChatRoot(root)
	if f.run.Result.ID == "" {
		f.run.Result.SetID(root.Get("id").Text())
	}
	for member := range root.Items() {
		switch key := member.Key(); {
		case key == "choices":
			f.root.member(key) // keeps its place
		case key == "obfuscation", key == "usage", member.Removed(), f.run.Resumed() && (key == "id" || key == "created"):
		default:
			f.size += f.root.member(key).update(member)
		}
	}
}

func (f *folder) End(dst []byte, _ sse.Event) []byte {
	f.borrow()
	defer f.giveBack()
	holder, _ := f.doc.Load(fmt.Appendf(nil, `{"usage":%s}`, cmp.Or(string(f.usage), "null")), f.nesting)
	if f.writeTotals(holder, f.run.Given()) {
		f.policy.ChatRoot(holder)
		f.root.member("usage").set(holder.Get("usage").Append(nil))
	}
	f.addBlanks()
	list := f.root.member("choices")
	list.items = []*merged{}
	for index, c := range f.choices {
		if c != nil {
			list.items = append(list.items, c.complete(f.run.Thought(index)))
		}
	}
	f.root.member("object").set([]byte(`"chat.completion"`))
	const keys = 256 // about what size leaves out of a choice
	return f.root.append(slices.Grow(dst, f.size+keys*(len(f.choices)+1)))
}

func (c *foldedChoice) complete(thought bool) *merged {
	calls := c.message.find("tool_calls")
	if calls != nil {
		for _, call := range calls.items {
			call.remove("index")
		}
	}
	// An answer is null only if something else stands in its place.
	has := func(key string) bool { member := c.message.find(key); return member != nil && !member.isNull() }
	replaced := thought || calls != nil && calls.items != nil || has("function_call") || has("audio") || has("refusal")
	if content := c.message.member("content"); content.isNull() && !replaced {
		content.set([]byte(`""`))
	}
	c.choice.member("message").members = c.message.members
	return &c.choice
}
