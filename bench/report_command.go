package bench

import (
	"fmt"
	"os"
	"slices"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/report"
)

type reportCommand struct {
	File     string   `arg:"" help:"A file that --json wrote."`
	Measures []string `enum:"${measures}" placeholder:"NAME" help:"Show only these measures: ${measures}."`
	HTML     string   `placeholder:"FILE" help:"Write a self-contained page with charts; - is standard output."`
}

func (c *reportCommand) Run(env environment) error {
	data, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	d, err := report.Read(data)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	if isSameFile(c.File, c.HTML) {
		return fmt.Errorf("--html would overwrite the report, %s; give the page a file of its own", c.File)
	}
	if len(c.Measures) > 0 {
		for _, comparison := range d.Comparisons() {
			comparison.Measures = slices.DeleteFunc(comparison.Measures, func(m compare.Measure) bool { return !slices.Contains(c.Measures, m.Name) })
		}
	}
	return publish(env, d, reportFiles{HTML: c.HTML})
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
