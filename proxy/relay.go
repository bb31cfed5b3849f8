package proxy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/responses"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages"
)

// The ways to serve a route that the stages act on.

func (x *exchange) generate() *body {
	return x.withBody(x.generateFrom)
}

func (x *exchange) generateFrom(raw []byte) *body {
	response := x.newCall().Generate(raw)
	if x.config.Observe && response.Refused && !x.call.Sent() {
		x.call = nil
		return x.completeWith(raw) // it is for the backend to refuse
	}
	return x.respondWith(response)
}

// invoke serves SageMaker's route, on which the body says which API is meant.
func (x *exchange) invoke() *body {
	return x.withBody(func(raw []byte) *body {
		// What the proxy cannot read as JSON might be a chat request to the backend.
		checked, err := api.CheckBody(raw, x.config.Limits.Nesting)
		if err != nil && bytes.Contains(x.ctx.Request.Header.ContentType(), []byte("json")) || err == nil && checked.Read("messages").Has("messages") {
			return x.generateFrom(raw)
		}
		return x.completeWith(raw)
	})
}

func (x *exchange) countTokens() *body {
	return x.withBody(func(raw []byte) *body {
		if response, counted := x.newCall().CountTokens(raw); counted {
			return x.respondWith(response)
		}
		return x.forward(upstream.Request{Body: raw}) // the backend may have the route itself
	})
}

func (x *exchange) fetch() *body {
	return x.withBody(func([]byte) *body {
		query, skip := x.ctx.QueryArgs(), 0
		if after, err := query.GetUint("starting_after"); err == nil {
			skip = after + 1
		}
		streamed, _ := strconv.ParseBool(string(query.Peek("stream"))) // anything else is false
		return x.respondWith(x.newCall().Fetch(streamed, skip))
	})
}

// listItems passes on a list of stored turns, unless one may have hidden reasoning: nothing says where that ends.
func (x *exchange) listItems() *body {
	if id := itemsPath.FindSubmatch(x.ctx.Path())[1]; x.config.HidesByDefault() || responses.HoldsHidden(x.backend.Begin(), string(id)) {
		return x.fail(outcomeRefused, errGuarded)
	}
	return x.passThrough()
}

func (x *exchange) withBody(serve func(raw []byte) *body) *body {
	raw, err := x.readContent()
	if err != nil {
		return x.fail(outcomeRefused, api.AsFailure(err))
	}
	return serve(raw)
}

func (x *exchange) newCall() *relay.Call {
	x.call = relay.New(x.id, x.route.api, x.config, x.backend, x.hold, x)
	x.call.SetOwner(x.owner())
	return x.call
}

func (x *exchange) respondWith(r relay.Response) *body {
	if r.Refused {
		x.record(outcomeRefused, r.Failure)
	} else if r.Failure != nil {
		x.record(outcomeUpstreamError, r.Failure)
	}
	header := &x.ctx.Response.Header
	if header.SetStatusCode(r.Status); r.ContentType != "" {
		header.SetContentType(r.ContentType)
	}
	if !r.Streams {
		header.Del(headerBuffering)
		return x.bytes(r.Body)
	}
	markStream(header)
	x.ctx.Response.ImmediateHeaderFlush = true // the stages may hold back all that has come
	return &body{exchange: x, size: -1, write: x.stream}
}

// stream returns an error if the client must see the reply as cut.
func (x *exchange) stream(w io.Writer) error {
	err := x.call.Stream(toClient{w})
	if f, ok := errors.AsType[*api.Failure](err); ok && f.Reported {
		x.record(outcomeUpstreamError, f)
		return nil // the backend has said so itself
	}
	return err
}

// Send implements [relay.Client].
func (x *exchange) Send(out relay.Outgoing) (*upstream.Reply, error) {
	// Restored reasoning can make a request much larger than it came.
	if out.Number == 0 && x.hold.IsOutgrownBy(len(out.Body)) {
		if err := x.reserve(len(out.Body)); err != nil {
			return nil, err
		}
	}
	target := targetOf(x.ctx)
	if out.Path != "" || out.Query != nil {
		path, _, _ := strings.Cut(target, "?")
		var query fasthttp.Args
		if x.ctx.QueryArgs().CopyTo(&query); out.Query != nil {
			out.Query(&query)
		}
		query.Del("beta") // Anthropic's
		target = strings.TrimSuffix(cmp.Or(out.Path, path)+"?"+query.String(), "?")
	}
	ctx := x.context
	if out.Outlasts {
		ctx = x.proxy.ctx
	}
	return x.send(ctx, upstream.Request{Target: target, Body: out.Body, Heartbeat: out.Heartbeat}, func(h *fasthttp.RequestHeader) {
		h.Del(fasthttp.HeaderAcceptEncoding) // the reply has to be read
		if out.Path != "" {
			asChatHeader(h)
		}
		if out.Number > 0 { // vLLM files a generation under its request id, and the last may not have ended yet
			h.Set(headerRequestID, x.id+"-"+strconv.Itoa(out.Number+1))
		}
	})
}

// Buffers implements [relay.Client].
func (x *exchange) Buffers() *bytebuf.Lease { return &x.buffers }

// Caller implements [relay.Client].
func (x *exchange) Caller() stages.Digest {
	credentials := append(append(make([]byte, 0, 256), x.team...), '\n')
	for _, name := range []string{fasthttp.HeaderAuthorization, headerAPIKey} {
		for _, value := range x.ctx.Request.Header.PeekAll(name) {
			credentials = append(append(credentials, value...), '\r') // no value holds a line break
		}
		credentials = append(credentials, '\n')
	}
	return sha256.Sum256(credentials)
}

// CopyHeader implements [relay.Client].
func (x *exchange) CopyHeader(reply *upstream.Reply) {
	x.copyReplyHeader(reply)
	for _, stale := range []string{fasthttp.HeaderContentEncoding, fasthttp.HeaderETag, "Content-Digest"} {
		x.ctx.Response.Header.Del(stale)
	}
}
