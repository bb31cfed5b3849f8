package bench

import (
	"context"
	"errors"
	"time"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/demo"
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

type compareCommand struct {
	Targets  []string  `arg:"" name:"target" sep:"none" help:"NAME=URL[,pid=N][,expect=FORM][,model=NAME]. Added times are relative to the first."`
	Baseline string    `placeholder:"NAME" help:"Target that ratios are taken to (the first)."`
	Rounds   int       `default:"5" help:"Turns that each target gets."`
	Load     loadFlags `embed:""`
}

func (c *compareCommand) Run(ctx context.Context, env environment) error {
	plan, err := c.Load.plan()
	if err != nil {
		return err
	}
	plan.Baseline, plan.Rounds = c.Baseline, c.Rounds
	for _, spec := range c.Targets {
		target, err := compare.ParseTarget(spec)
		if err != nil {
			return err
		}
		plan.Targets = append(plan.Targets, target)
	}
	return execute(ctx, env, plan, c.Load.Files)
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
