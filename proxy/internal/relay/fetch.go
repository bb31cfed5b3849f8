package relay

import (
	"errors"
	"net/http"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/api"
)

// Fetch gets a stored response, and has the stages act on it as on a new one. If
// streamed is set, the client gets its events, less the first skip.
func (c *Call) Fetch(streamed bool, skip int) Response {
	c.session, c.options.SkipEvents = c.backend.Begin(), skip
	// Only the whole response says which model's stages apply.
	stored, err := c.get(Outgoing{Query: func(query *fasthttp.Args) { query.Del("stream"); query.Del("starting_after") }})
	switch {
	case err != nil:
		return c.fail(err)
	case c.status()/100 != 2:
		return c.relayError(stored)
	}
	body, err := api.CheckBody(stored, c.options.Nesting)
	if err == nil {
		err = c.parse(body)
	}
	if f, worded := errors.AsType[*api.Failure](err); worded && f.Status == http.StatusNotFound {
		return c.refuse(f)
	} else if err != nil {
		return c.fail(api.ErrUnreadable)
	}
	if err := c.prepare(nil); err != nil {
		return c.refuse(err)
	}
	c.request.Asked.Extras, c.request.Send.Extras = 0, 0
	if !streamed {
		c.client.CopyHeader(c.reply)
		c.open(true)
		return c.rewriteWhole(Response{Status: c.status()}, stored)
	}
	// The text can be split only from its start, and the client's numbers are the proxy's.
	if err := c.send(Outgoing{Query: func(query *fasthttp.Args) { query.Del("starting_after") }}); err != nil {
		return c.fail(err)
	}
	if c.status()/100 == 2 {
		return c.respond()
	}
	problem, err := c.readWhole()
	if err != nil {
		return c.fail(err)
	}
	return c.relayError(problem)
}
