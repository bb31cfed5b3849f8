package mock

import (
	"fmt"
	"strconv"

	"thinkwire/bench/internal/script"
)

// A reply spells out scripts with vLLM's fields, in vLLM's order. The methods
// for events leave the object open, for [eventWriter.send] to close.
type reply struct {
	id           string
	head         []byte // up to the bracket that opens "choices"
	choices      []script.Script
	prompt       prompt
	promptTokens int

	parsesCalls              bool
	withIDs, withLogprobs    bool
	topLogprobs              int
	finalUsage, runningUsage bool
}

// length returns the number of tokens in a choice; all have the same.
func (r *reply) length() int { return r.choices[0].Len() }

func (r *reply) appendRole(dst []byte, choice int) []byte {
	dst = appendIndex(append(dst, r.head...), choice)
	dst = append(dst, `,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}]`...)
	if r.runningUsage {
		dst = r.appendRunningUsage(dst, 0)
	}
	return r.appendPromptIDs(dst)
}

func (r *reply) parse(choice script.Script, from, to int) (text string, named bool, arguments string) {
	if r.parsesCalls && choice.Calls() {
		return choice.Parsed(from, to)
	}
	return choice.Text(from, to), false, ""
}

// shows reports whether some tokens get an event. vLLM sends none for those that
// its tool parser swallows, unless their ids or logprobs were asked for.
func (r *reply) shows(choice, from, to int) bool {
	if !r.parsesCalls || r.withIDs || r.withLogprobs || to == r.length() {
		return true
	}
	text, named, arguments := r.parse(r.choices[choice], from, to)
	return text != "" || named || arguments != ""
}

// appendCall appends a call or a piece of one. index is empty in a whole reply.
func (r *reply) appendCall(dst []byte, choice int, index string, named bool, arguments string) []byte {
	dst = append(dst, `"tool_calls":[{`...)
	if named {
		dst = fmt.Appendf(dst, `"id":"chatcmpl-tool-%08x%s","type":"function",`, choice, r.id[len(r.id)-8:])
	}
	dst = append(append(dst, index...), `"function":{`...)
	if named {
		dst = append(dst, `"name":"`+script.Tool+`"`...)
	}
	if arguments != "" {
		dst = appendText(append(appendComma(dst, named), `"arguments":`...), arguments)
	}
	return append(dst, "}}]"...)
}

func (r *reply) appendDelta(dst []byte, choice, from, to int) []byte {
	dst = appendIndex(append(dst, r.head...), choice)
	dst = append(dst, `,"delta":{`...)
	text, named, arguments := r.parse(r.choices[choice], from, to)
	calls := named || arguments != ""
	switch {
	case text != "" || !r.parsesCalls:
		dst = appendText(append(dst, `"content":`...), text)
	case calls:
		dst = append(dst, `"content":null`...)
	}
	if calls {
		dst = r.appendCall(append(dst, ','), choice, `"index":0,`, named, arguments)
	}
	dst = append(dst, '}')
	dst = append(r.appendChoiceEnd(dst, r.choices[choice], from, to), ']')
	if r.runningUsage {
		dst = r.appendRunningUsage(dst, to)
	}
	return append(dst, `,"kv_transfer_params":null`...)
}

func (r *reply) appendTotals(dst []byte) []byte {
	dst = append(append(dst, r.head...), ']')
	return append(r.appendUsage(dst, r.length()*len(r.choices)), '}')
}

func (r *reply) appendWhole(dst []byte) []byte {
	dst = append(dst, r.head...)
	for i, choice := range r.choices {
		dst = appendIndex(appendComma(dst, i > 0), i)
		dst = append(dst, `,"message":{"role":"assistant","content":`...)
		if r.finish(choice) == "tool_calls" {
			text, _, arguments := choice.Parsed(0, choice.Len())
			dst = r.appendCall(append(appendText(dst, text), ','), i, "", true, arguments)
		} else {
			dst = appendText(dst, choice.Raw())
		}
		dst = append(dst, `,"refusal":null,"audio":null,"function_call":null,"reasoning":null}`...)
		dst = r.appendChoiceEnd(dst, choice, 0, choice.Len())
	}
	dst = append(dst, `],"service_tier":null,"system_fingerprint":null`...)
	dst = r.appendUsage(dst, r.length()*len(r.choices))
	dst = append(dst, `,"completion_tokens_details":null},"prompt_logprobs":null`...)
	return append(r.appendPromptIDs(dst), `,"kv_transfer_params":null}`...)
}

func (r *reply) finish(choice script.Script) string {
	if r.parsesCalls && choice.Calls() && choice.Finish() == "stop" {
		return "tool_calls"
	}
	return choice.Finish()
}

// appendChoiceEnd appends what follows a delta or a message, and closes the choice.
func (r *reply) appendChoiceEnd(dst []byte, choice script.Script, from, to int) []byte {
	dst = r.appendLogprobs(dst, choice, from, to)
	if to < choice.Len() {
		dst = append(dst, `,"finish_reason":null`...)
	} else {
		dst = appendText(append(dst, `,"finish_reason":`...), r.finish(choice))
		dst = append(dst, `,"stop_reason":null`...)
	}
	if !r.withIDs {
		return append(dst, `,"token_ids":null}`...)
	}
	dst = append(dst, `,"token_ids":[`...)
	for i := from; i < to; i++ {
		dst = appendInt(appendComma(dst, i > from), choice.Token(i).ID)
	}
	return append(dst, "]}"...)
}

func (r *reply) appendLogprobs(dst []byte, choice script.Script, from, to int) []byte {
	if !r.withLogprobs {
		return append(dst, `,"logprobs":null`...)
	}
	dst = append(dst, `,"logprobs":{"content":[`...)
	for i := from; i < to; i++ {
		token := choice.Token(i).Text
		dst = appendCandidate(appendComma(dst, i > from), token, 0)
		dst = append(dst, `,"top_logprobs":[`...)
		for rank := range r.topLogprobs {
			if rank > 0 {
				token = string(rune('A' + rank - 1))
			}
			dst = append(appendCandidate(appendComma(dst, rank > 0), token, rank), '}')
		}
		dst = append(dst, "]}"...)
	}
	return append(dst, "]}"...)
}

// appendCandidate appends a logprob entry without its closing brace.
func appendCandidate(dst []byte, token string, rank int) []byte {
	dst = appendText(append(dst, `{"token":`...), token)
	dst = appendInt(append(dst, `,"logprob":-`...), 2*rank)
	dst = append(dst, `.25,"bytes":[`...)
	for i := range len(token) {
		dst = appendInt(appendComma(dst, i > 0), int(token[i]))
	}
	return append(dst, ']')
}

// appendUsage appends the usage field without its closing brace.
func (r *reply) appendUsage(dst []byte, completion int) []byte {
	dst = appendInt(append(dst, `,"usage":{"prompt_tokens":`...), r.promptTokens)
	dst = appendInt(append(dst, `,"total_tokens":`...), r.promptTokens+completion)
	return appendInt(append(dst, `,"completion_tokens":`...), completion)
}

func (r *reply) appendRunningUsage(dst []byte, completion int) []byte {
	return append(r.appendUsage(dst, completion), `,"completion_tokens_details":null}`...)
}

func (r *reply) appendPromptIDs(dst []byte) []byte {
	dst = append(dst, `,"prompt_token_ids":`...)
	if r.withIDs {
		dst = r.prompt.appendIDs(dst)
	} else {
		dst = append(dst, "null"...)
	}
	return append(dst, `,"prompt_text":null`...)
}

// appendText quotes text from the vocabulary, for which Go's escapes are also
// JSON's. Unlike encoding/json and like vLLM, it leaves "<" as it is.
func appendText(dst []byte, text string) []byte { return strconv.AppendQuote(dst, text) }

func appendIndex(dst []byte, choice int) []byte {
	return appendInt(append(dst, `{"index":`...), choice)
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func appendComma(dst []byte, needed bool) []byte {
	if needed {
		return append(dst, ',')
	}
	return dst
}
