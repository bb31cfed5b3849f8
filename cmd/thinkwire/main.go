// Command thinkwire is a streaming reverse proxy for reasoning models.
package main

import "thinkwire/cli"

// version is set by the linker.
var version = "dev"

func main() { cli.Main(version) }
