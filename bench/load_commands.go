package bench

import (
	"context"
	"errors"
	"time"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/demo"
	"thinkwire/bench/internal/report"
)

type runCommand struct {
	URL  string    `required:"" help:"Address of the server, with or without /v1."`
	PID  int       `name:"pid" placeholder:"N" help:"Process whose CPU and memory to measure, with its descendants (Linux)."`
	Load loadFlags `embed:""`
}

func (c *runCommand) Run(ctx context.Context, env environment) error {
	plan, err := c.Load.plan()
	if err != nil {
		return err
	}
	plan.Targets = []compare.Target{{Name: c.URL, URL: c.URL, PID: c.PID}}
	return execute(ctx, env, plan, c.Load.Files)
}

// targetFlags are the arguments that compare and sweep share.
type targetFlags struct {
	Targets  []string  `arg:"" name:"target" sep:"none" help:"NAME=URL[,pid=N][,expect=FORM][,model=NAME][,api=API][,turns=N]. Added times are relative to the first."`
	Baseline string    `placeholder:"NAME" help:"Target that ratios are taken to (the first)."`
	Load     loadFlags `embed:""`
}

func (f *targetFlags) plan(rounds int) (compare.Plan, error) {
	plan, err := f.Load.plan()
	if err != nil {
		return plan, err
	}
	plan.Baseline, plan.Rounds = f.Baseline, rounds
	for _, spec := range f.Targets {
		target, err := compare.ParseTarget(spec)
		if err != nil {
			return plan, err
		}
		plan.Targets = append(plan.Targets, target)
	}
	return plan, nil
}

type compareCommand struct {
	targetFlags
	Rounds int `default:"5" help:"Turns that each target gets."`
}

func (c *compareCommand) Run(ctx context.Context, env environment) error {
	plan, err := c.plan(c.Rounds)
	if err != nil {
		return err
	}
	return execute(ctx, env, plan, c.Load.Files)
}

type sweepCommand struct {
	targetFlags
	Rounds int     `default:"1" help:"Turns that each target gets in a step."`
	Factor float64 `default:"2" help:"What --rate, or else --concurrency, is multiplied by from step to step."`
	Steps  int     `default:"8" help:"The most steps to take."`
}

func (c *sweepCommand) Run(ctx context.Context, env environment) error {
	plan, err := c.plan(c.Rounds)
	if err != nil {
		return err
	}
	return measure(ctx, env, c.Load.Files, func(progress compare.Progress) (d report.Document, err error) {
		d.Sweep, err = compare.RunSweep(ctx, plan, c.Factor, c.Steps, progress)
		return d, err
	})
}

type demoCommand struct {
	Proxy    string        `required:"" placeholder:"FILE" help:"The thinkwire binary."`
	Duration time.Duration `default:"2s" help:"Length of the load."`
}

func (c *demoCommand) Run(ctx context.Context, env environment) (err error) {
	stage, err := demo.Start(ctx, c.Proxy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.Stop()) }()
	if err := stage.ShowReplies(ctx, env.stdout); err != nil {
		return err
	}
	return execute(ctx, env, stage.Plan(c.Duration), reportFiles{})
}
