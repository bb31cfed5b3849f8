package backend

import (
	"bytes"

	"github.com/tidwall/gjson"

	"thinkwire/sse"
)

// PromptAnnotation names the event in which Dynamo sends the rendered prompt.
const PromptAnnotation = "formatted_prompt"

// Annotation returns the text of one of Dynamo's annotations, which is an event
// with a name and no data, whose comment is a JSON string.
func Annotation(e sse.Event) string {
	for line := range bytes.Lines(e.Raw) {
		if comment, isComment := bytes.CutPrefix(line, []byte(":")); isComment {
			return gjson.ParseBytes(comment).Str
		}
	}
	return ""
}

// annotationsOf returns a stream's prompt and its ids as one JSON object.
func annotationsOf(stream []byte) []byte {
	text, ids := "", "null"
	for len(stream) > 0 {
		var e sse.Event
		switch e, stream = sse.Cut(stream); string(e.Name) {
		case PromptAnnotation:
			text = Annotation(e)
		case "token_ids":
			ids = Annotation(e)
		}
	}
	return append(sse.AppendString([]byte(`{"token_ids":`+ids+`,"text":`), text), '}')
}
