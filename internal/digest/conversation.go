package digest

import (
	"bytes"

	"thinkwire/sse"
	"thinkwire/stages"
)

// Conversation takes a chat request that is valid JSON. It returns the digest of its model, its
// tools and its first n messages, for each n from none to all. Reasoning does not count, in a field
// or before one of closers, and nor do the ids of calls.
func Conversation(request []byte, closers []string) []stages.Digest {
	var doc sse.Doc
	root, _ := doc.Load(request, len(request))
	h := New()
	for _, key := range []string{"model", "tools", "functions"} {
		h.value(root.Get(key))
	}
	digests := []stages.Digest{h.Sum()}
	for message := range root.Get("messages").Items() {
		h.message(message, closers)
		digests = append(digests, h.Sum())
	}
	return digests
}

func (h *Hash) message(message sse.Value, closers []string) {
	role := message.Get("role").Text()
	h.add('m', role)
	h.Bytes(message.Get("name").Text())
	if text := h.media(message.Get("content")); string(role) == "assistant" {
		h.Bytes(answerIn(text, closers))
	} else {
		h.Bytes(text)
	}
	h.value(message.Get("function_call"))
	for call := range message.Get("tool_calls").Items() {
		if function := call.Get("function"); function.IsObject() {
			h.Call(function.Get("name").Text(), Arguments(function))
		} else {
			h.value(call)
		}
	}
}

// Arguments returns those of a call's function, which some servers and clients write as an object.
func Arguments(function sse.Value) []byte {
	if arguments := function.Get("arguments"); !arguments.IsString() && !arguments.IsNull() {
		return arguments.Raw()
	}
	return function.Get("arguments").Text()
}

// media adds content up to its last part that is not text, and returns the text after that.
func (h *Hash) media(content sse.Value) (text []byte) {
	if !content.IsArray() {
		return content.Text()
	}
	for part := range content.Items() {
		switch string(part.Get("type").Text()) {
		case "text":
			text = append(text, part.Get("text").Text()...)
		case "thinking", "reasoning":
		default:
			h.Bytes(text)
			h.value(part)
			text = text[:0]
		}
	}
	return text
}

// answerIn cuts at the last closer, so that an answer which quotes one gives the same with
// its thought as without.
func answerIn(text []byte, closers []string) []byte {
	for _, closer := range closers {
		if at := bytes.LastIndex(text, []byte(closer)); at >= 0 {
			text = text[at+len(closer):]
		}
	}
	return bytes.TrimSpace(text)
}
