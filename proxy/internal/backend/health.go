package backend

import (
	"context"
	"errors"
	"time"
)

// healthTimeout is how long each question of a check is waited for.
const healthTimeout = 750 * time.Millisecond

// Check reports whether the backend answers. A refusal is an answer.
//
// vLLM lists its models even when its engine is dead, so /health comes first.
// SGLang generates a token for that, which can take seconds. While it is under
// way the last verdict stands, or, if there is none yet, the list of models decides.
func (s *Server) Check() error {
	session := &Session{server: s, lookupBudget: healthTimeout}
	verdict, err := s.health.get(session, "", freshness{since: time.Now()}, func() (error, error) {
		err := s.answers(s.ctx, "/health")
		if errors.Is(err, errNotFound) {
			err = s.answers(s.ctx, "/v1/models")
		}
		return err, nil
	})
	if errors.Is(err, errSlow) {
		ctx, cancel := context.WithTimeout(s.ctx, healthTimeout)
		defer cancel()
		verdict = s.answers(ctx, "/v1/models")
	}
	if isFinal(verdict) {
		return nil
	}
	return verdict
}

func (s *Server) answers(ctx context.Context, path string) error {
	_, err := s.fetch(ctx, path, "")
	return err
}
