package backend_test

import (
	"net/http"
	"testing"
)

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		health, models http.HandlerFunc
		ready          bool
	}{
		"healthy":                       {status(200), status(500), true},
		"a dead engine lists its model": {status(503), status(200), false},
		"a refusal is an answer":        {status(401), status(500), true},
		"no /health, but a list":        {status(404), status(200), true},
		"neither":                       {status(404), status(502), false},
		"a slow /health, but a list":    {stall, status(200), true},
		"a slow /health, and no list":   {stall, status(502), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := &engine{Handlers: handlers{"/health": tc.health, "/v1/models": tc.models}}
			if err := connect(t, e).Check(); (err == nil) != tc.ready {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheLastVerdictStandsWhileHealthIsSlow(t *testing.T) {
	t.Parallel()
	e := &engine{Handlers: handlers{"/health": status(503)}}
	server := connect(t, e)
	_ = server.Check()
	e.Set(func() { e.Handlers["/health"] = stall })
	if server.Check() == nil {
		t.Error("ready, by the list of models")
	}
}
