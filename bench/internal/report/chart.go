package report

import (
	"strings"
	"time"

	"thinkwire/bench/internal/compare"
)

// The geometry of a chart, in SVG units.
const (
	barSpan   = 440 // the length of the longest bar
	rowHeight = 42
)

// A chart is a stack of horizontal bars on one scale, which starts at zero.
type chart struct {
	Title string
	Bars  []bar
}

type bar struct {
	Label, Value string
	Detail       string // shown under the pointer
	Y            int
	// The bar is plain up to Base, and marked as added from there to Length.
	Base, Length float64
	// Low and High are the ends of the line that shows the range.
	Low, High float64
}

func (c chart) Height() int { return rowHeight * len(c.Bars) }

// newChart lays out bars whose lengths are still in the unit of the measure.
func newChart(title string, bars []bar) chart {
	longest := 1.0
	for _, b := range bars {
		longest = max(longest, b.High)
	}
	scale := barSpan / longest
	for i := range bars {
		b := &bars[i]
		b.Y = i * rowHeight
		b.Base, b.Length, b.Low, b.High = b.Base*scale, b.Length*scale, b.Low*scale, b.High*scale
	}
	return chart{title, bars}
}

// measureChart shows a measure with a bar for each target.
func measureChart(m compare.Measure, baseline string) chart {
	var bars []bar
	for _, f := range m.Figures {
		b := bar{
			Label:  f.Target,
			Detail: cells(f, m.Unit)[0],
			Base:   f.Value.Median, Length: f.Value.Median,
			Low: f.Value.Min, High: f.Value.Max,
		}
		notes := []string{amount(f.Value.Median, m.Unit)}
		if f.Added != nil {
			notes = append(notes, signed(f.Added.Median, m.Unit))
			b.Base = max(b.Length-max(f.Added.Median, 0), 0)
		}
		if m.IsCost() {
			b.Base = 0 // a hop's own CPU and memory are all extra
		}
		if f.Ratio != nil {
			notes = append(notes, times(f.Ratio.Median)+" "+baseline)
		}
		b.Value = strings.Join(notes, " · ")
		bars = append(bars, b)
	}
	return newChart(m.Title, bars)
}

// timingChart shows a distribution with a bar for each percentile.
func timingChart(t timing) chart {
	percentile := func(label string, d time.Duration) bar {
		v := float64(d)
		return bar{Label: label, Value: duration(d), Detail: d.String(), Base: v, Length: v, Low: v, High: v}
	}
	return newChart(t.Title, []bar{
		percentile("p50", t.P50), percentile("p90", t.P90), percentile("p99", t.P99), percentile("max", t.Max),
	})
}
