// Package blocks holds what the codecs of the Responses and Messages APIs share.
// In both, a reply is a list of blocks, each of reasoning, answer or a tool call;
// a stream opens, fills and closes them in named events; and no event has token
// ids or a running total.
package blocks

import (
	"cmp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A Protocol is the part of a rewriter that knows its API.
type Protocol interface {
	// Rewrite and RewriteWhole report whether they could find all of the text. If
	// not, they have changed nothing.
	Rewrite(e Event) (understood bool)
	RewriteWhole(root sse.Value) (understood bool)

	// IsEnding reports whether an event tells the client that the reply has succeeded.
	IsEnding(e Event) bool

	// Write sends what the filters have made of some text.
	Write(*stages.Chunk)
	// Interrupt sends what has been held back of a reply that will not finish.
	Interrupt()

	// SendError passes on the backend's error event, or makes one if e is the zero Event.
	SendError(e Event, status int, message string)
	SendHeartbeat()
}

// A Reply is the [codec.Rewriter] around a [Protocol].
type Reply struct {
	Run     *reply.Run
	Options codec.Options
	Hiding  stages.Hiding

	// Ended is set by the protocol at the API's last event, and Failed if that
	// says that the backend could not finish.
	Ended  bool
	Failed *codec.BackendError

	feed
	protocol  Protocol
	errorBody func(status int, message string) []byte
	doc       sse.Doc
	spare     sse.Doc // for events that were held or are made
	out       []byte
	whole     bool
	gathered  int
}

// NewReply returns the rewriter for the reply to r.
func (e *Exchange) NewReply(p Protocol, errorBody func(int, string) []byte, r *stages.Request, run *reply.Run, options codec.Options) *Reply {
	w := &Reply{Run: run, Options: options, Hiding: r.Send.Hiding, protocol: p, errorBody: errorBody}
	w.Prompt, w.Cached = stages.Unknown, stages.Unknown
	if e.Habits.Echoes && !r.Send.Extras.Has(stages.Stream) {
		w.echo = []byte(e.server.Echo(r.Format))
	}
	return w
}

// Event implements [codec.Rewriter].
func (r *Reply) Event(dst []byte, e sse.Event) ([]byte, error) {
	r.out = dst
	err := r.rewrite(e)
	r.doc.Release()
	if r.gathered > r.Options.ReplyBody {
		err = codec.ErrTooLarge
	}
	return r.takeOutput(), err
}

func (r *Reply) takeOutput() (out []byte) {
	out, r.out = r.out, nil
	return out
}

func (r *Reply) rewrite(e sse.Event) error {
	over := r.Ended || r.Failed != nil
	switch {
	case codec.IsDone(&e):
		// Neither API has it, but some servers send it. It must not end a stream that is cut.
		if over {
			r.out = append(r.out, codec.Done...)
		}
		return nil
	case len(e.Data) == 0:
		r.out = codec.AppendDataless(r.out, e, r.Hiding)
		return nil
	case over:
		return nil // the client has been told that nothing follows
	}

	root, err := r.doc.Load(e.Data, r.Options.Nesting)
	switch {
	case err != nil && e.Unterminated:
		return nil // the stream was cut, which End reports
	case err == nil && (isError(root) || string(e.Name) == "error"):
		r.passError(Event{e, root})
		return nil
	case err == nil && r.Hiding.Hides() && r.Run.MayHaveLostCloser() && r.protocol.IsEnding(Event{e, root}):
		return codec.ErrUnreadable
	case err == nil && r.protocol.Rewrite(Event{e, root}):
		return nil
	}

	r.Run.Lost()
	switch {
	case !r.Hiding.Hides():
		r.out = e.Append(r.out)
	case !r.Run.Thinking():
		return codec.ErrUnreadable // it may have held the opener
	}
	return nil
}

// Heartbeat implements [codec.Rewriter].
func (r *Reply) Heartbeat(dst []byte) []byte {
	if !r.Options.ChunkHeartbeat {
		return append(dst, codec.Comment...)
	}
	r.out = dst
	if !r.Ended && r.Failed == nil {
		r.protocol.SendHeartbeat()
	}
	if len(r.out) == len(dst) {
		r.out = append(r.out, '\n') // no event may come here, and every client skips a blank line
	}
	return r.takeOutput()
}

// End implements [codec.Rewriter].
func (r *Reply) End(dst []byte, cause error) ([]byte, error) {
	switch {
	case r.Failed != nil:
		return dst, r.Failed
	case r.Ended:
		return dst, nil
	}
	failure := codec.AsFailure(cmp.Or(cause, codec.ErrUnfinished))
	r.out = dst
	r.interrupt()
	r.protocol.SendError(Event{}, failure.Status, failure.Message)
	return r.takeOutput(), failure
}

func (r *Reply) interrupt() {
	for c := range r.Run.Flush() {
		r.protocol.Write(c)
	}
	r.protocol.Interrupt()
}

// Whole implements [codec.Rewriter]. The protocol reads a whole reply as it does
// a stream, and the events that it sends meanwhile go nowhere.
func (r *Reply) Whole(dst, body []byte) ([]byte, error) {
	r.whole = true
	defer r.doc.Release()
	root, err := r.doc.Load(body, r.Options.Nesting)
	understood := err == nil && r.protocol.RewriteWhole(root)
	switch {
	case r.Failed != nil:
		r.Failed.Body = root.Append(nil)
		return dst, r.Failed
	case !understood && isError(root):
		return dst, r.backendError(root)
	case !understood && r.Hiding.Hides():
		return dst, codec.ErrUnreadable
	case !root.Changed():
		return append(dst, body...), nil
	}
	return root.Append(dst), nil
}

// IsWhole reports whether the reply is not streamed.
func (r *Reply) IsWhole() bool { return r.whole }

// Overhead is about what a block, an item or a part takes in memory beyond its bytes.
const Overhead = 256

// Gather counts bytes that are kept until the stream ends against limits.reply_body.
func (r *Reply) Gather(size int) { r.gathered += size }
