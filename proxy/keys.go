package proxy

import (
	"bytes"
	"net/netip"
	"regexp"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/responses"
)

var errNoKey = api.Failf(fasthttp.StatusUnauthorized, "this server needs a key that it knows, as a bearer token or in X-Api-Key")

var responsePath = regexp.MustCompile(`^(?:/v1)?/responses/([^/]+)`)

// owner returns the team to which stored responses belong, where the backend sees only the proxy's key.
func (x *exchange) owner() string {
	if !x.config.RequireKey {
		return ""
	}
	return x.team
}

// isForAnothersResponse reports whether the path is that of a response which another team has stored.
func (x *exchange) isForAnothersResponse() bool {
	if x.owner() == "" {
		return false
	}
	match := responsePath.FindSubmatch(x.ctx.Path())
	return match != nil && responses.IsAnothers(x.backend.Begin(), string(match[1]), x.owner())
}

// teamOf returns nil for a caller that no entry of keys matches.
func teamOf(ctx *fasthttp.RequestCtx, cfg *config.Config) *config.Team {
	if cfg.Keys == nil {
		return nil
	}
	from, _ := netip.AddrFromSlice(ctx.RemoteIP()) // no network holds the zero address
	return cfg.Keys.Match(secretsOf(&ctx.Request.Header), ctx.Request.Header.PeekAll, from)
}

// skipStrangersBody runs between a request's headers and its body. fasthttp would ask for the body, and
// wait for its first byte, before the handler could turn away a caller whose headers match no key.
func (p *Proxy) skipStrangersBody(header *fasthttp.RequestHeader) (unchanged fasthttp.RequestConfig) {
	s := p.acquire()
	defer s.release()
	if s.config.RequireKey && hasBody(header) && !s.config.Keys.MayMatch(secretsOf(header), header.PeekAll) {
		header.Del(fasthttp.HeaderExpect)
		header.SetContentLength(0)
		header.SetConnectionClose()
	}
	return unchanged
}

func hasBody(header *fasthttp.RequestHeader) bool {
	return header.ContentLength() > 0 || header.ContentLength() == -1 // chunked
}

// secretsOf returns the bearer tokens and then the API keys that came with a request.
func secretsOf(header *fasthttp.RequestHeader) (secrets [][]byte) {
	for _, value := range header.PeekAll(fasthttp.HeaderAuthorization) {
		if words := bytes.Fields(value); len(words) == 2 && bytes.EqualFold(words[0], []byte("Bearer")) {
			secrets = append(secrets, words[1])
		}
	}
	return append(secrets, header.PeekAll(headerAPIKey)...)
}

// needsNoKey reports whether require_key spares a request: a health check or a CORS preflight.
func needsNoKey(ctx *fasthttp.RequestCtx) bool {
	header := &ctx.Request.Header
	if ctx.IsOptions() && !hasBody(header) {
		return len(header.Peek(fasthttp.HeaderOrigin)) > 0 && len(header.Peek(fasthttp.HeaderAccessControlRequestMethod)) > 0
	}
	return isHealthCheck(ctx)
}
