package main

import (
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"thinkwire/stages"
)

type checkCommand struct{ source }

func (k *checkCommand) Run(c console) error {
	cfg, err := k.load()
	if err != nil {
		return err
	}
	var report strings.Builder
	fmt.Fprintf(&report, "listen    %s\nupstream  %s (dialect %s)\n\nstages:\n", cfg.Listen, cfg.Upstream.URL, cfg.Upstream.Dialect)
	describe(&report, cfg.Pipeline)
	for _, model := range cfg.Models {
		fmt.Fprintf(&report, "\nstages for models that match %q:\n", model.Match)
		describe(&report, model.Pipeline)
	}
	_, err = io.WriteString(c.out, report.String())
	return err
}

// describe lists a pipeline's stages in order, each with all of its options.
func describe(report *strings.Builder, pipeline stages.Pipeline) {
	if len(pipeline) == 0 {
		report.WriteString("  none: replies pass unchanged\n")
	}
	for i, step := range pipeline {
		var options yaml.Node
		_ = options.Encode(step.Stage) // options are strings, numbers and booleans
		options.Style = yaml.FlowStyle
		text, _ := yaml.Dump(&options, yaml.WithLineWidth(-1))
		line := fmt.Sprintf("  %d. %-18s %s", i+1, step.Name, strings.TrimSuffix(string(text), "{}\n"))
		report.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}
