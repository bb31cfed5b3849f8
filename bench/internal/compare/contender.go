package compare

import (
	"cmp"
	"context"
	"slices"

	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/process"
)

// A contender is a target in the course of a comparison.
type contender struct {
	target   Target
	client   *load.Client
	workload *load.Workload
	meter    *process.Meter // nil without a process id
	overall  *load.Tally
	rounds   []Round
	warnings []string
}

func newContender(ctx context.Context, target Target, plan Plan) (*contender, error) {
	request := plan.Request
	if request.API = cmp.Or(target.API, request.API); target.Turns != nil {
		request.Turns = *target.Turns
	}
	workload, err := load.NewWorkload(request)
	if err != nil {
		return nil, err
	}
	endpoint := plan.Endpoint
	endpoint.URL, endpoint.Limits = target.URL, plan.Limits
	endpoint.Model = cmp.Or(target.Model, endpoint.Model)
	endpoint.Expect = cmp.Or(target.Expect, endpoint.Expect)
	client, err := load.NewClient(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	target.Model, target.Expect = client.Model(), endpoint.Expect
	c := &contender{target: target, client: client, workload: workload, overall: load.NewTally(), rounds: []Round{}}
	if target.PID != 0 {
		if c.meter, err = process.NewMeter(target.PID); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *contender) takeTurn(ctx context.Context, plan Plan, progress Progress) {
	// Thousands of idle connections would use up the next target's descriptors.
	defer c.client.Disconnect()

	plan.Schedule.Round = len(c.rounds)
	warmup := load.NewTally()
	if plan.Warmup > 0 {
		warmup = load.Run(ctx, c.client, c.workload, plan.Schedule.Warmup(plan.Warmup), func(float64) {
			progress(c.target.Name+" (warm-up)", 0)
		})
	}
	stopMeter := c.startMeter()
	tally := load.Run(ctx, c.client, c.workload, plan.Schedule, func(share float64) {
		progress(c.target.Name, share)
	})
	used := stopMeter()
	if ctx.Err() != nil {
		used = nil // it includes replies that were dropped from the tally
	}
	tally.MergeFaults(warmup)
	c.overall.Merge(tally)
	c.rounds = append(c.rounds, Round{Result: tally.Result(), Cost: used})
}

// startMeter turns a failure into a warning: when a target dies under load,
// the rest of the report is at its most useful.
func (c *contender) startMeter() (stop func() *process.Cost) {
	unmeasured := func() *process.Cost { return nil }
	if c.meter == nil {
		return unmeasured
	}
	stopMeter, err := c.meter.Start()
	if err != nil {
		c.warn(err)
		return unmeasured
	}
	return func() *process.Cost {
		used, err := stopMeter()
		if err != nil {
			c.warn(err)
			return nil
		}
		return &used
	}
}

func (c *contender) warn(err error) {
	if warning := "CPU and memory are missing for a round: " + err.Error(); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

func (c *contender) outcome() Outcome {
	overall := c.overall.Result()
	overall.Warnings = append(overall.Warnings, c.warnings...)
	return Outcome{Target: c.target, Overall: overall, Rounds: c.rounds}
}
