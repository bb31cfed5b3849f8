package backend

import (
	"errors"
	"hash/maphash"
	"time"

	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"
)

const (
	responsesPath = "/v1/responses"
	// retrialEvery catches a restart that turned the store on or off and left no other sign.
	retrialEvery = 10 * time.Minute
	maxNotes     = 1 << 16
)

// StoresResponses reports whether the backend keeps a response for the next to build on.
func (s *Session) StoresResponses() (stores, known bool) {
	server, d, name := s.server, s.Dialect(), s.name
	if s.known(); s.unknown {
		return false, true
	}
	stores, err := s.model.stores.get(&Session{server: server, lookupBudget: lookupBudget}, "", freshness{refresh: retrialEvery},
		func() (bool, error) { return server.tryStore(d, name) })
	return stores, err == nil
}

// HostsHarmonyTools reports whether the server's own Responses route can run the tools that gpt-oss was trained with.
func (s *Session) HostsHarmonyTools() bool {
	f, _ := s.Format()
	return f.Name == "gpt_oss" && (s.Dialect().Name == "vllm" || s.Dialect().Name == "sglang")
}

// tryStore makes a response, and another that follows it. Some servers accept any
// previous_response_id, so only a longer prompt shows that the first was kept.
func (s *Server) tryStore(d *Dialect, model string) (bool, error) {
	request := `{"input":"Hi","max_output_tokens":1}`
	if d.IsGateway() {
		request = `{"input":"Hi","max_output_tokens":16}` // the least that OpenAI takes
	}
	request = withModel(request, model)
	first, err := s.call(s.ctx, responsesPath, request)
	if err != nil || first.Get("store").Raw == "false" {
		return false, s.unlessRefused(err)
	}
	request, _ = sjson.Set(request, "previous_response_id", first.Get("id").Str)
	second, err := s.call(s.ctx, responsesPath, request)
	const size = "usage.input_tokens"
	return second.Get(size).Int() > first.Get(size).Int(), s.unlessRefused(err)
}

// unlessRefused returns nil for an error by which a server shows that it lacks what was tried.
func (s *Server) unlessRefused(err error) error {
	switch status, _ := errors.AsType[statusError](err); {
	case status == fasthttp.StatusInternalServerError:
		err = errUnreadable // so that not every request tries again
	case status != fasthttp.StatusUnauthorized && status != fasthttp.StatusForbidden && isFinal(err):
		return nil
	}
	return s.count(responsesPath, err)
}

var noteSeed = maphash.MakeSeed()

// RememberNote keeps a few words about a stored response.
func (s *Session) RememberNote(responseID, note string) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.notes = insert(s.server.notes, maxNotes, maphash.String(noteSeed, responseID), note)
}

// RecallNote returns those, if they are still remembered.
func (s *Session) RecallNote(responseID string) string {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	return s.server.notes[maphash.String(noteSeed, responseID)]
}
