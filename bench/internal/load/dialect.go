package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"thinkwire/bench/internal/reply"
	"thinkwire/sse"
)

// A dialect is how one API spells a request.
type dialect struct {
	path       string
	historyKey string
	limitKey   string
	// fields are those that every request has, and streamFields those of a streamed one.
	fields, streamFields map[string]json.RawMessage
	systemKey            string // empty if the system's text is a message
	toolFormat           string // takes the name, the description and the schema

	// appendTurn appends a reply and the result of each of its calls, all after commas.
	appendTurn func(dst []byte, t turn) []byte
}

// A turn is a reply as an agent sends it back, with what its tools returned.
type turn struct {
	reasoning, field, signature string
	content                     string
	calls                       []reply.Call
	result                      string // of each call
}

var dialects = map[reply.API]dialect{
	reply.Chat: {
		path: "chat/completions", historyKey: "messages", limitKey: "max_tokens",
		streamFields: map[string]json.RawMessage{"stream_options": []byte(`{"include_usage":true}`)},
		toolFormat:   `{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
		appendTurn:   appendChatTurn,
	},
	reply.Responses: {
		path: "responses", historyKey: "input", limitKey: "max_output_tokens", systemKey: "instructions",
		fields:     map[string]json.RawMessage{"store": []byte("false")},
		toolFormat: `{"type":"function","name":%s,"description":%s,"parameters":%s,"strict":false}`,
		appendTurn: appendResponsesTurn,
	},
	reply.Messages: {
		path: "messages", historyKey: "messages", limitKey: "max_tokens", systemKey: "system",
		fields:     map[string]json.RawMessage{"max_tokens": []byte("32000")}, // which the API demands
		toolFormat: `{"name":%s,"description":%s,"input_schema":%s}`,
		appendTurn: appendMessagesTurn,
	},
}

func dialectOf(api reply.API) dialect { return dialects[cmp.Or(api, reply.Chat)] }

// quote escapes only what JSON requires, as most clients do.
func quote[T string | []byte](text T) []byte { return sse.AppendString(nil, text) }

func message(role, text string) []byte {
	return fmt.Appendf(nil, `{"role":%q,"content":%s}`, role, quote(text))
}

func list(items [][]byte) []byte { return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(","))) }

func appendChatTurn(dst []byte, t turn) []byte {
	dst = fmt.Appendf(dst, `,{"role":"assistant","content":%s`, quote(t.content))
	if t.reasoning != "" {
		dst = fmt.Appendf(dst, `,%q:%s`, t.field, quote(t.reasoning))
	}
	var calls [][]byte
	for _, c := range t.calls {
		calls = append(calls, fmt.Appendf(nil, `{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
			quote(c.ID), quote(c.Name), quote(c.Arguments)))
	}
	dst = fmt.Appendf(dst, `,"tool_calls":%s}`, list(calls))
	for _, c := range t.calls {
		dst = fmt.Appendf(dst, `,{"role":"tool","tool_call_id":%s,"content":%s}`, quote(c.ID), quote(t.result))
	}
	return dst
}

func appendResponsesTurn(dst []byte, t turn) []byte {
	if t.reasoning != "" {
		dst = fmt.Appendf(dst, `,{"type":"reasoning","id":%s,"summary":[],"content":[{"type":"reasoning_text","text":%s}]}`,
			quote("rs_"+t.calls[0].ID), quote(t.reasoning))
	}
	if t.content != "" {
		dst = append(append(dst, ','), message("assistant", t.content)...)
	}
	for _, c := range t.calls {
		dst = fmt.Appendf(dst, `,{"type":"function_call","call_id":%s,"name":%s,"arguments":%s}`, quote(c.ID), quote(c.Name), quote(c.Arguments))
	}
	for _, c := range t.calls {
		dst = fmt.Appendf(dst, `,{"type":"function_call_output","call_id":%s,"output":%s}`, quote(c.ID), quote(t.result))
	}
	return dst
}

func appendMessagesTurn(dst []byte, t turn) []byte {
	var blocks, results [][]byte
	if t.reasoning != "" {
		blocks = append(blocks, fmt.Appendf(nil, `{"type":"thinking","thinking":%s,"signature":%s}`, quote(t.reasoning), quote(t.signature)))
	}
	if t.content != "" {
		blocks = append(blocks, fmt.Appendf(nil, `{"type":"text","text":%s}`, quote(t.content)))
	}
	for _, c := range t.calls {
		blocks = append(blocks, fmt.Appendf(nil, `{"type":"tool_use","id":%s,"name":%s,"input":%s}`, quote(c.ID), quote(c.Name), c.Arguments))
		results = append(results, fmt.Appendf(nil, `{"type":"tool_result","tool_use_id":%s,"content":%s}`, quote(c.ID), quote(t.result)))
	}
	return fmt.Appendf(dst, `,{"role":"assistant","content":%s},{"role":"user","content":%s}`, list(blocks), list(results))
}
