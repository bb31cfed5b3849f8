package proxytest

import (
	"regexp"
	"strconv"
	"unicode/utf8"

	"thinkwire/stages/toolformat"

	"github.com/tidwall/gjson"
)

// A callPiece is a part of a tool call, as one event of a stream holds it.
type callPiece struct {
	index     int
	name      string // only in a call's first piece
	arguments string
}

// An extent is the bytes of a choice's text from start up to end.
type extent struct{ start, end int }

// within returns the part of text that lies in both extents.
func (x extent) within(other extent, text string) string {
	start := max(x.start, other.start)
	return text[start:max(start, min(x.end, other.end))]
}

// A writtenCall says where the model wrote a call.
type writtenCall struct {
	name             string
	whole, arguments extent
}

// callPattern also takes a call that the token limit has cut short.
var callPattern = regexp.MustCompile(`(?s)<tool_call>(.*?)(?:</tool_call>|$)`)

func findCalls(text string) (calls []writtenCall) {
	for _, match := range callPattern.FindAllStringSubmatchIndex(text, -1) {
		body := text[match[2]:match[3]]
		name, arguments := gjson.Get(body, "name").Str, gjson.Get(body, "arguments")
		if name != "" && arguments.Exists() {
			start := match[2] + arguments.Index
			calls = append(calls, writtenCall{name, extent{match[0], match[1]}, extent{start, start + len(arguments.Raw)}})
		}
	}
	return calls
}

// renderCalls writes the calls of a conversation as a template would.
func (e *Engine) renderCalls(request gjson.Result) (text string) {
	if f := toolformat.Lookup(e.CallFormat); f != nil {
		for _, call := range request.Get("messages.#.tool_calls|@flatten|#.function").Array() {
			text += f.Render(toolformat.Call{Name: call.Get("name").Str, Arguments: []byte(call.Get("arguments").String())}) + "\n"
		}
	}
	return text
}

func offersTools(request gjson.Result) bool {
	return request.Get("tools.#").Int() > 0 && request.Get("tool_choice").Str != "none"
}

// parseCalls takes the calls out of the content, as a server's tool parser does.
func parseCalls(steps []step) (parsed []step) {
	text := merge(steps).content
	calls := findCalls(text)
	var here extent
	for _, s := range steps {
		here = extent{here.end, here.end + len(s.content)}
		s.content = textOutside(calls, here, text)
		if s.finish == "stop" && len(calls) > 0 {
			s.finish = "tool_calls"
		}
		parsed = append(parsed, s.spread(piecesIn(calls, here, text))...)
	}
	return parsed
}

// textOutside returns the text in here that belongs to no call.
func textOutside(calls []writtenCall, here extent, text string) (outside string) {
	start := 0
	for _, call := range calls {
		outside += extent{start, call.whole.start}.within(here, text)
		start = call.whole.end
	}
	return outside + extent{start, len(text)}.within(here, text)
}

// piecesIn returns the parts of calls that lie in here. It halves the arguments,
// so that they come in several pieces even if the script has them in one token.
func piecesIn(calls []writtenCall, here extent, text string) (pieces []callPiece) {
	for index, call := range calls {
		if here.start <= call.arguments.start && call.arguments.start < here.end {
			pieces = append(pieces, callPiece{index: index, name: call.name})
		}
		arguments := call.arguments.within(here, text)
		middle := len(arguments) / 2
		for middle > 0 && !utf8.RuneStart(arguments[middle]) {
			middle--
		}
		for _, half := range []string{arguments[:middle], arguments[middle:]} {
			if half != "" {
				pieces = append(pieces, callPiece{index: index, arguments: half})
			}
		}
	}
	return pieces
}

// spread gives each piece a step of its own. The first has the text and the
// tokens of s, and the last has its finish.
func (s step) spread(pieces []callPiece) []step {
	if len(pieces) == 0 {
		return []step{s}
	}
	steps := make([]step, len(pieces))
	for i := range steps {
		steps[i] = step{tokens: []string{}, calls: pieces[i : i+1], total: s.total}
	}
	first, last := &steps[0], &steps[len(steps)-1]
	first.tokens, first.reasoning, first.content = s.tokens, s.reasoning, s.content
	last.finish, last.stop = s.finish, s.stop
	return steps
}

// toolCalls returns the tool_calls of a delta, or of a whole message.
func toolCalls(pieces []callPiece, stream bool) (calls []object) {
	var arguments string
	for _, piece := range pieces {
		if piece.name != "" {
			arguments = ""
			id := "call_" + strconv.Itoa(piece.index+1)
			calls = append(calls, object{"id": id, "type": "function", "function": object{"name": piece.name}})
		} else if stream {
			calls = append(calls, object{"function": object{}})
		}
		call := calls[len(calls)-1]
		arguments += piece.arguments
		call["function"].(object)["arguments"] = arguments
		if stream {
			call["index"] = piece.index
		}
	}
	return calls
}
