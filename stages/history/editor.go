package history

import (
	"strings"
	"sync"

	"thinkwire/internal/digest"
	"thinkwire/stages"
)

// An editor goes through the turns of one request to the backend. It asks the backend
// only once a turn proves to have reasoning, and gives every turn the same answer.
type editor struct {
	stage   *stage
	request *stages.Request
	earlier func(*stages.Turn) // what a stage before this one does to a turn, or nil
	mender  mender

	standby bool
	// cautious is set if nobody asked for the stage, and the form that the template reads is
	// a guess. What the client sent then stays where it is.
	cautious bool

	templateField func() stages.Field
	promptOpens   func() bool
}

func newEditor(s *stage, r *stages.Request) *editor {
	gateway := r.Backend.Has(stages.Withholds)
	return &editor{
		stage: s, request: r, earlier: r.Send.History, standby: r.Standby,
		mender:        mender{trace: r.Trace, keepsIDs: r.Optional && gateway},
		cautious:      r.Optional && (gateway || stages.FormatEvidence(r.Trace.FormatFrom) == stages.Guessed),
		templateField: sync.OnceValue(func() stages.Field { return r.Backend.HistoryField(r.Format) }),
		promptOpens:   sync.OnceValue(func() bool { return r.Start(nil).Inside }),
	}
}

func (e *editor) edit(turn *stages.Turn) {
	calls := turn.Calls
	if e.earlier != nil {
		e.earlier(turn)
	}
	if e.request.Backend.Has(stages.TakesReasoning) {
		e.placeReasoning(turn, calls)
	} else {
		e.request.Trace.Did(skipped)
	}
	if calls != nil {
		e.mender.mend(calls.List)
	}
}

// placeReasoning gives a turn its reasoning, in the form that the template reads.
func (e *editor) placeReasoning(turn *stages.Turn, calls *stages.TurnCalls) {
	f := e.request.Format
	inline, answer := cutBlock(f, turn.Content, e.promptOpens)
	// If the block has no opener and differs from the field, the turn was split,
	// and its answer quotes the closer.
	if turn.Reasoning != "" && strings.TrimSpace(inline) != strings.TrimSpace(turn.Reasoning) {
		inline, answer = cutBlock(f, turn.Content, func() bool { return false })
	}
	if e.cautious && answer != turn.Content {
		return
	}
	switch reasoning := e.restore(joinThoughts(turn.Reasoning, inline), calls); {
	case reasoning == "":
	case e.templateField() == 0:
		before, after := f.Frame()
		turn.Content, turn.Reasoning, turn.Field = before+strings.Trim(reasoning, lineBreaks)+after+answer, "", 0
	case e.cautious:
		turn.Reasoning, turn.Field = reasoning, turn.Field|e.templateField()
	default:
		turn.Content, turn.Reasoning, turn.Field = answer, reasoning, e.templateField()
	}
}

// restore returns what the model thought before those calls, if the client has sent none of
// it or only its start. Otherwise it returns what was sent.
func (e *editor) restore(sent string, calls *stages.TurnCalls) string {
	r := e.request
	if calls == nil || e.standby || r.ShowsPrompt || !e.stage.restores(r) {
		return sent
	}
	thought, found := e.stage.memory.get(digest.Turn(r.Caller, calls.Before(), calls.List), e.stage.bounds())
	start := strings.TrimSpace(sent)
	if rest, begins := strings.CutPrefix(strings.TrimSpace(thought), start); begins && rest != "" {
		r.Trace.Restored++
		return thought
	}
	if !found && start == "" {
		r.Trace.Missed++
	}
	return sent
}
