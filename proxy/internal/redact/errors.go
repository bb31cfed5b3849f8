package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"net/http"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Withheld takes the place of a message of the backend's that could quote the output.
const Withheld = "the backend reported an error, whose text is withheld because it could hold hidden reasoning"

var (
	tooLong = regexp.MustCompile(`(?i)context[ _](length|window|size)|prompt is too long|maximum model length|max_model_len`)
	// How servers speak of a reply that they could not parse, and of one that they would not pass.
	unparsed    = regexp.MustCompile(`(?i)\bpars(e|ed|ing)\b|input_value|failed_generation`)
	aboutOutput = regexp.MustCompile(`(?i)\b(output|reply|completion|generated|wrote)\b`)
	// How they speak of a request.
	aboutRequest = regexp.MustCompile(`(?i)invalid (model|param|value|schema|image)|unsupported|unrecognized|unknown (field|param|model)|` +
		`\bmissing\b|not (supported|allowed|permitted)|content_filter`)
)

// IsTooLong reports whether an error says that the prompt does not fit.
func IsTooLong(problem []byte) bool { return tooLong.Match(problem) && !unparsed.Match(problem) }

// WithholdsMessage reports whether the message of an error that came with status 200 is withheld.
func (p Policy) WithholdsMessage(message string) bool {
	return p.hides && (!IsTooLong([]byte(message)) || QuotesMarker([]byte(message), nil))
}

// WithholdsError reports whether the error for a request with those members is withheld,
// as it can have come after generation began. A server that fails to parse a whole reply
// blames the request, and quotes the reply. So an error about the request passes only if
// it shows itself to be one.
func WithholdsError(r *stages.Request, members []string, status int, problem []byte) bool {
	switch {
	case For(r.Send.Hiding).PassesUnread():
		return false
	case status >= http.StatusInternalServerError, QuotesMarker(problem, r.Format), unparsed.Match(problem):
		return true
	case status == http.StatusTooManyRequests, IsTooLong(problem):
		return false
	case aboutOutput.Match(problem):
		return true
	case status != http.StatusBadRequest && status != http.StatusUnprocessableEntity, aboutRequest.Match(problem):
		return false
	case r.Send.Extras.Has(stages.Stream) && !r.Backend.Has(stages.Withholds):
		return false // an engine sends its status before it generates
	case len(r.Tools) > 0, r.Send.Constraint.Kind != stages.Unconstrained:
		return true
	}
	return !slices.ContainsFunc(members, func(member string) bool { return namesMember(problem, member) })
}

// namesMember reports whether an error has the name of one of the request's members as a word.
func namesMember(problem []byte, member string) bool {
	isBreak := func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }
	for word := range bytes.FieldsFuncSeq(problem, isBreak) {
		if string(word) == member {
			return len(member) > 1 && member != "model"
		}
	}
	return false
}

var unescapeMarkers = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\/`, "/")

// QuotesMarker reports whether an error has a known closer in it, or a marker of f, which may be nil.
func QuotesMarker(problem []byte, f *format.Format) bool {
	message := unescapeMarkers.Replace(string(problem))
	if known, _ := format.ByCloser([]byte(message), true); known != nil {
		return true
	}
	return f != nil && slices.ContainsFunc(slices.Concat(f.Open, f.Close), func(marker string) bool { return strings.Contains(message, marker) })
}
