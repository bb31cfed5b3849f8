// Package loopguard is the stage loop_guard, which ends reasoning that repeats
// itself and still gets an answer.
package loopguard

import (
	"fmt"
	"unsafe"

	"thinkwire/stages"
	"thinkwire/stages/internal/pause"
)

const name = "loop_guard"

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  name,
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return &stage{Tokens: defaultTokens} },
}

const defaultTokens, fewestTokens = 850, 10

// detectorKept is a quarter of a detector's size, as what is kept counts four times, for copies that this never has.
const detectorKept = int(unsafe.Sizeof(detector{})) / 4

type stage struct {
	Tokens  int    `yaml:"tokens"`
	Message string `yaml:"message"`
}

func (s *stage) Init(stages.Pipeline) error {
	if s.Tokens < fewestTokens {
		return &stages.OptionError{Key: "tokens", Problem: fmt.Sprintf("must be %d or more", fewestTokens)}
	}
	return nil
}

func (s *stage) Prepare(r *stages.Request) error {
	switch limit := r.Asked.MaxTokens; {
	case !r.Steerable:
		return nil
	case r.Send.Prefill != nil:
		return pause.Continue(r)
	case limit > 0 && limit <= s.Tokens: // the limit comes first
		return nil
	}
	// A reply is watched even where no reasoning is expected: the model may ignore a
	// switch, and a look-up may be wrong. But that is no reason to turn a request away.
	obstacle := prepare(r)
	switch {
	case obstacle == "":
	case pause.ExpectsReasoning(r):
		return stages.Refuse("this request cannot be guarded against loops, because %s", obstacle)
	default:
		r.Trace.Did("skipped_" + name)
		r.Backend.Notice(name + ": a request that is not expected to think is served without the guard if " + obstacle)
	}
	return nil
}

// prepare readies the request for the filter, or says why it cannot be continued.
func prepare(r *stages.Request) (obstacle string) {
	if r.Inflexible && !pause.ExpectsReasoning(r) {
		return "it is for the backend's own Responses route"
	}
	if obstacle = pause.ConstraintObstacle(r); obstacle != "" {
		return obstacle
	}
	return pause.Prepare(r)
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	if !r.Expects(stages.Pause) {
		return nil
	}
	return pause.Filter(r, pause.Rule{Action: "loop", Message: s.Message, Kept: detectorKept, New: func() pause.Test {
		d := &detector{patience: s.Tokens}
		return func(thought []byte, _ int) bool { return d.loops(thought) }
	}})
}
