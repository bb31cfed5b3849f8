package responses

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A reader reads a response from the backend's own route. Events are matched to text
// by their order, as the indexes in them cannot be trusted, and some servers have none.
type reader struct {
	run         *reply.Run
	out         *blocks.Writer
	encoder     *encoder
	server      api.Server
	afterTool   backend.Prompt
	nesting     int
	limit       int // of tokens
	note        string
	checksCalls bool // the backend takes all of the output for a call's arguments
	doc         sse.Doc

	sources []*source
	byID    map[string]*source
	byIndex map[int]*source
	text    *source // the message or reasoning that is being written

	// Each generation is a choice of its own.
	generation int
	begun      bool
	halted     bool // by a stage
	ended      bool
}

// A source is one of the backend's items.
type source struct {
	blocks.Item
	kind, name string
	index      int // among the sources
	part       *blocks.Origin
	partKind   *partKind
	partSize   int    // bytes of text in the part
	start      []byte // the first of its text, or all of a call's arguments
}

const (
	message   = "message"
	reasoning = "reasoning"
)

func isText(kind string) bool { return kind == message || kind == reasoning }
func isCall(kind string) bool { return kind == functionCall || kind == customCall }

func typeOf(object sse.Value) string { return bytebuf.View(object.Get("type").Text()) }

func (r *reader) Read(dst []byte, e sse.Event) ([]byte, error) {
	switch {
	case r.ended:
		return dst, nil
	case len(e.Data) == 0, api.IsDone(e.Data): // which must not end a stream that is cut
		return dst, api.ErrForeign
	}
	defer r.doc.Release()
	defer r.run.Rest()
	root, _ := r.doc.Load(e.Data, r.nesting) // what is no JSON has no type
	kind, response := typeOf(root), root.Get("response")
	switch {
	case kind == "error", kind == "" && api.IsError(root), string(e.Name) == "error":
		return dst, api.Reported(http.StatusOK, e.Data)
	case kind == "":
		return dst, api.ErrGarbled
	case kind == "response.created", kind == "response.queued", kind == "response.in_progress":
		if !response.IsObject() {
			return dst, api.ErrGarbled
		}
		r.keepResponse(response)
		return r.out.Send(dst)
	case kind == "response."+completed, kind == "response."+incomplete, kind == "response."+failed:
		dst, err := r.readFinal(dst, response)
		return dst, cmp.Or(err, api.ErrEnd)
	case r.halted:
		return dst, nil
	}
	return r.readEvent(dst, root, kind)
}

func (r *reader) ReadWhole(dst, body []byte) ([]byte, error) {
	defer r.doc.Release()
	response, _ := r.doc.Load(body, r.nesting) // what is no JSON has no output
	switch {
	case response.Get("output").IsArray():
	case api.IsError(response):
		return dst, api.Reported(http.StatusOK, body)
	default:
		return dst, api.ErrGarbled
	}
	dst, err := r.readFinal(dst, response)
	if err != nil {
		return dst, err
	}
	return r.out.End(dst, sse.Event{}), nil
}

func (r *reader) keepResponse(response sse.Value) {
	if r.encoder.id == "" && response.Get("id").IsString() {
		if r.encoder.id = string(response.Get("id").Text()); r.note != "" {
			r.server.RememberNote(r.encoder.id, r.note)
		}
		r.run.Result.SetID([]byte(r.encoder.id))
	}
	response.Set("output", []byte("[]"))
	r.encoder.envelope = response.Append(nil)
}

func (r *reader) readEvent(dst []byte, root sse.Value, kind string) ([]byte, error) {
	topic, step := kind[:max(strings.LastIndexByte(kind, '.'), 0)], kind[strings.LastIndexByte(kind, '.')+1:]
	for _, part := range [...]*partKind{outputText, reasoningText, summaryText, refusal} {
		if topic == part.delta {
			return r.readTextEvent(dst, root, part, step == "done")
		}
	}
	switch topic {
	case "response.output_item":
		return r.readItemEvent(dst, root, step == "done")
	case outputText.part, summaryText.part, "response.reasoning_part": // the last is vLLM's, and no SDK knows it
		return r.readPartEvent(dst, root, topic == summaryText.part, step == "done")
	case "response.function_call_arguments", "response.custom_tool_call_input":
		if s := r.find(root); s != nil && isCall(s.kind) && step == "delta" {
			return r.readArguments(dst, s, root.Get("delta").Text())
		}
		return dst, nil
	}
	if !r.encoder.policy.PassesType(kind) {
		return dst, nil
	}
	if !root.Get("item_id").Exists() {
		return r.encoder.appendOther(dst, root, nil), nil
	}
	if s := r.find(root); s != nil {
		dst = r.encoder.appendOther(dst, root, &s.Item)
	}
	return dst, nil
}

// find returns the item that an event is about, or else the latest.
func (r *reader) find(event sse.Value) *source {
	s := cmp.Or(r.byID[string(event.Get("item_id").Text())], r.byIndex[event.Get("output_index").Count()])
	if s == nil && len(r.sources) > 0 {
		return r.sources[len(r.sources)-1]
	}
	return s
}

// filter runs d through the filters, and hands the result to the writer.
func (r *reader) filter(dst []byte, d *reply.Delta) ([]byte, error) {
	d.FollowsTool = r.generation > 0 && !r.begun
	r.begun = true
	c := r.run.Filter(d)
	if c == nil {
		return dst, nil
	}
	r.halted = c.Finish == stages.Halt
	return r.out.Write(dst, c)
}

// endGeneration has any further text split and counted from a fresh start, as the server has run a tool.
func (r *reader) endGeneration(dst []byte) ([]byte, error) {
	if !r.begun || r.generation+1 == reply.MaxChoices {
		return dst, nil
	}
	d := r.run.Next(r.generation)
	d.Call, d.Finish = true, stages.Stop
	dst, err := r.filter(dst, d)
	r.generation, r.begun = r.generation+1, false
	r.server.SetPrompt(r.afterTool)
	return dst, err
}

// readFinal reads the response that ends a stream, or comes in place of one.
func (r *reader) readFinal(dst []byte, response sse.Value) (_ []byte, err error) {
	if !response.IsObject() || !isList(response.Get("output"), isReadable) {
		return dst, api.ErrGarbled
	}
	r.keepResponse(response)
	if dst, err = r.readUnstreamed(dst, response.Get("output")); err != nil {
		return dst, err
	}
	usage, status := response.Get("usage"), string(response.Get("status").Text())
	given := stages.Usage{
		Prompt: usage.Get("input_tokens").Count(), Cached: usage.Get("input_tokens_details").Get("cached_tokens").Count(),
		Completion: usage.Get("output_tokens").Count(), Reasoning: usage.Get("output_tokens_details").Get("reasoning_tokens").Count(),
	}
	r.run.Report(given)
	r.ended, r.run.Result.Aborted = true, status == failed
	if !r.begun && (r.generation > 0 || status != completed) {
		return dst, nil // as of a response that waits in the background
	}
	d := r.run.Next(r.generation)
	// llama.cpp and Ollama call every response completed.
	if d.Finish = stages.Stop; status != completed && status != "" || r.limit > 0 && given.Completion >= r.limit {
		d.Finish = stages.Length
	}
	return r.filter(dst, d)
}

// readUnstreamed reads what only the final response has. Its items are paired with the
// streamed ones by kind and order, because some servers parse the reply afresh for it
// and give them new ids.
func (r *reader) readUnstreamed(dst []byte, output sse.Value) (_ []byte, err error) {
	var others []*source
	var thought []byte
	messages, hasReasoning, streamed := 0, false, len(r.sources) > 0
	for _, s := range r.sources {
		switch {
		case !isText(s.kind):
			others = append(others, s)
		case s.kind == message && s.start != nil:
			messages++
		case thought == nil:
			thought = bytes.TrimSpace(s.start)
		}
	}
	for object := range output.Items() {
		twin := slices.Index(others, r.byID[idOf(object)])
		if twin < 0 {
			twin = slices.IndexFunc(others, func(s *source) bool { return s.kind == typeOf(object) && s.name == string(object.Get("name").Text()) })
		}
		switch kind := typeOf(object); {
		case r.halted, err != nil:
		case !isText(kind) && twin >= 0:
			dst, err = r.finishItem(dst, others[twin], object, false)
			others = slices.Delete(others, twin, twin+1)
		case kind == reasoning && streamed: // a copy, even if the stream had it as a message
			hasReasoning = true
		case kind == message && messages > 0:
			messages--
		case kind == message && !hasReasoning && quotes(object, thought): // a parser that finds no closer can take all for answer
		default:
			var s *source
			if s, dst, err = r.beginItem(dst, object); err == nil {
				dst, err = r.finishItem(dst, s, object, true)
			}
		}
	}
	return dst, err
}

func quotes(message sse.Value, text []byte) bool {
	for part := range message.Get("content").Items() {
		if len(text) > 0 && bytes.Contains(part.Get("text").Text(), text) {
			return true
		}
	}
	return false
}
