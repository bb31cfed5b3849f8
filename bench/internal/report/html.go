package report

import (
	"embed"
	"html/template"
	"io"

	"thinkwire/bench/internal/compare"
)

//go:embed *.html
var templates embed.FS

// colours are those of a plot's lines. Okabe and Ito chose them to differ also for the colour-blind.
var colours = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"}

// HTML writes one page that needs no other file, script or network.
func HTML(w io.Writer, d Document) error {
	pages, err := template.New("").Funcs(template.FuncMap{
		"cells":    cells,
		"colour":   func(line int) string { return colours[line%len(colours)] },
		"duration": duration,
		"knees":    describeKnees,
		"plan":     describePlan,
		"plots":    plots,
		"problems": sweepProblems,
		"rates":    describeRates,
		"replies":  describeReplies,
		"rows":     sweepRows,
		"timings":  timings,
	}).ParseFS(templates, "*.html")
	if err != nil {
		return err
	}
	if d.Sweep != nil {
		return pages.ExecuteTemplate(w, "sweep.html", d)
	}
	return pages.ExecuteTemplate(w, "page.html", struct {
		Document
		Several bool
		Charts  []chart
	}{d, len(d.Outcomes) > 1, charts(d.Comparison)})
}

func charts(c *compare.Comparison) []chart {
	var charts []chart
	several := len(c.Outcomes) > 1
	if !several {
		for _, t := range timings(c.Outcomes[0].Overall) {
			charts = append(charts, timingChart(t))
		}
	}
	for _, m := range c.Measures {
		if several || m.IsCost() {
			charts = append(charts, measureChart(m, c.Plan.Baseline))
		}
	}
	return charts
}
