package api

import (
	"errors"

	"thinkwire/sse"
	"thinkwire/stages"
)

// A Mirror is a [Reader] that can take out of the backend's JSON what only the proxy asked for.
type Mirror interface {
	// MirrorEvent appends an event as the backend would have sent it, if it would have.
	MirrorEvent(dst []byte, e sse.Event) []byte
	MirrorWhole(dst, body []byte) []byte
}

// An observer has a reader and a writer do all their work, and gives the client the backend's own reply instead.
type observer struct {
	reader Reader
	writer Writer
	mirror Mirror // nil if the proxy adds nothing on that route
}

func newObserver(reader Reader, writer Writer) *observer {
	mirror, _ := reader.(Mirror)
	return &observer{reader, writer, mirror}
}

func (o *observer) Read(dst []byte, e sse.Event) ([]byte, error) {
	out, err := o.reader.Read(dst, e)
	dst = out[:len(dst)]
	switch failure, _ := errors.AsType[*Failure](err); {
	case errors.Is(err, ErrEnd), failure != nil && failure.Reported: // for which the pipe has the event written
		return dst, err
	case o.mirror == nil:
		return e.Append(dst), nil
	}
	return o.mirror.MirrorEvent(dst, e), nil
}

func (o *observer) ReadWhole(dst, body []byte) ([]byte, error) {
	out, _ := o.reader.ReadWhole(dst, body) // what it cannot read is only not counted
	if dst = out[:len(dst)]; o.mirror == nil {
		return append(dst, body...), nil
	}
	return o.mirror.MirrorWhole(dst, body), nil
}

func (o *observer) Write(dst []byte, c *stages.Chunk) ([]byte, error) {
	out, _ := o.writer.Write(dst, c)
	return out[:len(dst)], nil
}

func (o *observer) End(dst []byte, last sse.Event) []byte {
	return append(o.writer.End(dst, last)[:len(dst)], last.Raw...)
}

func (*observer) Pass(dst []byte, e sse.Event) ([]byte, bool) { return e.Append(dst), true }

func (*observer) Heartbeat(dst []byte) []byte { return dst }

func (*observer) Fail(dst []byte, _ *Failure) []byte { return dst }
