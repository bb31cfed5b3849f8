package digest

import (
	"cmp"
	"iter"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
	"thinkwire/stages"
)

// Conversation takes the raw members of a chat request. It returns the digest of its setting, such as
// its model and tools, and its first n messages, for each n from none to all. Reasoning does not
// count, in a field or before one of closers, and nor do the ids of calls.
func Conversation(setting []string, messages iter.Seq[string], closers []string) []stages.Digest {
	h := hashes.Get().(*hash)
	defer h.release()
	for _, raw := range setting {
		h.value(raw)
	}
	digests := []stages.Digest{h.sum()}
	for message := range messages {
		h.message(message, closers)
		digests = append(digests, h.sum())
	}
	return digests
}

func (h *hash) message(message string, closers []string) {
	var role, name, content, legacyCall, calls string
	for key, raw := range sse.Members(message) {
		switch key {
		case "role":
			role = cmp.Or(role, raw)
		case "name":
			name = cmp.Or(name, raw)
		case "content":
			content = cmp.Or(content, raw)
		case "function_call":
			legacyCall = cmp.Or(legacyCall, raw)
		case "tool_calls":
			calls = cmp.Or(calls, raw)
		}
	}
	role = sse.Unquote(role)
	h.add('m', role)
	h.add('s', h.text(name))
	text := h.media(content)
	if role == "assistant" {
		text = answerIn(text, closers)
	}
	h.add('s', text)
	h.value(legacyCall)
	for call := range sse.Elements(calls) {
		if function := sse.Member(call, "function"); strings.HasPrefix(function, "{") {
			h.call(sse.StringIn(function, "name"), Arguments(sse.Member(function, "arguments")))
		} else {
			h.value(call)
		}
	}
}

// Arguments returns the text of a call's raw arguments, which some servers and clients write as an object.
func Arguments(raw string) string {
	if raw == "" || raw == "null" || raw[0] == '"' {
		return sse.Unquote(raw)
	}
	return raw
}

// media adds content up to its last part that is not text, and returns the text after that.
func (h *hash) media(content string) string {
	text := h.text(content) // none for a list
	for part := range sse.Elements(content) {
		switch sse.StringIn(part, "type") {
		case "text":
			h.decoded = sse.AppendUnquoted(h.decoded[:len(text)], sse.Member(part, "text"))
			text = bytebuf.View(h.decoded)
		case "thinking", "reasoning":
		default:
			h.add('s', text)
			h.value(part)
			text = ""
		}
	}
	return text
}

// answerIn cuts at the last closer, so that an answer which quotes one gives the same with
// its thought as without.
func answerIn(text string, closers []string) string {
	for _, closer := range closers {
		if at := strings.LastIndex(text, closer); at >= 0 {
			text = text[at+len(closer):]
		}
	}
	return strings.TrimSpace(text)
}
