// Command thinkwire is a streaming reverse proxy for reasoning models.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"thinkwire/config"
	"thinkwire/stages/all"
)

// version is set by the linker.
var version = "dev"

type commands struct {
	Serve   serveCommand   `cmd:"" default:"withargs" help:"Serve in front of a backend. This is the default."`
	Check   checkCommand   `cmd:"" help:"Validate a config file and print the pipeline that it gives."`
	Probe   probeCommand   `cmd:"" help:"Report how a backend's models will be split and counted, and print a config to match."`
	Formats formatsCommand `cmd:"" help:"List the reasoning formats and their markers."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// A console is where a command writes.
type console struct{ out, err io.Writer }

func main() {
	// Streams make no garbage, so collecting sooner costs little and keeps them small.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	os.Exit(run(context.Background(), os.Args[1:], console{os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, c console) (status int) {
	exited := false
	parser := kong.Must(new(commands),
		kong.Name("thinkwire"),
		kong.Description("Splits, counts and hides the reasoning of an OpenAI-compatible server.\n\n"+
			"  thinkwire --upstream http://127.0.0.1:8000 [--listen ADDR]\n  thinkwire --config proxy.yaml\n\nSee `thinkwire serve --help` for all of its flags."),
		kong.Writers(c.out, c.err),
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
		err = parsed.Run(c)
	}
	if err != nil {
		_, _ = fmt.Fprintln(c.err, "thinkwire:", err)
		return 1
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

// source holds the flags that say where the settings come from.
type source struct {
	Config   string `short:"c" placeholder:"FILE" help:"The config file."`
	Upstream string `placeholder:"URL" help:"The backend's URL, such as http://127.0.0.1:8000. Overrides the file."`
	Listen   string `placeholder:"ADDR" help:"The address to serve on; 127.0.0.1:8080 by default. Overrides the file."`
}

// read returns the config file's content, which is nil if there is no file.
func (s source) read() ([]byte, error) {
	if s.Config == "" {
		return nil, nil
	}
	return os.ReadFile(s.Config)
}

func (s source) parse(content []byte) (*config.Config, error) {
	return config.Parse(s.Config, content, config.Flags{Upstream: s.Upstream, Listen: s.Listen}, all.Specs())
}

func (s source) load() (*config.Config, error) {
	content, err := s.read()
	if err != nil {
		return nil, err
	}
	return s.parse(content)
}

type versionCommand struct{}

func (versionCommand) Run(c console) error {
	_, err := fmt.Fprintln(c.out, "thinkwire", version)
	return err
}
