package proxytest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/sse"
)

// Blocks is a Responses or Messages reply as a strict client would put it
// together, streamed or whole.
type Blocks struct {
	Response
	// List has "reasoning: TEXT", "answer: TEXT", "call: NAME ARGUMENTS" or else
	// the type of each block. The parts of an item are joined by "+".
	List   []string
	Events []gjson.Result
	Final  gjson.Result // the whole reply, the final response, or the message_delta event
	Error  gjson.Result // the event or the body
	Ended  bool

	Count     int // of reasoning tokens, or -1
	Estimated bool

	// Faults lists the breaches of the API's contract.
	Faults []string
}

// AskOn returns a request on a route for model "m" with one message, which by
// default is also the engine's script, and any further members.
func AskOn(route, message string, members ...string) string {
	if route == Messages {
		return Ask(message, members...)
	}
	return "{" + strings.Join(append([]string{`"model":"m","input":` + string(sse.AppendString(nil, message))}, members...), ",") + "}"
}

// Blocks makes a request on a route, and fails the test if the reply has faults.
func (p *Proxy) Blocks(route, body string) Blocks {
	p.t.Helper()
	b := ParseBlocks(route, p.Do(http.MethodPost, route, body))
	if len(b.Faults) > 0 {
		p.t.Errorf("%s in the reply to %s:\n%s", strings.Join(b.Faults, "; "), body, b.Body)
	}
	return b
}

// ParseBlocks puts a reply together.
func ParseBlocks(route string, response Response) Blocks {
	b := Blocks{Response: response, Count: -1}
	streamed := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if streamed {
		b.readEvents()
	} else if whole := gjson.Parse(response.Body); response.Status != http.StatusOK {
		b.Error = whole
	} else {
		b.Final, b.Ended = whole, true
	}
	key := "reasoning_tokens"
	switch {
	case route == Messages && streamed:
		key = "thinking_tokens"
		b.accumulateMessage()
	case route == Messages:
		key, b.List = "thinking_tokens", describeAll(b.Final.Get("content"))
	case streamed:
		b.accumulateResponse()
	default:
		b.List = describeAll(b.Final.Get("output"))
	}
	if details := b.Final.Get("usage.output_tokens_details"); details.Get(key).Exists() {
		b.Count, b.Estimated = int(details.Get(key).Int()), details.Get("reasoning_tokens_estimated").Bool()
		b.expect(b.Count <= int(b.Final.Get("usage.output_tokens").Int()), "more reasoning tokens than output tokens")
	}
	return b
}

func (b *Blocks) expect(holds bool, format string, args ...any) bool {
	if !holds {
		b.Faults = append(b.Faults, fmt.Sprintf(format, args...))
	}
	return holds
}

func (b *Blocks) readEvents() {
	for rest := []byte(b.Body); len(rest) > 0; {
		var e sse.Event
		e, rest = sse.Cut(rest)
		if e.Data == nil || string(e.Data) == "[DONE]" || !b.expect(gjson.ValidBytes(e.Data), "invalid JSON") {
			continue
		}
		event := gjson.ParseBytes(e.Data)
		b.expect(event.Get("type").Str == string(e.Name), "an event of type %s is named %q", event.Get("type"), e.Name)
		b.expect(!b.Error.Exists(), "an event after an error")
		b.Events = append(b.Events, event)
		if string(e.Name) == "error" {
			b.Error = event
		}
	}
}

func describeAll(list gjson.Result) (all []string) {
	for _, block := range list.Array() {
		all = append(all, describe(block))
	}
	return all
}

// describe returns the entry in [Blocks.List] for a finished block.
func describe(block gjson.Result) string {
	var parts []string
	for _, part := range slices.Concat(block.Get("summary").Array(), block.Get("content").Array()) {
		parts = append(parts, part.Get("text").Str+part.Get("refusal").Str)
	}
	return label(block, strings.Join(parts, "+")+block.Get("text").Str+block.Get("thinking").Str+block.Get("arguments").Str+block.Get("input").Raw)
}

func label(block gjson.Result, text string) string {
	switch kind := block.Get("type").Str; kind {
	case "reasoning", "thinking":
		return "reasoning: " + text
	case "message", "text":
		return "answer: " + text
	case "function_call", "tool_use":
		return "call: " + block.Get("name").Str + " " + text
	default:
		return kind
	}
}

// A growing is a block that a stream is filling.
type growing struct {
	start          gjson.Result
	parts          []string
	partOpen, done bool
	signed         bool
}

func (g *growing) String() string { return label(g.start, strings.Join(g.parts, "+")) }

func (g *growing) isText() bool {
	return slices.Contains([]string{"message", "reasoning", "text", "thinking"}, g.start.Get("type").Str)
}

// begin adds a block at the index that an event gives it.
func (b *Blocks) begin(all []*growing, index, start gjson.Result) []*growing {
	b.expect(index.Exists() && int(index.Int()) == len(all), "block %d has the index %s", len(all), index.Raw)
	for _, earlier := range all {
		b.expect(earlier.done || !earlier.isText(), "a block begins within %q", earlier)
	}
	return append(all, &growing{start: start})
}

// at returns the open block with an index, or a stand-in.
func (b *Blocks) at(all []*growing, index gjson.Result) *growing {
	if i := int(index.Int()); b.expect(index.Exists() && i >= 0 && i < len(all) && !all[i].done, "no open block has the index %s", index.Raw) {
		return all[i]
	}
	return &growing{parts: []string{""}}
}

func (b *Blocks) list(all []*growing) {
	for _, g := range all {
		b.List = append(b.List, g.String())
		b.expect(g.done || !b.Ended, "%q is never closed", g)
	}
}

func (b *Blocks) accumulateMessage() {
	var all []*growing
	for _, event := range b.Events {
		b.expect(!b.Ended, "an event after the end")
		switch delta := event.Get("delta"); event.Get("type").Str {
		case "content_block_start":
			all = b.begin(all, event.Get("index"), event.Get("content_block"))
			all[len(all)-1].parts = []string{""}
		case "content_block_delta":
			g, kind := b.at(all, event.Get("index")), strings.TrimSuffix(delta.Get("type").Str, "_delta")
			within := map[string]string{"text": "text", "thinking": "thinking", "signature": "thinking"}[kind]
			b.expect(within == "" || within == g.start.Get("type").Str, "a %s delta in %q", kind, g)
			g.parts[0] += delta.Get("text").Str + delta.Get("thinking").Str + delta.Get("partial_json").Str
			g.signed = delta.Get("signature").Str != ""
		case "content_block_stop":
			g := b.at(all, event.Get("index"))
			g.done = b.expect(g.signed || g.start.Get("type").Str != "thinking", "%q ends without a signature", g)
		case "message_delta":
			b.Final = event
		case "message_stop":
			b.Ended = true
		}
	}
	b.list(all)
}

func (b *Blocks) accumulateResponse() {
	var all []*growing
	for i, event := range b.Events {
		kind := strings.TrimPrefix(event.Get("type").Str, "response.")
		b.expect(!b.Ended, "an event after the end")
		b.expect(event.Get("sequence_number").Raw == fmt.Sprint(i), "event %d has the number %s", i, event.Get("sequence_number").Raw)
		switch response := event.Get("response"); {
		case response.Exists():
			b.Ended = !slices.Contains([]string{"created", "in_progress", "queued"}, kind)
			if b.Ended {
				b.Final = response
			}
			output := response.Get("output")
			if b.expect(output.IsArray() && len(output.Array()) == len(all), "%s lists other items than were sent", kind) {
				for j, item := range output.Array() {
					b.expectItem(all[j], item)
				}
			}
		case kind == "output_item.added":
			id := event.Get("item.id").Str
			b.expect(id != "" && !slices.ContainsFunc(all, func(g *growing) bool { return g.start.Get("id").Str == id }), "the id %q is not unique", id)
			all = b.begin(all, event.Get("output_index"), event.Get("item"))
		case kind == "output_item.done":
			g := b.at(all, event.Get("output_index"))
			if !g.isText() {
				g.parts = []string{event.Get("item.arguments").Str}
			}
			b.expectItem(g, event.Get("item"))
			g.done = b.expect(!g.partOpen, "%q ends with an open part", g)
		case event.Get("item_id").Exists():
			b.addToItem(b.at(all, event.Get("output_index")), kind, event)
		}
	}
	b.list(all)
}

func (b *Blocks) expectItem(g *growing, item gjson.Result) {
	b.expect(item.Get("id").Str == g.start.Get("id").Str, "%q changes its id", g)
	// Summary and content are two lists, so their parts may have come in any order.
	sorted := func(entry string) []string {
		_, text, _ := strings.Cut(entry, ": ")
		return slices.Sorted(strings.SplitSeq(text, "+"))
	}
	b.expect(!g.isText() || slices.Equal(sorted(describe(item)), sorted(g.String())), "%q is repeated as %q", g, describe(item))
}

func (b *Blocks) addToItem(g *growing, kind string, event gjson.Result) {
	b.expect(event.Get("item_id").Str == g.start.Get("id").Str, "%s has the wrong item_id", kind)
	if !g.isText() || strings.Contains(kind, "annotation") {
		return
	}
	if strings.HasSuffix(kind, "part.added") {
		b.expect(!g.partOpen, "a part begins within another")
		g.parts, g.partOpen = append(g.parts, ""), true
	}
	index, last := event.Get("[content_index,summary_index].0"), len(g.parts)-1
	if !b.expect(g.partOpen && index.Exists() && int(index.Int()) <= last, "%s is about no open part", kind) {
		return
	}
	isReasoning := strings.HasPrefix(kind, "reasoning") || strings.HasPrefix(event.Get("part.type").Str, "reasoning")
	b.expect(isReasoning == (g.start.Get("type").Str == "reasoning"), "%s in %q", kind, g)
	if strings.HasSuffix(kind, ".delta") {
		g.parts[last] += event.Get("delta").Str
		return
	}
	repeated := event.Get("[text,refusal,part.text,part.refusal].0").Str
	b.expect(repeated == g.parts[last], "%s has %q for %q", kind, repeated, g.parts[last])
	g.partOpen = !strings.HasSuffix(kind, "part.done")
}
