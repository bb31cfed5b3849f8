package proxy

import (
	"cmp"
	"slices"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// predictCalls says what becomes of the calls in a reply to a request with tools.
func predictCalls(pipeline stages.Pipeline, session *backend.Session, model string) string {
	if !slices.Contains(pipeline.Names(), "tool_calls") {
		return "left to the backend, as tool_calls is not enabled"
	}
	session.Bind(model, backend.Prompt{Tools: true})
	session.TryToolParser()
	r := &stages.Request{Choices: 1, Backend: session, Trace: new(stages.Trace), Steerable: true, Tools: []stages.Tool{{Name: "f"}}}
	if err := pipeline.Prepare(r); err != nil {
		return "refused: " + err.Error()
	}
	format := cmp.Or(r.Trace.CallFormat, "format unknown")
	switch {
	case session.Calls().Unparsed:
		return format + ", parsed by the proxy, as the backend has no tool parser"
	case r.Send.Extras.Has(stages.RawText), r.Send.ToolChoice.None:
		return format + ", parsed by the proxy in the backend's place"
	}
	return format + ", parsed by the backend if it runs a tool parser; the proxy parses what it leaves in the text"
}
