package reasoningsplit

import (
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

func TestAChoiceThatFollowsAToolGetsItsStartAnew(t *testing.T) {
	for name, tc := range map[string]struct {
		firstInside, laterInside, followsTool bool
		want                                  string
	}{
		"its prompt opens a block":       {false, true, true, "R:a"},
		"its prompt opens none":          {true, false, true, "A:a"},
		"other choices share the prompt": {false, true, false, "A:a"},
	} {
		backend := &fakeBackend{from: format.FromConfig}
		backend.start = stages.Start{Inside: tc.firstInside, From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}
		filter := filterFor(t, backend, stages.Shown)
		filter(new(chunkOf("x")))

		backend.start.Inside = tc.laterInside
		later := chunkOf("a")
		later.Choice, later.FollowsTool = 1, tc.followsTool
		if filter(&later); show(&later) != tc.want {
			t.Errorf("%s: got %q, want %q", name, show(&later), tc.want)
		}
	}
}

func TestAChoiceThatFollowsAToolIsVerifiedAnew(t *testing.T) {
	backend := &fakeBackend{start: stages.Start{From: stages.StartFromRendered, Evidence: stages.LookedUp}, verified: agrees}
	filter := filterFor(t, backend, stages.Hidden)
	filter(new(chunkOf("4")))

	later := chunkOf("5")
	later.Choice, later.FollowsTool = 1, true
	if filter(&later); show(&later) != "A:5" || len(backend.log) != 2 {
		t.Errorf("got %q after %q, want the answer after a look-up of its own", show(&later), backend.log)
	}
}

func filterFor(t *testing.T, backend stages.Backend, hiding stages.Hiding) stages.Filter {
	t.Helper()
	s, r := Spec.New(), &stages.Request{Backend: backend, Trace: new(stages.Trace), Send: stages.Params{Hiding: hiding}}
	if err := s.Prepare(r); err != nil {
		t.Fatal(err)
	}
	return s.Filter(r)
}
