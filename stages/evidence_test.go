package stages_test

import (
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

func TestABeliefIsSettledByProofOrByADeclaredStart(t *testing.T) {
	for _, tc := range []struct {
		format, start stages.Evidence
		want          bool
	}{
		{stages.Confirmed, stages.Confirmed, true},
		{stages.LookedUp, stages.Confirmed, false},
		{stages.Declared, stages.LookedUp, false},
		{stages.Guessed, stages.Declared, true},
	} {
		if b := (stages.Belief{FormatEvidence: tc.format, Start: stages.Start{Evidence: tc.start}}); b.Settled() != tc.want {
			t.Errorf("%+v: got %v", tc, b.Settled())
		}
	}
}

func TestFormatEvidence(t *testing.T) {
	for from, want := range map[string]stages.Evidence{
		format.FromConfig:              stages.Declared,
		format.FromTemplate:            stages.LookedUp,
		format.FromTokenizer:           stages.LookedUp,
		stages.FormatFromPlainTemplate: stages.LookedUp,
		format.FromName:                stages.Guessed,
		format.FromDefault:             stages.Guessed,
	} {
		if got := stages.FormatEvidence(from); got != want {
			t.Errorf("%s: got %d, want %d", from, got, want)
		}
	}
}
