package messages

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// An encoder is the [blocks.Encoder] of one message.
type encoder struct {
	id, model     string
	omitsThinking bool // a hidden block stays, with no text in it
	liftedLimit   int  // the client's max_tokens, if the backend had no room for that many
	index         int  // of the open block
}

func (e *encoder) Needs() blocks.Needs { return blocks.Needs{Outline: e.omitsThinking} }

// beginEvent appends an event as far as its type. endEvent completes it.
func beginEvent(dst []byte, kind string) []byte {
	return append(append(append(sse.AppendName(dst, kind), `data: {"type":"`...), kind...), '"')
}

func endEvent(dst []byte) []byte { return append(dst, "}\n\n"...) }

func (e *encoder) beginBlockEvent(dst []byte, kind string) []byte {
	return strconv.AppendInt(append(beginEvent(dst, kind), `,"index":`...), int64(e.index), 10)
}

func (e *encoder) Begin(dst []byte, run *reply.Run, model string) []byte {
	e.model = cmp.Or(model, e.model)
	run.Result.SetID([]byte(e.id))
	var u stages.Usage
	u.Prompt, u.Cached = run.Prompt()
	dst = e.appendHead(append(beginEvent(dst, "message_start"), `,"message":`...))
	return endEvent(append(appendUsage(append(dst, `"content":[],"stop_reason":null,"stop_sequence":null,`...), &u), '}'))
}

func (e *encoder) appendHead(dst []byte) []byte {
	return fmt.Appendf(dst, `{"id":%q,"type":"message","role":"assistant","model":%s,`, e.id, api.Quote(e.model))
}

func (e *encoder) Open(dst []byte, b *blocks.Block) []byte {
	return endEvent(appendBlock(append(e.beginBlockEvent(dst, "content_block_start"), `,"content_block":`...), b, nil, ""))
}

func appendBlock(dst []byte, b *blocks.Block, text []byte, signature string) []byte {
	switch b.Kind {
	case blocks.Reasoning:
		dst = fmt.Appendf(sse.AppendString(append(dst, `{"type":"thinking","thinking":`...), text), `,"signature":%q`, signature)
	case blocks.Call:
		dst = appendInput(fmt.Appendf(dst, `{"type":"tool_use","id":%s,"name":%s,"input":`, api.Quote(b.CallID), api.Quote(b.Name)), text)
	default:
		dst = sse.AppendString(append(dst, `{"type":"text","text":`...), text)
	}
	return append(dst, '}')
}

// appendInput appends an object. Arguments that are none are wrapped as Anthropic advises, so that no tool runs on them.
func appendInput(dst, arguments []byte) []byte {
	switch arguments = bytes.TrimSpace(arguments); {
	case len(arguments) == 0:
		return append(dst, "{}"...)
	case arguments[0] == '{' && json.Valid(arguments):
		return append(dst, arguments...)
	}
	return append(sse.AppendString(append(dst, `{"INVALID_JSON":`...), arguments), '}')
}

func (e *encoder) Delta(dst []byte, b *blocks.Block, text, _ []byte) []byte {
	start := `,"delta":{"type":"text_delta","text":`
	switch b.Kind {
	case blocks.Reasoning:
		start = `,"delta":{"type":"thinking_delta","thinking":`
	case blocks.Call:
		start = `,"delta":{"type":"input_json_delta","partial_json":`
	}
	return endEvent(append(sse.AppendString(append(e.beginBlockEvent(dst, "content_block_delta"), start...), text), '}'))
}

// Close signs a thinking block, as clients drop one that has no signature. Nothing checks it.
func (e *encoder) Close(dst []byte, b *blocks.Block) []byte {
	if b.Kind == blocks.Reasoning {
		dst = e.beginBlockEvent(dst, "content_block_delta")
		dst = endEvent(fmt.Appendf(dst, `,"delta":{"type":"signature_delta","signature":%q}`, blocks.Digest(e.id, e.index)))
	}
	dst = endEvent(e.beginBlockEvent(dst, "content_block_stop"))
	e.index++
	return dst
}

func (e *encoder) End(dst []byte, end *blocks.Ending) (_ []byte, reason string) {
	reason, sequence := e.stopReason(end), "null"
	if reason == "stop_sequence" {
		sequence = api.Quote(end.Stop)
	}
	stop := fmt.Sprintf(`"stop_reason":%q,"stop_sequence":%s`, reason, sequence)
	if !end.Whole {
		dst = endEvent(appendUsage(fmt.Appendf(beginEvent(dst, "message_delta"), `,"delta":{%s},`, stop), end.Usage))
		return endEvent(beginEvent(dst, "message_stop")), reason
	}
	dst = append(e.appendHead(dst), `"content":[`...)
	for i, b := range end.Blocks {
		dst = appendBlock(api.Separate(dst), b, b.Text, blocks.Digest(e.id, i))
	}
	return append(appendUsage(fmt.Appendf(dst, "],%s,", stop), end.Usage), '}'), reason
}

func (e *encoder) stopReason(end *blocks.Ending) string {
	switch {
	case end.Filtered, end.Has(blocks.Refusal):
		return "refusal"
	case end.Finish == stages.Length && end.Usage.Generated() < e.liftedLimit:
		return "model_context_window_exceeded"
	case end.Finish == stages.Length:
		return "max_tokens"
	case end.Has(blocks.Call):
		return "tool_use"
	case end.Stop != "":
		return "stop_sequence"
	}
	return "end_turn"
}

// appendUsage appends the member. Its input_tokens leaves the cached ones out.
func appendUsage(dst []byte, u *stages.Usage) []byte {
	cached := max(u.Cached, 0)
	dst = fmt.Appendf(dst, `"usage":{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":%d,"output_tokens":%d`,
		max(u.Prompt-cached, 0), cached, max(u.Generated(), 0))
	if u.Publish && u.Counted {
		dst = blocks.AppendCount(append(dst, `,"output_tokens_details":`...), "thinking_tokens", u)
	}
	return append(dst, '}')
}

func (*encoder) Fail(dst []byte, f *api.Failure) []byte {
	return fmt.Appendf(sse.AppendName(dst, "error"), "data: %s\n\n", errorBody(f))
}

func (*encoder) Heartbeat(dst []byte) []byte { return endEvent(beginEvent(dst, "ping")) }
