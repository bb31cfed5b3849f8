package proxy

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// relayError passes on a status other than success, whose body is problem.
func (x *exchange) relayError(r *codec.Request, problem []byte) *body {
	status := x.reply.Header().StatusCode()
	if status >= fasthttp.StatusInternalServerError {
		x.record(outcomeUpstreamError, failure(status, "the backend answered with status %d", status))
		x.backend.Doubt() // a hop says this while the server behind it restarts
	} else {
		x.record(outcomeRefused, nil)
	}
	x.copyRewrittenHeader()
	if r.Send.Hiding.Hides() && mayQuoteOutput(r, status, problem) {
		x.trace.Withheld = true
		return x.json(status, x.api.Error(status, codec.Withheld))
	}
	return x.bytes(problem)
}

var (
	tooLong = regexp.MustCompile(`(?i)context[ _](length|window|size)|prompt is too long|maximum model length|max_model_len`)
	// How servers speak of a reply that they could not parse, and of one that they would not pass.
	unparsed    = regexp.MustCompile(`(?i)\bpars(e|ed|ing)\b|input_value|failed_generation`)
	aboutOutput = regexp.MustCompile(`(?i)\b(output|reply|completion|generated|wrote)\b`)
	// How they speak of a request.
	aboutRequest = regexp.MustCompile(`(?i)invalid (model|param|value|schema|image)|unsupported|unrecognized|unknown (field|param|model)|` +
		`\bmissing\b|not (supported|allowed|permitted)|content_filter`)
)

// isTooLong reports whether an error says that the prompt does not fit.
func isTooLong(problem []byte) bool { return tooLong.Match(problem) && !unparsed.Match(problem) }

// mayQuoteOutput reports whether an error can have come after generation began. A
// server that fails to parse a whole reply blames the request, and quotes the reply.
// So an error about the request passes only if it shows itself to be one.
func mayQuoteOutput(r *codec.Request, status int, problem []byte) bool {
	switch {
	case status >= fasthttp.StatusInternalServerError, quotesMarker(problem, r.Format), unparsed.Match(problem):
		return true
	case status == fasthttp.StatusTooManyRequests, isTooLong(problem):
		return false
	case aboutOutput.Match(problem):
		return true
	case !isInvalid(status), aboutRequest.Match(problem):
		return false
	case r.Send.Extras.Has(stages.Stream) && !r.Backend.Has(stages.Withholds):
		return false // an engine sends its status before it generates
	case len(r.Tools) > 0, r.Send.Constraint.Kind != stages.Unconstrained:
		return true
	}
	return !slices.ContainsFunc(r.Members, func(member string) bool { return namesMember(problem, member) })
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

func quotesMarker(problem []byte, f *format.Format) bool {
	message := unescapeMarkers.Replace(string(problem))
	if known, _ := format.ByCloser([]byte(message), true); known != nil {
		return true
	}
	return f != nil && slices.ContainsFunc(slices.Concat(f.Open, f.Close), func(marker string) bool { return strings.Contains(message, marker) })
}
