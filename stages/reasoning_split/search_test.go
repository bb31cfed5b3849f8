package reasoningsplit

import "testing"

func TestAnyCloserPrefersATagToProse(t *testing.T) {
	for text, want := range map[string]struct {
		at    int
		prose bool
	}{
		"a":                             {-1, false},
		"a</think>Here's my response:":  {1, false},
		"aHere's my response:":          {1, true},
		"aHere's my response:b</think>": {21, false},
	} {
		if _, at, prose := anyCloser([]byte(text)); at != want.at || prose != want.prose {
			t.Errorf("%q: got %d and %v, want %+v", text, at, prose, want)
		}
	}
}
