package usageinjection

import (
	"testing"

	"thinkwire/stages"
)

func TestEveryUsageGetsTheCountAndAlwaysShowsTheTotals(t *testing.T) {
	for _, tc := range []struct {
		always bool
		choice int
		hidden bool
	}{
		{false, stages.Totals, true},
		{true, stages.Totals, false},
		{true, 0, true},
	} {
		filter, usage := (&stage{Always: tc.always}).Filter(nil), stages.Usage{Hidden: true}
		filter(&stages.Chunk{Choice: tc.choice}) // most chunks have no usage
		filter(&stages.Chunk{Choice: tc.choice, Usage: &usage})
		if want := (stages.Usage{Publish: true, Hidden: tc.hidden}); usage != want {
			t.Errorf("%+v: got %+v", tc, usage)
		}
	}
}
