package chat

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writeHistory runs each earlier assistant message through Send.History. The list
// is written once, however many of them change, and not at all if none does.
func (e *codec) writeHistory(body api.Body, r *stages.Request) (api.Body, error) {
	if r.Send.History == nil {
		return body, nil
	}
	root := body.Read("messages")
	if !root.Get("messages").IsArray() {
		return body, nil
	}
	messages := root.Get("messages").Array()
	earlier, changed := messages, false
	if e.continues {
		earlier = messages[:len(messages)-1]
	}
	for i := range earlier {
		message := root.Within("messages", earlier[i], "role", "content", "reasoning", "reasoning_content")
		if message.Get("role").Str != "assistant" {
			continue
		}
		if edited := editTurn(message, earlier[i].Raw, r.Send.History); edited != nil {
			earlier[i].Raw, changed = string(edited), true
		}
	}
	if !changed || root.Err() != nil {
		return body, root.Err()
	}
	list := append(make([]byte, 0, len(body)), '[')
	for _, message := range messages {
		list = append(api.Separate(list), message.Raw...)
	}
	return body.Set("messages", bytebuf.View(append(list, ']'))), nil
}

// editTurn returns the message as edit leaves it, or nil if that is how it came.
func editTurn(message api.Object, raw string, edit func(*stages.Turn)) api.Body {
	contentPath, content := firstText(message.Get("content"))
	turn := stages.Turn{Content: content}
	for _, name := range fieldNames {
		if text := message.Get(name.key).Str; text != "" {
			turn.Reasoning, turn.Field = cmp.Or(turn.Reasoning, text), turn.Field|name.field
		}
	}
	given := turn
	edit(&turn)
	if turn == given {
		return nil
	}

	edited := api.Body(raw)
	for _, name := range fieldNames {
		if turn.Field&name.field != 0 && turn.Reasoning != "" {
			edited = edited.Set(name.key, string(sse.AppendString(nil, turn.Reasoning)))
		} else {
			edited = edited.Delete(name.key)
		}
	}
	if turn.Content == given.Content {
		return edited
	}
	text := string(sse.AppendString(nil, turn.Content))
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
