package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"thinkwire/config"
	"thinkwire/proxy"
	"thinkwire/stages/format"
)

type probeCommand struct {
	source
	Model []string `placeholder:"NAME" help:"Probe these models instead of those that the backend lists."`
}

// Run prints the findings as comments, so that all of its output is a config file.
func (k *probeCommand) Run(ctx context.Context, prog program) error {
	cfg, err := k.load(prog.specs)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(prog.err, &slog.HandlerOptions{Level: slog.LevelWarn}))
	report, err := proxy.Probe(ctx, cfg, k.Model, log)
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, warning := range cfg.Warnings {
		fmt.Fprintf(&out, "# warning: %s\n", oneLine(warning))
	}
	writeFindings(&out, report)
	writeConfig(&out, cfg, report)
	if _, err := io.WriteString(prog.out, out.String()); err != nil {
		return err
	}
	hasProblems := func(m proxy.ModelReport) bool { return len(m.Problems) > 0 }
	if k.Config != "" && slices.ContainsFunc(report.Models, hasProblems) {
		return errors.New("with this config, not every model is split and counted exactly")
	}
	return nil
}

func writeFindings(out *strings.Builder, report proxy.Report) {
	fmt.Fprintf(out, "# dialect: %s\n", strings.TrimSpace(report.Dialect+" "+oneLine(report.Version)))
	for _, m := range report.Models {
		fmt.Fprintf(out, "#\n# model %q\n#   format:          %s (from: %s)\n", m.Name, m.Format, m.FormatFrom)
		fmt.Fprintf(out, "#   start state:     %s (from: %s)\n", m.Start, m.StartFrom)
		if m.Markers != "" {
			fmt.Fprintf(out, "#   markers:         %s\n", m.Markers)
		}
		fmt.Fprintf(out, "#   streamed counts: %s\n#   whole counts:    %s\n", m.Streamed, m.Whole)
		fmt.Fprintf(out, "#   when hiding:     %s\n", m.Hidden)
		fmt.Fprintf(out, "#   tool calls:      %s\n", m.Calls)
		for _, problem := range m.Problems {
			fmt.Fprintf(out, "#   problem: %s\n", problem)
		}
	}
}

// writeConfig pins the dialect and each format that was confirmed. The start state
// stays automatic, as it depends on the request.
func writeConfig(out *strings.Builder, cfg *config.Config, report proxy.Report) {
	fmt.Fprintf(out, "\nupstream:\n  url: %q\n  dialect: %s\n", cfg.Upstream.URL, report.Dialect)
	if cfg.Upstream.CAFile != "" {
		fmt.Fprintf(out, "  ca_file: %q\n", cfg.Upstream.CAFile)
	}
	if always := cfg.Upstream.AlwaysStream; always != nil {
		fmt.Fprintf(out, "  always_stream: %t\n", *always)
	}
	if cfg.Upstream.APIKey != "" {
		out.WriteString("  # The key for look-ups is read from THINKWIRE_UPSTREAM_API_KEY.\n")
	}
	heading := "models:\n"
	for _, m := range report.Models {
		confirmed := []string{format.FromConfig, format.FromTemplate, format.FromTokenizer}
		if slices.Contains(confirmed, m.FormatFrom) && m.Format != "custom" {
			fmt.Fprintf(out, "%s  - match: %q\n    stages: {reasoning_split: {format: %s}}\n", heading, m.Name, m.Format)
			heading = ""
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
