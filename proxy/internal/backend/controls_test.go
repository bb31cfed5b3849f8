package backend

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"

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

func TestATokenizerThatOnlyAddsASpaceSpellsNothingOut(t *testing.T) {
	f := &fake{}
	f.replies = map[string]any{"/tokenize": func(request gjson.Result) any {
		if text := request.Get("prompt"); text.Exists() {
			return object{"tokens": encode(" "+text.Str, false)}
		}
		return object{"tokens": encode(f.render(request), false)}
	}}
	if !bind(f.start(t), Prompt{}).CanResume(format.Lookup("mistral")) {
		t.Error("cannot resume")
	}
}

func TestATokenWithALineBreakShiftsNoID(t *testing.T) {
	f := &fake{spells: true, replies: map[string]any{"/detokenize": func(request gjson.Result) any {
		return object{"prompt": "\n" + decode(idsOf(request.Get("tokens")))}
	}}}
	if got, _ := bind(f.start(t), Prompt{}).Vocabulary("[THINK]"); len(got) == 1 {
		t.Errorf("got %v", got)
	}
}
