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
	r.Trace.Format, r.Trace.FormatFrom = f.Name, from
	r.Format, r.Start = f, s.startFinder(f, r)

	r.Send.Field = fields[s.Field]
	if f.Splits() {
		r.AskForTokens()
	}
	if f.Special {
		r.Send.Extras |= stages.Special
	}
	if takesOverFromParser(r) {
		r.Send.Extras |= stages.Unsplit
	}
	// The filter finds these answers cached. Asked once the backend generates, they
	// could wait behind that, or come from a model that has taken its place.
	lookUpVocabulary(s.grammar(f), r.Backend)
	r.Backend.HasParser()
	return nil
}

// takesOverFromParser reports whether to turn the backend's parser off. One that
// drops the padding with the closer hides where the block ended. It is still needed
// to find calls, to hold a grammar back, and wherever the proxy would have to guess.
func takesOverFromParser(r *stages.Request) bool {
	needed := len(r.Tools) > 0 || r.Send.Constraint.Kind != stages.Unconstrained
	if needed || !r.Format.Splits() || r.Format.Special || !r.Backend.Has(stages.OptionalParser) {
		return false
	}
	b := r.Belief()
	return b.Evidence() > stages.Guessed && b.FormatFrom != stages.FormatFromPlainTemplate
}

func (s *stage) startFinder(f *format.Format, r *stages.Request) func([]int32) stages.Start {
	backend, moved := r.Backend, r.MovesStart != ""
	if r.Trace.FormatFrom == format.FromName && f.Start == format.InsideUnlessOff {
		// A name does not say what this server does when the request has no switch.
		cautious := *f
		cautious.Start, f = format.InsideIfOn, &cautious
	}
	return func(promptTail []int32) stages.Start {
		switch {
		case !f.Paired():
			return stages.Start{From: stages.StartFromFormat, Evidence: stages.Confirmed}
		case s.Start == "auto":
			return backend.Start(f, promptTail)
		}
		start := stages.Start{Inside: s.Start == "inside", From: stages.StartFromConfig, Evidence: stages.Declared}
		if moved { // the operator spoke of the template's prompts
			if own := backend.Start(f, promptTail); !own.Guessed() {
				return own
			}
			start.Evidence = stages.Guessed
		}
		return start
	}
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	parser, raw, hiding := r.Backend.HasParser(), r.Send.Extras&(stages.Unsplit|stages.RawText) != 0, r.Send.Hiding.Hides()
	forced, proven := forcedBytes(r.Send.Constraint), !r.Send.Constraint.Unproven
	// A parser holds the grammar back even if it leaves the reasoning in the text.
	// A server that ignores the grammar may begin its reasoning as JSON does.
	if parser && raw || hiding && !proven {
		forced = ""
	}
	// A backend that is left to hide the reasoning keeps the ids too, if it has a parser.
	parser = parser || r.LeavesHidingToBackend() && r.Send.Extras.Has(stages.IDs)
	namesStop := r.Backend.Has(stages.NamesStop) && (r.Choices == 1 || !r.Backend.Has(stages.NamesLoneStop))
	state := &reply{
		stage:         s,
		backend:       r.Backend,
		trace:         r.Trace,
		findStart:     r.Start,
		trim:          s.Whitespace == "trim",
		tools:         len(r.Tools) > 0,
		specials:      specialsOf(r),
		stops:         len(r.Send.Stop) > 0,
		unnamedStops:  len(r.Send.Stop) > 0 && !namesStop || r.Send.StopTokens,
		limit:         r.Send.MaxTokens,
		lag:           lagOf(r),
		forced:        forced,
		proven:        proven,
		parser:        parser && !raw,
		hiding:        hiding,
		folded:        r.Send.Extras.Has(stages.Stream) && !r.Asked.Extras.Has(stages.Stream) && !r.Expects(stages.Pause),
		leavesEarly:   hiding && r.Backend.Has(stages.LeavesBlockEarly) && r.Send.Extras.Has(stages.Stream) && len(r.Tools) > 0 && !r.Send.ToolChoice.None,
		whole:         !r.Asked.Extras.Has(stages.Stream),
		detokenizes:   r.Backend.Has(stages.Tokenizer),
		eosWithFinish: r.Backend.Has(stages.EOSWithFinish),
	}
	from := r.Trace.FormatFrom
	state.firstConfig = state.newSplitConfig(stages.Belief{Format: r.Format, FormatFrom: from, FormatEvidence: stages.FormatEvidence(from)})
	state.bestConfig = &state.firstConfig
	return state.filter
}

func specialsOf(r *stages.Request) specials {
	switch {
	case r.Asked.Extras.Has(stages.Special):
		return shownToClient
	case r.Send.Extras.Has(stages.Special):
		return shownToProxy
	}
	return removed
}

// grammar compiles each format once.
func (s *stage) grammar(f *format.Format) *grammar {
	g, ok := s.grammars.Load(f)
	if !ok {
		g, _ = s.grammars.LoadOrStore(f, compile(f))
	}
	return g.(*grammar)
}
