package backend

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/sse"
)

// A trialKind says how a reasoning parser shows in a trial generation.
type trialKind uint8

const (
	noTrial       trialKind = iota
	byText                  // as a reasoning field
	byTextOrCount           // or as a reasoning count, even one of 0
)

// trialRequest asks for enough tokens for an opener, a line break and a word.
// It streams, as older parsers take a whole reply with no closer for an answer.
const (
	chatPath     = "/v1/chat/completions"
	trialRequest = `{"messages":[{"role":"user","content":"Hi"}],"max_tokens":3,"stream":true,` +
		`"stream_options":{"include_usage":true},"chat_template_kwargs":{"enable_thinking":true,"thinking":true}}`
)

// HasParser implements [stages.Backend].
func (s *Session) HasParser() bool {
	seen := s.known().parserSeen.Load()
	// A restart may have taken the parser away.
	return s.Dialect().HasParser || seen != nil && !seen.Before(s.sinceRestart().since)
}

// SawParser implements [stages.Backend].
func (s *Session) SawParser() { s.known().parserSeen.Store(new(time.Now())) }

// HasGate implements [stages.Backend].
func (s *Session) HasGate() bool {
	if s.Dialect().trial != noTrial {
		return s.HasParser()
	}
	gated, _ := s.TryGate() // which generates nothing on such a server
	return gated
}

// TryGate implements [stages.Backend]. It finds out whether a reasoning parser
// runs, on the servers where that is what holds a constraint back.
func (s *Session) TryGate() (gated, known bool) {
	server, d, name := s.server, s.Dialect(), s.name
	switch {
	case d.parser.path == "" && d.trial == noTrial:
		return false, false
	case s.HasParser():
		return true, true
	}
	gated, err := s.known().parser.get(s, "", s.sinceRestart(), func() (bool, error) { return server.runsParser(d, name) })
	if gated {
		s.SawParser()
	}
	return gated, s.note(err)
}

// CanKeepBudget implements [stages.Backend]. vLLM refuses a budget unless it has a
// reasoning parser. That is not worth a trial, as the proxy can keep one itself.
func (s *Session) CanKeepBudget() bool {
	d := s.Dialect()
	return d.BudgetField != "" && (d.trial == noTrial || s.HasParser())
}

func (s *Server) runsParser(d *Dialect, model string) (bool, error) {
	if d.trial == noTrial {
		info, err := s.call(s.ctx, d.parser.path, "")
		parser := info.Get(d.parser.output)
		if err == nil && !parser.Exists() {
			err = errUnreadable
		}
		return parser.Str != "", s.count(d.parser.path, err)
	}
	events, err := s.try(model)
	return slices.ContainsFunc(events, d.trial.showsParser), s.count(chatPath, err)
}

func (k trialKind) showsParser(event gjson.Result) bool {
	delta := event.Get("choices.0.delta")
	counted := event.Get("usage.completion_tokens_details.reasoning_tokens").Type == gjson.Number
	return delta.Get("reasoning").Str+delta.Get("reasoning_content").Str != "" || counted && k == byTextOrCount
}

// try runs the trial generation and returns its events.
func (s *Server) try(model string) ([]gjson.Result, error) {
	request := trialRequest
	if model != "" {
		request, _ = sjson.Set(request, "model", model) // fails only on a bad path
	}
	stream, err := s.fetch(s.ctx, chatPath, request)
	if err != nil {
		return nil, err
	}
	var events []gjson.Result
	for len(stream) > 0 {
		var e sse.Event
		e, stream = sse.Cut(stream)
		if sse.Check(e.Data, maxLookupDepth) != nil {
			continue
		}
		event := gjson.ParseBytes(e.Data)
		if problem := event.Get("error"); problem.Type != gjson.Null {
			return nil, statusError(cmp.Or(problem.Get("code").Int(), 500))
		}
		events = append(events, event)
	}
	if len(events) == 0 {
		return nil, errUnreadable
	}
	return events, nil
}
