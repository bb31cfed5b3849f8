// Command thinkwire-bench puts load on OpenAI-compatible servers and checks
// every reply. It also has a mock backend to put that load on.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"thinkwire/bench"
)

// version is set by the linker.
var version = "dev"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for the results so far; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(bench.Main(ctx, version, os.Args[1:], os.Stdout, os.Stderr))
}
