package mock

import (
	"strings"

	"thinkwire/bench/internal/script"
)

// render applies a chat template like Qwen3's, and says how the prompt leaves
// the reasoning block.
func (s *Server) render(req *script.Request) (string, script.Start) {
	var turns strings.Builder
	for _, message := range req.Messages {
		turns.WriteString(script.TurnStart + message.Role + "\n")
		turns.WriteString(string(message.Content))
		turns.WriteString(script.TurnEnd + "\n")
	}
	prompt := turns.String()

	const assistant = script.TurnStart + "assistant\n"
	switch {
	case req.ContinueFinalMessage:
		final := req.Messages[len(req.Messages)-1].Content
		return strings.TrimSuffix(prompt, script.TurnEnd+"\n"), startAfter(string(final))
	case isFalse(req.AddGenerationPrompt):
		return prompt, script.Unopened
	case isFalse(req.TemplateArguments.EnableThinking):
		return prompt + assistant + script.Opener + "\n\n" + script.Closer + "\n\n", script.Closed
	case s.options.PromptOpened:
		return prompt + assistant + script.Opener + "\n", script.Opened
	}
	return prompt + assistant, script.Unopened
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
