package api

import (
	"bytes"
	"cmp"
	"errors"

	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// Two events that say nothing about the reply.
const (
	Comment = ": keep-alive\n\n" // the heartbeat that SSE itself provides
	Done    = "data: [DONE]\n\n" // ends a chat stream
)

// IsDone reports whether an event's data is that of [Done], however it is spaced.
func IsDone(data []byte) bool { return string(bytes.TrimSpace(data)) == "[DONE]" }

// What a [Reader] can say of an event or a whole reply, other than that it failed.
var (
	ErrEnd     = errors.New("the backend has ended its reply")
	ErrForeign = errors.New("not a part of the reply")
	ErrGarbled = errors.New("unreadable, and may have held tokens")
)

// A Pipe takes one reply from a reader to a writer. It is the one place that decides
// what ends a reply, and what an event that cannot be read means for it.
type Pipe struct {
	Reader
	Abridge func(begun []byte) []byte // for [sse.Framer]; nil if every event is needed whole

	writer     Writer
	run        *reply.Run
	policy     redact.Policy
	whole      bool
	translates bool

	ended  bool
	failed *Failure // as the backend has reported
}

// NewPipe returns the pipe for the reply to r. If whole is set, only the end of the reply has output.
func NewPipe(r *Request, run *reply.Run, whole bool) *Pipe {
	reader, writer := r.Codec.Open(&r.Request, run, whole)
	var abridge func([]byte) []byte
	if a, ok := reader.(Abridger); ok {
		abridge = a.Abridger()
	}
	if r.Observed {
		o := newObserver(reader, writer)
		reader, writer = o, o
	}
	return &Pipe{Reader: reader, Abridge: abridge, writer: writer, run: run, policy: redact.For(r.Send.Hiding), whole: whole, translates: r.Translated}
}

// Event appends what the client gets of one event. An error ends the stream.
func (p *Pipe) Event(dst []byte, e sse.Event) ([]byte, error) {
	dst, err := p.Read(dst, e)
	if err != nil || p.run.Paused() || p.run.Err() != nil {
		return p.decide(dst, &e, cmp.Or(p.stageFailure(), err))
	}
	return dst, nil
}

func (p *Pipe) stageFailure() error {
	if err := p.run.Err(); err != nil {
		return AsFailure(err)
	}
	return nil
}

func (p *Pipe) decide(dst []byte, e *sse.Event, err error) ([]byte, error) {
	switch failure, _ := errors.AsType[*Failure](err); {
	case err == nil:
		return p.flush(dst)
	case errors.Is(err, ErrEnd):
		return p.end(dst, *e)
	case errors.Is(err, ErrForeign), errors.Is(err, ErrGarbled):
		return p.skip(dst, *e, errors.Is(err, ErrGarbled))
	case failure == nil || !failure.Reported:
		return dst, err
	default:
		// The stream is read on, as the usage may follow.
		dst, _ = p.flush(dst)
		p.failed = p.redacted(failure)
		if dst, passed := p.pass(dst, *e); passed {
			return dst, nil
		}
		return p.writer.Fail(dst, p.failed), nil
	}
}

func (p *Pipe) pass(dst []byte, e sse.Event) ([]byte, bool) {
	if p.whole || !p.policy.PassesUnread() {
		return dst, false
	}
	return p.writer.Pass(dst, e)
}

// skip deals with an event that the reader has made nothing of.
func (p *Pipe) skip(dst []byte, e sse.Event, garbled bool) ([]byte, error) {
	if e.Unterminated {
		return dst, nil // the stream was cut, which End reports
	}
	if garbled {
		p.run.Lost()
	}
	dst, passed := p.pass(dst, e)
	switch {
	case passed, len(e.Data) == 0:
		return dst, nil
	case p.policy.PassesUnread(), p.whole:
		if garbled {
			return dst, ErrUnreadable // the client would miss text, and not know
		}
	case !p.run.Thinking() && (bytes.Contains(e.Data, []byte("content")) || bytes.Contains(e.Data, []byte("delta"))):
		return dst, ErrUnreadable // it may have held the opener
	}
	return dst, nil
}

// flush appends whatever the filters still hold.
func (p *Pipe) flush(dst []byte) (_ []byte, err error) {
	for c := range p.run.Flush() {
		if dst, err = p.writer.Write(dst, c); err != nil {
			break
		}
	}
	return dst, err
}

func (p *Pipe) end(dst []byte, last sse.Event) ([]byte, error) {
	switch {
	case p.failed != nil, p.ended:
		if !p.whole {
			dst, _ = p.writer.Pass(dst, sse.Event{Raw: []byte(Done)})
		}
		return dst, nil
	case !p.policy.PassesUnread() && p.run.MayHaveLostCloser():
		return dst, ErrUnreadable // what was hidden may have been the answer
	case (p.whole || p.translates) && p.run.IsEmpty():
		return dst, ErrUnfinished
	}
	dst, err := p.flush(dst)
	if err = cmp.Or(p.stageFailure(), err); err != nil {
		return dst, err
	}
	p.ended = true
	return p.writer.End(dst, last), nil
}

// Heartbeat appends bytes that keep the client's line alive.
func (p *Pipe) Heartbeat(dst []byte) []byte {
	if p.whole {
		return dst
	}
	return p.writer.Heartbeat(dst)
}

// End ends a stream that broke off for cause, or, if that is nil, one that the
// backend closed or was stopped in. Unless the reply is complete it returns a
// failure, of which a client that gets a stream has been told.
func (p *Pipe) End(dst []byte, cause error) ([]byte, *Failure) {
	if p.ended || p.failed != nil {
		return dst, p.failed
	}
	if cause == nil && (p.run.Stopped() || p.run.Complete()) {
		if dst, cause = p.end(dst, sse.Event{}); cause == nil {
			return dst, nil
		}
	}
	failure := AsFailure(cmp.Or(cause, ErrUnfinished))
	dst, _ = p.flush(dst)
	return p.writer.Fail(dst, failure), failure
}

// Whole appends what the client gets of a reply that the backend did not stream.
func (p *Pipe) Whole(dst, body []byte) ([]byte, *Failure) {
	dst, err := p.ReadWhole(dst, body)
	switch err = cmp.Or(p.stageFailure(), err); {
	case err == nil:
		return dst, nil
	case errors.Is(err, ErrForeign), errors.Is(err, ErrGarbled):
		if p.policy.PassesUnread() && !p.translates {
			return append(dst, body...), nil
		}
		err = ErrUnreadable
	}
	return dst, p.redacted(AsFailure(err))
}

// redacted returns what the client may have of f.
func (p *Pipe) redacted(f *Failure) *Failure {
	fit := *f
	if p.translates || !p.policy.PassesUnread() {
		fit.Body = nil
	}
	if f.Reported && p.policy.WithholdsMessage(f.Message) {
		fit.Message, fit.Code, fit.TooLong = redact.Withheld, "", false
	}
	return &fit
}
