// Package includereasoning is the stage include_reasoning, which keeps reasoning
// from clients that do not want it or may not have it.
package includereasoning

import (
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name: "include_reasoning",
	Core: true,
	New:  func() stages.Stage { return &stage{Default: true} },
}

type stage struct {
	Default bool `yaml:"default"`
	Enforce bool `yaml:"enforce" scope:"global"`
}

func (s *stage) Init(earlier stages.Pipeline) error {
	if s.Enforce && !earlier.Splits() {
		return &stages.OptionError{Key: "enforce", Problem: "needs reasoning_split with a format that splits, for every model"}
	}
	return nil
}

// Guards implements [stages.Guard].
func (s *stage) Guards() bool { return s.Enforce && !s.Default }

func (s *stage) Prepare(r *stages.Request) error {
	switch {
	case s.Guards():
		r.Send.Hiding = stages.Enforced
		return admit(r)
	case r.Asked.Hiding != stages.Undecided && !s.Enforce:
		r.Send.Hiding = r.Asked.Hiding
	case s.Default:
		r.Send.Hiding = stages.Shown
	default:
		r.Send.Hiding = stages.Hidden
	}
	return nil
}

// admit refuses a request in whose reply reasoning could be taken for answer.
func admit(r *stages.Request) error {
	const remedy = "is neither configured nor confirmed by the backend, so hidden reasoning could show; " +
		"the operator can set it under reasoning_split"
	switch from := r.Trace.FormatFrom; {
	case r.MovesStart != "":
		return stages.Refuse("%s is not allowed on this server, which keeps reasoning hidden", r.MovesStart)
	case from == format.FromName || from == format.FromDefault:
		return &stages.Refusal{Unavailable: true, Message: "the model's format " + remedy}
	case r.Start(nil).Guessed():
		return &stages.Refusal{Unavailable: true, Message: "the reply's start state " + remedy}
	}
	return nil
}

func (*stage) Filter(r *stages.Request) stages.Filter {
	if !r.Send.Hiding.Hides() {
		return nil
	}
	enforced := r.Send.Hiding == stages.Enforced
	secret := func(k stages.Kind) bool {
		return k == stages.Reasoning || k == stages.Marker || k == stages.Draft && enforced
	}
	return func(c *stages.Chunk) {
		for i := range c.Spans {
			s := &c.Spans[i]
			s.Hidden = s.Hidden || secret(s.Kind)
		}
		for i := range c.Tokens {
			t := &c.Tokens[i]
			t.Hidden = t.Hidden || t.Guess || secret(t.Kind)
		}
	}
}
