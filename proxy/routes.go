package proxy

import (
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/chat"
	"thinkwire/proxy/internal/codec/messages"
	"thinkwire/proxy/internal/codec/responses"
)

const adminPrefix = "/thinkwire"

// apis are the routes that the stages act on.
var apis = []*codec.API{&chat.API, &responses.API, &messages.API}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	g := p.acquire()
	if path, ok := strings.CutPrefix(string(ctx.Path()), adminPrefix); ok && g.config.AdminListen == "" && p.handleAdmin(ctx, g, path) {
		g.release()
		return
	}
	p.newExchange(ctx, g, apiFor(ctx)).serve()
}

// apiFor goes by the decoded and cleaned path, as servers do.
func apiFor(ctx *fasthttp.RequestCtx) *codec.API {
	path := strings.TrimSuffix(string(ctx.Path()), "/")
	i := slices.IndexFunc(apis, func(api *codec.API) bool { return path == api.Route || slices.Contains(api.Aliases, path) })
	if i < 0 || !ctx.IsPost() {
		return nil
	}
	return apis[i]
}

// isAllowed reports whether a request may be served while reasoning must stay
// hidden. It goes by the path as it was written, since a server might resolve
// any other spelling to a different route than the proxy did.
func isAllowed(ctx *fasthttp.RequestCtx, api *codec.API) bool {
	path := string(ctx.URI().PathOriginal())
	switch {
	case api != nil:
		return path == api.Route || slices.Contains(api.Aliases, path)
	case ctx.IsOptions():
		return true
	case ctx.IsPost():
		return path == "/v1/embeddings" || path == "/v1/messages/count_tokens"
	case !ctx.IsGet() && !ctx.IsHead():
		return false
	}
	if name, ok := strings.CutPrefix(path, "/v1/models/"); ok {
		return strings.HasPrefix(string(ctx.Path()), "/v1/models/") && !strings.Contains(name, "..") &&
			!strings.ContainsAny(strings.NewReplacer("%2F", "", "%2f", "", "%3A", "", "%3a", "").Replace(name), `%\;`)
	}
	return slices.Contains([]string{"/v1/models", "/health", "/ping", "/version", "/metrics"}, path)
}

// targetOf returns the path and query as the client wrote them.
func targetOf(ctx *fasthttp.RequestCtx) string {
	if target := ctx.Request.Header.RequestURI(); len(target) > 0 && target[0] == '/' {
		return string(target)
	}
	// A request line may name the host too.
	target := "/" + strings.TrimPrefix(string(ctx.URI().PathOriginal()), "/")
	if query := ctx.URI().QueryString(); len(query) > 0 {
		target += "?" + string(query)
	}
	return target
}
