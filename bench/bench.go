// Package bench is the command line of thinkwire-bench. Its interface is the
// flags and reports in docs/benchmark.md, so all that does the work is internal.
package bench

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/alecthomas/kong"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/mock"
)

// Exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130 // what a shell reports after SIGINT
)

type commandLine struct {
	Run     runCommand       `cmd:"" help:"Put load on a server, and check and time its replies."`
	Compare compareCommand   `cmd:"" help:"Put the same load on several targets, in interleaved rounds."`
	Sweep   sweepCommand     `cmd:"" help:"Raise the concurrency or the rate until goodput no longer follows."`
	Report  reportCommand    `cmd:"" help:"Show a stored JSON report again, as text or a page."`
	Demo    demoCommand      `cmd:"" help:"Show thinkwire at work in front of the mock."`
	Mock    mockCommand      `cmd:"" help:"Serve scripted reasoning replies, as a vLLM without a reasoning parser would."`
	Version kong.VersionFlag `help:"Print the version."`
}

// An environment is what a command gets from the process.
type environment struct {
	version        string
	stdout, stderr io.Writer
}

// Main runs the command that args name and returns the exit status. When ctx
// ends, a load stops and reports its results so far.
func Main(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	answered := false // by --help or --version
	parser := kong.Must(&commandLine{},
		kong.Name("thinkwire-bench"),
		kong.Description("A load benchmark for OpenAI-compatible servers that checks every reply."),
		kong.Vars{"version": version, "mock_model": mock.DefaultModel, "measures": strings.Join(compare.MeasureNames(), ", ")},
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	if err != nil {
		parser.Errorf("%v (see --help)", err)
		return exitUsage
	}
	switch err := command.Run(environment{version, stdout, stderr}); {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case err != nil:
		parser.Errorf("%v", err)
		return exitFailed
	}
	return exitOK
}
