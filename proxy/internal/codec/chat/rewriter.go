package chat

import (
	"bytes"
	"sync"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A rewriter edits one reply. Streamed and whole replies share how a choice is
// read; see stream.go and whole.go for how each is written.
type rewriter struct {
	// These come first, as they are all that most events need.
	*workspace
	run *reply.Run
	stencils

	options codec.Options

	field          stages.Field // as configured
	backendField   stages.Field // the names that the backend has used
	hiding         stages.Hiding
	leftovers      leftovers
	wantsUsage     bool
	checksCalls    bool // the backend takes all of the output for a call's arguments
	asksRunning    bool
	usagePerChoice bool
	sumsRunning    bool // a running total is that of all choices
	withholds      bool // the backend may count reasoning that it does not show
	continues      bool // the prompt ends with the client's own text
	limit          int  // of tokens, if a finish at it may not say so
	expected       int  // choices

	ungrammatical bool   // a forced call was not JSON
	echo          string // of the prompt, at the start of a whole reply
	choices       []choiceState
	stream
}

// A workspace is the memory that one call of a rewriter needs. Streams share the
// few that are ever in use, which therefore stay in the CPU's cache.
type workspace struct {
	doc     sse.Doc
	spare   sse.Doc // for the envelope, or a stamped text
	scratch []byte
	leading []byte // choices to send ahead of the current event; see lead
	calls   []byte

	// Of the current event, while it is stamped.
	fitted   stencil
	found    entries
	filtered *stages.Chunk // if stamp has run the filters
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *rewriter) borrow() { w.workspace = workspaces.Get().(*workspace) }

func (w *rewriter) giveBack() {
	w.doc.Release()
	w.spare.Release()
	w.filtered = nil
	w.run.Rest()
	w.scratch, w.leading = bytebuf.Reuse(w.scratch), bytebuf.Reuse(w.leading)
	workspaces.Put(w.workspace)
	w.workspace = nil
}

type choiceState struct {
	hasRole       bool
	finished      bool
	called        bool // a forced call's arguments have begun
	running       bool // it has had a running total
	retracted     bool // what it has had as reasoning was not
	strayLogprobs bool // they have not matched the ids beside them
	backendCalls
	calls int // that the proxy made of its text
}

func (e *exchange) Rewriter(r *stages.Request, run *reply.Run, _ func() *reply.Run, options codec.Options) codec.Rewriter {
	folds := r.Send.Extras.Has(stages.Stream) && !r.Asked.Extras.Has(stages.Stream)
	w := &rewriter{
		run:            run,
		options:        options,
		field:          r.Send.Field,
		hiding:         r.Send.Hiding,
		leftovers:      e.leftovers(r),
		wantsUsage:     r.Asked.Extras.Has(stages.FinalUsage) || !r.Asked.Extras.Has(stages.Stream),
		checksCalls:    r.Send.Hiding.Hides() && r.Send.ToolChoice.Required,
		asksRunning:    r.Send.Extras.Has(stages.RunningUsage),
		usagePerChoice: e.dialect.UsagePerChoice && r.Choices > 1,
		sumsRunning:    e.dialect.SumsRunningUsage && r.Choices > 1,
		withholds:      r.Backend.Has(stages.Withholds),
		continues:      e.continues,
		expected:       r.Choices,
	}
	if w.withholds && r.Choices == 1 {
		w.limit = r.Send.MaxTokens
	}
	if e.dialect.Echoes && !r.Send.Extras.Has(stages.Stream) {
		w.echo = e.server.Echo(r.Format)
	}
	if folds {
		return &folder{rewriter: w}
	}
	return w
}

func (w *rewriter) choice(index int) *choiceState {
	return perchoice.At(&w.choices, index)
}

// A located is one choice of an event or a whole reply.
type located struct {
	choice, message            sse.Value
	content                    sse.Value
	reasoning, reasoningLegacy sse.Value
	ids, logprobs, calls       sse.Value
	otherParts                 bool         // content is a list with parts that are not text
	fields                     stages.Field // that hold reasoning
}

// understood reports whether every choice has a shape in which all of its text
// can be found.
func (w *rewriter) understood(root sse.Value, key string) bool {
	choices := root.Get("choices")
	if !choices.IsArray() {
		return choices.IsNull() && findUsage(root).IsObject()
	}
	for choice := range choices.Items() {
		message, index := choice.Get(key), choice.Get("index")
		if !choice.IsObject() || !message.IsObject() && !message.IsNull() || index.Count() >= reply.MaxChoices {
			return false
		}
		if content := message.Get("content"); !content.IsString() && !content.IsNull() && !content.IsArray() {
			return false
		}
		if w.checksCalls && !w.beginsWithJSON(choice, message) {
			return false
		}
		if w.hiding.Hides() && (codec.RepeatsKey(choice) || codec.RepeatsKey(message)) {
			return false
		}
	}
	return !w.hiding.Hides() || !codec.RepeatsKey(root)
}

func isTextKey(key string) bool {
	return key == "content" || key == "reasoning" || key == "reasoning_content"
}

// read fills a Delta from one choice, whose text is under key.
func (w *rewriter) read(root, choice sse.Value, key string) (located, *reply.Delta) {
	message := choice.Get(key)
	at := located{
		choice: choice, message: message, content: message.Get("content"),
		reasoning: message.Get("reasoning"), reasoningLegacy: message.Get("reasoning_content"),
		ids: choice.Get("token_ids"), logprobs: choice.Get("logprobs"), calls: message.Get("tool_calls"),
	}
	d := w.run.Next(max(choice.Get("index").Count(), 0))
	w.readText(&at, d)
	if at.calls.HasItems() {
		d.Calls = at.calls.Raw()
	}
	d.Call = d.Calls != nil || message.Get("function_call").IsObject()
	w.readTokens(root, &at, d)
	d.Finish = w.finishOf(root, choice, d)
	return at, d
}

func (w *rewriter) finishOf(root, choice sse.Value, d *reply.Delta) stages.Finish {
	switch string(choice.Get("finish_reason").Text()) {
	case "":
		return stages.Open
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "tool_use", "STOP":
	case "stop_sequence":
		return stages.StopString
	case "abort", "error", "insufficient_system_resource", "network_error":
		w.run.Result.Aborted = true
		return stages.Length
	default:
		return stages.Length
	}
	if choice.Get("stop_reason").IsString() || choice.Get("matched_stop").IsString() {
		return stages.StopString
	}
	// Dynamo names one stop string for all the choices of a whole reply.
	if stop := root.Get("nvext").Get("stop_reason").Text(); len(stop) > 0 && !endsWithEndToken(d, stop) {
		return stages.StopString
	}
	return stages.Stop
}

// endsWithEndToken reports whether a choice's last logprob is that of a special token other than stop.
func endsWithEndToken(d *reply.Delta, stop []byte) bool {
	if len(d.Logprobs) == 0 {
		return false
	}
	last := d.Logprobs[len(d.Logprobs)-1].Text
	return len(last) > 2 && last[0] == '<' && last[len(last)-1] == '>' && !bytes.HasSuffix(stop, last)
}

// writeFinish gives a choice the finish that the stages left it with.
func (w *rewriter) writeFinish(choice sse.Value, c *stages.Chunk) {
	if c.Finish == stages.Open || c.Finish == stages.Pause {
		return
	}
	reason := string(choice.Get("finish_reason").Text())
	given := reason
	if c.Finish == stages.Halt {
		reason = "stop"
	}
	switch state := w.choice(c.Choice); {
	case reason == "stop" && state.calls > 0:
		reason = "tool_calls"
	case reason == "tool_calls" && len(state.indexes) > 0 && state.sent == 0:
		reason = "stop" // they were made in mid-thought
	}
	if reason != given {
		choice.SetText("finish_reason", []byte(reason))
	}
	if w.run.Result.FinishReason == "" {
		w.run.Result.SetFinishReason([]byte(reason))
	}
}

// join returns the visible text of the spans that keep picks. It copies only if
// there are several.
func (w *rewriter) join(spans []stages.Span, keep func(*stages.Span) bool) (text []byte) {
	from, copied := len(w.scratch), false
	for i := range spans {
		switch s := &spans[i]; {
		case s.Hidden || len(s.Text) == 0 || !keep(s):
		case text == nil:
			text = s.Text
		default:
			if !copied {
				w.scratch, copied = append(w.scratch, text...), true
			}
			w.scratch = append(w.scratch, s.Text...)
			text = w.scratch[from:len(w.scratch):len(w.scratch)]
		}
	}
	return text
}

func isReasoning(s *stages.Span) bool { return s.Kind == stages.Reasoning }
func isAnswer(s *stages.Span) bool    { return s.Kind == stages.Answer || s.Kind == stages.Draft }
func isMadeCall(s *stages.Span) bool {
	return s.Kind == stages.Call && (s.Tool != "" || len(s.Text) > 0)
}
