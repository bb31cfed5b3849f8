package backend

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/sse"
	"thinkwire/stages"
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
	trialPath    = "/v1/chat/completions"
	trialRequest = `{"messages":[{"role":"user","content":"Hi"}],"max_tokens":3,"stream":true,` +
		`"stream_options":{"include_usage":true},"chat_template_kwargs":{"enable_thinking":true,"thinking":true}}`
)

// hasGate finds out whether a reasoning parser runs, on the servers where that
// is what holds a constraint back.
func (s *Session) hasGate(mayTry bool) (yes, known bool) {
	server, d, name := s.server, s.Dialect(), s.name
	if d.parser.path == "" && d.trial == noTrial {
		return false, false
	}
	if seen, _ := s.Has(stages.Parser); seen {
		return true, true
	}
	if d.trial != noTrial && !mayTry {
		return false, false
	}
	yes, err := s.known().parser.get(s, "", s.sinceRestart(), func() (bool, error) { return server.runsParser(d, name) })
	if yes {
		s.SawParser()
	}
	return yes, s.note(err)
}

// hasOwnBudget is not worth a trial, as the proxy can keep a budget itself. vLLM
// refuses one unless it has a reasoning parser.
func (s *Session) hasOwnBudget() (yes, known bool) {
	if d := s.Dialect(); d.BudgetField == "" || d.trial == noTrial {
		return d.BudgetField != "", true
	}
	return s.Has(stages.Parser)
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
	return slices.ContainsFunc(events, d.trial.showsParser), s.count(trialPath, err)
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
	stream, err := s.fetch(s.ctx, trialPath, request)
	if err != nil {
		return nil, err
	}
	var events []gjson.Result
	for len(stream) > 0 {
		var e sse.Event
		if e, stream = sse.Cut(stream); sse.Check(e.Data, maxLookupDepth) != nil {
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
