package messages

import (
	"fmt"
	"net/http"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
)

// errorBody returns an error in Anthropic's shape, which is also that of the event.
func errorBody(status int, message string) []byte {
	kind := "api_error"
	switch {
	case status == http.StatusForbidden:
		kind = "permission_error"
	case status == http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	case status == http.StatusGatewayTimeout:
		kind = "timeout_error"
	case status < http.StatusInternalServerError:
		kind = "invalid_request_error"
	}
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, kind, sse.AppendString(nil, message))
}

// SendError implements [blocks.Protocol].
func (w *rewriter) SendError(e blocks.Event, status int, message string) {
	if !e.Root.Exists() {
		e = w.Make(errorBody(status, message))
	}
	w.Send(e, "error", &errorEventLevel)
}
