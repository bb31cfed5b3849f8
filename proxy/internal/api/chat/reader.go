package chat

import (
	"bytes"
	"net/http"
	"sync"

	"thinkwire/internal/bytebuf"
	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// A reader finds the text, tokens and usage in one chat reply, streamed or whole. A
// [patcher] pairs it with a chat client, and a [translator] with one of another API.
type reader struct {
	// These come first, as they are all that most events need.
	*workspace
	fastPath
	run     *reply.Run
	nesting int

	backend        stages.Backend
	policy         redact.Policy
	unrequested    unrequested
	raw            bool // the text is taken from the logprobs; see readRaw
	checksCalls    bool // the backend takes all of the output for a call's arguments
	asksRunning    bool
	usagePerChoice bool
	sumsRunning    bool   // a running total is that of all choices
	withholds      bool   // the backend may count reasoning that it does not show
	continues      bool   // the prompt ends with the client's own text
	limit          int    // of tokens, if a finish at it may not say so
	expected       int    // choices
	echo           string // of the prompt, at the start of a whole reply

	backendField  stages.Field // the names that the backend has used
	hasIDs        bool         // the client gets token ids
	ungrammatical bool         // a forced call was not JSON
	promptText    []byte       // its end, from an annotation, until the first chunk
	summed        int          // completion tokens of the choices that have sent a usage of their own
	choices       []choiceState
}

type choiceState struct {
	hasRole       bool
	finished      bool
	called        bool // a forced call's arguments have begun
	running       bool // it has had a running total
	strayLogprobs bool // they have not matched the ids beside them
	raw           *rawText
}

func (e *codec) newReader(r *stages.Request, run *reply.Run) reader {
	run.SetsCallsAside = r.Send.Extras.Has(stages.RawText)
	w := reader{
		run:            run,
		nesting:        e.options.Nesting,
		backend:        r.Backend,
		policy:         redact.For(r.Send.Hiding),
		unrequested:    e.unrequested(r),
		raw:            r.Send.Extras.Has(stages.RawText),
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
	return w
}

// A workspace is the memory that one event needs. Streams share the
// few that are ever in use, which therefore stay in the CPU's cache.
type workspace struct {
	doc     sse.Doc
	spare   sse.Doc // for the envelope, or a text on the fast path
	scratch []byte
	leading []byte // choices to send ahead of the current event; see lead
	calls   []byte

	// Of the current event, on the fast path.
	fitted   rewriteRule
	found    slotValues
	filtered *stages.Chunk // if the filters have been run
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *reader) borrow() { w.workspace = workspaces.Get().(*workspace) }

func (w *reader) giveBack() {
	w.doc.Release()
	w.spare.Release()
	w.filtered = nil
	w.run.Rest()
	w.scratch, w.leading = bytebuf.Reuse(w.scratch), bytebuf.Reuse(w.leading)
	workspaces.Put(w.workspace)
	w.workspace = nil
}

// load locates an event or a whole reply whose choices have their text under key.
// If it is no such thing, the error is what an [api.Reader] reports.
func (w *reader) load(data []byte, key string) (sse.Value, error) {
	root, err := w.doc.Load(data, w.nesting)
	if err != nil || api.IsError(root) || !w.understood(root, key) {
		return root, w.classify(data, root)
	}
	return root, nil
}

func (w *reader) classify(data []byte, root sse.Value) error {
	switch {
	case api.IsDone(data):
		return api.ErrEnd
	case api.IsError(root):
		if usage := findUsage(root); usage.IsObject() {
			w.run.Totals(w.readTotals(usage))
		}
		return api.Reported(http.StatusOK, root.Raw())
	case w.ungrammatical:
		return api.ErrUnreadable
	case !root.Exists(), root.Get("choices").Exists():
		return api.ErrGarbled
	}
	return api.ErrForeign
}

// readDataless reads the end of the prompt from an annotation, and reports any other such event.
func (w *reader) readDataless(e *sse.Event) error {
	if string(e.Name) == backend.PromptAnnotation {
		if !w.continues {
			w.promptText = bytes.Clone(lastBytes([]byte(backend.Annotation(*e))))
		}
		if w.unrequested.promptText {
			return nil
		}
	}
	return api.ErrForeign
}

func (w *reader) choice(index int) *choiceState {
	return perchoice.At(&w.choices, index)
}

// A choiceParts is one choice of an event or a whole reply.
type choiceParts struct {
	choice, message            sse.Value
	content                    sse.Value
	reasoning, reasoningLegacy sse.Value
	ids, logprobs, calls       sse.Value
	otherParts                 bool         // content is a list with parts that are not text
	fields                     stages.Field // that hold reasoning
}

// understood reports whether every choice has a shape in which all of its text
// can be found.
func (w *reader) understood(root sse.Value, key string) bool {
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
		if w.policy.IsAmbiguous(choice) || w.policy.IsAmbiguous(message) {
			return false
		}
	}
	return !w.policy.IsAmbiguous(root)
}

func isTextKey(key string) bool {
	return key == "content" || key == "reasoning" || key == "reasoning_content"
}

// read fills a Delta from one choice, whose text is under key.
func (w *reader) read(root, choice sse.Value, key string) (choiceParts, *reply.Delta) {
	message := choice.Get(key)
	at := choiceParts{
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
	if d.Finish = w.finishOf(root, choice, d); w.raw {
		w.readRaw(root, &at, d)
	}
	return at, d
}

// readMessage is read for a choice of a whole reply.
func (w *reader) readMessage(root, choice sse.Value) (choiceParts, *reply.Delta) {
	at, d := w.read(root, choice, "message")
	if d.Finish == stages.Open {
		d.Finish = stages.Length // nothing more will come
	}
	if d.Finish == stages.Stop && w.limit > 0 && len(d.IDs) == 0 && findUsage(root).Get("completion_tokens").Count() >= w.limit {
		d.Finish = stages.Length // whatever a gateway calls it
	}
	if generated, echoed := bytes.CutPrefix(d.Answer, []byte(w.echo)); echoed && w.echo != "" && len(d.Reasoning) == 0 {
		d.Answer = generated
		at.message.SetText("content", generated)
	}
	return at, d
}

func (w *reader) finishOf(root, choice sse.Value, d *reply.Delta) stages.Finish {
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
	for _, key := range [...]string{"stop_reason", "matched_stop"} {
		if stop := choice.Get(key); stop.IsString() {
			d.Stop = stop.Text()
			return stages.StopString
		}
	}
	// Dynamo names one stop string for all the choices of a whole reply.
	if stop := root.Get("nvext").Get("stop_reason").Text(); len(stop) > 0 && !endsWithEndToken(d, stop) {
		d.Stop = stop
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
	return isBracketed(last) && !bytes.HasSuffix(stop, last)
}

// beginsWithJSON reports whether a forced call's arguments begin as they must. If
// the backend did not apply its grammar, they are the reasoning.
func (w *reader) beginsWithJSON(choice, message sse.Value) bool {
	state := w.choice(max(choice.Get("index").Count(), 0))
	for call := range message.Get("tool_calls").Items() {
		if arguments := bytes.TrimSpace(call.Get("function").Get("arguments").Text()); len(arguments) > 0 && !state.called {
			if arguments[0] != '{' {
				w.ungrammatical = true
			}
			state.called = true
		}
	}
	return !w.ungrammatical
}
