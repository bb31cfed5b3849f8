package messages

import (
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/stages"
)

// The events.
const (
	messageStart = "message_start"
	messageDelta = "message_delta"
	messageStop  = "message_stop"
	blockStart   = "content_block_start"
	blockDelta   = "content_block_delta"
	blockStop    = "content_block_stop"
	ping         = "ping"
)

// A rewriter keeps two views of a message: the block that the backend is writing
// (read.go), and the one that the client has open (write.go).
//
// They differ because a text block may turn out to begin with reasoning, and the
// filters may hold its last bytes. So its start waits for its first answer text,
// and the stop of a text or thinking block waits for whatever comes next.
type rewriter struct {
	*blocks.Reply

	source  *block         // the backend's text or thinking block
	byIndex map[int]*block // all of its blocks
	delta   blocks.Event   // that is being read
	written int            // prompt tokens that went into the cache

	open      *block
	shown     int         // blocks so far
	content   []*block    // of a whole reply
	undecided blocks.Held // a message_delta with no stop reason, which may be the last
	finished  bool
}

type block struct {
	kind *blockKind // nil for a tool call or anything else, which is only renumbered

	index                  int // the client's
	shown, closed          bool
	hadText                bool // from the backend
	signed                 bool // in its start
	start, signature, stop blocks.Held

	object, text []byte // of a whole reply: the backend's JSON, and what the filters left
}

// A blockKind holds the names that go with a block of text.
type blockKind struct {
	name       string // its type, and its member with the text
	delta      string // the type of its deltas
	blank      string // its JSON without text
	blankDelta []byte
	level      codec.Level
}

var (
	text = &blockKind{
		name: "text", delta: "text_delta", blank: `{"type":"text","text":""}`,
		blankDelta: []byte(`{"type":"","index":0,"delta":{"type":"text_delta"}}`),
		level:      codec.Level{Known: []string{"type", "text", "citations"}},
	}
	thinking = &blockKind{
		name: "thinking", delta: "thinking_delta", blank: `{"type":"thinking","thinking":"","signature":""}`,
		blankDelta: []byte(`{"type":"","index":0,"delta":{"type":"thinking_delta"}}`),
		level:      codec.Level{Known: []string{"type", "thinking", "signature"}},
	}
)

// The other members that can hold text and are known to be free of reasoning.
var (
	messageEventLevel = codec.Level{Known: []string{"type", "message"}}
	startEventLevel   = codec.Level{Known: []string{"type", "content_block"}}
	deltaEventLevel   = codec.Level{Known: []string{"type", "delta", "usage"}}
	errorEventLevel   = codec.Level{Known: []string{"type", "error"}}
	bareEventLevel    = codec.Level{Known: []string{"type"}}

	messageLevel = codec.Level{
		Known: []string{"id", "type", "role", "model", "content", "stop_reason", "stop_sequence", "usage", "container"},
	}
	toolLevel      = codec.Level{Known: []string{"type", "id", "name", "input", "caller", "server_name", "tool_use_id", "content"}}
	signatureLevel = codec.Level{Known: []string{"type", "signature"}}
	toolDeltaLevel = codec.Level{Known: []string{"type", "partial_json", "citation"}}
)

func (e *exchange) Rewriter(r *stages.Request, run *reply.Run, _ func() *reply.Run, options codec.Options) codec.Rewriter {
	w := &rewriter{byIndex: map[int]*block{}}
	w.Reply = e.NewReply(w, errorBody, r, run, options)
	w.Outline = e.omitted && w.Hiding.Hides() // the API keeps an omitted block, with no text in it
	return w
}

// Rewrite implements [blocks.Protocol].
func (w *rewriter) Rewrite(e blocks.Event) bool {
	kind := blocks.TypeOf(e.Root)
	if w.finished && (kind == blockStart || kind == blockDelta) {
		return true // the text has been closed and counted
	}
	if kind != messageStop && kind != ping {
		w.releaseUndecided()
	}
	switch kind {
	case "":
		return false
	case blockDelta:
		return w.readDelta(e)
	case blockStart:
		return w.readStart(e)
	case blockStop:
		w.readStop(e)
	case messageStart:
		return w.passMessageStart(e)
	case messageDelta:
		w.passMessageDelta(e)
	case messageStop:
		w.finish(nil)
		w.releaseUndecided()
		w.Send(e, kind, &bareEventLevel)
		w.Ended = true
	default:
		if kind == ping || !w.Hiding.Hides() {
			w.Send(e, kind, &bareEventLevel)
		}
	}
	return true
}

// IsEnding implements [blocks.Protocol].
func (*rewriter) IsEnding(e blocks.Event) bool {
	kind := blocks.TypeOf(e.Root)
	return kind == messageStop || kind == messageDelta && len(stopReason(e)) > 0
}

// SendHeartbeat implements [blocks.Protocol].
func (w *rewriter) SendHeartbeat() { w.Send(w.Recall(nil, `{}`), ping, &bareEventLevel) }
