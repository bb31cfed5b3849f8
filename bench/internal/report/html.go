package report

import (
	_ "embed"
	"html/template"
	"io"

	"thinkwire/bench/internal/compare"
)

//go:embed page.html
var pageTemplate string

// HTML writes one page that needs no other file, script or network.
func HTML(w io.Writer, c *compare.Comparison, version string) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"cells":    cells,
		"duration": duration,
		"plan":     describePlan,
		"rates":    describeRates,
		"replies":  describeReplies,
		"timings":  timings,
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		*compare.Comparison
		Version string
		Several bool
		Charts  []chart
	}{c, version, len(c.Outcomes) > 1, charts(c)})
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
		if several || m.IsCost {
			charts = append(charts, measureChart(m, c.Plan.Baseline))
		}
	}
	return charts
}
