package mock

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"thinkwire/bench/internal/script"
	"thinkwire/sse"
)

const toolsTurn = script.TurnStart + "system\n# Tools\n\n<tools>\n%s\n</tools>\n\nCall one like this:\n" +
	script.CallStart + "\n" + `{"name": <function-name>, "arguments": <args-json-object>}` + "\n" + script.CallEnd + script.TurnEnd + "\n"

// render applies a chat template like Qwen3's, and says how the prompt leaves
// the reasoning block. Messages far from the end count only by their size.
func (s *Server) render(req *script.Request) (prompt, script.Start) {
	messages := slices.Collect(req.Messages.Items())
	first := len(messages) - 1
	for size := 0; first > 0 && size < tokenizedBytes; first-- {
		size += len(messages[first].Raw())
	}
	var (
		turns   strings.Builder
		skipped int
	)
	if first > 0 {
		skipped = len(req.Tools.Raw()) + messages[first].Offset() - messages[0].Offset()
	} else if req.Tools.HasItems() {
		fmt.Fprintf(&turns, toolsTurn, req.Tools.Raw())
	}
	for _, message := range messages[first:] {
		writeTurn(&turns, message)
	}
	text, start := s.end(req, turns.String())
	return s.newPrompt(skipped, text), start
}

func writeTurn(w *strings.Builder, message sse.Value) {
	role, content := string(message.Get("role").Text()), script.Content(message)
	if role == "tool" {
		role, content = "user", "<tool_response>\n"+content+"\n</tool_response>"
	}
	w.WriteString(script.TurnStart + role + "\n")
	if thought := cmp.Or(string(message.Get("reasoning").Text()), string(message.Get("reasoning_content").Text())); thought != "" {
		w.WriteString(script.Opener + "\n" + thought + "\n" + script.Closer + "\n\n")
	}
	w.WriteString(content)
	for call := range message.Get("tool_calls").Items() {
		function := call.Get("function")
		fmt.Fprintf(w, "%s\n{\"name\": %s, \"arguments\": %s}\n%s",
			script.CallStart, function.Get("name").Raw(), function.Get("arguments").Text(), script.CallEnd)
	}
	w.WriteString(script.TurnEnd + "\n")
}

// end adds to the turns what the model goes on from.
func (s *Server) end(req *script.Request, turns string) (string, script.Start) {
	const assistant = script.TurnStart + "assistant\n"
	switch {
	case req.ContinueFinalMessage:
		return strings.TrimSuffix(turns, script.TurnEnd+"\n"), startAfter(req.Last)
	case isFalse(req.AddGenerationPrompt):
		return turns, script.Unopened
	case isFalse(req.TemplateArguments.EnableThinking):
		return turns + assistant + script.Opener + "\n\n" + script.Closer + "\n\n", script.Closed
	case s.options.PromptOpened:
		return turns + assistant + script.Opener + "\n", script.Opened
	}
	return turns + assistant, script.Unopened
}

// startAfter returns the state in which a continued message leaves the block.
func startAfter(prefill string) script.Start {
	switch {
	case prefill == "":
		return script.Unopened
	case strings.Contains(prefill, script.Opener) && !strings.Contains(prefill, script.Closer):
		return script.Opened
	}
	return script.Closed
}

func isFalse(option *bool) bool { return option != nil && !*option }
