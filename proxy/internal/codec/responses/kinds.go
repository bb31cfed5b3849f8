package responses

import "strings"

// The events about a whole response, and about an item.
const (
	responseCreated    = "response.created"
	responseQueued     = "response.queued"
	responseInProgress = "response.in_progress"
	responseCompleted  = "response.completed"
	responseIncomplete = "response.incomplete"
	responseFailed     = "response.failed"

	itemAdded = "response.output_item.added"
	itemDone  = "response.output_item.done"

	annotationAdded = "response.output_text.annotation.added"
)

// The statuses of a response or an item.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
)

// An itemKind says what the proxy looks for in an item.
type itemKind uint8

const (
	messageItem itemKind = iota
	reasoningItem
	opaqueItem // a tool call or anything else, which is only renumbered
)

func itemKindOf(kind string) itemKind {
	switch kind {
	case "message":
		return messageItem
	case "reasoning":
		return reasoningItem
	}
	return opaqueItem
}

func isCall(kind string) bool { return strings.HasSuffix(kind, "_call") }
func isResult(kind string) bool {
	return strings.HasSuffix(kind, "_output") || kind == "mcp_approval_response"
}

// isAboutTools reports whether the type of an item or an event is one of the
// many for tools, which hold no reasoning.
func isAboutTools(kind string) bool {
	return strings.Contains(kind, "_call") || strings.Contains(kind, "mcp_") || strings.Contains(kind, "tool_search")
}

// A partKind holds the names that go with one type of part.
type partKind struct {
	item             itemKind
	name, blank      string // its type, and its JSON without text
	list, index      string // the item's member that lists it, and the events' that numbers it
	text             string // its member with the text, if it has any
	added, done      string // the events around it
	delta, deltaDone string // and those for its text
}

const (
	partAdded = "response.content_part.added"
	partDone  = "response.content_part.done"
)

var (
	outputText = &partKind{
		item: messageItem, name: "output_text", blank: `{"type":"output_text","text":"","annotations":[],"logprobs":[]}`,
		list: "content", index: "content_index", text: "text", added: partAdded, done: partDone,
		delta: "response.output_text.delta", deltaDone: "response.output_text.done",
	}
	refusal = &partKind{
		item: messageItem, name: "refusal", blank: `{"type":"refusal","refusal":""}`,
		list: "content", index: "content_index", text: "refusal", added: partAdded, done: partDone,
		delta: "response.refusal.delta", deltaDone: "response.refusal.done",
	}
	reasoningText = &partKind{
		item: reasoningItem, name: "reasoning_text", blank: `{"type":"reasoning_text","text":""}`,
		list: "content", index: "content_index", text: "text", added: partAdded, done: partDone,
		delta: "response.reasoning_text.delta", deltaDone: "response.reasoning_text.done",
	}
	summaryText = &partKind{
		item: reasoningItem, name: "summary_text", blank: `{"type":"summary_text","text":""}`,
		list: "summary", index: "summary_index", text: "text",
		added: "response.reasoning_summary_part.added", done: "response.reasoning_summary_part.done",
		delta: "response.reasoning_summary_text.delta", deltaDone: "response.reasoning_summary_text.done",
	}
	opaquePart = &partKind{item: messageItem, blank: `{}`, list: "content", index: "content_index", added: partAdded, done: partDone}

	textKinds = [...]*partKind{outputText, reasoningText, summaryText, refusal}
)

// contentKind returns the kind of a part in an item's content. In a reasoning
// item its type is ignored: vLLM 0.10 calls it output_text.
func contentKind(item itemKind, name string) *partKind {
	switch {
	case item == reasoningItem, name == reasoningText.name:
		return reasoningText
	case name == outputText.name:
		return outputText
	case name == refusal.name:
		return refusal
	}
	return opaquePart
}
