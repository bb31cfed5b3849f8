package proxy

import (
	"bytes"
	"iter"
	"strings"

	"thinkwire/proxy/internal/upstream"

	"github.com/valyala/fasthttp"
)

const (
	headerRequestID = "X-Request-Id"
	headerAPIKey    = "X-Api-Key"
	headerBuffering = "X-Accel-Buffering"
)

// endToEnd yields the headers that a proxy passes on: not those about one
// connection, nor those that it names, nor those that frame the body.
func endToEnd(all iter.Seq2[[]byte, []byte], connection [][]byte) iter.Seq2[[]byte, []byte] {
	named := bytes.Join(connection, []byte(","))
	return func(yield func(key, value []byte) bool) {
		for key, value := range all {
			switch string(key) {
			case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
				"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Content-Length", "Expect", "Host":
				continue
			}
			if !isListed(named, key) && !yield(key, value) {
				return
			}
		}
	}
}

func isListed(list, name []byte) bool {
	for item := range bytes.SplitSeq(list, []byte(",")) {
		if bytes.EqualFold(bytes.TrimSpace(item), name) {
			return true
		}
	}
	return false
}

// requestHeader fills dst with what the backend gets.
func (x *exchange) requestHeader(dst *fasthttp.RequestHeader) {
	src := &x.ctx.Request.Header
	dst.SetMethodBytes(src.Method())
	for key, value := range endToEnd(src.All(), src.PeekAll(fasthttp.HeaderConnection)) {
		dst.AddBytesKV(key, value)
	}
	if len(src.Peek(headerRequestID)) == 0 {
		dst.Set(headerRequestID, x.id)
	}
	if x.config.RequireKey {
		dst.Del(headerAPIKey)
		dst.Del("Api-Key") // Azure's clients send it too
		if dst.Del(fasthttp.HeaderAuthorization); x.team != "" && x.config.Upstream.APIKey != "" {
			dst.Set(fasthttp.HeaderAuthorization, "Bearer "+x.config.Upstream.APIKey)
		}
	}
}

// asChatHeader fits the headers of another API's request to the backend's chat route.
func asChatHeader(h *fasthttp.RequestHeader) {
	h.SetContentType("application/json")
	if key := h.Peek(headerAPIKey); len(key) > 0 && len(h.Peek(fasthttp.HeaderAuthorization)) == 0 {
		h.Set(fasthttp.HeaderAuthorization, "Bearer "+string(key))
	}
}

// copyReplyHeader gives the client the backend's status and headers.
func (x *exchange) copyReplyHeader(reply *upstream.Reply) {
	src, dst := reply.Header(), &x.ctx.Response.Header
	dst.SetStatusCode(src.StatusCode())
	for key, value := range endToEnd(src.All(), src.PeekAll(fasthttp.HeaderConnection)) {
		dst.AddBytesKV(key, value)
	}
	// A redirect to the backend's own address would lead the client around the proxy.
	if path, ok := bytes.CutPrefix(src.Peek(fasthttp.HeaderLocation), []byte(x.config.Upstream.Base.String()+"/")); ok {
		dst.Set(fasthttp.HeaderLocation, "/"+strings.TrimLeft(string(path), `/\`))
	}
}

// markStream asks the hops in front not to hold events back.
func markStream(header *fasthttp.ResponseHeader) {
	header.Set(headerBuffering, "no")
	if len(header.Peek(fasthttp.HeaderCacheControl)) == 0 {
		header.Set(fasthttp.HeaderCacheControl, "no-cache")
	}
}
