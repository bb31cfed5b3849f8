package chat

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeHistory runs each earlier assistant message through Send.History. The list
// is written once, however many of them change, and not at all if none does.
func (e *codec) writeHistory(body api.Body, r *stages.Request) (api.Body, error) {
	if r.Send.History == nil || len(e.turns) == 0 {
		return body, nil
	}
	messages := slices.AppendSeq(make([]string, 0, 2*len(e.turns)+2), e.body.Messages()) // most turns have one reply
	earlier, changed, ids := messages, false, callIDs{}
	if e.continues {
		earlier = messages[:len(messages)-1]
	}
	turns, err := readTurns(earlier)
	if err != nil && r.HistoryOptional {
		r.Trace.Did("skipped_history")
		return body, nil
	} else if err != nil {
		return body, err
	}
	for i := range earlier {
		var edited api.JSON
		switch roleOf(earlier[i]) {
		case "assistant":
			edited, turns = e.editTurn(i, earlier[i], turns[0], r.Send.History, ids), turns[1:]
			if sortResults(earlier[i], earlier[i+1:]) {
				changed = true
				r.Trace.Did("mended")
			}
		case "tool":
			edited = ids.editResult(earlier[i])
		}
		if edited != "" {
			earlier[i], changed = string(edited), true
		}
	}
	if !changed {
		return body, nil
	}
	return body.WithMessages(messages), nil
}

var turnKeys = []string{"role", "content", "reasoning", "reasoning_content", "tool_calls"}

// readTurns locates the members of the assistant's messages. It fails if servers would differ on which they are.
func readTurns(messages []string) (turns []api.Object, _ error) {
	apart := api.Body{}.Read() // keeps the error from the request's
	for _, message := range messages {
		if roleOf(message) == "assistant" {
			turns = append(turns, apart.Within("messages", message, turnKeys...))
		}
	}
	return turns, apart.Err()
}

// editTurn returns the message at index as edit leaves it, or "" if that is how it came.
func (e *codec) editTurn(index int, source string, message api.Object, edit func(*stages.Turn), ids callIDs) (edited api.JSON) {
	contentPath, content := firstText(message.Get("content"))
	given := stages.Turn{Content: content}
	for _, name := range fieldNames {
		if text := sse.Unquote(message.Raw(name.key)); text != "" {
			given.Reasoning, given.Field = cmp.Or(given.Reasoning, text), given.Field|name.field
		}
	}
	calls := readCalls(message.Raw("tool_calls"))
	if len(calls.given) > 0 {
		given.Calls = &stages.TurnCalls{List: slices.Clone(calls.given)}
		if e.digests != nil {
			given.Calls.Before = func() stages.Digest { return e.digests()[index] }
		}
	}
	turn := given
	edit(&turn)

	if turn.Calls = given.Calls; turn != given {
		edited = writeText(api.JSON(source), turn, given, contentPath)
		if e.dialect.Takes(backend.AddedReasoning) && !slices.Contains(e.added, backend.AddedReasoning) {
			e.added = append(e.added, backend.AddedReasoning)
		}
	}
	if turn.Calls == nil || len(turn.Calls.List) != len(calls.given) {
		return edited
	}
	if ids.note(calls.given, turn.Calls.List); slices.Equal(turn.Calls.List, calls.given) {
		return edited
	}
	if edited == "" {
		edited = api.JSON(source)
	}
	return edited.Set("tool_calls", calls.write(turn.Calls.List))
}

// writeText writes a turn's reasoning and content into its message.
func writeText(edited api.JSON, turn, given stages.Turn, contentPath string) api.JSON {
	for _, name := range fieldNames {
		if turn.Field&name.field != 0 && turn.Reasoning != "" {
			edited = edited.Set(name.key, api.Quote(turn.Reasoning))
		} else {
			edited = edited.Delete(name.key)
		}
	}
	if turn.Content == given.Content {
		return edited
	}
	text := api.Quote(turn.Content)
	if contentPath == "" {
		return edited.Set("content.-1", `{"type":"text","text":`+text+`}`)
	}
	return edited.Set(contentPath, text)
}

// firstText returns where a message's text begins, and what is there. The path is
// empty for a list of parts of which none is text.
func firstText(content gjson.Result) (path, text string) {
	if !content.IsArray() {
		return "content", content.Str
	}
	for i, part := range content.Array() {
		if text := part.Get("text"); text.Type == gjson.String {
			return "content." + strconv.Itoa(i) + ".text", text.Str
		}
	}
	return "", ""
}
