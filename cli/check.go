package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"thinkwire/config"
	"thinkwire/stages"
)

type checkCommand struct{ source }

func (k *checkCommand) Run(prog program) error {
	cfg, err := k.load(prog.specs)
	if err != nil {
		return err
	}
	if err := refuseLoop(cfg, cfg.Listen); err != nil {
		return err
	}
	for _, warning := range cfg.Warnings {
		_, _ = fmt.Fprintln(prog.err, "thinkwire: warning:", warning)
	}
	// This is only a warning, as the machine that serves may be another one.
	if err := checkLogPath(cfg.UsageLog); err != nil {
		_, _ = fmt.Fprintf(prog.err, "thinkwire: warning: usage_log: %v; the proxy would not start on this machine\n", err)
	}

	var report strings.Builder
	fmt.Fprintf(&report, "listen    %s\nupstream  %s (dialect %s)\n\nstages:\n", cfg.Listen, cfg.Upstream.URL, cfg.Upstream.Dialect)
	describe(&report, cfg.Pipeline)
	for _, model := range cfg.Models {
		fmt.Fprintf(&report, "\nstages for models that match %q:\n", model.Match)
		describe(&report, model.Pipeline)
	}
	describeTeams(&report, cfg)
	if off := coreStagesOff(cfg, prog.specs); off != "" {
		fmt.Fprintf(&report, "\ncore stages that are off: %s\n", off)
	}
	whom := ""
	if cfg.Keys != nil {
		whom = " in the common stages"
	}
	fmt.Fprintf(&report, "\nenforced hiding%s: %s\n", whom, hidingOf(cfg))
	_, err = io.WriteString(prog.out, report.String())
	return err
}

// describeTeams lists the teams by the stages that they get.
func describeTeams(report *strings.Builder, cfg *config.Config) {
	const mostNames = 10
	names := map[*config.Config][]string{}
	for _, team := range cfg.Teams() {
		names[team.Config] = append(names[team.Config], team.Name)
	}
	for _, variant := range cfg.Variants() {
		all := names[variant]
		who := fmt.Sprintf("%q", all[:min(len(all), mostNames)])
		if len(all) > mostNames {
			who += fmt.Sprintf(" and %d more", len(all)-mostNames)
		}
		if variant != cfg {
			fmt.Fprintf(report, "\nstages for the teams %s (enforced hiding: %s):\n", who, hidingOf(variant))
			describe(report, variant.Pipeline)
		} else if all != nil {
			fmt.Fprintf(report, "\nteams with the common stages: %s\n", who)
		}
	}
	if cfg.RequireKey {
		report.WriteString("\nother callers get 401\n")
	}
	if cfg.Observe {
		report.WriteString("\nobserve: clients get what the backend sends, and the stages only log\n")
	}
}

// checkLogPath fails if there is no place for the usage log. It creates nothing.
func checkLogPath(path string) error {
	if path == "" || path == "-" {
		return nil
	}
	file, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("there is no folder %s", filepath.Dir(path))
		}
	case err != nil:
		return err
	case file.IsDir():
		return fmt.Errorf("%s is a folder, not a file", path)
	}
	return nil
}

// coreStagesOff names what a stages block has left out, perhaps by mistake.
func coreStagesOff(cfg *config.Config, specs []stages.Spec) string {
	var off []string
	for _, spec := range specs {
		if spec.Core && !slices.Contains(cfg.Pipeline.Names(), spec.Name) {
			off = append(off, spec.Name)
		}
	}
	return strings.Join(off, ",")
}

func hidingOf(cfg *config.Config) string {
	switch {
	case cfg.Pipeline.Guards():
		return "on"
	case cfg.Guards():
		return "on for some models"
	}
	return "off, so clients can see the reasoning"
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
