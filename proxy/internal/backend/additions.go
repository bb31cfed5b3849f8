package backend

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// An Addition is something that the proxy put into a client's request, named by
// its path there. Each is a trial: if the backend refuses it, it is withdrawn.
type Addition string

// The additions that are not a dialect's own. Its budget field is one too.
const (
	AddedUsage        Addition = "stream_options.include_usage"
	AddedRunningUsage Addition = "stream_options.continuous_usage_stats"
	AddedStream       Addition = "stream"
	AddedSpecial      Addition = "skip_special_tokens"
	AddedUnspaced     Addition = "spaces_between_special_tokens"
	AddedReasoning    Addition = "messages.reasoning_content" // of earlier turns, in any form
	AddedTag          Addition = "structural_tag"
)

// Chosen names a way to ask for something of the client's, where the proxy has
// another way too. word is what the backend's refusal would name.
func Chosen(word string) Addition { return Addition(chosen + word) }

const chosen = "chosen."

// IsChosen reports whether a is from [Chosen], and so is given up last.
func (a Addition) IsChosen() bool { return strings.HasPrefix(string(a), chosen) }

// refusalsStand is how long a refusal is remembered while nothing suggests that
// the backend has changed.
const refusalsStand = 10 * time.Minute

// A refusal is what a backend would not take in requests of one shape.
type refusal struct {
	additions []Addition
	at        time.Time
}

// isNamedIn reports whether an error mentions the addition, or the member that holds it.
func (a Addition) isNamedIn(message []byte) bool {
	if a == AddedStream { // of which stream_options and upstream say nothing
		message = bytes.ReplaceAll(bytes.ReplaceAll(message, []byte("stream_"), nil), []byte("upstream"), nil)
	}
	return bytes.Contains(bytes.ToLower(message), []byte(a[strings.LastIndexByte(string(a), '.')+1:]))
}

// Blamed returns those of added that an error names.
func Blamed(added []Addition, message []byte) []Addition {
	named := slices.DeleteFunc(slices.Clone(added), func(a Addition) bool { return !a.isNamedIn(message) })
	if len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(slices.Clone(added), func(a Addition) bool {
		holder, _, nested := strings.Cut(string(a), ".")
		return !nested || a.IsChosen() || !bytes.Contains(message, []byte(holder))
	})
}

// Withdraw has the rest of the session do without those additions.
func (s *Session) Withdraw(additions []Addition) {
	narrowed := *s.Dialect()
	narrowed.withdrawn = slices.Concat(narrowed.withdrawn, additions)
	s.narrowed = &narrowed
}

// WithdrawAll leaves the session nothing of the proxy's own to add.
func (s *Session) WithdrawAll() { s.Withdraw([]Addition{everyAddition}) }

const everyAddition Addition = "*"

// Takes reports whether an addition may be tried.
func (d *Dialect) Takes(a Addition) bool {
	return a != "" && !slices.Contains(d.withdrawn, a) && (a.IsChosen() || !slices.Contains(d.withdrawn, everyAddition))
}

// RecallRefusals withdraws what the backend has refused in requests of that shape.
// An addition may be refused only beside some member of the client's, so one
// client's request says nothing about those of other shapes.
func (s *Session) RecallRefusals(shape uint64) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	for _, shape := range [...]uint64{shape, anyShape} {
		if r := s.server.refusals[refusalKey{s.name, shape}]; s.server.stillRefuses(r) {
			s.Withdraw(r.additions)
		}
	}
}

// anyShape is for the lack of a tool parser, which is a fact about the server.
const anyShape = 0

// RememberRefusal records additions without which a request of that shape was served.
func (s *Session) RememberRefusal(shape uint64, additions []Addition) {
	server, key := s.server, refusalKey{s.name, shape}
	server.mu.Lock()
	if earlier := server.refusals[key]; server.stillRefuses(earlier) {
		additions = slices.Concat(earlier.additions, additions)
	}
	additions = slices.Compact(slices.Sorted(slices.Values(additions)))
	server.refusals = insert(server.refusals, maxModels, key, refusal{additions, time.Now()})
	if slices.Contains(additions, ToolParser) {
		server.refusals = insert(server.refusals, maxModels, refusalKey{s.name, anyShape}, refusal{[]Addition{ToolParser}, time.Now()})
	}
	server.mu.Unlock()

	for _, a := range additions {
		switch {
		case a == ToolParser: // which is what the stage is for
		case a.IsChosen():
			s.Notice("the backend refused " + string(a[len(chosen):]) + " in a translated request, so such requests go without it")
		default:
			s.Notice("the backend refused what the proxy added to a request, so such requests go without it, and their counts may be estimates: " + string(a))
		}
	}
}

type refusalKey struct {
	model string
	shape uint64
}

// stillRefuses needs s.mu.
func (s *Server) stillRefuses(r refusal) bool {
	return r.at.After(s.doubted) && time.Since(r.at) < refusalsStand
}
