package backend

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/stages/format"
)

// HasParser implements [stages.Backend].
func (s *Session) HasParser() bool {
	d, seen := s.Dialect(), s.known().parserSeen.Load()
	switch {
	case d.render.native && s.prompt.Effort == "none": // Ollama then runs none, even if the template opens a block
		return false
	case d.HasParser, seen != nil && !seen.Before(s.sinceRestart().since): // a restart may have taken the parser away
		return true
	case s.prompt.switchedOff(&format.Format{}): // what follows is known of requests that think
		return false
	}
	return s.sample.parses || s.sample.namesProcess && s.processParses()
}

// processParses tries llama.cpp, whose /props says "none" whatever its parser does. A trial takes
// a slot and its cached prompt, so each process gets only one, and the request's lookupBudget is spared.
func (s *Session) processParses() bool {
	server, name := s.server, s.name
	found, _ := s.known().parser.get(&Session{server: server, lookupBudget: lookupBudget}, "", freshness{},
		func() (finding, error) { return server.try(byText, name) })
	return found.parses
}

// ollamaParses reads /api/show. A model can list the capability by hand, so it must also
// have a parser of its own, or a template from which Ollama takes the markers.
func ollamaParses(show gjson.Result) bool {
	hasParser := strings.Contains(show.Get("modelfile").Str, "\nPARSER ") || strings.Contains(show.Get("template").Str, ".Thinking")
	return hasParser && show.Get(`capabilities.#(=="thinking")`).Exists()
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
	found, err := s.known().parser.get(s, "", s.sinceRestart(), func() (finding, error) { return server.findParser(d, name) })
	if found.parses {
		s.SawParser()
	}
	return found.parses, s.note(err) && (found.parses || d.trial == noTrial || d.parserCounts || s.isReasoning(found.content))
}

// isReasoning reports whether a trial's content is what a parser would have taken.
// A model that did not think shows nothing either way.
func (s *Session) isReasoning(content string) bool {
	f, _ := s.Format()
	_, marked := f.LeavesOpen(content)
	return marked || strings.TrimSpace(content) != "" && f.Opens(s.sample.text)
}

// CanKeepBudget implements [stages.Backend]. vLLM refuses a budget unless it has a
// reasoning parser. That is not worth a trial, as the proxy can keep one itself.
func (s *Session) CanKeepBudget() bool {
	d := s.Dialect()
	return d.Takes(Addition(d.BudgetField)) && (d.trial == noTrial || s.HasParser())
}

func (s *Server) findParser(d *Dialect, model string) (finding, error) {
	if d.trial != noTrial {
		return s.try(d.trial, model)
	}
	info, err := s.call(s.ctx, d.parser.path, "")
	parser := info.Get(d.parser.output)
	if err == nil && !parser.Exists() {
		err = errUnreadable
	}
	return finding{parses: parser.Str != ""}, s.count(d.parser.path, err)
}
