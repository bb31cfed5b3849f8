package codec

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"thinkwire/sse"
)

// The ways in which a reply can be unfit to pass on.
var (
	ErrUnfinished  = errors.New("the backend's reply ended before it was finished")
	ErrUnreadable  = errors.New("the backend's reply could not be understood, and may hold hidden reasoning")
	ErrHeldTooMuch = errors.New("more than limits.reply_body of the reply had to be held back, as it may be hidden reasoning or an unfinished tool call")
	ErrTooLarge    = errors.New("the backend's reply is larger than limits.reply_body")
)

// A BackendError is an error that the backend sent in place of, or within, a
// reply with status 200.
type BackendError struct {
	Status int    // that it names, or 502
	Body   []byte // its JSON, fit for the client
}

func (*BackendError) Error() string { return "the backend reported an error" }

// IsError reports whether root is an error in any of the servers' shapes for chat.
func IsError(root sse.Value) bool {
	return !root.Get("error").IsNull() || string(root.Get("object").Raw()) == `"error"`
}

// NewBackendError copies the error in root. If withhold is set, format makes a
// body to take its place.
func NewBackendError(root sse.Value, withhold bool, format func(status int, message string) []byte) *BackendError {
	status := max(root.Get("error").Get("code").Count(), root.Get("code").Count())
	if status < http.StatusBadRequest || status > 599 {
		status = http.StatusBadGateway
	}
	if withhold {
		return &BackendError{Status: status, Body: format(status, Withheld)}
	}
	return &BackendError{Status: status, Body: bytes.Clone(root.Raw())}
}

// Withheld replaces a backend's error message under hiding, as the
// message can quote the generated text.
const Withheld = "the backend reported an error, whose text is withheld because it could hold hidden reasoning"

// A Failure is why a stream broke off, in words that the client may read.
type Failure struct {
	Status  int
	Message string
	Cause   error // for the operator
}

func (f *Failure) Error() string { return f.Message }
func (f *Failure) Unwrap() error { return f.Cause }

// AsFailure returns err as a Failure. Any other error of this package is the
// backend's fault.
func AsFailure(err error) *Failure {
	var failure *Failure
	if errors.As(err, &failure) {
		return failure
	}
	return &Failure{Status: http.StatusBadGateway, Message: err.Error(), Cause: err}
}

// OpenAIError returns an error body in the shape of OpenAI's APIs.
func OpenAIError(status int, message string) []byte {
	kind := "server_error"
	if status == http.StatusForbidden {
		kind = "permission_error"
	} else if status < http.StatusInternalServerError {
		kind = "invalid_request_error"
	}
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%d}}`, sse.AppendString(nil, message), kind, status)
}
