// Command mask_digits is thinkwire with one more stage.
package main

import (
	"thinkwire/cli"
	"thinkwire/stages/all"
)

func main() {
	cli.Main("1.0.0", all.Extra{Spec: spec})
}
