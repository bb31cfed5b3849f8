package messages

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"thinkwire/proxy/internal/api"
)

var errorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusGatewayTimeout:        "timeout_error",
}

// errorBody returns an error in Anthropic's shape, which is also that of the event.
func errorBody(f *api.Failure) []byte {
	kind, message := errorTypes[f.Status], f.Message
	switch {
	case f.TooLong:
		kind, message = "invalid_request_error", tooLong(message)
	case kind != "":
	case f.Status < http.StatusInternalServerError:
		kind = "invalid_request_error"
	default:
		kind = "api_error"
	}
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, kind, api.Quote(message))
}

var number = regexp.MustCompile(`\b[1-9]\d*\b`)

// tooLong words the error as Anthropic does, since that is what has Claude Code compact
// its conversation. If a message has just two figures, they are the context's size and the prompt's.
func tooLong(message string) string {
	var sizes []int
	for _, digits := range number.FindAllString(message, -1) {
		size, _ := strconv.Atoi(digits) // one that overflows is the largest
		sizes = append(sizes, size)
	}
	if sizes = slices.Compact(slices.Sorted(slices.Values(sizes))); len(sizes) == 2 && !strings.Contains(message, "characters") {
		return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", sizes[1], sizes[0])
	}
	return "prompt is too long: " + message
}
