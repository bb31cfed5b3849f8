package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/redact"
	"thinkwire/sse"
)

// The ways in which a reply can be unfit to pass on.
var (
	ErrUnfinished  = errors.New("the backend's reply ended before it was finished")
	ErrUnreadable  = errors.New("the backend's reply could not be understood, and may hold hidden reasoning or a part of the answer")
	ErrHeldTooMuch = errors.New("more than limits.reply_body of the reply had to be held back, as it may be hidden reasoning or an unfinished tool call")
	ErrTooLarge    = errors.New("the backend's reply is larger than limits.reply_body")
)

// A Failure is why a request was not served, in words that the client may read.
type Failure struct {
	Status  int
	Message string
	Param   string // the member of the request that is at fault, if one is
	Cause   error  // for the operator

	// These describe an error that the backend has reported itself.
	Reported bool
	Body     []byte // for a client of the same API
	Code     string // such as previous_response_not_found
	TooLong  bool   // the prompt does not fit the model's context
}

// Failf returns a failure with a formatted message.
func Failf(status int, format string, args ...any) *Failure {
	return &Failure{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string {
	if f.Reported {
		return "the backend reported an error" // whose message is not for a log, as it can quote the client
	}
	return f.Message
}

func (f *Failure) Unwrap() error { return f.Cause }

// AsFailure returns err as a Failure. Any other error is the backend's fault.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Status: http.StatusBadGateway, Message: err.Error(), Cause: err}
}

// IsError reports whether root is an error in any of the servers' shapes.
func IsError(root sse.Value) bool {
	return !root.Get("error").IsNull() || string(root.Get("object").Raw()) == `"error"`
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

// Reported copies an error of the backend's. One that came with status 200 may name another.
func Reported(status int, body []byte) *Failure {
	const maxDepth, maxMessage = 64, 4 << 10
	var root gjson.Result
	if sse.Check(body, maxDepth) == nil {
		root = gjson.ParseBytes(body)
	}
	if status == http.StatusOK {
		if status = int(max(root.Get("error.code").Int(), root.Get("code").Int())); status < http.StatusBadRequest || status > 599 {
			status = http.StatusBadGateway
		}
	}
	message := cmp.Or(root.Get("error.message").Str, root.Get("error").Str, root.Get("message").Str, root.Get("detail").String(),
		string(bytes.TrimSpace(body)), http.StatusText(status))
	f := &Failure{Status: status, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""), Reported: true, Body: bytes.Clone(body)}
	if code := root.Get("error.code").Str; errorCode.MatchString(code) {
		f.Code = code
	}
	if status != http.StatusTooManyRequests && redact.IsTooLong(body) {
		f.Status, f.TooLong = http.StatusBadRequest, true
	}
	return f
}

// Type returns the kind of failure, in the words of OpenAI's APIs.
func (f *Failure) Type() string {
	switch {
	case f.Status == http.StatusUnauthorized:
		return "authentication_error"
	case f.Status == http.StatusForbidden:
		return "permission_error"
	case f.Status < http.StatusInternalServerError:
		return "invalid_request_error"
	}
	return "server_error"
}

// ChatError returns an error body in the shape that servers have on their chat route.
func ChatError(f *Failure) []byte {
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%d}}`, sse.AppendString(nil, f.Message), f.Type(), f.Status)
}
