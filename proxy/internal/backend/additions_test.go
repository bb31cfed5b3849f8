package backend

import (
	"slices"
	"testing"
	"time"

	"thinkwire/stages"
)

func TestBlamed(t *testing.T) {
	const running, ids Addition = "stream_options.continuous_usage_stats", "return_token_ids"
	for message, want := range map[string][]Addition{
		"unknown field return_token_ids":                    {ids},
		"stream_options.continuous_usage_stats: not known":  {running},
		"stream_options is not supported":                   {AddedUsage, running},
		"stream must be false":                              {AddedStream},
		"the upstream says that the context is much longer": nil,
	} {
		if got := Blamed([]Addition{AddedStream, AddedUsage, running, ids}, []byte(message)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", message, got, want)
		}
	}
}

func TestRefusalsAreRemembered(t *testing.T) {
	age := func(s *Server) {
		s.doubted = time.Time{}
		s.refusals[refusalKey{"m", 1}] = refusal{[]Addition{AddedStream, AddedTag}, time.Now().Add(-refusalsStand)}
	}
	for name, tc := range map[string]struct {
		model     string
		shape     uint64
		meanwhile func(*Server)
		withdrawn bool
	}{
		"for the same shape":    {"m", 1, func(*Server) {}, true},
		"not for another":       {"m", 2, func(*Server) {}, false},
		"nor for another model": {"n", 1, func(*Server) {}, false},
		"until a doubt":         {"m", 1, (*Server).Doubt, false},
		"or until they are old": {"m", 1, age, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := (&fake{replies: map[string]any{"/v1/models": object{}}}).start(t)
			bind(server, Prompt{}).RememberRefusal(1, []Addition{AddedStream})
			bind(server, Prompt{}).RememberRefusal(1, []Addition{AddedTag})
			tc.meanwhile(server)
			s := server.Begin()
			s.Bind(tc.model, Prompt{})
			s.RecallRefusals(tc.shape)
			if streams, tags := s.Has(stages.Streams), s.Has(stages.StructuralTags); streams == tc.withdrawn || tags == tc.withdrawn {
				t.Errorf("streams %v, tags %v", streams, tags)
			}
		})
	}
}
