package includereasoning

import (
	"cmp"
	"errors"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

type fakeBackend struct {
	stages.Backend
	features stages.Feature
}

func (b fakeBackend) Has(f stages.Feature) bool { return (b.features|stages.CompleteIDs)&f != 0 }

type fakeSplitter struct{ stages.Stage }

func (fakeSplitter) Splits() bool { return true }

// request returns a request as reasoning_split leaves it.
func request(formatFrom string, start stages.Evidence, asked stages.Params) *stages.Request {
	return &stages.Request{
		Asked: asked, Send: asked, Steerable: true, Backend: fakeBackend{},
		Format: format.Lookup("qwen3"), Trace: &stages.Trace{FormatFrom: formatFrom},
		Start: func([]int32) stages.Start { return stages.Start{Evidence: start} },
	}
}

func TestEnforceNeedsASplitter(t *testing.T) {
	for _, tc := range []struct {
		enforce bool
		earlier stages.Pipeline
		fails   bool
	}{
		{false, nil, false},
		{true, nil, true},
		{true, stages.Pipeline{{Stage: fakeSplitter{}}}, false},
	} {
		if err := (&stage{Enforce: tc.enforce}).Init(tc.earlier); (err != nil) != tc.fails {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestWhoDecidesWhetherToHide(t *testing.T) {
	for _, tc := range []struct {
		stage       stage
		asked, want stages.Hiding
	}{
		{stage{Default: true}, stages.Undecided, stages.Shown},
		{stage{Default: true}, stages.Hidden, stages.Hidden},
		{stage{}, stages.Undecided, stages.Hidden},
		{stage{}, stages.Shown, stages.Shown},
		{stage{Enforce: true}, stages.Shown, stages.Enforced},
		{stage{Enforce: true, Default: true}, stages.Hidden, stages.Shown},
	} {
		r := request(format.FromConfig, stages.Declared, stages.Params{Hiding: tc.asked})
		if err := tc.stage.Prepare(r); err != nil || r.Send.Hiding != tc.want {
			t.Errorf("%+v: got %d and %v", tc, r.Send.Hiding, err)
		}
		if filters, asks := tc.stage.Filter(r) != nil, r.Send.Extras.Has(stages.IDs); filters != tc.want.Hides() || asks != filters {
			t.Errorf("%+v: filters: %v, asks for ids: %v", tc, filters, asks)
		}
	}
}

func TestEnforceRefusesWhatCouldShowReasoning(t *testing.T) {
	for name, tc := range map[string]struct {
		enforce                  bool
		format, from, movesStart string
		refused, unavailable     bool
	}{
		"a format from the template": {enforce: true, from: format.FromTemplate},
		"a moved start":              {enforce: true, from: format.FromTemplate, movesStart: "echo", refused: true},
		"a guessed format":           {enforce: true, from: format.FromName, refused: true, unavailable: true},
		"a plain template":           {enforce: true, from: stages.FormatFromPlainTemplate, refused: true, unavailable: true},
		"no reasoning to hide":       {enforce: true, format: "none", movesStart: "echo"},
		"hiding without enforce":     {from: format.FromName, movesStart: "echo"},
	} {
		r := request(tc.from, stages.LookedUp, stages.Params{})
		r.Format, r.MovesStart = format.Lookup(cmp.Or(tc.format, "qwen3")), tc.movesStart
		refusal, refused := errors.AsType[*stages.Refusal]((&stage{Enforce: tc.enforce}).Prepare(r))
		if refused != tc.refused || refused && refusal.Unavailable != tc.unavailable {
			t.Errorf("%s: got %#v", name, refusal)
		}
	}
}

func TestHidingAsksForEvidence(t *testing.T) {
	end := []string{"END"}
	for name, tc := range map[string]struct {
		from                string
		start               stages.Evidence
		features            stages.Feature
		stops               []string
		special, takesStops bool
	}{
		"a guessed format":             {from: format.FromName, special: true},
		"stops, and a settled start":   {from: format.FromTemplate, start: stages.Declared, stops: end},
		"stops that go unnamed":        {from: format.FromTemplate, start: stages.LookedUp, stops: end, takesStops: true},
		"stops that the backend names": {from: format.FromTemplate, start: stages.LookedUp, features: stages.NamesStop, stops: end},
		"those, and a guessed start":   {from: format.FromTemplate, features: stages.NamesStop, stops: end, takesStops: true},
	} {
		s, r := new(stage), request(tc.from, tc.start, stages.Params{Stop: tc.stops})
		r.Backend = fakeBackend{features: tc.features}
		if err := s.Prepare(r); err != nil {
			t.Fatal(err)
		}
		if taken := len(r.Send.Stop) < len(tc.stops); r.Send.Extras.Has(stages.Special) != tc.special || taken != tc.takesStops || r.Send.AwaitUsage != taken {
			t.Errorf("%s: sends %+v", name, r.Send)
		}
		chunk := stages.Chunk{Spans: []stages.Span{{Kind: stages.Reasoning, Text: []byte("a")}, {Text: []byte("END")}}}
		if s.Filter(r)(&chunk); !chunk.Spans[0].Hidden || (chunk.Finish == stages.Halt) != tc.takesStops {
			t.Errorf("%s: passes on %+v", name, chunk)
		}
	}
}

func TestWhatIsHidden(t *testing.T) {
	for _, tc := range []struct {
		kind                  stages.Kind
		guess, wasHidden      bool
		hidesText, hidesToken bool
	}{
		{kind: stages.Reasoning, hidesText: true, hidesToken: true},
		{kind: stages.Marker, hidesText: true, hidesToken: true},
		{kind: stages.Answer},
		{kind: stages.Call},
		{kind: stages.Draft},
		{kind: stages.Answer, guess: true, hidesToken: true},
		{kind: stages.Answer, wasHidden: true, hidesText: true, hidesToken: true},
	} {
		chunk := stages.Chunk{
			Spans:  []stages.Span{{Kind: tc.kind, Hidden: tc.wasHidden}},
			Tokens: []stages.Token{{Kind: tc.kind, Guess: tc.guess, Hidden: tc.wasHidden}},
		}
		if hide(&chunk); chunk.Spans[0].Hidden != tc.hidesText || chunk.Tokens[0].Hidden != tc.hidesToken {
			t.Errorf("%+v: got %+v and %+v", tc, chunk.Spans[0], chunk.Tokens[0])
		}
	}
}
