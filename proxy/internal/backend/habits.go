package backend

import (
	"fmt"
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Habits say how a server turns a Responses or Messages request into a chat
// request. Look-ups render the chat form, so they must get exactly the switches
// that survive that step.
type Habits struct {
	Asks []Ask // in place of the dialect's

	DropsSpecial     bool // special tokens cannot be kept in the text
	DropsArguments   bool // chat_template_kwargs never reaches the template
	DropsEffort      bool // nor does the reasoning effort
	PassesChatFields bool // chat_template and its kin do

	RefusesReasoning bool // a reasoning item in the input is an error, except for gpt-oss

	Continues           bool // a trailing assistant message is continued
	ContinuesIncomplete bool // only if its status says that it is unfinished
	Echoes              bool // an unsplit whole reply starts with [Session.Echo]

	IgnoresThinking     bool // the Messages field of that name does nothing
	ThinkingNeedsParser bool // without a reasoning parser, it is ignored or refused
	BudgetNeedsParser   bool // its budget is refused without one
}

// Responses returns the server's habits on /v1/responses.
func (d *Dialect) Responses() Habits {
	switch d.Name {
	case "vllm":
		asks := []Ask{askSpecial, {stages.Special, "spaces_between_special_tokens", "false", Both}}
		h := Habits{Asks: asks, DropsSpecial: true, ContinuesIncomplete: true}
		if d.Features&stages.CompleteIDs != 0 { // older releases give ids for gpt-oss alone
			h.Asks = append(h.Asks, Ask{stages.IDs, "enable_response_messages", "true", Both})
			h.DropsSpecial = false
		}
		if slices.Contains(d.Constraints, guided[0]) { // 0.11 or older
			h.DropsArguments, h.DropsEffort, h.RefusesReasoning, h.ContinuesIncomplete = true, true, true, false
		}
		return h
	case "sglang":
		return Habits{DropsSpecial: true}
	case "llamacpp":
		return Habits{Asks: []Ask{{stages.Unsplit, "reasoning_format", `"none"`, Both}}, PassesChatFields: true, Continues: true, Echoes: true}
	}
	return Habits{Continues: d.PrefillWithoutFlag}
}

// Messages returns the server's habits on /v1/messages.
func (d *Dialect) Messages() Habits {
	switch d.Name {
	case "vllm":
		return Habits{DropsSpecial: true, BudgetNeedsParser: true}
	case "sglang":
		return Habits{DropsSpecial: true, DropsArguments: true, ThinkingNeedsParser: true}
	case "llamacpp":
		return Habits{Continues: true, Echoes: true, IgnoresThinking: true}
	}
	return Habits{Continues: true} // as the API defines it
}

// Echo returns the markers and padding that the request's prompt ends with.
// llama.cpp repeats them in a whole reply, although they were not generated.
func (s *Session) Echo(f *format.Format) string {
	if !f.Splits() || f.Messages != nil || s.prompt.Continues {
		return ""
	}
	rendered, _ := s.rendered()
	at := strings.LastIndex(rendered.text, f.Open[0])
	if at < 0 {
		return ""
	}
	if rest := strings.TrimSpace(rendered.text[at+len(f.Open[0]):]); rest != "" && rest != f.Close[0] {
		return ""
	}
	return rendered.text[at:]
}

// HasUnprovenSwitch reports whether the request has a thinking switch that the
// server may ignore on these routes although its rendering obeys it. vLLM took
// them up one by one, in releases before the first that the habits are known for.
func (s *Session) HasUnprovenSwitch() bool {
	const proven = 35
	var major, minor int
	_, _ = fmt.Sscanf(s.identity.Version, "%d.%d", &major, &minor) // an unknown version reads as 0.0
	return s.Dialect().Name == "vllm" && major == 0 && minor < proven && (s.prompt.Effort == "none" || len(s.prompt.Arguments) > 0)
}
