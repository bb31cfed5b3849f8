package proxy

import "github.com/valyala/fasthttp"

func (p *Proxy) handleAdminListener(ctx *fasthttp.RequestCtx) {
	s := p.acquire()
	defer s.release()
	if !p.handleAdmin(ctx, s, string(ctx.Path())) {
		say(ctx, fasthttp.StatusNotFound, "not found; this address has /metrics, /healthz and /readyz")
	}
}

// handleAdmin answers for the proxy itself, and reports whether path is its own.
func (p *Proxy) handleAdmin(ctx *fasthttp.RequestCtx, s *snapshot, path string) bool {
	switch path {
	case "/metrics":
		ctx.SetContentType("text/plain; version=0.0.4; charset=utf-8")
		p.metrics.write(ctx)
	case "/healthz":
		say(ctx, fasthttp.StatusOK, "ok")
	case "/readyz":
		if p.isDraining() {
			say(ctx, fasthttp.StatusServiceUnavailable, "draining")
		} else if err := p.usageLog.Dropping(); err != nil && s.config.UsageLog != "" {
			say(ctx, fasthttp.StatusServiceUnavailable, err.Error())
		} else if err := s.backend.Check(); err != nil {
			p.log.Debug("not ready", "error", err)
			say(ctx, fasthttp.StatusServiceUnavailable, "the backend does not answer")
		} else {
			say(ctx, fasthttp.StatusOK, "ready")
		}
	default:
		return false
	}
	return true
}

// UnwrittenUsage returns how many lines the usage log had not taken by the end of
// [Proxy.Shutdown]. They went to the program's log instead.
func (p *Proxy) UnwrittenUsage() int { return p.usageLog.Abandoned() }

func say(ctx *fasthttp.RequestCtx, status int, line string) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("text/plain; charset=utf-8")
	ctx.SetBodyString(line + "\n")
}
