package responses

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// The statuses of a response or an item.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

// An encoder is the [blocks.Encoder] of one response.
type encoder struct {
	id       string
	envelope []byte          // a response, whose output and usage are replaced
	tools    map[string]tool // of a translated request
	policy   redact.Policy

	// Of a response from the backend's own route, whose reader keeps envelope up to date:
	native     bool
	calls      map[string]*blocks.Item // by call_id
	skipEvents int

	items    []*item
	byOrigin map[*blocks.Item]*item
	open     *item
	sequence int
	doc      sse.Doc
}

func (*encoder) Needs() blocks.Needs { return blocks.Needs{Text: true} }

// beginEvent appends an event as far as its number. endEvent completes the event that begins at from.
func (e *encoder) beginEvent(dst []byte, kind ...string) []byte {
	dst = append(dst, "event: "...)
	from := len(dst)
	for _, word := range kind {
		dst = append(dst, word...)
	}
	name := dst[from:]
	dst = append(append(append(dst, "\ndata: {\"type\":\""...), name...), `","sequence_number":`...)
	return strconv.AppendInt(dst, int64(e.sequence), 10)
}

func (e *encoder) endEvent(dst []byte, from int) []byte {
	if e.sequence++; e.sequence <= e.skipEvents {
		return dst[:from]
	}
	return append(dst, "}\n\n"...)
}

// appendEvent appends an event with those members, each after a comma.
func (e *encoder) appendEvent(dst []byte, kind string, members []byte) []byte {
	from := len(dst)
	dst = e.beginEvent(dst, kind)
	return e.endEvent(api.AppendLine(dst, members), from)
}

func (e *encoder) load(kept []byte) sse.Value {
	root, _ := e.doc.Load(kept, len(kept)) // it was checked when it was kept
	return root
}

func (e *encoder) Begin(dst []byte, run *reply.Run, model string) []byte {
	if !e.native {
		response := e.load(e.envelope)
		if response.SetText("id", []byte(e.id)); model != "" {
			response.SetText("model", []byte(model))
		}
		e.envelope = response.Append(nil)
	}
	run.Result.SetID([]byte(e.id))
	return e.Heartbeat(e.appendProgress(dst, "response.created"))
}

// Heartbeat has the output so far, because some clients replace what they have gathered with it.
func (e *encoder) Heartbeat(dst []byte) []byte { return e.appendProgress(dst, "response.in_progress") }

func (e *encoder) appendProgress(dst []byte, kind string) []byte {
	return e.appendEvent(dst, kind, e.appendResponse([]byte(`,"response":`), func(sse.Value) {}))
}

// appendResponse appends the response with the items so far, as edit leaves it.
func (e *encoder) appendResponse(dst []byte, edit func(response sse.Value)) []byte {
	output := []byte{'['}
	for _, it := range e.items {
		output = e.appendItem(api.Separate(output), it, true)
	}
	response := e.load(e.envelope)
	defer e.doc.Release()
	response.Set("output", append(output, ']'))
	if response.Get("output_text").Exists() {
		response.SetText("output_text", e.answer())
	}
	response.Get("metadata").Delete(noteKey)
	e.policy.Response(response)
	edit(response)
	return response.Append(dst)
}

func (e *encoder) answer() (text []byte) {
	for _, it := range e.items {
		for _, b := range it.parts {
			if b.Kind == blocks.Answer {
				text = append(text, b.Text...)
			}
		}
	}
	return text
}

func (e *encoder) End(dst []byte, end *blocks.Ending) (_ []byte, reason string) {
	if end.Whole {
		for _, b := range end.Blocks {
			e.add(b)
		}
		e.open = nil
	}
	dst = e.closeItem(dst)
	status, details := e.status(end)
	finish := func(response sse.Value) {
		if response.SetText("status", []byte(status)); details != "" && !e.native {
			response.Set("incomplete_details", fmt.Appendf(nil, `{"reason":%q}`, details))
		}
		e.writeUsage(response, end)
	}
	if end.Whole {
		return e.appendResponse(dst, finish), cmp.Or(details, status)
	}
	kind := "response." + status
	if status != completed && status != failed {
		kind = "response." + incomplete // also for one that was cancelled
	}
	return e.appendEvent(dst, kind, e.appendResponse([]byte(`,"response":`), finish)), cmp.Or(details, status)
}

func (e *encoder) status(end *blocks.Ending) (status, reason string) {
	switch {
	case e.native:
		response := e.load(e.envelope)
		return cmp.Or(string(response.Get("status").Text()), completed), string(response.Get("incomplete_details").Get("reason").Text())
	case end.Filtered:
		return incomplete, "content_filter"
	case end.Finish == stages.Length:
		return incomplete, "max_output_tokens"
	}
	return completed, ""
}

// writeUsage keeps a usage of the backend's own. In one that it makes, a count that is
// unknown reads 0, as clients need numbers.
func (e *encoder) writeUsage(response sse.Value, end *blocks.Ending) {
	const key = "reasoning_tokens"
	switch usage, u := response.Get("usage"), end.Usage; {
	case usage.IsObject() && u.Publish && u.Counted:
		if details := usage.Get("output_tokens_details"); !details.IsObject() {
			usage.Set("output_tokens_details", blocks.AppendCount(nil, key, u))
		} else if details.SetCount(key, u.Reasoning); u.Doubt != "" {
			details.Set(key+"_estimated", []byte("true"))
		}
	case !usage.IsObject() && (!e.native || len(end.Blocks) > 0):
		input, output := max(u.Prompt, 0), max(u.Generated(), 0)
		response.Set("usage", fmt.Appendf(nil,
			`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":0},"output_tokens":%d,"output_tokens_details":%s,"total_tokens":%d}`,
			input, max(u.Cached, 0), output, blocks.AppendCount(nil, key, u), input+output))
	}
}

// Fail has the error twice, as OpenAI does: its Python SDK raises only on the nested
// one. Codex takes a code only from a response that failed.
func (e *encoder) Fail(dst []byte, f *api.Failure) []byte {
	body, members := errorBody(f), fmt.Sprintf(`"code":%q,"message":%s`, errorCode(f), api.Quote(f.Message))
	if dst = e.appendEvent(dst, "error", fmt.Appendf(nil, `,%s,"param":null,%s`, members, body[1:len(body)-1])); !f.TooLong {
		return dst
	}
	return e.appendEvent(dst, "response."+failed, e.appendResponse([]byte(`,"response":`), func(response sse.Value) {
		response.SetText("status", []byte(failed))
		response.Set("error", []byte("{"+members+"}"))
	}))
}

// appendOther appends an event of the backend's that is not about text, in the client's numbering.
func (e *encoder) appendOther(dst []byte, root sse.Value, about *blocks.Item) []byte {
	if about != nil {
		it := e.byOrigin[about]
		if it == nil || it != e.open {
			return dst // the item has all of it when it is done
		}
		root.SetText("item_id", []byte(it.id))
		root.SetCount("output_index", it.index)
	}
	root.SetCount("sequence_number", e.sequence)
	e.policy.Event(root)
	kind := root.Get("type").Text()
	if e.sequence++; e.sequence <= e.skipEvents || bytes.ContainsAny(kind, "\r\n") {
		return dst
	}
	return sse.AppendData(sse.AppendName(dst, string(kind)), root)
}
