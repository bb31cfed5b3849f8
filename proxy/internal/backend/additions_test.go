package backend_test

import (
	"net/http"
	"slices"
	"testing"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxytest"
	"thinkwire/stages"
)

func TestBlamed(t *testing.T) {
	const running, ids backend.Addition = "stream_options.continuous_usage_stats", "return_token_ids"
	for message, want := range map[string][]backend.Addition{
		"unknown field return_token_ids":                    {ids},
		"stream_options.continuous_usage_stats: not known":  {running},
		"stream_options is not supported":                   {backend.AddedUsage, running},
		"stream must be false":                              {backend.AddedStream},
		"the upstream says that the context is much longer": nil,
	} {
		if got := backend.Blamed([]backend.Addition{backend.AddedStream, backend.AddedUsage, running, ids}, []byte(message)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", message, got, want)
		}
	}
}

func TestRefusalsAreRemembered(t *testing.T) {
	for name, tc := range map[string]struct {
		model     string
		shape     uint64
		meanwhile func(*backend.Server)
		withdrawn bool
	}{
		"for the same shape":    {"m", 1, func(*backend.Server) {}, true},
		"not for another":       {"m", 2, func(*backend.Server) {}, false},
		"nor for another model": {"n", 1, func(*backend.Server) {}, false},
		"until a doubt":         {"m", 1, (*backend.Server).Doubt, false},
		"or until they are old": {"m", 1, (*backend.Server).AgeRefusals, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := connect(t, &engine{Handlers: handlers{"/v1/models": proxytest.Reply(http.StatusOK, "{}")}})
			bind(server, backend.Prompt{}).RememberRefusal(1, []backend.Addition{backend.AddedStream})
			bind(server, backend.Prompt{}).RememberRefusal(1, []backend.Addition{backend.AddedTag})
			tc.meanwhile(server)
			s := server.Begin()
			s.Bind(tc.model, backend.Prompt{})
			s.RecallRefusals(tc.shape)
			if streams, tags := s.Has(stages.Streams), s.Has(stages.StructuralTags); streams == tc.withdrawn || tags == tc.withdrawn {
				t.Errorf("streams %v, tags %v", streams, tags)
			}
		})
	}
}
