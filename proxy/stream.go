package proxy

import (
	"errors"
	"io"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
)

// maxBurst bounds what is gathered for one write.
const maxBurst = 8 << 10

// errEnough ends the copying of a reply that the stages have stopped or paused.
var errEnough = errors.New("the stages need no more of the reply")

// A pump is written the backend's stream, and writes the client's. The events of
// one piece leave in one write, nothing waits, and a slow client slows the reading.
type pump struct {
	// What each event needs is here, and not a cache miss away in the exchange.
	run      *reply.Run
	rewriter codec.Rewriter
	w        io.Writer
	out      *[]byte // borrowed while there is something to write
	wrote    time.Time
	mayPause bool // and so the request is kept
	sentAll  bool // the client has been sent the end of every choice
	events   sse.Framer

	*exchange
}

// stream rewrites the events of source. It returns an error if the client must
// see the reply as cut.
func (x *exchange) stream(w io.Writer, source io.Reader) error {
	p := &pump{exchange: x, run: x.run, rewriter: x.rewriter, w: w, wrote: time.Now(), mayPause: x.request != nil}
	cause := x.guarded(func() error { return p.pumpAll(source) })
	x.reply.Close() // before the closing events, which a slow client can hold up
	if errors.Is(cause, errClientLeft) {
		if p.sentAll && x.run.Settled() {
			return nil // it had all of the reply
		}
		return cause
	}
	if cause != nil {
		cause = upstreamFailure(cause)
	}

	var err error
	out := p.output()
	*out, err = x.rewriter.End(*out, cause)
	if err != nil {
		x.record(outcomeUpstreamError, err)
		x.backend.Doubt()
	}
	if flushErr := p.flush(); flushErr != nil {
		return flushErr
	}
	if reported := new(codec.BackendError); errors.As(err, &reported) {
		return nil // the backend has said so itself
	}
	return err
}

func (p *pump) pumpAll(source io.Reader) error {
	for {
		if err := p.pumpReply(source); err != nil || !p.run.Paused() {
			return err
		}
		var err error
		if source, err = p.resume(); err != nil {
			return err
		}
	}
}

// pumpReply returns nil at the end of the backend's reply, or when the stages have had enough of it.
func (p *pump) pumpReply(source io.Reader) error {
	p.events = sse.Framer{Limit: int(p.config.Limits.Event)}
	p.reply.SetPulse(p.pulse())
	_, err := io.Copy(p, source)
	if err == nil {
		err = p.rewriteRest()
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// rewriteRest deals with an event that the stream ended in. Inlined, it would add to
// the stack under every event.
//
//go:noinline
func (p *pump) rewriteRest() error { return p.rewrite(p.events.End()) }

func (p *pump) Write(piece []byte) (int, error) {
	for rest := piece; len(rest) > 0; {
		e, after, err := p.events.Cut(rest)
		if rest = after; err == nil {
			err = p.rewrite(e)
		}
		if err != nil {
			return 0, err
		}
	}
	// Once the answer to a single block has begun, the prompt need not stay.
	if p.mayPause && !p.request.Format.Repeats && !p.run.Result.FirstAnswer.IsZero() {
		p.request, p.mayPause = nil, false
	}
	return len(piece), p.flush()
}

func (p *pump) rewrite(e sse.Event) (err error) {
	if e.Raw == nil {
		return nil
	}
	out := p.output()
	*out, err = p.rewriter.Event(*out, e)
	switch {
	case err != nil:
		return err
	case p.run.Stopped(), p.run.Paused():
		return errEnough
	case p.run.Held() > 0 && p.run.Held() > int(p.config.Limits.ReplyBody):
		return codec.ErrHeldTooMuch
	case len(*out) > maxBurst:
		return p.flush()
	}
	return nil
}

// pulse returns what sends the heartbeats, if there are any.
func (p *pump) pulse() upstream.Pulse {
	interval := p.config.Heartbeat.Interval
	if interval == 0 {
		return nil
	}
	return func() (next time.Time, err error) {
		if time.Since(p.wrote) >= interval {
			out := p.output()
			*out, p.wrote = p.rewriter.Heartbeat(*out), time.Now()
			err = p.flush()
		}
		return p.wrote.Add(interval), err
	}
}

func (p *pump) output() *[]byte {
	if p.out == nil {
		p.out = borrowBuffer()
	}
	return p.out
}

func (p *pump) flush() error {
	out := p.out
	if out == nil {
		return nil
	}
	p.out = nil
	defer returnBuffer(out)
	if len(*out) == 0 {
		return nil
	}
	_, err := toClient{p.w}.Write(*out)
	p.wrote = time.Now()
	p.sentAll = p.sentAll || err == nil && p.run.Complete()
	return err
}

// resume stops the backend and has it continue after the block that a stage closed.
func (p *pump) resume() (io.Reader, error) {
	const problem = "the reasoning reached its budget, but the backend did not continue with an answer"
	p.reply.Close()
	if err := p.flush(); err != nil {
		return nil, err
	}
	content, err := p.encode(p.request, p.run.Resume())
	p.request, p.mayPause = nil, false
	if err != nil {
		return nil, failure(fasthttp.StatusBadGateway, "%s: %v", problem, err)
	}
	// vLLM files a generation under its request id, and the first may not have ended yet.
	err = p.send(upstream.Request{Body: content, Pulse: p.pulse()}, func(h *fasthttp.RequestHeader) { h.Set(headerRequestID, p.id+"-2") })
	if err != nil {
		f := upstreamFailure(err)
		return nil, &codec.Failure{Status: f.Status, Message: problem + ": " + f.Message, Cause: err}
	}
	if header := p.reply.Header(); header.StatusCode() != fasthttp.StatusOK || !isEventStream(header.ContentType()) {
		// Its message may quote the reasoning, so only its kind is passed on.
		said, _ := p.readWhole(p.reply)
		return nil, failure(fasthttp.StatusBadGateway, "%s: it answered with status %d %.40s",
			problem, header.StatusCode(), gjson.GetBytes(said, "error.type").Str)
	}
	return p.decoded()
}
