package blocks

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// Overhead is about what a block takes in memory beyond its text.
const Overhead = 256

var errCallResumed = api.Failf(http.StatusBadGateway, "the backend added to the arguments of a tool call that were complete")

// A Writer is the [api.Writer] that sorts chunks into blocks for an [Encoder]. Text is
// sent as it comes, unless it follows a call whose arguments are still coming.
type Writer struct {
	// A reader sets these as it learns them.
	Model    string
	Origin   *Origin // of the text that comes now
	Filtered bool    // see [Ending]

	encoder Encoder
	needs   Needs
	run     *reply.Run
	options api.Options

	ending       Ending
	head         int            // the first of its blocks that has not been closed
	calls        map[int]*Block // of the current choice, by index
	blank        []byte         // whitespace that is dropped if a call follows
	logprobs     []byte         // that wait for an answer
	kept         int            // bytes
	begun, ended bool
}

// NewWriter returns the writer for one reply.
func NewWriter(encoder Encoder, run *reply.Run, whole bool, options api.Options) *Writer {
	return &Writer{encoder: encoder, needs: encoder.Needs(), run: run, options: options, ending: Ending{Whole: whole}}
}

// Write implements [api.Writer].
func (w *Writer) Write(dst []byte, c *stages.Chunk) ([]byte, error) {
	if c.FollowsTool {
		clear(w.calls)
	}
	if c.Retracts && w.ending.Whole {
		w.ending.Blocks = slices.DeleteFunc(w.ending.Blocks, func(b *Block) bool { return b.Kind == Reasoning && b.choice == c.Choice })
	}
	for i := range c.Spans {
		if err := w.addSpan(c.Choice, c.Spans[i:i+1]); err != nil {
			return dst, err
		}
	}
	w.addLogprobs(c.Tokens)
	if c.Finish != stages.Open && c.Finish != stages.Pause {
		w.ending.Finish, w.ending.Stop = c.Finish, string(c.Stop)
	}
	return w.Send(dst)
}

// addSpan takes a slice of one span.
func (w *Writer) addSpan(choice int, spans []stages.Span) error {
	switch s := &spans[0]; {
	case s.Kind == stages.Call:
		for piece := range w.run.Calls(choice, spans) {
			if err := w.addCall(piece); err != nil {
				return err
			}
		}
	case s.Kind == stages.Marker, len(s.Text) == 0:
	case s.Kind == stages.Reasoning && !s.Hidden:
		w.addText(Reasoning, s.Text).choice = choice
	case s.Kind == stages.Reasoning && w.needs.Outline && len(bytes.TrimSpace(s.Text)) > 0:
		w.addText(Reasoning, nil)
	case s.Hidden:
	default:
		w.addAnswer(s.Text)
	}
	return nil
}

// addAnswer holds the whitespace at the end of text, as a call may follow it.
func (w *Writer) addAnswer(text []byte) {
	words := bytes.TrimRight(text, " \t\r\n")
	if w.Origin != nil && (len(words) > 0 || w.last(Answer) != nil) {
		words = text // the backend's own part stays whole
	}
	if len(words) > 0 {
		w.addText(Answer, words)
	}
	w.blank, w.kept = append(w.blank, text[len(words):]...), w.kept+len(text)-len(words)
}

// Add adds what the stages do not see: a [Refusal] or an [Attachment].
func (w *Writer) Add(dst []byte, kind Kind, text []byte) ([]byte, error) {
	w.addText(kind, text)
	return w.Send(dst)
}

// AddOpaque adds an item of the backend's as it is. What follows waits until that is done.
func (w *Writer) AddOpaque(item *Item) {
	w.add(&Block{Kind: Opaque, Origin: &Origin{Kind: Opaque, Item: item}})
}

// Keep counts bytes that a reader holds until the reply ends against limits.reply_body.
func (w *Writer) Keep(size int) { w.kept += size }

func (w *Writer) add(b *Block) *Block {
	w.ending.Blocks, w.kept = append(w.ending.Blocks, b), w.kept+Overhead
	return b
}

// last returns the last block, if it is of that kind and can take more.
func (w *Writer) last(kind Kind) *Block {
	if blocks := w.ending.Blocks; w.head < len(blocks) && blocks[len(blocks)-1].Kind == kind {
		return blocks[len(blocks)-1]
	}
	return nil
}

func (w *Writer) addText(kind Kind, text []byte) *Block {
	w.addBlank()
	b, origin := w.last(kind), w.Origin
	if origin != nil && origin.Kind != kind {
		origin = nil
	}
	if b == nil || origin != nil && origin != b.Origin {
		b = w.add(&Block{Kind: kind, Origin: origin})
	}
	b.Text, w.kept = append(b.Text, text...), w.kept+len(text)
	return b
}

// addBlank makes text of whitespace that does not stand beside a call. Servers leave
// that in a stream, and it would change the next prompt if a client sent it back.
func (w *Writer) addBlank() {
	if blank := w.blank; len(blank) > 0 {
		w.blank, w.kept = blank[:0], w.kept-len(blank)
		w.addText(Answer, blank)
	}
}

func (w *Writer) addLogprobs(tokens []stages.Token) {
	for i := range tokens {
		if t := &tokens[i]; w.needs.Text && !t.Hidden && t.Logprob != nil && (t.Kind == stages.Answer || t.Kind == stages.Draft) {
			w.logprobs, w.kept = append(append(w.logprobs, ','), t.Logprob...), w.kept+len(t.Logprob)
		}
	}
	if b := w.last(Answer); b != nil {
		b.Logprobs, w.logprobs = append(b.Logprobs, w.logprobs...), bytebuf.Reuse(w.logprobs)
	}
}

func (w *Writer) addCall(piece reply.CallPiece) error {
	b := w.calls[piece.Index]
	switch {
	case b == nil && len(piece.Name)+len(piece.ID) == 0:
		b = w.last(Call) // some servers number no piece
	case b != nil && len(piece.Name) > 0 && b.isOtherThan(piece):
		b = nil // and some give all calls one index
	}
	if b == nil {
		b, w.blank = w.add(&Block{Kind: Call}), nil
	}
	if w.calls == nil {
		w.calls = map[int]*Block{}
	}
	w.calls[piece.Index] = b
	if b.opened && b != w.current() {
		if len(bytes.TrimSpace(piece.Arguments)) > 0 {
			return errCallResumed
		}
		return nil
	}
	if b.CallID == "" {
		b.CallID = string(piece.ID)
	}
	if len(b.Text) == 0 && b.Name != string(piece.Name) {
		b.Name += string(piece.Name)
	}
	b.Text, w.kept = append(b.Text, piece.Arguments...), w.kept+len(piece.Arguments)+len(piece.Name)
	return nil
}

// isOtherThan reports whether a piece with a name begins another call than b.
func (b *Block) isOtherThan(piece reply.CallPiece) bool {
	if len(piece.ID) > 0 && b.CallID != "" {
		return string(piece.ID) != b.CallID
	}
	return len(b.Text) > 0 && (string(piece.Name) != b.Name || bytes.HasPrefix(piece.Arguments, []byte("{")) && b.Text[len(b.Text)-1] == '}')
}

func (w *Writer) current() *Block {
	if w.head == len(w.ending.Blocks) {
		return nil
	}
	return w.ending.Blocks[w.head]
}

// Send appends the events for all that can be sent now.
func (w *Writer) Send(dst []byte) ([]byte, error) {
	dst = w.send(dst, false)
	if w.run.Kept = w.kept; w.kept > w.options.ReplyBody {
		return dst, api.ErrTooLarge
	}
	return dst, nil
}

func (w *Writer) begin(dst []byte) []byte {
	if w.begun {
		return dst
	}
	w.begun = true
	if begun := w.encoder.Begin(dst, w.run, w.Model); !w.ending.Whole {
		return begun
	}
	return dst
}

// send closes every block if last is set, and otherwise those that are complete.
func (w *Writer) send(dst []byte, last bool) []byte {
	if dst = w.begin(dst); w.ending.Whole || w.ended {
		return dst
	}
	for b := w.current(); b != nil; b = w.current() {
		followed := w.head+1 < len(w.ending.Blocks)
		if b.Kind == Call && len(b.Text) == 0 && !last {
			break // its name may come in pieces
		}
		if dst = w.sendText(dst, b); !last && !b.isComplete(followed) {
			break
		}
		dst = w.encoder.Close(dst, b)
		w.head++
	}
	return dst
}

func (w *Writer) sendText(dst []byte, b *Block) []byte {
	if !b.opened {
		b.opened = true
		b.identify()
		dst = w.encoder.Open(dst, b)
	}
	if b.sent < len(b.Text) || b.sentLogprobs < len(b.Logprobs) {
		dst = w.encoder.Delta(dst, b, b.Text[b.sent:], b.Logprobs[b.sentLogprobs:])
	}
	if !w.needs.Text && b.Kind != Call {
		b.Text, w.kept = bytebuf.Reuse(b.Text), w.kept-len(b.Text)
	}
	b.sent, b.sentLogprobs = len(b.Text), len(b.Logprobs)
	return dst
}

func (b *Block) identify() {
	if b.Kind == Call && b.CallID == "" {
		b.CallID = reply.NewCallID()
	}
}

// isComplete reports whether nothing more can come for the block.
func (b *Block) isComplete(followed bool) bool {
	switch {
	case b.Kind == Opaque:
		return b.Origin.Item.Done
	case b.Kind == Call && followed && !b.waits:
		b.waits = !json.Valid(b.Text) // the pieces of parallel calls can alternate
	}
	return followed && !b.waits
}

// End implements [api.Writer].
func (w *Writer) End(dst []byte, _ sse.Event) []byte {
	e := &w.ending
	if call := w.last(Call); call == nil {
		w.addBlank()
	} else if e.Finish == stages.Cut && !json.Valid(call.Text) {
		e.Finish = stages.Length // the backend gave no reason, but the model was not done
	}
	for i, b := range e.Blocks {
		b.identify()
		b.Cut = e.Finish == stages.Length && (i == len(e.Blocks)-1 || b.Kind == Call && len(b.Text) > 0 && !json.Valid(b.Text))
		if b.Kind == Call && len(b.Text) == 0 && !b.Cut {
			b.Text = []byte("{}") // clients parse the arguments of a function that has none
		}
	}
	e.Filtered, e.Usage = w.Filtered, w.run.Totals(w.run.Given())
	dst, reason := w.encoder.End(w.send(dst, true), e)
	w.run.Result.SetFinishReason(reason)
	w.ended = true
	return dst
}

// Fail implements [api.Writer].
func (w *Writer) Fail(dst []byte, f *api.Failure) []byte {
	if w.ended {
		return dst
	}
	w.ended = true
	return w.encoder.Fail(w.begin(dst), f)
}

// Pass implements [api.Writer]. Every event is the encoder's own.
func (*Writer) Pass(dst []byte, _ sse.Event) ([]byte, bool) { return dst, false }

// Heartbeat implements [api.Writer].
func (w *Writer) Heartbeat(dst []byte) []byte {
	if w.options.ChunkHeartbeat && w.begun && !w.ended {
		return w.encoder.Heartbeat(dst)
	}
	return append(dst, api.Comment...)
}
