package relay

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/stages"
)

var errRefused = errors.New("the backend refused to tokenize")

// CountTokens answers with the size of a request's prompt, as the backend's tokenizer
// gives it. It reports whether the backend has one to ask.
func (c *Call) CountTokens(raw []byte) (_ Response, counted bool) {
	c.session = c.backend.Begin()
	if !c.session.Has(stages.Tokenizer) {
		return Response{}, false
	}
	body, err := api.CheckBody(raw, c.options.Nesting)
	if err == nil {
		err = c.parse(body)
	}
	if err != nil {
		return c.refuse(err), true
	}
	// Of all that the stages do, only the editing of earlier turns changes the prompt.
	r := &c.request.Request
	r.Asked.Budget, r.Asked.Constraint = stages.Budget{}, stages.Constraint{}
	r.ShowsPrompt = true
	_ = c.prepare(nil) // a refusal to generate is none to count
	history := r.Send.History
	r.Send = r.Asked
	r.Send.History = history
	request, err := c.request.Codec.Encode(r)
	if err != nil {
		return c.refuse(err), true
	}

	var answer []byte
	tokens, err := c.session.CountPrompt(request.Write(nil), func(path string, body []byte) (_ []byte, err error) {
		if answer, err = c.get(Outgoing{Path: path, Body: body}); err == nil && c.status() != http.StatusOK {
			err = errRefused
		}
		return answer, err
	})
	switch {
	case errors.Is(err, errRefused) && !lacksRoute(c.status()):
		return c.relayError(answer), true
	case err != nil && !errors.Is(err, errRefused):
		return c.fail(err), true
	}
	return Response{Status: http.StatusOK, Body: fmt.Appendf(nil, `{"input_tokens":%d}`, tokens), ContentType: typeJSON}, tokens > 0
}

// CountOverChat returns the size that a request's prompt would have on the chat route, or [stages.Unknown].
func (c *Call) CountOverChat(raw []byte) int {
	c.options.OverChat = true
	if response, counted := c.CountTokens(raw); counted && response.Failure == nil {
		return int(gjson.GetBytes(response.Body, "input_tokens").Int())
	}
	return stages.Unknown
}
