// Package tokencount is the stage token_count, which counts a reply's reasoning
// tokens from the best source that it has, and says when that is not exact.
package tokencount

import (
	"thinkwire/stages"
	"thinkwire/stages/token_count/internal/tokenizer"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name: "token_count",
	Core: true,
	New:  func() stages.Stage { return &stage{Source: auto} },
}

// The sources, best first.
const (
	auto          = "auto"
	fromIDs       = "ids"
	fromUsage     = "usage"
	fromBackend   = "backend"
	fromTokenizer = "tokenizer"
	fromEstimate  = "estimate"
)

type stage struct {
	Source    string `yaml:"source"`
	Tokenizer string `yaml:"tokenizer"`

	local *tokenizer.Tokenizer
}

func (s *stage) Init(stages.Pipeline) (err error) {
	if s.Tokenizer != "" {
		if s.local, err = tokenizer.Load(s.Tokenizer); err != nil {
			return &stages.OptionError{Key: "tokenizer", Problem: err.Error()}
		}
	}
	return stages.OneOf("source", s.Source, auto, fromIDs, fromUsage, fromBackend, fromTokenizer, fromEstimate)
}

func (s *stage) Prepare(r *stages.Request) error {
	r.Send.Extras |= stages.FinalUsage
	r.Trace.Source = s.Source
	// A reply that a stage interrupts has no usage from the backend.
	if s.Source == auto || s.Source == fromIDs || r.Expects(stages.Halt) || r.Expects(stages.Pause) {
		r.AskForTokens()
		return nil
	}
	// An operator who names a lower source does not want to pay for ids.
	if !r.Asked.Extras.Has(stages.IDs) {
		r.Send.Extras &^= stages.IDs
	}
	if s.Source == fromUsage {
		r.Send.Extras |= stages.RunningUsage
	}
	return nil
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	c := &counter{
		source:       s.Source,
		trace:        r.Trace,
		streamed:     r.Send.Extras.Has(stages.Stream),
		stops:        len(r.Send.Stop) > 0,
		unsplit:      r.Format == nil,
		stopKind:     stopKindOf(r),
		backendExact: r.Backend.Has(stages.ExactCount),
		withholds:    r.Backend.Has(stages.Withholds) || r.LeavesHidingToBackend(),
	}
	if s.Source != auto && s.Source != fromTokenizer {
		return c.filter
	}
	if s.local != nil {
		c.tokenize = func(text string) ([]int32, bool) { return s.local.Encode(text), true }
	} else if r.Backend.Has(stages.Tokenizer) {
		c.tokenize = r.Backend.Tokenize
	}
	if s.Source == auto && r.Format.Splits() {
		closer, _ := r.Backend.Vocabulary(r.Format.Close[0])
		c.idsSuffice = len(closer) == 1
	}
	return c.filter
}
