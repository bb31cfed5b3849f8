package chat

import (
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
	expected       int // choices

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
	hasRole  bool
	finished bool
	called   bool // a forced call's arguments have begun
	running  bool // it has had a running total
	calls    int  // that the proxy made of its text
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
		checksCalls:    r.Send.Hiding == stages.Enforced && r.Send.ToolChoice.Required,
		asksRunning:    r.Send.Extras.Has(stages.RunningUsage),
		usagePerChoice: e.dialect.UsagePerChoice && r.Choices > 1,
		expected:       r.Choices,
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
	ids, logprobs              sse.Value
	fields                     stages.Field // that hold reasoning
}

// understood reports whether every choice has a shape in which all of its text
// can be found.
func (w *rewriter) understood(root sse.Value, key string) bool {
	choices := root.Get("choices")
	if !choices.IsArray() {
		return choices.IsNull() && root.Get("usage").IsObject()
	}
	for choice := range choices.Items() {
		message, index := choice.Get(key), choice.Get("index")
		if !choice.IsObject() || !message.IsObject() && !message.IsNull() || index.Count() >= reply.MaxChoices {
			return false
		}
		for member := range message.Items() {
			if isTextKey(member.Key()) && !member.IsString() && !member.IsNull() {
				return false
			}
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
		ids: choice.Get("token_ids"), logprobs: choice.Get("logprobs"),
	}
	d := w.run.Next(max(choice.Get("index").Count(), 0))
	d.Answer = at.content.Text()
	if text := at.reasoning.Text(); len(text) > 0 {
		d.Reasoning, at.fields = text, stages.FieldReasoning
	}
	if text := at.reasoningLegacy.Text(); len(text) > 0 {
		d.Reasoning, at.fields = text, at.fields|stages.FieldReasoningContent
	}
	if at.fields != 0 {
		w.backendField = at.fields
	}
	d.Call = message.Get("tool_calls").HasItems() || message.Get("function_call").IsObject()
	d.Finish = w.finishOf(choice)
	w.readTokens(root, &at, d)
	return at, d
}

func (w *rewriter) finishOf(choice sse.Value) stages.Finish {
	reason := choice.Get("finish_reason").Text()
	if len(reason) == 0 {
		return stages.Open
	}
	switch string(reason) {
	case "stop", "tool_calls", "function_call":
		if choice.Get("stop_reason").IsString() || choice.Get("matched_stop").IsString() {
			return stages.StopString
		}
		return stages.Stop
	}
	return stages.Length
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
	if reason == "stop" && w.choice(c.Choice).calls > 0 {
		reason = "tool_calls"
	}
	if reason != given {
		choice.SetText("finish_reason", []byte(reason))
	}
	if w.run.Result.FinishReason == "" {
		w.run.Result.SetFinishReason([]byte(reason))
	}
}

// writeText puts reasoning and answer into a choice's message, and leaves alone
// whatever already says the same.
func (w *rewriter) writeText(at *located, d *reply.Delta, reasoning, answer []byte) {
	names := w.reasoningNames()
	switch {
	case len(reasoning) == 0:
		if len(d.Reasoning) > 0 || w.hiding.Hides() {
			at.reasoning.Remove()
			at.reasoningLegacy.Remove()
		}
	case names != at.fields || string(reasoning) != string(d.Reasoning):
		// A client may let an empty field mask the other name's text.
		at.reasoning.Remove()
		at.reasoningLegacy.Remove()
		for _, name := range fieldNames {
			if names&name.field != 0 {
				at.message.SetText(name.key, reasoning)
			}
		}
	}
	if string(answer) != string(d.Answer) {
		at.message.SetText("content", answer)
	}
}

var fieldNames = [...]struct {
	field stages.Field
	key   string
}{{stages.FieldReasoning, "reasoning"}, {stages.FieldReasoningContent, "reasoning_content"}}

func (w *rewriter) reasoningNames() stages.Field {
	switch {
	case w.field != 0:
		return w.field
	case w.backendField != 0:
		return w.backendField
	}
	return stages.FieldReasoningContent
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
