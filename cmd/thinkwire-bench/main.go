// Command thinkwire-bench puts load on OpenAI-compatible servers and checks
// every reply. It also has a mock backend to put that load on.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"thinkwire/bench"
)

// version is set by the linker.
var version = "dev"

func main() {
	// With a tiny heap and large requests, the collector would run every few requests, and its
	// time would count against the targets. Memory that is never touched spaces its runs out.
	ballast := make([]byte, 32<<20)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for the results so far; a second one ends the process.
	context.AfterFunc(ctx, stop)
	status := bench.Main(ctx, version, os.Args[1:], os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(status)
}
