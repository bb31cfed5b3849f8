// Package includereasoning is the stage include_reasoning, which keeps reasoning
// from clients that do not want it or may not have it.
package includereasoning

import (
	"thinkwire/stages"
	"thinkwire/stages/internal/stopstring"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:    "include_reasoning",
	Core:    true,
	Standby: true,
	New:     func() stages.Stage { return &stage{Default: true} },
}

type stage struct {
	Default bool `yaml:"default"`
	Enforce bool `yaml:"enforce" scope:"caller"`
}

func (s *stage) Init(earlier stages.Pipeline) error {
	if s.Enforce && !earlier.Splits() {
		return &stages.OptionError{Key: "enforce", Problem: "needs reasoning_split with a format that splits, for every model"}
	}
	return nil
}

// Guards implements [stages.Guard].
func (s *stage) Guards() bool { return s.Enforce && !s.Default }

// HidesByDefault reports whether a request that says nothing has its reasoning hidden.
func (s *stage) HidesByDefault() bool { return !s.Default }

func (s *stage) Prepare(r *stages.Request) error {
	switch {
	case s.Guards():
		r.Send.Hiding = stages.Enforced
	case r.Asked.Hiding != stages.Undecided && !s.Enforce:
		r.Send.Hiding = r.Asked.Hiding
	case s.Default:
		r.Send.Hiding = stages.Shown
	default:
		r.Send.Hiding = stages.Hidden
	}
	if !r.Send.Hiding.Hides() || !r.Format.Splits() {
		return nil
	}
	if r.Send.Hiding == stages.Enforced {
		if err := admit(r); err != nil {
			return err
		}
	}
	return askForEvidence(r)
}

// admit refuses a request by which a client could go round the hiding.
func admit(r *stages.Request) error {
	from := r.Trace.FormatFrom
	switch {
	case r.MovesStart != "":
		return stages.Refuse("%s is not allowed on this server, which keeps reasoning hidden", r.MovesStart)
	case stages.FormatEvidence(from) == stages.Guessed, from == stages.FormatFromPlainTemplate:
		return &stages.Refusal{Unavailable: true, Message: "the model's format is neither configured nor confirmed by the backend, " +
			"so hidden reasoning could show; the operator can set reasoning_split.format"}
	}
	return nil
}

// askForEvidence has the reply show what it takes to tell its answer from its reasoning.
func askForEvidence(r *stages.Request) error {
	r.AskForTokens() // the prompt's come with them
	if stages.FormatEvidence(r.Trace.FormatFrom) == stages.Guessed {
		r.Send.Extras |= stages.Special // any known closer counts
	}
	if len(r.Send.Stop) == 0 {
		return nil // which spares the look-up
	}
	// Text that nothing has settled is the answer only if the model itself ended it.
	if b := r.Belief(); !b.Settled() && (b.Evidence() == stages.Guessed || !r.Backend.Has(stages.NamesStop)) {
		r.Send.AwaitUsage = true // hiding must not cost the bill its figures
		return stopstring.Take(r)
	}
	return nil
}

func (*stage) Filter(r *stages.Request) stages.Filter {
	if !r.Send.Hiding.Hides() {
		return nil
	}
	stop := stopstring.Filter(r)
	if stop == nil {
		return hide
	}
	return func(c *stages.Chunk) {
		stop(c)
		hide(c)
	}
}

func hide(c *stages.Chunk) {
	for i := range c.Spans {
		s := &c.Spans[i]
		s.Hidden = s.Hidden || isSecret(s.Kind)
	}
	for i := range c.Tokens {
		t := &c.Tokens[i]
		t.Hidden = t.Hidden || t.Guess || isSecret(t.Kind)
	}
}

func isSecret(k stages.Kind) bool { return k == stages.Reasoning || k == stages.Marker }
