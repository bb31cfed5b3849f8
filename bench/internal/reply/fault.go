package reply

import (
	"fmt"
	"strings"
)

// A Kind names a way in which a request can go wrong.
type Kind string

// The kinds of fault, besides "http_" and a status.
const (
	Connection  Kind = "connection"   // no reply began
	Timeout     Kind = "timeout"      // the reply took too long
	ErrorEvent  Kind = "error_event"  // an error under status 200
	Cut         Kind = "cut"          // the reply stopped short of its end
	Malformed   Kind = "malformed"    // not what the API allows
	WrongFinish Kind = "wrong_finish" // a missing or unexpected finish reason
	WrongUsage  Kind = "wrong_usage"  // usage is missing or does not add up
	WrongText   Kind = "wrong_text"   // not the text of the script
	WrongCall   Kind = "wrong_call"   // a call that cannot be run, or not that of the script
	WrongCount  Kind = "wrong_count"  // not the token counts of the script
)

// A Fault is the reason why a reply is wrong or missing.
type Fault struct {
	Kind   Kind   `json:"kind"`
	Detail string `json:"detail"`
}

// Faultf returns a fault with a formatted detail.
func Faultf(kind Kind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// Excerpt returns the start of text, quoted so that it is safe on a terminal.
func Excerpt(text string) string {
	const limit = 160
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	if strings.Contains(text, `"`) {
		return fmt.Sprintf("%#q", text)
	}
	return fmt.Sprintf("%q", text)
}
