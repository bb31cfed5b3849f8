// Package compare puts the same load on one or more targets, in interleaved
// rounds, and works out how they differ.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/process"
)

// A Plan says what to measure.
type Plan struct {
	// Targets begin with the reference for added times, usually the backend.
	Targets []Target `json:"-"`
	// Baseline names the target that ratios are taken to; empty means the first.
	Baseline string `json:"baseline"`
	Rounds   int    `json:"rounds"`
	// Warmup is load before each turn whose replies are checked but not timed.
	Warmup   time.Duration       `json:"warmup_ns"`
	Schedule load.Schedule       `json:"schedule"`
	Request  load.RequestOptions `json:"request"`
	Limits   load.Limits         `json:"limits,omitzero"`
	// Endpoint holds what the targets share. Its URL is not used.
	Endpoint load.Endpoint `json:"-"`
}

// A Comparison is the outcome of a plan.
type Comparison struct {
	Started     time.Time `json:"started"`
	Interrupted bool      `json:"interrupted"`
	Plan        Plan      `json:"plan"`
	Outcomes    []Outcome `json:"targets"`
	Measures    []Measure `json:"measures"`
}

// An Outcome is how one target fared.
type Outcome struct {
	Target
	// Overall pools the replies of all rounds.
	Overall load.Result `json:"overall"`
	Rounds  []Round     `json:"rounds"`
}

// A Round is one turn of one target.
type Round struct {
	load.Result
	Cost *process.Cost `json:"cost,omitempty"` // nil if it was not measured
}

// Failed returns the number of wrong or failed replies.
func (c *Comparison) Failed() int {
	failed := 0
	for _, outcome := range c.Outcomes {
		failed += outcome.Overall.Failed
	}
	return failed
}

// Progress is told what is going on, and the share of the plan that is over.
type Progress func(activity string, share float64)

// Run carries a plan out. If ctx ends first, it returns the results so far.
func Run(ctx context.Context, plan Plan, progress Progress) (*Comparison, error) {
	if err := plan.validate(); err != nil {
		return nil, err
	}
	plan.Baseline = cmp.Or(plan.Baseline, plan.Targets[0].Name)
	contenders := make([]*contender, len(plan.Targets))
	for i, target := range plan.Targets {
		var err error
		if contenders[i], err = newContender(ctx, target, plan); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}

	c := &Comparison{Started: time.Now().Truncate(time.Second), Plan: plan}
	turns := plan.Rounds * len(contenders)
	for turn := 0; turn < turns && ctx.Err() == nil; turn++ {
		// Each round begins with another target, so that none always follows
		// the same neighbour's clean-up.
		round := turn / len(contenders)
		next := contenders[(turn+round)%len(contenders)]
		next.takeTurn(ctx, plan, func(activity string, share float64) {
			progress(activity, (float64(turn)+share)/float64(turns))
		})
	}
	c.Interrupted = ctx.Err() != nil
	for _, contender := range contenders {
		c.Outcomes = append(c.Outcomes, contender.outcome())
	}
	c.Measures = measure(c.Outcomes, plan.indexOf(plan.Baseline))
	return c, nil
}

func (p Plan) validate() error {
	for i, target := range p.Targets {
		if p.indexOf(target.Name) != i {
			return fmt.Errorf("two targets are named %q", target.Name)
		}
	}
	switch {
	case len(p.Targets) == 0:
		return errors.New("there is no target")
	case p.Baseline != "" && p.indexOf(p.Baseline) < 0:
		return fmt.Errorf("--baseline %q is not the name of a target", p.Baseline)
	case p.Rounds < 1:
		return errors.New("--rounds must be at least 1")
	case p.Warmup < 0:
		return errors.New("--warmup must not be negative")
	case p.Limits.FirstToken < 0 || p.Limits.TokenGap < 0:
		return errors.New("--max-first-token and --max-token-gap must not be negative")
	case p.Limits.TokenGap > 0 && !p.Request.Stream:
		return errors.New("--max-token-gap needs streams, as a whole reply has no gaps")
	case p.Endpoint.Timeout <= 0:
		return errors.New("--timeout must be above 0")
	}
	return p.Schedule.Validate()
}

func (p Plan) indexOf(name string) int {
	return slices.IndexFunc(p.Targets, func(t Target) bool { return t.Name == name })
}
