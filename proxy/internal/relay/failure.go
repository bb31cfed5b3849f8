package relay

import (
	"errors"
	"net/http"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
	"thinkwire/stages"
)

// refuse answers with a stage's or an API's objection to the request.
func (c *Call) refuse(err error) Response {
	f, worded := errors.AsType[*api.Failure](err)
	if !worded {
		f = api.Failf(http.StatusBadRequest, "%v", err)
	}
	if refusal, ok := errors.AsType[*stages.Refusal](err); ok && refusal.Unavailable {
		f.Status = http.StatusServiceUnavailable
		if c.session.LacksModel() {
			f = api.Failf(http.StatusNotFound, "the backend does not serve the model %.100q", c.Model)
		}
	}
	return Response{Status: f.Status, Body: c.api.Error(f), ContentType: typeJSON, Failure: f, Refused: true}
}

// fail answers with a fault of the backend.
func (c *Call) fail(err error) Response {
	f := Explain(err)
	response := Response{Status: f.Status, Body: f.Body, ContentType: typeJSON, Failure: f}
	if f.Body == nil {
		response.Body = c.api.Error(f)
	}
	return response
}

// relayError passes on a status other than success, whose body is problem.
func (c *Call) relayError(problem []byte) Response {
	c.client.CopyHeader(c.reply)
	response := c.errorResponse(problem)
	if !response.Refused {
		c.backend.Doubt() // a hop says this while the server behind it restarts
	}
	return response
}

func (c *Call) errorResponse(problem []byte) Response {
	status, r := c.status(), c.request
	response := Response{
		Status: status, Body: problem,
		Failure: StatusFailure(status), Refused: status < http.StatusInternalServerError,
	}
	switch {
	case r == nil:
	case redact.WithholdsError(&r.Request, r.Members, status, problem):
		c.Trace.Withheld = true
		response.Body, response.ContentType = c.api.Error(&api.Failure{Status: status, Message: redact.Withheld}), typeJSON
	case r.Translated:
		f := api.Reported(status, problem)
		response.Status, response.Body, response.ContentType = f.Status, c.api.Error(f), typeJSON
	}
	return response
}

// StatusFailure stands for an error that the backend has answered with.
func StatusFailure(status int) *api.Failure {
	return api.Failf(status, "the backend answered with status %d", status)
}

// Explain words a fault of the backend for the client, who is not told the backend's address.
func Explain(err error) *api.Failure {
	if worded, ok := errors.AsType[*api.Failure](err); ok {
		return worded
	}
	f := &api.Failure{Status: http.StatusBadGateway, Message: "the connection to the backend broke", Cause: err}
	switch {
	case errors.Is(err, upstream.ErrLate), errors.Is(err, upstream.ErrStalled):
		f.Status, f.Message = http.StatusGatewayTimeout, err.Error()
	case errors.Is(err, upstream.ErrUnreachable):
		f.Message = upstream.ErrUnreachable.Error()
	case errors.Is(err, sse.ErrEventTooLarge):
		f.Message = "an event from the backend is larger than limits.event"
	case errors.Is(err, memory.ErrTooLarge):
		f.Message = "the backend's reply is too large for limits.memory"
	case errors.Is(err, api.ErrTooLarge), errors.Is(err, api.ErrHeldTooMuch), errors.Is(err, api.ErrUnreadable), errors.Is(err, api.ErrUnfinished):
		f.Message = err.Error()
	}
	return f
}
