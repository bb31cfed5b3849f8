package cli

import "fmt"

type versionCommand struct{}

func (versionCommand) Run(prog program) error {
	_, err := fmt.Fprintln(prog.out, "thinkwire", prog.version)
	return err
}
