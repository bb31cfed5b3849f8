package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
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
	session, request, content, f := x.prepare()
	if f != nil {
		return x.fail(outcomeRefused, f)
	}
	problem, failed := x.attempt(session, request, content)
	if failed != nil {
		return failed
	}
	if x.reply.Header().StatusCode()/100 != 2 {
		return x.relayError(request, problem)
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

// startRun makes what the reply to a request goes through.
func (x *exchange) startRun(request *codec.Request) {
	newRun := func() *reply.Run { return reply.New(x.pipeline.Filter(&request.Request), request.Choices) }
	x.run = newRun()
	x.run.AwaitsUsage = request.Send.AwaitUsage
	x.rewriter = request.Codec.Rewriter(&request.Request, x.run, newRun, codec.Options{
		Nesting:        x.config.Limits.Nesting,
		ReplyBody:      int(x.config.Limits.ReplyBody),
		ChunkHeartbeat: x.config.Heartbeat.Style == "chunk",
	})
}

// prepare reads the client's request and returns the body for the backend.
func (x *exchange) prepare() (*backend.Session, *codec.Request, []byte, *codec.Failure) {
	raw, err := x.readBody(int(x.config.Limits.RequestBody))
	if err != nil {
		return nil, nil, nil, codec.AsFailure(err)
	}
	checked, err := codec.CheckBody(raw, x.config.Limits.Nesting)
	if err != nil {
		return nil, nil, nil, refusal(err)
	}
	session := x.backend.Begin()
	request, err := x.api.Parse(checked, session)
	if x.model = clip(request.Model); err != nil {
		return nil, nil, nil, refusal(err)
	}
	x.pipeline = x.config.PipelineFor(session.Bind(request.Model, request.Prompt))
	session.RecallRefusals(request.Shape)
	request.Backend, request.Trace = session, &x.trace
	content, err := x.encode(request, nil)
	if err != nil {
		return nil, nil, nil, refusal(err)
	}
	return session, request, content, nil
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
