package proxy

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
)

// maxBurst bounds what is gathered from a backend that is never waited for.
const maxBurst = 8 << 10

// A pump moves a stream from the backend to the client. Rewritten events gather
// in out, which is written just before each wait for the backend: a burst
// leaves in one write, nothing waits, and a slow client slows the reading.
type pump struct {
	*exchange
	w        io.Writer
	out      []byte
	pooled   *[]byte       // where out came from
	interval time.Duration // of heartbeats
	wrote    time.Time
}

// stream rewrites the events of source. It returns an error if the client must
// see the reply as cut.
func (x *exchange) stream(w io.Writer, source io.Reader) error {
	p := &pump{exchange: x, w: w, interval: x.config.Heartbeat.Interval, wrote: time.Now()}
	cause := x.guarded(func() error { return p.pumpAll(source) })
	x.reply.Close() // before the last write, which a slow client can hold up
	if errors.Is(cause, errClientLeft) {
		if x.run.Complete() && x.run.Settled() {
			return nil // it had all of the reply
		}
		return cause
	}
	if cause != nil {
		cause = upstreamFailure(cause)
	}

	var err error
	p.out, err = x.rewriter.End(p.out, cause)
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
	p.reply.OnWait(p.beforeWait)
	events := sse.NewReader(source, int(p.config.Limits.Event))
	for !p.run.Stopped() && !p.run.Paused() {
		e, err := events.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			return nil
		}
		if err == nil {
			p.borrow()
			p.out, err = p.rewriter.Event(p.out, e)
		}
		if p.request != nil && !p.request.Format.Repeats && !p.run.Result.FirstAnswer.IsZero() && !p.run.Paused() {
			p.request = nil // no pause can come now, so the prompt need not stay
		}
		if err == nil && len(p.out) > maxBurst {
			err = p.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pump) beforeWait() (wake time.Time, err error) {
	if p.interval == 0 {
		return wake, p.flush()
	}
	if len(p.out) == 0 && time.Since(p.wrote) >= p.interval {
		p.out, p.wrote = p.rewriter.Heartbeat(p.out), time.Now()
	}
	err = p.flush()
	return p.wrote.Add(p.interval), err
}

// outputs lends a buffer to each stream only while it has something to write. The
// few that are ever in use stay in the CPU's cache.
var outputs = sync.Pool{New: func() any { return new([]byte) }}

func (p *pump) borrow() {
	if p.pooled == nil && len(p.out) == 0 {
		p.pooled = outputs.Get().(*[]byte)
		p.out = *p.pooled
	}
}

func (p *pump) flush() error {
	var err error
	if len(p.out) > 0 {
		_, err = p.w.Write(p.out)
	}
	if p.pooled != nil {
		*p.pooled = sse.Reuse(p.out)
		outputs.Put(p.pooled)
	}
	if p.out, p.pooled = nil, nil; err != nil {
		return errClientLeft
	}
	if p.client.written.After(p.wrote) {
		p.wrote = p.client.written
	}
	return nil
}

// resume stops the backend and has it continue after the block that a stage closed.
func (p *pump) resume() (io.Reader, error) {
	const problem = "the reasoning reached its budget, but the backend did not continue with an answer"
	p.reply.Close()
	if err := p.flush(); err != nil {
		return nil, err
	}
	content, err := p.encode(p.request, p.run.Resume())
	if p.request = nil; err != nil {
		return nil, failure(fasthttp.StatusBadGateway, "%s: %v", problem, err)
	}
	// vLLM files a generation under its request id, and the first may not have ended yet.
	err = p.send(upstream.Request{Body: content, OnWait: p.beforeWait}, func(h *fasthttp.RequestHeader) { h.Set(headerRequestID, p.id+"-2") })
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
