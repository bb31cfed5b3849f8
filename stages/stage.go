// Package stages is the contract between the proxy and its stages.
//
// A stage is built once from its options. For each request it may edit what is
// asked of the backend, and it makes a [Filter] that edits the reply one [Chunk]
// at a time. It never sees HTTP, SSE or a JSON path, so the same stage serves
// streamed and whole replies on every API.
//
// A stage's package exports a [Spec], which makes the [Stage]. Its Prepare gets a
// [Request], may ask the [Backend] questions, and edits the [Params] to send. Its
// filter then relabels or hides each [Span] of text and each [Token], and may
// settle the [Usage]. The proxy runs the stages as a [Pipeline].
package stages

import (
	"errors"
	"fmt"
	"slices"
)

// A Spec is all that a stage's package exports.
type Spec struct {
	Name  string   // its folder, its key in the config file and the prefix of its errors
	Needs []string // stages that must be enabled with it
	Core  bool     // it runs when the config names no stages
	// Standby is set if an API can promise what the stage does, as Messages promises to
	// keep a budget. Unless the config turns it off, it then runs for that request.
	Standby bool
	// Optional is set if the stage stands aside, where it is on only by default and
	// would refuse a request. One on standby always does.
	Optional bool

	// New returns the stage with its options at their defaults: a pointer to a
	// struct whose fields with a yaml tag are the options. The further tag
	// `scope:"global"` keeps an option from being set per model or per key,
	// and `scope:"caller"` from being set per model.
	New func() Stage
}

// A Stage is shared by all requests, so it does not change after Init.
type Stage interface {
	// Init checks the options once they are set, and returns an [*OptionError]
	// for a bad one. earlier holds the stages that will run before this one. It is
	// called once: an entry of models that gives the stage no options shares it.
	Init(earlier Pipeline) error

	// Prepare edits Request.Send. It runs before each request to the backend,
	// so again for a continuation or after a refusal. A [*Refusal] is passed on to the client.
	Prepare(*Request) error

	// Filter is called once for each reply, when the backend has accepted the
	// request. It returns nil to sit the reply out.
	Filter(*Request) Filter
}

// A Filter edits a chunk that it has on loan. It may replace the chunk's
// slices and their elements but never writes into their bytes, and it copies
// what it wants to keep: other replies reuse the chunk, its slices and its Usage.
// Bytes that it adds must stay valid until its next call.
type Filter func(*Chunk)

// A Splitter is a stage that may separate reasoning from the answer.
type Splitter interface{ Splits() bool }

// A Guard is a stage that sets Send.Hiding. Guards reports whether it promises
// that no client sees reasoning. The proxy then serves no route on which that
// promise could not be kept.
type Guard interface{ Guards() bool }

// A Keeper is a stage that keeps memory from one request to the next. KeepWithin tells it the
// most of limits.memory that it may take, at the start and at each reload, and returns how
// much it will. Stages of one name share that.
type Keeper interface{ KeepWithin(most Size) Size }

// A Step is a stage that is ready to run.
type Step struct {
	Name  string
	Stage Stage
	// Standby is set if the stage runs only for a request that calls for it.
	Standby bool
	// Optional is set if the config does not name the stage. Where it would refuse a
	// request, it stands aside, unless it is a [Guard] or the refusal is final.
	Optional bool
}

func (s Step) isGuard() bool {
	_, ok := s.Stage.(Guard)
	return ok
}

// A Pipeline is the stages that a request goes through, in order.
type Pipeline []Step

// Names returns the names of the stages.
func (p Pipeline) Names() []string {
	names := make([]string, len(p))
	for i, step := range p {
		names[i] = step.Name
	}
	return names
}

// Splits reports whether a [Splitter] in the pipeline is active.
func (p Pipeline) Splits() bool {
	return slices.ContainsFunc(p, func(step Step) bool {
		splitter, ok := step.Stage.(Splitter)
		return ok && splitter.Splits()
	})
}

// Guards reports whether a [Guard] in the pipeline is active.
func (p Pipeline) Guards() bool {
	return slices.ContainsFunc(p, func(step Step) bool {
		guard, ok := step.Stage.(Guard)
		return ok && guard.Guards()
	})
}

// HidesByDefault reports whether a stage hides reasoning from a request that does not ask for it.
func (p Pipeline) HidesByDefault() bool {
	return slices.ContainsFunc(p, func(step Step) bool {
		guard, ok := step.Stage.(interface{ HidesByDefault() bool })
		return ok && guard.HidesByDefault()
	})
}

// Prepare runs each stage's Prepare.
func (p Pipeline) Prepare(r *Request) error {
	r.expected = 0
	r.guarded = slices.ContainsFunc(p, Step.isGuard)
	for _, step := range p {
		send, expected := r.Send, r.expected
		r.Optional, r.Standby = step.Optional, step.Standby
		err := step.Stage.Prepare(r)
		switch refusal, _ := errors.AsType[*Refusal](err); {
		case err == nil:
		case step.Optional && !step.isGuard() && (refusal == nil || !refusal.Final):
			r.Trace.Did("skipped_" + step.Name)
			r.Send, r.expected = send, expected
			r.Backend.Notice(step.Name + ": some requests ask for what this stage does, and are left to the backend as it cannot act on them; " +
				"name it under stages to have them refused with the reason")
		default:
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	r.Previous = r.Send
	return nil
}

// Filter returns the stages' filters as one.
func (p Pipeline) Filter(r *Request) Filter {
	filters := make([]Filter, 0, len(p))
	for _, step := range p {
		r.Optional, r.Standby = step.Optional, step.Standby
		if filter := step.Stage.Filter(r); filter != nil && r.observed {
			filters = append(filters, observing(filter))
		} else if filter != nil {
			filters = append(filters, filter)
		}
	}
	return func(c *Chunk) {
		for _, filter := range filters {
			filter(c)
		}
	}
}
