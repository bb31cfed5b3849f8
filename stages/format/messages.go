package format

import (
	"strings"
	"unicode"
)

// Messages describes a reply made of messages, each a header and a body.
type Messages struct {
	Begin []string // begin a header
	Lead  string   // also does, as the first thing in a reply or after a message
	Body  []string // end a header
	End   []string // end a message
	First []string // begin a reply, and tell this format from the others
	Final []string // are in the header of the final answer, and tell it likewise
	// Route reads a header, with its markers, and says what its body is. For
	// a header that the reply's end cut off, rest is the text to rescue from it.
	Route func(header string) (body Body, tool, rest string)
}

type router = func(header string) (body Body, tool, rest string)

// A Body is what a message holds.
type Body uint8

// The kinds of message.
const (
	Answer Body = iota
	Reasoning
	Call     // the arguments of a tool
	Verbatim // answer, together with its header and terminator
)

func routeHarmony(header string) (body Body, tool, rest string) {
	_, channel, _ := strings.Cut(header, "<|channel|>")
	if to := recipient(header); to != "" && to != "assistant" {
		return Call, strings.TrimPrefix(to, "functions."), ""
	}
	if rest, ok := strings.CutPrefix(channel, "analysis"); ok {
		return Reasoning, "", rest
	}
	return Answer, "", strings.TrimPrefix(strings.TrimPrefix(channel, "final"), "commentary")
}

// routeBeam leaves calls in the text, since their arguments are XML, not JSON.
func routeBeam(header string) (body Body, tool, rest string) {
	if body, _, rest = routeHarmony(header); body == Call {
		return Verbatim, "", header
	}
	return body, "", rest
}

// routeMuse follows vLLM 0.36, which takes a message to nobody for reasoning.
// One to the developer, which vLLM drops, is not for the user either.
func routeMuse(header string) (body Body, tool, rest string) {
	if to := recipient(header); to == "" || to == "developer" {
		return Reasoning, "", ""
	}
	return routeGlimmer(header)
}

func routeGlimmer(header string) (body Body, tool, rest string) {
	switch recipient(header) {
	case "self":
		return Reasoning, "", ""
	case "", "user", "commentary":
		return Answer, "", ""
	}
	return Verbatim, "", header
}

func routeInkling(header string) (body Body, tool, rest string) {
	switch {
	case strings.HasSuffix(header, "<|content_thinking|>"):
		return Reasoning, "", ""
	case strings.Contains(header, "<|content_invoke_tool_"):
		return Verbatim, "", header
	}
	return Answer, "", strings.TrimPrefix(header, "<|message_model|>")
}

// recipient returns the name after "to=", which ends at a space or a marker.
func recipient(header string) string {
	_, name, _ := strings.Cut(" "+header, " to=")
	name, _, _ = strings.Cut(name, "<|")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		return name[:end]
	}
	return name
}
