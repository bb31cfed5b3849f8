package proxy

import (
	"cmp"
	"io"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/meter"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/upstream"
)

// The ways to serve a route that spends tokens, and that no stage acts on.

// meterShape stands for every request for completions, where refusals are remembered.
const meterShape = 0

func (x *exchange) passMetered() *body {
	x.meter = meter.New()
	return x.passThrough()
}

// complete has a stream of completions show its usage, which it does only on request.
func (x *exchange) complete() *body {
	header := &x.ctx.Request.Header
	if header.ContentLength() > int(x.config.Limits.RequestBody) || len(header.ContentEncoding()) > 0 {
		return x.passMetered()
	}
	return x.withBody(x.completeWith)
}

func (x *exchange) completeWith(raw []byte) *body {
	x.meter = meter.New()
	_, _ = x.meter.Request().Write(raw)
	session := x.backend.Begin()
	session.Bind(x.meter.Model(), backend.Prompt{})
	session.RecallRefusals(meterShape)
	edited, added := x.meter.AskForUsage(raw, session.Dialect(), x.config.Limits.Nesting)
	err := x.sendOn(upstream.Request{Body: edited})
	if err == nil && added != nil && relay.IsInvalid(x.reply.Header().StatusCode()) {
		x.reply.Close()
		x.meter.Withdraw()
		if err = x.sendOn(upstream.Request{Body: raw}); err == nil && x.reply.Header().StatusCode() == fasthttp.StatusOK {
			session.RememberRefusal(meterShape, added)
		}
	}
	return x.passReply(err)
}

// meterReply copies the reply to the client, and through the meter. Once nothing more is
// being generated it reads on for the usage, even if the client leaves.
func (x *exchange) meterReply(client io.Writer) error {
	header := x.reply.Header()
	switch status := header.StatusCode(); {
	case status >= fasthttp.StatusInternalServerError:
		x.record(outcomeUpstreamError, relay.StatusFailure(status))
	case status >= fasthttp.StatusMultipleChoices:
		x.record(outcomeRefused, relay.StatusFailure(status))
	}
	isWhole := header.ContentLength() >= 0
	patient := &relay.PatientWriter{Client: client, Reply: x.reply, Waits: func() bool { return isWhole || x.meter.Finishing() }}
	if !upstream.IsEventStream(header.ContentType()) {
		_, err := io.Copy(io.MultiWriter(x.meter, patient), x.reply)
		return cmp.Or(patient.Err, err)
	}
	events := x.meter.Stream(patient, x.hold, int(x.config.Limits.Event), x.config.Limits.Nesting)
	_, err := io.Copy(events, x.reply)
	err = cmp.Or(err, events.Close())
	return cmp.Or(patient.Err, err)
}
