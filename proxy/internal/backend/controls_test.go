package backend

import (
	"slices"
	"testing"

	"thinkwire/stages/format"
)

func TestMarkersThatTheTokenizerSpellsOut(t *testing.T) {
	mistral := format.Lookup("mistral")
	for _, spells := range []bool{false, true} {
		s := bind((&fake{spells: spells}).start(t), Prompt{})
		for text, want := range map[string][]int32{"[THINK]": {6}, "[/THINK]": {7}, "[X]": encode("[X]", true)} {
			if got, ok := s.Vocabulary(text); !ok || !slices.Equal(got, want) {
				t.Errorf("spells %v: %s is %v, want %v", spells, text, got, want)
			}
		}
		if f, from := s.Format(); f.Open[0] == "<think>" || from != format.FromTokenizer {
			t.Errorf("spells %v: got %s from %s", spells, f.Name, from)
		}
		if s.CanResume(mistral) == spells {
			t.Errorf("spells %v: CanResume is the same", spells)
		}
	}
}
