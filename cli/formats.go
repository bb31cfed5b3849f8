package cli

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"thinkwire/stages/format"
	"thinkwire/stages/toolformat"
)

type formatsCommand struct{}

func (formatsCommand) Run(prog program) error {
	table := tabwriter.NewWriter(prog.out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tOPENER\tCLOSER\tALSO CALLED") // Flush reports errors
	for _, f := range format.All() {
		opener, closer := "-", "-"
		if f.Splits() {
			opener, closer = visible(f.Open[0]+f.Label), visible(f.Close[0])
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Name, opener, closer, strings.Join(f.Aliases, ", "))
	}
	_, _ = fmt.Fprintln(table, "\nTOOL CALLS\tOPENER\tKIND\tALSO CALLED")
	for _, f := range toolformat.All() {
		opener := append(f.Openers(), "-")[0]
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Name, visible(opener), f.Family(), strings.Join(f.Aliases, ", "))
	}
	return table.Flush()
}

func visible(marker string) string { return strings.Trim(strconv.Quote(marker), `"`) }
