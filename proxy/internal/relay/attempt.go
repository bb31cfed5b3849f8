package relay

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/redact"
)

// refusalTime is within what a server turns a request away. An error that names no
// addition and takes longer may have come after a generation, which is not made twice.
const refusalTime = 2 * time.Second

// attempt sends the request until the backend accepts it. If the backend refuses it, and
// something that the proxy chose may be why, it is sent again without that.
func (c *Call) attempt(body api.Body) (_ Response, accepted bool) {
	var withdrawn []backend.Addition
	var refused *Response // what the client gets if the request cannot do without them
	for {
		out, err := c.compose(body)
		if err != nil && refused != nil {
			return *refused, false
		} else if err != nil {
			return c.refuse(err), false
		}
		began := time.Now()
		out.Outlasts = c.request.Background
		if err := c.send(out); err != nil {
			return c.fail(err), false
		}
		if c.status()/100 == 2 {
			// Only a request that is served shows the refusal not to have been the client's fault.
			if len(withdrawn) > 0 {
				c.session.RememberRefusal(c.request.Shape, withdrawn)
			}
			return Response{}, true
		}
		problem, err := c.readWhole()
		if err != nil {
			return c.fail(err), false
		}
		added, status := c.request.Codec.Additions(), c.status()
		blamed := backend.Blamed(added, problem)
		switch isPrompt := time.Since(began) <= refusalTime; {
		case c.request.MayGoOverChat && (lacksRoute(status) || status == http.StatusInternalServerError && isPrompt):
			c.options.OverChat, withdrawn = true, nil
		case IsInvalid(status) && c.session.WantsToolParser(problem):
			c.session.Withdraw([]backend.Addition{backend.ToolParser})
			withdrawn = append(withdrawn, backend.ToolParser)
		case redact.QuotesMarker(problem, c.request.Format):
			return c.relayError(problem), false
		case IsInvalid(status) && c.request.Translated && c.request.Asked.MaxTokens > 0 && (redact.IsTooLong(problem) || limitTooHigh.Match(problem)):
			c.options.Unlimited = true // the backend then stops at its own limit, which is lower
		case c.Trace.Restored > 0 && redact.IsTooLong(problem):
			c.session.Withdraw([]backend.Addition{backend.AddedReasoning}) // for this request alone
		case len(added) == 0, redact.IsTooLong(problem), !IsInvalid(status) && (status != http.StatusInternalServerError || len(blamed) == 0 || !isPrompt):
			return c.relayError(problem), false
		case len(blamed) > 0:
			c.session.Withdraw(blamed)
			withdrawn, refused = append(withdrawn, blamed...), nil
		case isPrompt:
			suspects := likeliest(added)
			c.session.WithdrawAll()
			c.session.Withdraw(suspects)
			withdrawn, refused = append(withdrawn, suspects...), new(c.errorResponse(problem))
		default:
			return c.relayError(problem), false
		}
	}
}

// compose returns the request for the backend. One for its own Responses route on
// which a stage cannot act goes over chat, if it can.
func (c *Call) compose(body api.Body) (Outgoing, error) {
	if err := c.parse(body); err != nil {
		return Outgoing{}, err
	}
	out, err := c.encode(nil)
	if err != nil && c.request.MayGoOverChat {
		c.options.OverChat = true
		return c.compose(body)
	}
	return out, err
}

// Agents ask for as many tokens as their vendor's models can write.
var limitTooHigh = regexp.MustCompile(`(?i)max_\w*tokens\W.{0,40}(too large|cannot be greater|valid range)`)

// likeliest returns the additions to do without from now on, when the backend has not
// said which it minds. Nearly every server takes the ask for usage, so that gets another trial.
func likeliest(added []backend.Addition) []backend.Addition {
	own := slices.DeleteFunc(slices.Clone(added), backend.Addition.IsChosen)
	switch len(own) {
	case 0:
		return added
	case 1:
		return own
	}
	return slices.DeleteFunc(own, func(a backend.Addition) bool { return a == backend.AddedUsage })
}

// IsInvalid reports whether a status says that a request was refused for what its body has.
func IsInvalid(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
}

func lacksRoute(status int) bool {
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}
