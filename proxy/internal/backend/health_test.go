package backend

import "testing"

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		health, models any
		ready          bool
	}{
		"healthy":                       {200, 500, true},
		"a dead engine lists its model": {503, 200, false},
		"a refusal is an answer":        {401, 500, true},
		"no /health, but a list":        {404, 200, true},
		"neither":                       {404, 502, false},
		"a slow /health, but a list":    {make(stall), 200, true},
		"a slow /health, and no list":   {make(stall), 502, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fake{replies: map[string]any{"/health": tc.health, "/v1/models": tc.models}}
			if err := f.start(t).Check(); (err == nil) != tc.ready {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheLastVerdictStandsWhileHealthIsSlow(t *testing.T) {
	t.Parallel()
	f := &fake{replies: map[string]any{"/health": 503}}
	server := f.start(t)
	_ = server.Check()
	f.swap(func(f *fake) { f.replies["/health"] = make(stall) })
	if server.Check() == nil {
		t.Error("ready, by the list of models")
	}
}
