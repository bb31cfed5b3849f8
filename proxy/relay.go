package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages"
)

// handling is the state of an exchange on a route that the stages act on.
type handling struct {
	model    string
	trace    stages.Trace
	answered bool // the backend said 200

	pipeline stages.Pipeline
	request  *codec.Request // kept only while the reply may be resumed
	run      *reply.Run
	rewriter codec.Rewriter
}

// relay runs a request through the stages, and starts on its reply.
func (x *exchange) relay() *body {
	request, content, f := x.prepare()
	if f != nil {
		return x.fail(outcomeRefused, f)
	}
	newRun := func() *reply.Run { return reply.New(x.pipeline.Filter(&request.Request), request.Choices) }
	x.run = newRun()
	x.rewriter = request.Codec.Rewriter(&request.Request, x.run, newRun, codec.Options{
		Nesting:        x.config.Limits.Nesting,
		ReplyBody:      int(x.config.Limits.ReplyBody),
		ChunkHeartbeat: x.config.Heartbeat.Style == "chunk",
	})
	if err := x.send(upstream.Request{Body: content}, nil); err != nil {
		return x.fail(outcomeUpstreamError, upstreamFailure(err))
	}
	if x.reply.Header().StatusCode()/100 != 2 {
		return x.relayError(&request.Request)
	}
	x.answered = true
	if request.Expects(stages.Pause) {
		x.request = request
	}

	source, err := x.decoded()
	contentType := x.reply.Header().ContentType()
	switch streams := isEventStream(contentType) || request.Send.Extras.Has(stages.Stream) && !bytes.Contains(contentType, []byte("json")); {
	case err != nil:
		return x.fail(outcomeUpstreamError, upstreamFailure(err))
	case !streams:
		return x.relayWhole(x.rewriteWhole(source))
	case request.Send.Extras.Has(stages.Stream) && !request.Asked.Extras.Has(stages.Stream):
		return x.relayFolded(source)
	}
	x.copyRewrittenHeader()
	markStream(&x.ctx.Response.Header)
	x.ctx.Response.ImmediateHeaderFlush = !x.reply.Buffered()
	return &body{exchange: x, size: -1, write: func(w io.Writer) error { return x.stream(w, source) }}
}

// prepare reads the client's request and returns the body for the backend.
func (x *exchange) prepare() (*codec.Request, []byte, *codec.Failure) {
	raw, err := x.readBody(int(x.config.Limits.RequestBody))
	if err != nil {
		return nil, nil, codec.AsFailure(err)
	}
	checked, err := codec.CheckBody(raw, x.config.Limits.Nesting)
	if err != nil {
		return nil, nil, refusal(err)
	}
	session := x.backend.Begin()
	request, err := x.api.Parse(checked, session)
	if x.model = clip(request.Model); err != nil {
		return nil, nil, refusal(err)
	}
	x.pipeline = x.config.PipelineFor(session.Bind(request.Model, request.Prompt))
	request.Backend, request.Trace = session, &x.trace
	content, err := x.encode(request, nil)
	switch {
	case err != nil:
		return nil, nil, refusal(err)
	case request.Send.Hiding == stages.Enforced && request.Format.Special && !session.Identified():
		return nil, nil, failure(fasthttp.StatusServiceUnavailable,
			"the backend has not said what it is, so it cannot be asked to keep the markers that hiding depends on")
	}
	return request, content, nil
}

// encode has the stages edit the request, which continues from prefill if that is set.
func (x *exchange) encode(request *codec.Request, prefill *stages.Prefill) ([]byte, error) {
	r := &request.Request
	r.Send = r.Asked
	r.Send.Hiding, r.Send.Prefill = stages.Undecided, prefill
	if x.config.Upstream.AlwaysStream && r.Steerable {
		r.Send.Extras |= stages.Stream
	}
	if err := x.pipeline.Prepare(r); err != nil {
		return nil, err
	}
	return request.Codec.Encode(r)
}

// decoded returns the reply's body. The proxy does not ask for compression, but
// a hop before the backend may apply it anyway.
func (x *exchange) decoded() (io.Reader, error) {
	switch encoding := string(x.reply.Header().ContentEncoding()); encoding {
	case "", "identity":
		return x.reply, nil
	case "gzip":
		return gzip.NewReader(x.reply)
	default:
		return nil, failure(fasthttp.StatusBadGateway, "the backend's reply is compressed with %.20q, which the proxy did not ask for", encoding)
	}
}

func (x *exchange) copyRewrittenHeader() {
	x.copyReplyHeader()
	for _, stale := range []string{fasthttp.HeaderContentEncoding, fasthttp.HeaderETag, "Content-Digest"} {
		x.ctx.Response.Header.Del(stale)
	}
}

func (x *exchange) readWhole(source io.Reader) ([]byte, error) {
	content, err := gather(source, x.reply.Header().ContentLength(), int(x.config.Limits.ReplyBody))
	if errors.Is(err, errPastLimit) {
		err = codec.ErrTooLarge
	}
	return content, err
}

func (x *exchange) rewriteWhole(source io.Reader) ([]byte, error) {
	content, err := x.readWhole(source)
	if err != nil {
		return nil, err
	}
	return x.rewriter.Whole(make([]byte, 0, len(content)+128), content)
}

// relayFolded reads a stream to its end for a client that wants a whole reply.
func (x *exchange) relayFolded(source io.Reader) *body {
	var content bytes.Buffer
	x.copyRewrittenHeader() // now, as the stream's end lets go of them
	x.ctx.SetContentType("application/json")
	x.ctx.Response.Header.Del("X-Accel-Buffering")
	err := x.stream(&content, source)
	if err == nil {
		err = x.cause
	}
	if err != nil {
		return x.relayWhole(nil, err)
	}
	return x.bytes(content.Bytes())
}

func (x *exchange) relayWhole(content []byte, err error) *body {
	if reported := new(codec.BackendError); errors.As(err, &reported) {
		x.record(outcomeUpstreamError, err)
		return x.json(reported.Status, reported.Body)
	} else if err != nil {
		return x.fail(outcomeUpstreamError, upstreamFailure(err))
	}
	x.copyRewrittenHeader()
	return x.bytes(content)
}

// relayError passes on a status other than success.
func (x *exchange) relayError(r *stages.Request) *body {
	status := x.reply.Header().StatusCode()
	if status >= 500 {
		x.record(outcomeUpstreamError, failure(status, "the backend answered with status %d", status))
	} else {
		x.record(outcomeRefused, nil)
	}
	if r.Send.Hiding != stages.Enforced {
		return x.copyReply()
	}
	source, err := x.decoded()
	var content []byte
	if err == nil {
		content, err = x.readWhole(source)
	}
	if x.copyRewrittenHeader(); err != nil || mayQuoteOutput(r, status, content) {
		return x.json(status, x.api.Error(status, codec.Withheld))
	}
	return x.bytes(content)
}

// mayQuoteOutput reports whether an error can have come after generation began.
// A server that fails to parse a whole reply blames the request, and quotes the reply.
func mayQuoteOutput(r *stages.Request, status int, content []byte) bool {
	if status >= 500 {
		return true
	}
	parses := len(r.Tools) > 0 || r.Send.Constraint.Kind != stages.Unconstrained || r.Format.Messages != nil
	invalid := status == fasthttp.StatusBadRequest || status == fasthttp.StatusUnprocessableEntity
	message := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\/`, "/").Replace(string(content))
	quotes := func(marker string) bool { return strings.Contains(message, marker) }
	return invalid && (parses && !r.Send.Extras.Has(stages.Stream) || slices.ContainsFunc(slices.Concat(r.Format.Open, r.Format.Close), quotes))
}
