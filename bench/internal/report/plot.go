package report

import (
	"cmp"
	"fmt"
	"math"

	"thinkwire/bench/internal/compare"
)

// The area of a plot's lines, in SVG units.
const plotWidth, plotHeight = 350, 180

// A plot shows a measure over the steps of a sweep. The steps are evenly spaced,
// so the load's scale is logarithmic. The measure's starts at zero.
type plot struct {
	Title  string
	Loads  []mark // along the bottom
	Values []mark // along the left
	Lines  [][]mark
}

type mark struct {
	X, Y  float64
	Label string
	Knee  bool
}

func plots(s *compare.Sweep) (plots []plot) {
	for _, m := range sweptMeasures(s) {
		plots = append(plots, newPlot(s, m))
	}
	return plots
}

func newPlot(s *compare.Sweep, m compare.Measure) plot {
	p := plot{Title: m.Title, Lines: make([][]mark, len(s.Knees))}
	var top float64
	for i, step := range s.Steps {
		x, load := plotWidth*float64(i)/float64(max(len(s.Steps)-1, 1)), step.Plan.Schedule.Level()
		if i%(len(s.Steps)/10+1) == 0 {
			p.Loads = append(p.Loads, mark{X: x, Label: fmt.Sprintf("%g", math.Round(load*100)/100)})
		}
		for j, knee := range s.Knees {
			if value, measured := step.Median(m.Name, knee.Target); measured {
				label := knee.Target + ", " + level(step) + ": " + amount(value, m.Unit)
				p.Lines[j], top = append(p.Lines[j], mark{x, value, label, knee.Found && knee.Level == load}), max(top, value)
			}
		}
	}
	top = cmp.Or(top, 1)
	for _, line := range p.Lines {
		for i := range line {
			line[i].Y = plotHeight * (1 - line[i].Y/top)
		}
	}
	for _, share := range []float64{0, 0.5, 1} {
		p.Values = append(p.Values, mark{Y: plotHeight * (1 - share), Label: amount(top*share, m.Unit)})
	}
	return p
}
