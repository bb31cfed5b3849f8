package backend

import (
	"bytes"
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
	support := stages.CallSupport{Refused: !d.Takes(ToolParser), Parsed: d.hasToolParser}
	support.Unparsed, s.askedAboutCalls = support.Refused || d.LacksToolParser, true
	m := s.known()
	if found := m.callFormat.Load(); found != nil {
		support.Format = *found
	} else if d.render.path != "" && !s.unknown {
		out, err := s.render(sampleCall(d.render))
		if support.Format = toolformat.Detect(out.text); s.note(err) {
			m.callFormat.Store(new(support.Format))
		}
		support.Pending = err != nil && !isFinal(err)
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
	if r.generates {
		request, _ = sjson.Set(request, "tool_choice", "none") // a vLLM without a tool parser refuses any other
	}
	return request
}

// saysNoToolParser knows the words of vLLM's Python frontend, and of its Rust one.
func saysNoToolParser(problem []byte) bool {
	return ToolParser.isNamedIn(problem) || bytes.Contains(problem, []byte("tool parsing is disabled")) || bytes.Contains(problem, []byte("tool parser"))
}

// WantsToolParser reports whether an error says that the server has no tool parser,
// when a stage has asked about that and can stand in for one. An error can quote the client,
// and what is learned here holds for all clients, so a request of the proxy's own must not gainsay it.
func (s *Session) WantsToolParser(problem []byte) bool {
	return s.askedAboutCalls && s.Dialect().Takes(ToolParser) && saysNoToolParser(problem) && s.offerTool() != nil
}

// TryToolParser finds out what otherwise only a client's request would. It may generate a token.
func (s *Session) TryToolParser() {
	if s.Dialect().MayDropIdleTools() && errors.Is(s.offerTool(), errNoToolParser) { // only vLLM refuses
		s.Withdraw([]Addition{ToolParser})
	}
}

func (s *Session) offerTool() error {
	request := (&Prompt{Tools: true}).request(route{body: `{"max_tokens":1}`})
	_, err := s.server.fetch(s.server.ctx, chatPath, withModel(request, s.name))
	return err
}
