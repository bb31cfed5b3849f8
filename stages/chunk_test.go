package stages_test

import (
	"testing"

	"thinkwire/stages"
)

func TestGeneratedAddsReasoningThatIsCountedApart(t *testing.T) {
	for apart, want := range map[bool]int{false: 5, true: 8} {
		if u := (stages.Usage{Completion: 5, Reasoning: 3, Apart: apart}); u.Generated() != want {
			t.Errorf("%+v: got %d, want %d", u, u.Generated(), want)
		}
	}
}

func TestOnlyADoubtAboutTheSplitSpoilsText(t *testing.T) {
	for doubt, want := range map[stages.Doubt]bool{
		stages.StartGuessed: true, stages.FormatUnconfirmed: true, stages.MarkersStripped: true,
		stages.NotSplit: true, stages.ParserUnclear: true,
		stages.BoundaryUnplaced: false, stages.TokensMissing: false, "": false,
	} {
		if doubt.SpoilsText() != want {
			t.Errorf("%q: want %v", doubt, want)
		}
	}
}
