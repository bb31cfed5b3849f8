package backend

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/tidwall/sjson"

	"thinkwire/stages"
	"thinkwire/stages/toolformat"
)

// ToolParser stands for leaving tool calls to the server's parser, which vLLM refuses if it has none.
var ToolParser = Chosen("tool-call-parser")

// Calls implements [stages.Backend].
func (s *Session) Calls() stages.CallSupport {
	d := s.Dialect()
	support := stages.CallSupport{Refused: !d.Takes(ToolParser)}
	support.Unparsed, s.askedAboutCalls = support.Refused || d.LacksToolParser, true
	m := s.known()
	if found := m.callFormat.Load(); found != nil {
		support.Format = *found
	} else if d.render.path != "" && !s.unknown {
		out, err := s.render(sampleCall(d.render))
		if support.Format = toolformat.Detect(out.text); s.note(err) {
			m.callFormat.Store(new(support.Format))
		}
	}
	return support
}

// sampleCall returns a request to render, in which the assistant has made a call.
func sampleCall(r route) string {
	arguments := fmt.Sprintf(`{%q:%q}`, toolformat.SampleKey, toolformat.SampleValue)
	if !r.native {
		arguments = strconv.Quote(arguments)
	}
	request := (&Prompt{Tools: true, AfterTool: true}).request(r)
	for path, raw := range map[string]string{
		"messages.1.tool_calls.0.function": fmt.Sprintf(`{"name":%q,"arguments":%s}`, toolformat.SampleTool, arguments),
		"tools.0.function": fmt.Sprintf(`{"name":%q,"description":"A tool.","parameters":{"type":"object","properties":{%q:{"type":"string","description":"A text."}}}}`,
			toolformat.SampleTool, toolformat.SampleKey),
	} {
		request, _ = sjson.SetRaw(request, path, raw) // fails only on a bad path
	}
	return request
}

// WantsToolParser reports whether an error says that the server has no tool parser,
// when a stage has asked about that and can stand in for one.
func (s *Session) WantsToolParser(problem []byte) bool {
	return s.askedAboutCalls && s.Dialect().Takes(ToolParser) && ToolParser.isNamedIn(problem)
}

// TryToolParser finds out what otherwise only a client's request would. It may generate a token.
func (s *Session) TryToolParser() {
	if !s.Dialect().MayDropIdleTools() {
		return // only vLLM refuses
	}
	request := (&Prompt{Tools: true}).request(route{body: `{"max_tokens":1}`})
	if _, err := s.server.fetch(s.server.ctx, chatPath, withModel(request, s.name)); errors.Is(err, errNoToolParser) {
		s.Withdraw([]Addition{ToolParser})
	}
}
