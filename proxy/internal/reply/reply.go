// Package reply runs a reply's chunks through the filters and keeps track of its
// choices and totals. It knows no API and does no I/O.
package reply

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"thinkwire/internal/perchoice"
	"thinkwire/proxy/internal/redact"
	"thinkwire/stages"
)

// MaxChoices bounds the index of a choice, which sizes the stages' tables.
const MaxChoices = 1 << 14

// A Run is one reply on its way through the filters.
type Run struct {
	// The fields that each chunk needs are together, as they come from memory.
	*scratch
	filter   stages.Filter
	choices  []choice
	expected int  // choices
	ended    int  // choices that have ended
	halted   bool // a stage ended a choice that the backend was still generating
	paused   bool
	resumed  bool
	flowing  bool // the latest request to the backend has had its first token
	settled  bool // Result.Usage covers every chunk so far

	held           int   // bytes, by the filters
	kept           int   // bytes, by them too
	err            error // with which a filter has ended the reply
	prompt, cached int

	// Kept is how many bytes the writer keeps until the reply ends. It counts against limits.memory.
	Kept int
	// AwaitsUsage is [stages.Params.AwaitUsage].
	AwaitsUsage bool

	// SetsCallsAside is set if the reader passes on none of the calls that the backend has parsed.
	SetsCallsAside bool

	// Result is complete after Close.
	Result Result

	given   *stages.Usage // the backend's last word on the whole reply
	doubt   stages.Doubt
	note    []byte
	prefill *stages.Prefill
}

// A Result is what a reply came to.
type Result struct {
	FirstToken, FirstAnswer time.Time // zero if there was none
	Usage                   stages.Usage

	ID, FinishReason string // in the API's words
	Calls, MadeCalls int    // that were sent, and of those, that a stage found in the text
	Aborted          bool   // the backend gave up on a choice, and said so by its finish
}

// SetID records the reply's id, if it has one. Like the reason for its finish it
// goes into the usage log, so its size is bounded.
func (r *Result) SetID(id []byte) {
	if len(id) > 0 {
		r.ID = string(id[:min(len(id), 256)])
	}
}

// SetFinishReason records why the reply ended.
func (r *Result) SetFinishReason(reason string) {
	r.FinishReason = strings.Clone(reason[:min(len(reason), 32)])
}

type choice struct {
	begun, ended bool
	halted       bool // by a stage, while the backend went on
	tokens       int  // generated so far
	base         int  // of them, before the current request to the backend
	tracked      bool // every token shows, by its id or in a running total
	hasIDs       bool
	held, kept   int
	texts        int  // chunks that had text
	unseenEOS    bool // it ended by a token that only the backend's final usage counts

	calls calls

	// By the backend's fields: it has had reasoning, and its last text was not.
	fieldThought, fieldAnswering bool
	// By the filters' labels: it has had reasoning, and what its last span was.
	thought, thinking, answering bool
}

// New returns a Run for a reply that should have that many choices.
func New(filter stages.Filter, choices int) *Run {
	r := &Run{filter: filter, expected: choices, prompt: stages.Unknown, cached: stages.Unknown}
	r.Result.Usage = NoUsage()
	return r
}

// Filter runs d through the filters. The chunk is valid until the next call. It
// is nil if the choice has ended by a stage's decision.
func (r *Run) Filter(d *Delta) *stages.Chunk {
	state := perchoice.At(&r.choices, d.Choice)
	if state.ended && (r.halted || state.halted) || r.paused {
		return nil
	}
	if !r.makeChunk(state, d) {
		return &r.chunk
	}
	r.run(state)
	switch {
	case r.chunk.Finish == stages.Pause:
		r.paused, r.note = true, r.chunk.Note
	case r.chunk.Finish == stages.Halt && d.Finish == stages.Open:
		state.halted = true
		r.halted = r.halted || !r.AwaitsUsage || state.tracked
	}
	return &r.chunk
}

// makeChunk reports whether the chunk is for the filters.
func (r *Run) makeChunk(state *choice, d *Delta) bool {
	if !r.resumed {
		r.prompt, r.cached = max(r.prompt, d.Prompt), max(r.cached, d.Cached)
	}
	r.chunk = stages.Chunk{Choice: d.Choice, Finish: d.Finish, Stop: d.Stop, PromptTail: d.PromptTail, PromptText: d.PromptText, FollowsTool: d.FollowsTool}
	r.spans, r.tokens = d.spans(r.spans[:0]), state.makeTokens(r.tokens[:0], d)
	r.chunk.Spans, r.chunk.Tokens = r.spans, r.tokens
	if state.ended && len(r.spans)+len(r.tokens) == 0 {
		return false // some gateways put the usage beside an empty choice
	}
	if d.Total != stages.Unknown {
		r.usage = stages.Usage{Prompt: r.prompt, Cached: r.cached, Completion: state.tokens, Reasoning: d.Counted}
		r.chunk.Usage = &r.usage
	}
	state.texts += min(len(r.spans), 1)
	state.unseenEOS = d.Finish == stages.Stop && len(r.tokens) == 0 && !state.hasIDs && d.Total == stages.Unknown
	if !r.flowing && len(r.spans)+len(r.tokens) > 0 {
		if r.flowing = true; !r.Begun() {
			r.Result.FirstToken = time.Now()
		}
	}
	return true
}

func (r *Run) run(state *choice) {
	r.filter(&r.chunk)
	if state.begun, r.settled = true, false; r.chunk.Err != nil {
		r.err = r.chunk.Err
	}
	r.held, state.held = r.held-state.held+r.chunk.Held, r.chunk.Held
	r.kept, state.kept = r.kept-state.kept+r.chunk.Kept, r.chunk.Kept
	state.thought, state.calls.drafted = state.thought && !r.chunk.Retracts, max(state.calls.drafted, r.chunk.DraftedCalls)
	if finish := r.chunk.Finish; finish != stages.Open && finish != stages.Pause && !state.ended {
		state.ended = true
		r.ended++
	}
	for i := range r.chunk.Spans {
		s := &r.chunk.Spans[i]
		state.thinking = s.Kind == stages.Reasoning
		state.thought = state.thought || state.thinking
		// Whitespace may yet be followed by an opener.
		state.answering = isAnswer(*s) && (state.answering || s.Kind == stages.Call || len(bytes.TrimSpace(s.Text)) > 0)
	}
	if r.Result.FirstAnswer.IsZero() && slices.ContainsFunc(r.chunk.Spans, isAnswer) {
		r.Result.FirstAnswer = time.Now()
	}
}

func isAnswer(s stages.Span) bool {
	return !s.Hidden && s.Kind != stages.Reasoning && s.Kind != stages.Marker
}

// Flush yields, for each choice that has not ended, a last chunk with whatever
// the filters still held. After a pause that is the end of the reasoning;
// otherwise the choice is cut off.
func (r *Run) Flush() iter.Seq[*stages.Chunk] {
	return func(yield func(*stages.Chunk) bool) {
		for i := range r.choices {
			if state := &r.choices[i]; state.begun && !state.ended {
				r.borrow()
				r.chunk = stages.Chunk{Choice: i, Finish: stages.Cut}
				if r.paused && r.prefill == nil {
					r.chunk.Finish, r.chunk.Note = stages.Pause, r.note
				}
				r.run(state)
				if r.chunk.Finish == stages.Pause {
					r.prefill = cmp.Or(r.chunk.Prefill, new(stages.Prefill))
				}
				if !yield(&r.chunk) {
					return
				}
			}
		}
	}
}

// Complete reports whether every choice has ended.
func (r *Run) Complete() bool {
	return r.ended >= r.expected && !slices.ContainsFunc(r.choices, func(c choice) bool { return c.begun && !c.ended })
}

// Stopped reports whether the backend is generating for nobody.
func (r *Run) Stopped() bool { return r.halted && r.ended >= r.expected }

// Fail ends the reply with an error, as a filter can.
func (r *Run) Fail(err error) { r.err = err }

// Err returns the error with which the reply has been ended, if it has.
func (r *Run) Err() error { return r.err }

// Held returns how many bytes the filters keep until they know what they are.
func (r *Run) Held() int { return r.held }

// Size returns how many bytes the filters and the writer have of the reply.
func (r *Run) Size() int { return r.held + r.kept + r.Kept }

// Paused reports whether a stage wants the backend stopped and then resumed. The
// caller answers with Flush.
func (r *Run) Paused() bool { return r.paused }

// Resume returns what the backend is to continue from, and expects
// that second reply from here on.
func (r *Run) Resume() (prefill *stages.Prefill) {
	prefill = r.prefill
	r.paused, r.resumed, r.flowing, r.note, r.prefill, r.given = false, true, false, nil, nil, nil
	for i := range r.choices {
		r.choices[i].base = r.choices[i].tokens
	}
	return prefill
}

// Resumed reports whether the chunks come from a continuation.
func (r *Run) Resumed() bool { return r.resumed }

// Lost records that an event could not be read, which spoils the counts.
func (r *Run) Lost() { r.doubt = stages.EventUnreadable }

// MayHaveLostCloser reports whether an event was lost and no answer has come, so
// that what passed for reasoning may have been the answer.
func (r *Run) MayHaveLostCloser() bool { return r.doubt != "" && r.Result.FirstAnswer.IsZero() }

// Begun reports whether any text or token has come.
func (r *Run) Begun() bool { return !r.Result.FirstToken.IsZero() }

// Generating reports whether the latest request has left the backend's queue.
func (r *Run) Generating() bool { return r.flowing || r.Complete() }

// Thought reports whether a choice has had reasoning, hidden or not.
func (r *Run) Thought(choice int) bool { return choice < len(r.choices) && r.choices[choice].thought }

// Place returns where in its choice the latest chunk leaves the reply.
func (r *Run) Place(c *stages.Chunk) redact.Place {
	state := &r.choices[c.Choice]
	matched := c.Finish == stages.Halt && c.Stop != nil // by a stage, and so in the answer
	return redact.Place{Thinking: state.thought && !state.answering && len(c.Spans) > 0, EndsWithAnswer: matched || c.Finish != stages.Open && state.answering}
}

// IsEmpty reports whether the backend has neither generated anything nor said that it is done.
func (r *Run) IsEmpty() bool { return !r.Begun() && !r.Complete() }

// Prompt returns the size of the prompt and of its cached part, as far as chunks have told.
func (r *Run) Prompt() (tokens, cached int) { return r.prompt, r.cached }

// Thinking reports whether every choice that is still open is in the middle of
// its reasoning, where text that goes missing cannot turn reasoning into answer.
func (r *Run) Thinking() bool {
	return len(r.choices) >= r.expected && !slices.ContainsFunc(r.choices, func(c choice) bool { return !c.thinking && !c.ended })
}
