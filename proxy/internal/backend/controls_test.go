package backend_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages/format"
)

func TestMarkersThatTheTokenizerSpellsOut(t *testing.T) {
	mistral := format.Lookup("mistral")
	for _, spells := range []bool{false, true} {
		s := bind(connect(t, &engine{Spells: spells}), backend.Prompt{})
		for text, want := range map[string][]int32{"[THINK]": {6}, "[/THINK]": {7}, "[X]": encode("[X]")} {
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

func TestATokenizerThatOnlyAddsASpaceSpellsNothingOut(t *testing.T) {
	plain := &engine{Vocabulary: vocabulary(), Template: template{}.render}
	addsSpace := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"prompt":"`, `"prompt":" `, 1)))
		plain.ServeHTTP(w, r)
	}
	if !bind(connect(t, &engine{Handlers: handlers{"/tokenize": addsSpace}}), backend.Prompt{}).CanResume(format.Lookup("mistral")) {
		t.Error("cannot resume")
	}
}

func TestATokenWithALineBreakShiftsNoID(t *testing.T) {
	e := &engine{Spells: true, Vocabulary: vocabulary()}
	e.Vocabulary[4] = "two\nlines" // before [THINK]
	if got, _ := bind(connect(t, e), backend.Prompt{}).Vocabulary("[THINK]"); len(got) == 1 {
		t.Errorf("got %v", got)
	}
}
