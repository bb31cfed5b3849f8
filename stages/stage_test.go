package stages_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"thinkwire/stages"
)

type fakeBackend struct {
	stages.Backend
	features stages.Feature
	notices  []string
}

func (b *fakeBackend) Has(f stages.Feature) bool { return b.features&f != 0 }
func (b *fakeBackend) Notice(message string)     { b.notices = append(b.notices, message) }

// A fakeStage adds its name to the stop strings in Prepare, and to the chunk's note in its filter.
type fakeStage struct {
	name     string
	expects  stages.Finish
	err      error
	noFilter bool
}

func (fakeStage) Init(stages.Pipeline) error { return nil }

func (s fakeStage) Prepare(r *stages.Request) error {
	r.Send.Stop = slices.Concat(r.Send.Stop, []string{s.name})
	if s.expects != stages.Open {
		r.Expect(s.expects)
	}
	return s.err
}

func (s fakeStage) Filter(*stages.Request) stages.Filter {
	if s.noFilter {
		return nil
	}
	return func(c *stages.Chunk) { c.Note = append(c.Note, s.name...) }
}

type fakeGuard struct {
	fakeStage
	active bool
}

func (g fakeGuard) Guards() bool { return g.active }

type fakeSplitter struct {
	fakeStage
	active bool
}

func (s fakeSplitter) Splits() bool { return s.active }

func pipelineOf(all ...fakeStage) (p stages.Pipeline) {
	for _, s := range all {
		p = append(p, stages.Step{Name: s.name, Stage: s})
	}
	return p
}

func TestARefusalEndsPrepareAndNamesItsStage(t *testing.T) {
	r := new(stages.Request)
	err := pipelineOf(fakeStage{name: "a"}, fakeStage{name: "b", err: stages.Refuse("n is %d", 2)}, fakeStage{name: "c"}).Prepare(r)
	if _, ok := errors.AsType[*stages.Refusal](err); !ok || err.Error() != "b: n is 2" {
		t.Errorf("got %v, want the refusal of b", err)
	}
	if !slices.Equal(r.Send.Stop, []string{"a", "b"}) {
		t.Errorf("ran %q, want a and b", r.Send.Stop)
	}
}

func TestAStageOnStandbyIsUndoneIfItRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		err     error
		kept    []string
		pauses  bool
		notices int
	}{
		"it accepts": {nil, []string{"a", "b", "c"}, true, 0},
		"it refuses": {stages.Refuse("no"), []string{"a", "c"}, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := pipelineOf(fakeStage{name: "a", expects: stages.Halt}, fakeStage{name: "b", expects: stages.Pause, err: tc.err}, fakeStage{name: "c"})
			p[1].Optional = true
			backend := new(fakeBackend)
			r := &stages.Request{Backend: backend, Trace: new(stages.Trace)}
			if err := p.Prepare(r); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(r.Send.Stop, tc.kept) || !slices.Equal(r.Previous.Stop, tc.kept) {
				t.Errorf("Send has the edits of %q and Previous of %q, want %q", r.Send.Stop, r.Previous.Stop, tc.kept)
			}
			if !r.Expects(stages.Halt) || r.Expects(stages.Pause) != tc.pauses {
				t.Errorf("expects a halt: %v, a pause: %v", r.Expects(stages.Halt), r.Expects(stages.Pause))
			}
			if len(backend.notices) != tc.notices || len(r.Trace.Actions) != tc.notices || tc.notices > 0 && !strings.HasPrefix(backend.notices[0], "b: ") {
				t.Errorf("got the notices %q, want %d from b", backend.notices, tc.notices)
			}
		})
	}
}

func TestPrepareForgetsEarlierExpectations(t *testing.T) {
	r := &stages.Request{Backend: new(fakeBackend)}
	r.Expect(stages.Pause)
	if err := pipelineOf(fakeStage{}).Prepare(r); err != nil || r.Expects(stages.Pause) {
		t.Errorf("got %v, and expects a pause: %v", err, r.Expects(stages.Pause))
	}
}

func TestExpectAsksForAStreamAndItsTokens(t *testing.T) {
	const tokens, complete = stages.Stream | stages.IDs, stages.CompleteIDs
	halts := fakeStage{expects: stages.Halt}
	for name, tc := range map[string]struct {
		features stages.Feature
		hiding   stages.Hiding
		stage    stages.Stage
		want     stages.Extras
	}{
		"ids can be missing":     {0, stages.Undecided, halts, tokens | stages.RunningUsage},
		"ids are complete":       {complete, stages.Undecided, halts, tokens},
		"the prompt's come last": {complete | stages.PromptSizeLast, stages.Undecided, halts, tokens | stages.RunningUsage},
		"the backend hides":      {complete, stages.Hidden, halts, tokens | stages.RunningUsage},
		"a guard hides":          {complete, stages.Hidden, fakeGuard{fakeStage: halts}, tokens},
	} {
		r := &stages.Request{Backend: &fakeBackend{features: tc.features}, Asked: stages.Params{Hiding: tc.hiding}}
		if err := (stages.Pipeline{{Stage: tc.stage}}).Prepare(r); err != nil || r.Send.Extras != tc.want {
			t.Errorf("%s: got %b and %v, want %b", name, r.Send.Extras, err, tc.want)
		}
	}
}

func TestFiltersRunInOrder(t *testing.T) {
	var chunk stages.Chunk
	pipelineOf(fakeStage{name: "a"}, fakeStage{name: "b", noFilter: true}, fakeStage{name: "c"}).Filter(new(stages.Request))(&chunk)
	if string(chunk.Note) != "ac" {
		t.Errorf("ran %q, want a and then c", chunk.Note)
	}
}

func TestOnlyAnActiveStageSplitsOrGuards(t *testing.T) {
	for _, tc := range []struct {
		stage          stages.Stage
		splits, guards bool
	}{
		{fakeSplitter{}, false, false},
		{fakeSplitter{active: true}, true, false},
		{fakeGuard{}, false, false},
		{fakeGuard{active: true}, false, true},
	} {
		if p := (stages.Pipeline{{Stage: fakeStage{}}, {Stage: tc.stage}}); p.Splits() != tc.splits || p.Guards() != tc.guards {
			t.Errorf("%#v: splits: %v, guards: %v", tc.stage, p.Splits(), p.Guards())
		}
	}
}

func TestOneOf(t *testing.T) {
	if err := stages.OneOf("mode", "b", "a", "b"); err != nil {
		t.Error(err)
	}
	if err := stages.OneOf("mode", "c", "a", "b"); err == nil || err.Error() != `mode: unknown value "c"` {
		t.Errorf("got %v, want an error that names the key and the value", err)
	}
}
