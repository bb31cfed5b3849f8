package responses

import (
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A rewriter keeps two views of a response: the item that the backend is writing
// (read.go), and the items that the client has been given (write.go).
//
// They differ because a message may turn out to begin with reasoning, and the
// filters may hold its last bytes. So the events that open a message wait for
// its first answer text, and those that close an item wait for whatever comes
// next. Each is then mended to agree with what was sent. Where the backend has
// no such event, a blank one is mended instead.
type rewriter struct {
	*blocks.Reply
	recounter
	maxTokens int

	source     cursor           // the backend's
	byID       map[string]*item // its items
	byIndex    map[int]*item    // those of them that are opaque
	lastOpaque *item
	streamed   streamed
	called     bool // so the next item begins a generation
	delta      blocks.Event

	open     cursor  // the client's
	output   []*item // by output_index
	sequence int     // of the next event
	started  bool
	status   string // for an item that the proxy closes
	logprobs pendingLogprobs
	progress []byte // the event to repeat as a heartbeat

	itemDoc, partDoc keptDoc
}

// A cursor is a message or reasoning item, and the part of it that gets the text.
type cursor struct {
	item *item
	part *part
}

type item struct {
	kind      itemKind
	id        string
	object    []byte // its latest JSON
	parts     []*part
	summaries int // of its parts

	index         int
	shown, closed bool
	withheld      bool // hiding keeps all of it from the client
	hadText       bool // from the backend
	added, done   blocks.Held
}

type part struct {
	kind   *partKind
	object []byte // its latest JSON
	text   []byte // as sent
	tokens []byte // the text of the logprobs that were sent
	given  int    // bytes of the backend's text

	index                  int
	shown, closed          bool
	added, deltaDone, done blocks.Held
}

func (e *exchange) Rewriter(r *stages.Request, run *reply.Run, another func() *reply.Run, options codec.Options) codec.Rewriter {
	w := &rewriter{
		recounter: newRecounter(r, another), maxTokens: r.Send.MaxTokens,
		byID: map[string]*item{}, byIndex: map[int]*item{}, status: completed,
	}
	w.Reply = e.NewReply(w, codec.OpenAIError, r, run, options)
	return w
}

// Rewrite implements [blocks.Protocol].
func (w *rewriter) Rewrite(e blocks.Event) bool {
	kind := blocks.TypeOf(e.Root)
	if !w.started {
		w.started, w.sequence = true, max(e.Root.Get("sequence_number").Count(), 0)
	}
	for _, k := range textKinds {
		switch kind {
		case k.delta:
			return w.readDelta(e, k)
		case k.deltaDone:
			return w.readDeltaDone(e, k)
		}
	}
	switch kind {
	case "":
		return false
	case responseCreated, responseQueued, responseInProgress:
		return w.passProgress(e, kind)
	case responseCompleted, responseIncomplete, responseFailed:
		return w.passEnding(e, kind)
	case itemAdded, itemDone:
		return w.readItemEvent(e, kind)
	case partAdded, summaryText.added, "response.reasoning_part.added": // the last is vLLM's, and no SDK knows it
		return w.readPartAdded(e, kind)
	case partDone, summaryText.done, "response.reasoning_part.done":
		return w.readPartDone(e)
	}
	w.passOther(e, kind)
	return true
}

// IsEnding implements [blocks.Protocol].
func (*rewriter) IsEnding(e blocks.Event) bool {
	kind := blocks.TypeOf(e.Root)
	return kind == responseCompleted || kind == responseIncomplete
}

// send numbers an event and writes it.
func (w *rewriter) send(e blocks.Event, kind string, level *codec.Level) {
	blocks.MendCount(e.Root, "sequence_number", w.sequence)
	w.sequence++
	w.Send(e, kind, level)
}

// keep copies JSON that is needed until the response ends.
func (w *rewriter) keep(old []byte, v sse.Value) []byte {
	w.Gather(len(v.Raw()) - len(old))
	return append(old[:0], v.Raw()...)
}
