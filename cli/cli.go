// Package cli is thinkwire's command line. A program that adds a stage of its own
// gets every command, flag and signal from one call:
//
//	func main() { cli.Main("1.0.0", all.Extra{Spec: spec}) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"thinkwire/stages"
	"thinkwire/stages/all"
)

type commands struct {
	Serve   serveCommand   `cmd:"" default:"withargs" help:"Serve in front of a backend. This is the default."`
	Check   checkCommand   `cmd:"" help:"Validate a config file and print the pipeline that it gives."`
	Probe   probeCommand   `cmd:"" help:"Report how a backend's models will be split and counted, and print a config to match."`
	Formats formatsCommand `cmd:"" help:"List the formats of reasoning and of tool calls."`
	Bill    billCommand    `cmd:"" help:"Add usage logs up, and price them."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// A program is what a command knows of the binary that runs it.
type program struct {
	version  string
	specs    []stages.Spec
	out, err io.Writer
}

// Main runs the command that the process's arguments name, with the built-in
// stages and any extra ones, and then exits.
func Main(version string, extras ...all.Extra) {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	specs, err := all.With(extras...)
	prog := program{version: version, specs: specs, out: os.Stdout, err: os.Stderr}
	if err != nil {
		os.Exit(prog.fail(err))
	}
	os.Exit(run(context.Background(), os.Args[1:], prog))
}

// errReported is the error of a command that has said what went wrong.
var errReported = errors.New("the command failed")

// fail reports err, and returns the status to exit with.
func (prog program) fail(err error) int {
	if !errors.Is(err, errReported) {
		_, _ = fmt.Fprintln(prog.err, "thinkwire:", err)
	}
	return 1
}

func run(ctx context.Context, args []string, prog program) (status int) {
	exited := false
	parser := kong.Must(new(commands),
		kong.Name("thinkwire"),
		kong.Description("Splits, counts and hides the reasoning of an OpenAI-compatible server.\n\n"+
			"  thinkwire --upstream http://127.0.0.1:8000 [--listen ADDR]\n  thinkwire --config proxy.yaml\n\nSee `thinkwire serve --help` for all of its flags."),
		kong.Writers(prog.out, prog.err),
		kong.Exit(func(code int) { status, exited = code, true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if len(args) == 1 && args[0] == "--version" {
		args = []string{"version"}
	}
	parsed, err := parser.Parse(args)
	if exited {
		return status
	}
	if err == nil {
		err = refuseRepeats(parsed)
	}
	if err == nil {
		err = parsed.Run(prog)
	}
	if err != nil {
		return prog.fail(err)
	}
	return 0
}

// refuseRepeats fails if a flag with one value was given twice, of which the
// parser would keep the last in silence.
func refuseRepeats(parsed *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range parsed.Path {
		flag := step.Flag
		if flag == nil || flag.IsCumulative() {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given more than once, but takes one value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}
