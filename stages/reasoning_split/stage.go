// Package reasoningsplit is the stage reasoning_split, which labels a reply's
// text and tokens as reasoning, markers or answer.
package reasoningsplit

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name: "reasoning_split",
	Core: true,
	New: func() stages.Stage {
		return &stage{Format: "auto", Start: "auto", Field: "auto", Whitespace: "trim"}
	},
}

var fields = map[string]stages.Field{
	"reasoning":         stages.FieldReasoning,
	"reasoning_content": stages.FieldReasoningContent,
	"both":              stages.FieldReasoning | stages.FieldReasoningContent,
}

type stage struct {
	Format     string `yaml:"format"`
	Start      string `yaml:"start"`
	Field      string `yaml:"field"`
	Whitespace string `yaml:"whitespace"`
	Markers    struct {
		Open  string `yaml:"open"`
		Close string `yaml:"close"`
	} `yaml:"markers"`

	fixed    *format.Format // nil to detect it
	grammars sync.Map       // *format.Format to *grammar
}

func (s *stage) Init(stages.Pipeline) error {
	if !strings.EqualFold(s.Format, "auto") {
		if s.fixed = format.Lookup(s.Format); s.fixed == nil {
			return &stages.OptionError{
				Key: "format", Problem: fmt.Sprintf("unknown format %q (see `thinkwire formats`)", s.Format),
				Value: s.Format, Valid: append(format.Names(), "auto"),
			}
		}
	}
	return cmp.Or(
		s.initMarkers(),
		stages.OneOf("start", s.Start, "auto", "inside", "outside"),
		stages.OneOf("field", s.Field, "auto", "reasoning", "reasoning_content", "both"),
		stages.OneOf("whitespace", s.Whitespace, "trim", "keep"),
	)
}

func (s *stage) initMarkers() error {
	opener, closer := s.Markers.Open, s.Markers.Close
	base := cmp.Or(s.fixed, format.Lookup("think"))
	switch {
	case opener == "" && closer == "":
		return nil
	case strings.TrimSpace(opener) == "" || strings.TrimSpace(closer) == "":
		return &stages.OptionError{Key: "markers", Problem: "needs both open and close, each more than whitespace"}
	case !base.Paired():
		return &stages.OptionError{Key: "markers", Problem: fmt.Sprintf("format %s has no pair of markers to replace", base.Name)}
	}
	s.fixed = base.WithMarkers(opener, closer)
	return nil
}

// Splits implements [stages.Splitter].
func (s *stage) Splits() bool { return s.fixed == nil || s.fixed.Splits() }

func (s *stage) Prepare(r *stages.Request) error {
	f, from := s.fixed, format.FromConfig
	if f == nil {
		f, from = r.Backend.Format()
	}
	r.Format, r.Start = f, s.startFinder(f, r.Backend)
	r.Trace.Format, r.Trace.FormatFrom = f.Name, from

	r.Send.Field = fields[s.Field]
	if f.Splits() {
		r.AskForTokens()
	}
	if f.Special {
		r.Send.Extras |= stages.Special
	}
	// A parser that drops the padding with the closer hides where the block
	// ended. It is still needed to find calls and to hold a grammar back.
	needsParser := len(r.Tools) > 0 || r.Send.Constraint.Kind != stages.Unconstrained
	if f.Splits() && from != format.FromDefault && !f.Special && !needsParser {
		r.Send.Extras |= stages.Unsplit
	}
	return nil
}

func (s *stage) startFinder(f *format.Format, backend stages.Backend) func([]int32) stages.Start {
	return func(promptTail []int32) stages.Start {
		switch {
		case !f.Paired():
			return stages.Start{From: stages.StartFromFormat}
		case s.Start != "auto":
			return stages.Start{Inside: s.Start == "inside", From: stages.StartFromConfig}
		}
		return backend.Start(f, promptTail)
	}
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	markers := r.Format
	if !markers.Splits() {
		markers, _ = r.Backend.Format() // to count what the backend splits
	}
	parser := r.Backend.HasParser()
	raw := r.Send.Extras.Has(stages.Unsplit)
	forced := forcedBytes(r.Send.Constraint)
	if parser && raw {
		forced = "" // the parser holds the grammar back, and leaves the reasoning in the text
	}
	// A backend that is left to hide the reasoning keeps the ids too, if it has a parser.
	parser = parser || r.LeavesHidingToBackend() && r.Send.Extras.Has(stages.IDs)
	state := &reply{
		grammar:       s.grammar(r.Format),
		markers:       markers,
		vocabulary:    learnVocabulary(s.grammar(markers), r.Backend),
		backend:       r.Backend,
		trace:         r.Trace,
		findStart:     r.Start,
		trim:          s.Whitespace == "trim",
		tools:         len(r.Tools) > 0,
		strip:         r.Send.Extras.Has(stages.Special) && !r.Asked.Extras.Has(stages.Special),
		stops:         len(r.Send.Stop) > 0,
		lag:           lagOf(r),
		forced:        forced,
		proven:        !r.Send.Constraint.Unproven,
		parser:        parser && !raw && !r.Send.Hiding.Hides(),
		stripped:      r.Format.Special && !r.Send.Extras.Has(stages.Special),
		hiding:        r.Send.Hiding.Hides(),
		eosWithFinish: r.Backend.Has(stages.EOSWithFinish),
	}
	return state.filter
}

// grammar compiles each format once.
func (s *stage) grammar(f *format.Format) *grammar {
	g, ok := s.grammars.Load(f)
	if !ok {
		g, _ = s.grammars.LoadOrStore(f, compile(f))
	}
	return g.(*grammar)
}
