package report

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"thinkwire/bench/internal/compare"
)

// Text writes a report for a terminal: the percentiles of a single target, how
// several compare, or the steps of a sweep.
func Text(w io.Writer, d Document) error {
	var out strings.Builder
	if d.Sweep != nil {
		writeSweep(&out, d.Sweep)
	} else {
		writeComparison(&out, d.Comparison)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeComparison(out *strings.Builder, c *compare.Comparison) {
	fmt.Fprintf(out, "Load: %s\n", describePlan(c.Plan))
	if c.Interrupted {
		out.WriteString("Interrupted: these are the results so far.\n")
	}
	if len(c.Outcomes) == 1 {
		writeTable(out, percentileRows(c.Outcomes[0]))
		writeTable(out, costRows(c.Measures))
	} else {
		writeTable(out, comparisonRows(c))
	}
	for _, outcome := range c.Outcomes {
		r := outcome.Overall
		fmt.Fprintf(out, "\n%s: %s\n  %s\n", outcome.Name, describeReplies(r), describeRates(r, c.Plan))
		for _, problem := range problems(r) {
			fmt.Fprintf(out, "  %s\n", problem)
		}
	}
}

func percentileRows(outcome compare.Outcome) [][]string {
	rows := [][]string{{"", "p50", "p90", "p99", "max"}}
	for _, t := range timings(outcome.Overall) {
		rows = append(rows, []string{t.Title, duration(t.P50), duration(t.P90), duration(t.P99), duration(t.Max)})
	}
	if len(rows) == 1 {
		return nil
	}
	return rows
}

func costRows(measures []compare.Measure) [][]string {
	var rows [][]string
	for _, m := range measures {
		if m.IsCost() && len(m.Figures) > 0 {
			rows = append(rows, []string{m.Title, amount(m.Figures[0].Value.Median, m.Unit)})
		}
	}
	return rows
}

func comparisonRows(c *compare.Comparison) [][]string {
	if len(c.Measures) == 0 {
		return nil
	}
	rows := [][]string{{"", "median (range)", "added to " + c.Outcomes[0].Name, "ratio to " + c.Plan.Baseline}}
	for _, m := range c.Measures {
		rows = append(rows, []string{m.Title})
		for _, figure := range m.Figures {
			cells := cells(figure, m.Unit)
			rows = append(rows, append([]string{"  " + figure.Target}, cells[:]...))
		}
	}
	return rows
}

// writeTable aligns columns. A row of one cell is a heading and widens none.
func writeTable(out *strings.Builder, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	out.WriteString("\n")
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += fmt.Sprintf("%-*s   ", widths[i], cell)
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
