package proxy

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api/responses"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages"
)

// A response that is generated in the background is asked after at growing intervals between these.
const (
	firstPoll = 100 * time.Millisecond
	lastPoll  = 5 * time.Second
)

// A followUp asks the backend, with the client's credentials, for a usage that the reply did not
// have. It outlives the client's request. It implements [relay.Client].
type followUp struct {
	*exchange
	header fasthttp.RequestHeader
	path   string
	caller stages.Digest
}

// followUp returns nil if there is nothing to ask.
func (x *exchange) followUp(result *reply.Result) *followUp {
	if x.call == nil || result.Usage.Prompt != stages.Unknown || x.call.Uncounted == nil && (!x.call.Background || result.ID == "") {
		return nil
	}
	f := &followUp{exchange: x, path: strings.TrimSuffix(string(x.ctx.Path()), "/") + "/" + url.PathEscape(result.ID), caller: x.Caller()}
	x.requestHeader(&f.header)
	f.header.Del(fasthttp.HeaderAcceptEncoding)
	return f
}

// settle completes the result, as far as it can before the proxy stops.
func (f *followUp) settle(result *reply.Result) {
	f.hold.Release()
	if f.hold = f.proxy.memory.NewHold(f.proxy.ctx); !f.call.Background {
		counting := relay.New(f.id, f.route.api, f.config, f.backend, f.hold, f)
		result.Usage.Prompt = counting.CountOverChat(f.call.Uncounted)
		counting.Close()
		return
	}
	heard := time.Now()
	for wait := firstPoll; time.Since(heard) < f.config.Upstream.ReadTimeout; wait = min(2*wait, lastPoll) {
		select {
		case <-f.proxy.ctx.Done():
			return
		case <-time.After(wait):
		}
		fetch := relay.New(f.id, &responses.Stored, f.config, f.backend, f.hold, f)
		response := fetch.Fetch(false, 0)
		switch fetched := fetch.Close(); {
		case response.Refused && response.Status != fasthttp.StatusTooManyRequests:
			return
		case response.Failure != nil: // which may pass
		case fetched.FinishReason == "queued", fetched.FinishReason == "in_progress":
			heard = time.Now()
		default:
			*result, f.call.Trace = fetched, fetch.Trace
			return
		}
	}
}

func (f *followUp) Send(out relay.Outgoing) (*upstream.Reply, error) {
	r := upstream.Request{Header: new(fasthttp.RequestHeader), Target: cmp.Or(out.Path, f.path), Body: out.Body, Idempotent: true}
	if f.header.CopyTo(r.Header); out.Body == nil {
		r.Header.SetMethod(fasthttp.MethodGet)
	}
	return f.upstream.Do(f.proxy.ctx, r)
}

func (f *followUp) Caller() stages.Digest { return f.caller }

func (*followUp) CopyHeader(*upstream.Reply) {}
