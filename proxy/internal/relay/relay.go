// Package relay takes one request through the stages to the backend, and its reply
// back. It knows the backend's HTTP, but not the client's.
package relay

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/meter"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages"
)

// ErrClientLeft is, or is wrapped by, the error for a client that can no longer be written to.
var ErrClientLeft = errors.New("the client left")

// A Client is the side of a [Call] that faces the client.
type Client interface {
	// Send makes a request to the backend with the client's headers.
	Send(Outgoing) (*upstream.Reply, error)
	// CopyHeader has the client's response start from the backend's status and headers.
	CopyHeader(*upstream.Reply)
	// Buffers returns the lease that holds the request's body. The call returns it once nothing can read that.
	Buffers() *bytebuf.Lease
	// Caller returns [stages.Request.Caller].
	Caller() stages.Digest
	// Guard runs f, and makes an error of a panic in it.
	Guard(f func() error) error
}

// An Outgoing is a request to the backend.
type Outgoing struct {
	Path      string // in place of the client's, for a request that was translated
	Query     func(*fasthttp.Args)
	Body      []byte
	Heartbeat upstream.Heartbeat
	// Outlasts is set if the backend goes on without a client. Only its reply says where to ask for the usage.
	Outlasts bool
	Number   int // among the generations for this call, from 0
}

// A Response is what the client gets.
type Response struct {
	Status int
	Body   []byte
	// ContentType is empty to keep the backend's.
	ContentType string
	// Streams is set if the body is for [Call.Stream] to write.
	Streams bool

	// Failure is why the request was not served. Refused is set if that is not the backend's fault.
	Failure *api.Failure
	Refused bool
}

const (
	typeJSON   = "application/json"
	typeStream = "text/event-stream"
	chatPath   = "/v1/chat/completions"
)

// A Call is one request on a route that the stages act on. One goroutine drives it.
type Call struct {
	// These are for the usage log.
	Model    string
	Trace    stages.Trace
	Answered bool // the backend has accepted the request

	// These are for a reply that ends without its usage.
	Background bool   // the backend goes on with it
	Uncounted  []byte // the request, if its route shows the prompt's size only at the end and the backend has a tokenizer

	api     *api.API
	config  *config.Config
	backend *backend.Server
	hold    *memory.Hold
	client  Client
	options api.Options

	session  *backend.Session
	pipeline stages.Pipeline
	request  *api.Request // let go of once the reply has begun, unless that may be paused
	outgoing bytebuf.Lease
	reply    *upstream.Reply
	source   io.Reader // the reply's body
	run      *reply.Run
	pipe     *api.Pipe
	unkept   *meter.Meter // for a whole reply that could not be kept
	maxEvent int
}

// New returns a call whose id is unique to it.
func New(id string, a *api.API, cfg *config.Config, server *backend.Server, hold *memory.Hold, client Client) *Call {
	return &Call{api: a, config: cfg, backend: server, hold: hold, client: client, options: api.Options{
		ID: id, Buffers: client.Buffers(), Nesting: cfg.Limits.Nesting, ReplyBody: int(cfg.Limits.ReplyBody),
		ChunkHeartbeat: cfg.Heartbeat.Style == "chunk", Responses: cfg.Upstream.Responses, Observe: cfg.Observe,
		CountsAbandoned: cfg.Upstream.AlwaysStream == nil, AlwaysStream: cfg.Upstream.AlwaysStream != nil && *cfg.Upstream.AlwaysStream,
	}}
}

// SetOwner sets [api.Options.Owner].
func (c *Call) SetOwner(team string) { c.options.Owner = team }

// Generate runs a request through the stages, and starts on its reply.
func (c *Call) Generate(raw []byte) Response {
	body, err := api.CheckBody(raw, c.options.Nesting)
	if err != nil {
		return c.refuse(err)
	}
	c.session = c.backend.Begin()
	if response, accepted := c.attempt(body); !accepted {
		return response
	}
	r := c.request
	if c.Background = r.Background; r.RepeatsReply && !r.Background && c.session.Has(stages.Tokenizer) {
		c.Uncounted = raw
	}
	return c.respond()
}

// parse reads the request, and finds the stages for it.
func (c *Call) parse(body api.Body) (err error) {
	c.request, err = c.api.Parse(body, c.session, c.options)
	r := c.request
	if c.Model = strings.Clone(r.Model); err != nil {
		return err
	}
	names := c.session.Bind(r.Model, r.Prompt)
	if c.pipeline = c.config.PipelineFor(names, r.CallsFor...); c.Model == "" && len(names) > 0 {
		c.Model = names[0] // which the backend takes in its place
	}
	c.session.RecallRefusals(r.Shape)
	r.Backend, r.Trace, r.Nesting = c.session, &c.Trace, c.options.Nesting
	r.Caller, r.Observed = c.client.Caller(), c.options.Observe
	return nil
}

// prepare has the stages edit the request, which continues from prefill if that is set.
func (c *Call) prepare(prefill *stages.Prefill) error {
	r := &c.request.Request
	r.Send = r.Asked
	r.Send.Hiding, r.Send.Prefill = stages.Undecided, prefill
	if c.options.AlwaysStream && r.Steerable {
		r.Send.Extras |= stages.Stream
	}
	if c.options.Observe {
		c.pipeline.Observe(r)
		return nil
	}
	return c.pipeline.Prepare(r)
}

// encode is prepare, and returns the request for the backend.
func (c *Call) encode(prefill *stages.Prefill) (out Outgoing, err error) {
	if c.options.Observe {
		return c.observe()
	}
	if err := c.prepare(prefill); err != nil {
		return out, err
	}
	if c.request.Translated {
		out.Path = chatPath
	}
	out.Body, err = c.write()
	return out, err
}

// write returns the body for the backend, which is valid until it has been sent.
func (c *Call) write() ([]byte, error) {
	body, err := c.request.Codec.Encode(&c.request.Request)
	return body.Write(&c.outgoing), err
}

// observe is encode for a request that no stage may change.
func (c *Call) observe() (out Outgoing, err error) {
	r := &c.request.Request
	_ = c.prepare(nil) // which notes a refusal instead
	wished := r.Send
	if wished.History != nil {
		_, _ = c.request.Codec.Encode(r) // only then does a stage see the earlier turns
	}
	r.Send = wished
	r.Restore()
	out.Body, err = c.write()
	if kind := wished.Budget.Kind; kind == stages.BackendBudget || kind == stages.ProxyBudget {
		r.Send.Budget = stages.Budget{Kind: stages.ProxyBudget, Tokens: wished.Budget.Tokens} // for the filter to say when it would act
	}
	return out, err
}

// Sent reports whether any request has gone to the backend.
func (c *Call) Sent() bool { return c.reply != nil }

// send makes a request to the backend, in place of any earlier one.
func (c *Call) send(out Outgoing) (err error) {
	c.closeReply()
	c.reply, err = c.client.Send(out)
	if c.outgoing.Return(); err != nil {
		return err
	}
	// The proxy does not ask for compression, but a hop before the backend may apply it anyway.
	switch encoding := string(c.reply.Header().ContentEncoding()); encoding {
	case "", "identity":
		c.source = c.reply
	case "gzip":
		c.source, err = gzip.NewReader(c.reply)
	default:
		err = api.Failf(http.StatusBadGateway, "the backend's reply is compressed with %.20q, which the proxy did not ask for", encoding)
	}
	return err
}

// get is send, and reads the reply.
func (c *Call) get(out Outgoing) ([]byte, error) {
	if err := c.send(out); err != nil {
		return nil, err
	}
	return c.readWhole()
}

func (c *Call) status() int { return c.reply.Header().StatusCode() }

// open makes what the reply goes through, and lets go of the request.
func (c *Call) open(whole bool) {
	r := c.request
	c.run = reply.New(c.pipeline.Filter(&r.Request), r.Choices)
	c.run.AwaitsUsage = r.Send.AwaitUsage
	if c.pipe, c.maxEvent = api.NewPipe(r, c.run, whole), int(c.config.Limits.Event); r.RepeatsReply {
		c.maxEvent = max(c.maxEvent, c.options.ReplyBody)
	}
	if !r.Expects(stages.Pause) || !r.Steerable {
		c.request = nil
	}
	if c.request == nil && c.Uncounted == nil {
		c.options.Buffers.Return()
		c.hold.DropRequest()
	}
}

// respond starts on a reply that the backend has accepted the request for.
func (c *Call) respond() Response {
	r, contentType := c.request, c.reply.Header().ContentType()
	asked, sent := r.Asked.Extras.Has(stages.Stream), r.Send.Extras.Has(stages.Stream)
	response := Response{Status: c.status()}
	c.Answered = true
	c.client.CopyHeader(c.reply)

	switch streams := upstream.IsEventStream(contentType) || sent && !bytes.Contains(contentType, []byte("json")); {
	case !streams:
		if r.Translated && asked {
			response.ContentType = typeStream
		}
		c.open(response.ContentType == "")
		content, err := c.readGenerated()
		if err != nil {
			return c.fail(err)
		}
		return c.rewriteWhole(response, content)
	case !asked && (sent || r.Translated):
		var content bytes.Buffer
		c.open(true)
		if err := c.Stream(&content); err != nil {
			return c.fail(err)
		}
		response.Body, response.ContentType = content.Bytes(), typeJSON
	default:
		c.open(false)
		response.Streams = true
	}
	return response
}

func (c *Call) rewriteWhole(response Response, content []byte) Response {
	if err := c.keepTokens(content); err != nil {
		return c.fail(err)
	}
	var f *api.Failure
	if response.Body, f = c.pipe.Whole(make([]byte, 0, len(content)+len(content)/64+128), content); f != nil {
		return c.fail(f)
	}
	return response
}

func (c *Call) closeReply() {
	if c.reply != nil {
		c.reply.Close()
	}
}

// Close ends the call, however it went, and returns what its reply came to.
func (c *Call) Close() reply.Result {
	if c.unkept != nil {
		return c.meterUnkept()
	}
	if c.closeReply(); c.run == nil {
		return reply.Result{Usage: reply.NoUsage()}
	}
	_ = c.client.Guard(func() error { c.run.Close(); return nil }) // it has logged the panic
	return c.run.Result
}
