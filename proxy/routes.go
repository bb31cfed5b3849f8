package proxy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
	"thinkwire/proxy/internal/api/messages"
	"thinkwire/proxy/internal/api/responses"
)

const adminPrefix = "/thinkwire"

var errGuarded = api.Failf(fasthttp.StatusForbidden, "this route is not served, because this server keeps reasoning hidden")

// A route is a kind of request that the stages act on, or that spends tokens.
type route struct {
	api   *api.API
	serve func(*exchange) *body
	// billed is set if it generates, and so goes into the usage log and the metrics.
	billed bool
	// guarded is set if it is served while reasoning must stay hidden.
	guarded bool
	// observed, if set, serves it under observe, where the backend's own route must answer.
	observed func(*exchange) *body
}

var (
	chatRoute      = &route{api: &chat.API, serve: (*exchange).generate, billed: true, guarded: true}
	responsesRoute = &route{api: &responses.API, serve: (*exchange).generate, billed: true, guarded: true}
	storedRoute    = &route{api: &responses.Stored, serve: (*exchange).fetch, observed: (*exchange).passThrough}
	itemsRoute     = &route{api: &responses.Stored, serve: (*exchange).listItems, observed: (*exchange).passThrough}

	postRoutes = map[string]*route{
		"/v1/chat/completions": chatRoute, "/chat/completions": chatRoute,
		"/v1/responses": responsesRoute, "/responses": responsesRoute,
		"/v1/messages":               {api: &messages.API, serve: (*exchange).generate, observed: (*exchange).passMetered, billed: true, guarded: true},
		"/v1/messages/count_tokens":  {api: &messages.CountTokens, serve: (*exchange).countTokens, observed: (*exchange).passThrough, guarded: true},
		"/v1/chat/completions/batch": {api: &chat.Batch, serve: (*exchange).generate, billed: true},
		"/invocations":               {api: &chat.Invocations, serve: (*exchange).invoke, billed: true},
	}

	// alsoPut are the routes on which SGLang takes PUT for POST.
	alsoPut = []string{"/generate", "/encode", "/classify", "/v1/rerank"}

	storedPath = regexp.MustCompile(`^(?:/v1)?/responses/[^/]+(/cancel)?$`)
	itemsPath  = regexp.MustCompile(`^(?:/v1)?/(?:responses|conversations)/([^/]+)/(?:input_)?items`)
)

// The other routes that spend tokens: OpenAI's, and those of vLLM, SGLang, llama.cpp and Ollama.
func init() {
	add := func(serve func(*exchange) *body, paths ...string) {
		for _, path := range paths {
			postRoutes[path] = &route{api: &api.API{Route: path, Error: api.ChatError}, serve: serve, billed: true, guarded: path == "/v1/embeddings"}
		}
	}
	add((*exchange).complete, "/v1/completions", "/completions", "/inference/v1/generate")
	add((*exchange).passMetered,
		"/v1/embeddings", "/embeddings", "/embedding", "/v2/embed", "/encode", "/pooling", "/api/embed", "/api/embeddings",
		"/rerank", "/v1/rerank", "/v2/rerank", "/reranking", "/v1/reranking", "/score", "/v1/score", "/generative_scoring", "/classify", "/v1/classify",
		"/v1/audio/transcriptions", "/v1/audio/translations", "/v1/decisions", "/v1/systemone", "/cohere/v2/chat",
		"/generate", "/vertex_generate", "/completion", "/infill", "/api/generate", "/api/chat",
	)
}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	s := p.acquire()
	team := teamOf(ctx, s.config)
	path, isAdmin := strings.CutPrefix(string(ctx.Path()), adminPrefix)
	mayAsk := team != nil || !s.config.RequireKey || path != "/metrics" // which names the teams
	if isAdmin && mayAsk && s.config.AdminListen == "" && p.handleAdmin(ctx, s, path) {
		s.release()
		return
	}
	p.newExchange(ctx, s, team, routeFor(ctx)).serve()
}

// routeFor goes by the decoded and cleaned path, as servers do. It returns nil for a request that passes through.
func routeFor(ctx *fasthttp.RequestCtx) *route {
	path := strings.TrimSuffix(string(ctx.Path()), "/")
	if r := postRoutes[path]; r != nil && (ctx.IsPost() || ctx.IsPut() && slices.Contains(alsoPut, path)) {
		return r
	}
	if match := storedPath.FindStringSubmatch(path); match != nil && (ctx.IsGet() && match[1] == "" || ctx.IsPost() && match[1] != "") {
		return storedRoute
	}
	if ctx.IsGet() && itemsPath.MatchString(path) {
		return itemsRoute
	}
	return nil
}

// isHealthCheck reports whether a request only asks if the backend is up. It goes by the path as it was written.
func isHealthCheck(ctx *fasthttp.RequestCtx) bool {
	path := ctx.URI().PathOriginal()
	return (string(path) == "/health" || string(path) == "/ping") && (ctx.IsGet() || ctx.IsHead()) && !hasBody(&ctx.Request.Header)
}

// isAllowed reports whether a request may be served while reasoning must stay
// hidden. It goes by the path as it was written, since a server might resolve
// any other spelling to a different route than the proxy did.
func isAllowed(ctx *fasthttp.RequestCtx, r *route) bool {
	path := string(ctx.URI().PathOriginal())
	switch {
	case r != nil:
		return r.guarded && postRoutes[path] == r
	case ctx.IsOptions():
		return true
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
