package report

import (
	"fmt"
	"slices"
	"strings"

	"thinkwire/bench/internal/compare"
)

// sweptMeasures returns those that a sweep's reports follow from step to step.
func sweptMeasures(s *compare.Sweep) (measures []compare.Measure) {
	for _, name := range []string{"goodput", "tokens_per_second", "first_token_p99", "between_tokens_p99", "cpu_per_request"} {
		for _, step := range s.Steps {
			if i := slices.IndexFunc(step.Measures, func(m compare.Measure) bool { return m.Name == name }); i >= 0 {
				measures = append(measures, step.Measures[i])
				break
			}
		}
	}
	return measures
}

func level(step *compare.Comparison) string {
	return describeLevel(step.Plan.Schedule, step.Plan.Schedule.Level())
}

// sweepRows returns a table with a heading and a row for each target at each step.
func sweepRows(s *compare.Sweep) [][]string {
	measures := sweptMeasures(s)
	rows := [][]string{{"Target", "Load"}}
	for _, m := range measures {
		rows[0] = append(rows[0], m.Title)
	}
	rows[0] = append(rows[0], "Good", "Right", "Wrong or failed")
	for _, knee := range s.Knees {
		for _, step := range s.Steps {
			row := []string{knee.Target, level(step)}
			for _, m := range measures {
				cell := ""
				if value, measured := step.Median(m.Name, knee.Target); measured {
					cell = amount(value, m.Unit)
				}
				row = append(row, cell)
			}
			for _, o := range step.Outcomes {
				if o.Name == knee.Target {
					rows = append(rows, append(row, fmt.Sprint(o.Overall.Good), fmt.Sprint(o.Overall.Right), fmt.Sprint(o.Overall.Failed)))
					break
				}
			}
		}
	}
	return rows
}

func describeKnees(s *compare.Sweep) (lines []string) {
	for _, k := range s.Knees {
		at := fmt.Sprintf("%s, with %s good replies a second", describeLevel(s.Steps[0].Plan.Schedule, k.Level), digits(k.Goodput))
		switch {
		case k.Level == 0:
			lines = append(lines, k.Target+": no knee, as the first step had no good reply")
		case k.Found:
			lines = append(lines, k.Target+": the knee is at "+at)
		default:
			lines = append(lines, k.Target+": no knee up to "+at)
		}
	}
	return lines
}

func sweepProblems(s *compare.Sweep) (lines []string) {
	for _, step := range s.Steps {
		for _, o := range step.Outcomes {
			for _, problem := range problems(o.Overall) {
				lines = append(lines, fmt.Sprintf("%s, %s: %s", o.Name, level(step), problem))
			}
		}
		if step.Interrupted {
			lines = append(lines, "Interrupted: these are the results so far")
		}
	}
	return lines
}

func writeSweep(out *strings.Builder, s *compare.Sweep) {
	fmt.Fprintf(out, "Load at the first step: %s\n", describePlan(s.Steps[0].Plan))
	writeTable(out, sweepRows(s))
	fmt.Fprintf(out, "\n%s\n", strings.Join(append(describeKnees(s), sweepProblems(s)...), "\n"))
}
