package backend

import (
	"time"

	"thinkwire/stages"
)

// Tests that need an engine are in package backend_test, as proxytest imports
// this package. These are the internals that they reach.

const ControlIDs = controlIDs

// AgeRefusals makes every remembered refusal too old to stand.
func (s *Server) AgeRefusals() {
	s.doubted = time.Time{}
	for key, r := range s.refusals {
		s.refusals[key] = refusal{r.additions, time.Now().Add(-refusalsStand)}
	}
}

func (s *Session) SetLookupBudget(budget time.Duration) { s.lookupBudget = budget }

func (s *Session) EndsAsRendered(seen stages.Sighting) { s.endsAsRendered(seen) }

func (s *Session) LearnedFromOneModel() { s.learnedFromOneModel() }

func EndsWithShared(tail, a, b string) bool {
	return endsWithShared([]byte(tail), []byte(a), []byte(b))
}
