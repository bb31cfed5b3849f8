package compare

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"thinkwire/bench/internal/load"
)

// A Sweep is one plan, carried out at rising loads.
type Sweep struct {
	Steps []*Comparison `json:"steps"`
	Knees []Knee        `json:"knees"`
}

// A Knee is the last step at which a target's goodput kept up with the load.
type Knee struct {
	Target string `json:"target"`
	// Level is the step's concurrency or rate. It is 0 if no reply of the first step was good.
	Level   float64 `json:"level"`
	Goodput float64 `json:"goodput"`
	// Found is false if the sweep ended first, so that the knee lies at Level or beyond.
	Found bool `json:"found"`
}

// leastGain is the share of a rise in load that must become goodput, for a target to keep up.
const leastGain = 0.5

// RunSweep multiplies the plan's rate, or else its concurrency, by factor from step to
// step. It ends when every target is past its knee, after that many steps, or with ctx.
func RunSweep(ctx context.Context, plan Plan, factor float64, steps int, progress Progress) (*Sweep, error) {
	if !(factor > 1 && factor <= 100) || steps < 2 {
		return nil, errors.New("--factor must be above 1 and at most 100, and --steps at least 2")
	}
	s := new(Sweep)
	for step := range steps {
		c, err := Run(ctx, plan, func(activity string, share float64) {
			progress(fmt.Sprintf("%s at %g", activity, plan.Schedule.Level()), (float64(step)+share)/float64(steps))
		})
		if err != nil {
			if step > 0 && ctx.Err() != nil {
				s.Steps[step-1].Interrupted = true
				break
			}
			return nil, err
		}
		s.Steps = append(s.Steps, c)
		s.Knees = findKnees(s.Steps)
		if c.Interrupted || !slices.ContainsFunc(s.Knees, func(k Knee) bool { return !k.Found }) {
			break
		}
		if plan.Schedule = scale(plan.Schedule, factor); plan.Schedule.Validate() != nil {
			break // the rate has left its range
		}
		// The models are known by now, so a target that the load has killed only fails its replies.
		plan.Targets = nil
		for _, outcome := range c.Outcomes {
			plan.Targets = append(plan.Targets, outcome.Target)
		}
	}
	return s, nil
}

func scale(s load.Schedule, factor float64) load.Schedule {
	if s.Rate > 0 {
		s.Rate *= factor
	} else {
		s.Concurrency = int(math.Ceil(float64(s.Concurrency) * factor))
	}
	s.Requests = int(math.Ceil(float64(s.Requests) * factor))
	return s
}

func findKnees(steps []*Comparison) []Knee {
	var knees []Knee
	for i, outcome := range steps[0].Outcomes {
		knee, lastLoad := Knee{Target: outcome.Name}, 0.0
		for _, step := range steps {
			goodput, measured := step.Median("goodput", outcome.Name)
			if step.Interrupted || !measured {
				break
			}
			offered := step.Plan.Schedule.Level()
			if r := step.Outcomes[i].Overall; step.Plan.Schedule.Rate > 0 && step.Plan.Schedule.Requests == 0 {
				offered = float64(r.Right + r.Failed) // few requests are not quite in proportion to the rate
			}
			if offered <= lastLoad && goodput > 0 {
				continue // the step was too small to add a request
			}
			if knee.Found = goodput == 0 || lastLoad > 0 && goodput/knee.Goodput-1 < leastGain*(offered/lastLoad-1); knee.Found {
				break
			}
			knee.Level, knee.Goodput, lastLoad = step.Plan.Schedule.Level(), goodput, offered
		}
		knees = append(knees, knee)
	}
	return knees
}

// Median returns the median over the rounds of a target's measure.
func (c *Comparison) Median(measure, target string) (value float64, measured bool) {
	for _, m := range c.Measures {
		for _, f := range m.Figures {
			if m.Name == measure && f.Target == target {
				return f.Value.Median, true
			}
		}
	}
	return 0, false
}
