package backend

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/toolformat"
)

// maxModelName bounds what a client can put into cache keys and look-ups.
const maxModelName = 512

// A model is what has been learned about one model.
type model struct {
	format     atomic.Pointer[detected]
	callFormat atomic.Pointer[*toolformat.Format] // which may be nil
	parserSeen atomic.Pointer[time.Time]          // in a reply
	vocabulary cache[[]int32]
	texts      cache[string]    // by ids
	renderings cache[rendering] // by the shape of the prompt
	controls   cache[[]string]  // the texts of the control tokens, by id
	parser     cache[finding]
	stores     cache[bool]

	// How many look-ups have been answered, and how many had been when the sample was last found unchanged.
	learned, checked atomic.Int64

	mu     sync.Mutex
	starts map[string]int // by the shape of the prompt; above 0 if its replies have started inside
}

// lookUp returns an entry of one of a model's caches, which is fetched once.
func lookUp[V any](s *Session, c *cache[V], key string, fetch func() (V, error)) (V, error) {
	m := s.known()
	return c.get(s, key, freshness{}, func() (V, error) {
		defer m.learned.Add(1)
		return fetch()
	})
}

type detected struct {
	format *format.Format
	from   string
}

func newModel() *model {
	m := new(model)
	m.vocabulary.limit, m.texts.limit, m.renderings.limit = 256, 64, 2*maxShapes
	m.controls.limit, m.parser.limit, m.stores.limit = 1, 1, 1
	return m
}

// A Session is the backend as one request sees it. It implements
// [stages.Backend], for one goroutine.
type Session struct {
	server          *Server
	identity        *Identity
	narrowed        *Dialect      // without the additions that were withdrawn; nil if none were
	lookupBudget    time.Duration // what is left of it
	askedAboutCalls bool          // a stage has
	degraded        bool          // a look-up failed in a way that may pass

	name    string
	prompt  Prompt
	model   *model
	sample  rendering
	unknown bool // the backend has no model of that name
}

// Begin starts a request's session. Its dialect is known at once, and the rest
// after [Session.Bind].
func (s *Server) Begin() *Session {
	session := &Session{server: s, lookupBudget: lookupBudget}
	var err error
	session.identity, err = s.identity(session)
	session.degraded = err != nil
	return session
}

// Patiently lets the session wait for every look-up, as no client is waiting for it.
func (s *Session) Patiently() *Session {
	s.lookupBudget = 2 * lookupTimeout
	return s
}

// Dialect returns the server's dialect, less what has been withdrawn.
func (s *Session) Dialect() *Dialect { return cmp.Or(s.narrowed, s.identity.Dialect) }

// Bind ties the session to the request's model and prompt, and returns the
// model's names.
func (s *Session) Bind(name string, prompt Prompt) []string {
	s.name, s.prompt = strings.Clone(name[:min(len(name), maxModelName)]), prompt
	if s.identity.Omits(s.name) && !s.degraded && s.Dialect().Name == "vllm" {
		// It may be an adapter that was loaded since.
		s.server.doubtUnlessWithin(time.Second)
		s.identity, _ = s.server.identity(s)
	}
	return s.identity.Names(s.name)
}

// LacksModel reports whether the backend is known to have no model of the request's name.
func (s *Session) LacksModel() bool { return s.known() != nil && s.unknown }

// SetPrompt makes later look-ups go by another prompt.
func (s *Session) SetPrompt(p Prompt) { s.prompt = p }

// known returns what has been learned about the model, once it is known to be
// still the same model.
func (s *Session) known() *model {
	if s.model == nil {
		server, d, name := s.server, s.Dialect(), s.name
		fresh := s.sinceRestart()
		if d.render.generates {
			fresh = freshness{since: server.forgotten()} // its replies show their prompts, and so any change
		}
		var err error
		s.sample, err = server.samples.get(s, d.Name+" "+name, fresh, func() (rendering, error) { return server.render(server.ctx, d, sampleRoute(d), name) })
		s.note(err)
		// Names that the backend does not know must not cost look-ups, or push real models out.
		s.unknown = s.identity.Omits(name) && errors.Is(err, errNotFound)
		if s.unknown {
			s.model = newModel()
		} else {
			s.model = server.modelFor(s.identity.fingerprint(name) + s.sample.digest)
		}
	}
	return s.model
}

// sinceRestart is the freshness of what a restart of the server can change.
func (s *Session) sinceRestart() freshness {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	return freshness{since: s.server.doubted, refresh: refreshEvery}
}

// note reports whether a look-up worked, and remembers a failure that may pass.
func (s *Session) note(err error) bool {
	if err != nil && !isFinal(err) {
		s.degraded = true
	}
	return err == nil
}

// wait blocks until done is closed, until has come or lookupBudget is used up.
func (s *Session) wait(done <-chan struct{}, until time.Time) {
	began := time.Now()
	timer := time.NewTimer(min(until.Sub(began), s.lookupBudget))
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
	s.lookupBudget -= time.Since(began)
}

// Format implements [stages.Backend].
func (s *Session) Format() (*format.Format, string) {
	if found := s.known().format.Load(); found != nil {
		return found.format, found.from
	}
	isToken := func(text string) bool {
		ids, _ := s.Vocabulary(text)
		return len(ids) == 1
	}
	evidence := format.Evidence{Template: s.sample.text, Names: s.identity.Names(s.name), Renderings: s.sampleRenderings()}
	// A tokenizer that makes one token of a made-up marker proves nothing.
	// One that refuses it may still know real ones.
	if ids, ok := s.Vocabulary("<|thinkwire|>"); len(ids) > 1 || !ok && !s.degraded {
		evidence.IsToken = isToken
	}
	f, from := format.Detect(evidence)
	searched := evidence.IsToken != nil || s.Dialect().template.path != ""
	if stages.FormatEvidence(from) == stages.Guessed && searched && !s.degraded && evidence.Renderings.ShowsNoReasoning() {
		from = stages.FormatFromPlainTemplate
	}
	if !s.degraded {
		s.model.format.Store(&detected{f, from})
	}
	return f, from
}

// Has implements [stages.Backend].
func (s *Session) Has(feature stages.Feature) bool { return s.Dialect().has(feature) }

// Vocabulary implements [stages.Backend].
func (s *Session) Vocabulary(text string) ([]int32, bool) {
	ids, ok := s.spelling(text)
	if id, isControl := s.controlToken(text, ids); isControl {
		return []int32{id}, true
	}
	return ids, ok
}

// spelling returns the ids that the tokenizer makes of a short text.
func (s *Session) spelling(text string) ([]int32, bool) {
	server, d, name := s.server, s.Dialect(), s.name
	m := s.known()
	if d.tokenize.path == "" || s.unknown {
		return nil, false
	}
	ids, err := lookUp(s, &m.vocabulary, text, func() ([]int32, error) { return server.tokenize(server.ctx, d, name, text) })
	return ids, s.note(err)
}

// Tokenize implements [stages.Backend].
func (s *Session) Tokenize(text string) ([]int32, bool) {
	return direct(s, func(ctx context.Context) ([]int32, error) { return s.server.tokenize(ctx, s.Dialect(), s.name, text) })
}

// Detokenize implements [stages.Backend].
func (s *Session) Detokenize(ids []int32) (string, bool) {
	return direct(s, func(ctx context.Context) (string, error) { return s.server.detokenize(ctx, s.Dialect(), s.name, ids) })
}

// direct makes a look-up that is of no use to other requests.
func direct[V any](s *Session, fetch func(context.Context) (V, error)) (value V, ok bool) {
	if s.lookupBudget <= 0 {
		return value, false
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.server.ctx, s.lookupBudget)
	defer cancel()
	value, err := fetch(ctx)
	s.lookupBudget -= time.Since(began)
	return value, err == nil
}

// Notice implements [stages.Backend].
func (s *Session) Notice(message string) { s.server.notice(s.name, message) }
