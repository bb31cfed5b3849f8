// Package toolcalls is the stage tool_calls, which turns the model's markup into
// calls, and sends a call only once it is complete.
package toolcalls

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/stopstring"
	"thinkwire/stages/toolformat"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:     "tool_calls",
	Needs:    []string{"reasoning_split"},
	Core:     true,
	Optional: true,
	New:      func() stages.Stage { return &stage{Format: auto, Parser: auto} },
}

const (
	auto    = "auto"
	byProxy = "proxy"
)

type stage struct {
	Format          string `yaml:"format"`
	Parser          string `yaml:"parser"`
	StreamArguments bool   `yaml:"stream_arguments"`

	fixed   *toolformat.Format // nil to detect it
	formats sync.Map           // formatPair to *format.Format
}

func (s *stage) Init(stages.Pipeline) error {
	if !strings.EqualFold(s.Format, auto) {
		if advice := toolformat.Advice(s.Format); advice != "" {
			return &stages.OptionError{Key: "format", Problem: fmt.Sprintf("%q cannot be used: %s", s.Format, advice)}
		}
		if s.fixed = toolformat.Lookup(s.Format); s.fixed == nil {
			return &stages.OptionError{
				Key: "format", Problem: fmt.Sprintf("unknown format %q (see `thinkwire formats`)", s.Format),
				Value: s.Format, Valid: append(toolformat.Names(), auto),
			}
		}
	}
	return stages.OneOf("parser", s.Parser, auto, byProxy)
}

func mayCall(r *stages.Request) bool { return len(r.Tools) > 0 && !r.Asked.ToolChoice.None }

// errUnparsed is final, as the client would otherwise get markup for an answer.
var errUnparsed = &stages.Refusal{Final: true, Message: "the backend does not parse this model's tool calls, and their format is not known; " +
	"the operator can set stages.tool_calls.format (see `thinkwire formats`), or start the backend with a tool parser"}

var errPending = &stages.Refusal{Final: true, Unavailable: true, Message: "the backend does not parse this model's tool calls, and the look-up of their format has failed"}

func (s *stage) Prepare(r *stages.Request) error {
	if !mayCall(r) {
		return nil
	}
	support := r.Backend.Calls()
	f := cmp.Or(s.fixed, support.Format)
	if f != nil {
		r.Trace.CallFormat = f.Name
	}
	// Such a server would show the thought of a tool loop's later turns as the answer.
	spoilsReasoning := r.Backend.Has(stages.LeavesBlockEarly) && f != nil && r.Format.Paired() && !r.Inflexible
	switch {
	case !r.Steerable:
		return nil
	case r.Asked.ToolChoice.Required:
		return s.prepareForced(r, support, spoilsReasoning)
	case !support.Unparsed && s.Parser == auto && !spoilsReasoning:
		letThoughtEnd(r, f)
		return nil
	case f == nil && support.Pending:
		return errPending
	case f == nil:
		return errUnparsed
	}

	r.Send.Extras |= stages.Special
	r.Format = s.withOpeners(r.Format, f)
	switch {
	case support.Refused && !r.Inflexible, spoilsReasoning:
		r.Send.ToolChoice = stages.ToolChoice{None: true}
	case !support.Unparsed:
		letThoughtEnd(r, f)
		return takeOver(r)
	}
	// While a stop string holds the text back, a reasoning parser writes a call's markers where their ids come.
	if len(r.Send.Stop) > 0 && !r.Inflexible && r.Backend.Has(stages.TextLags) && r.Backend.HasParser() {
		if err := stopstring.Take(r); err != nil {
			return err
		}
	}
	return keepStrict(r, f)
}

// prepareForced is for a request that requires a call. bypassed is set if the server's parser gets no calls at all.
func (s *stage) prepareForced(r *stages.Request, support stages.CallSupport, bypassed bool) error {
	if r.Inflexible && r.Optional { // on another route the response would not be stored
		if support.Unparsed {
			r.Trace.Did("skipped_tool_choice")
		}
		return nil
	}
	canTakeOver := !support.Unparsed && r.Backend.Has(stages.ShowsRawText)
	force(r, support.Unparsed || bypassed || canTakeOver && s.Parser == byProxy)

	// A parser that is not told of the list takes out of it what looks like markup, even from a value.
	// Unasked, the proxy counts on whole logprobs only where there is a sign that it will get them.
	if canTakeOver && !r.Send.ToolChoice.Required && (s.Parser == byProxy || support.Parsed || r.Backend.Has(stages.CompleteIDs)) {
		return takeOver(r)
	}
	return nil
}

// takeOver gets the model's own text from a server that has a parser. Its grammar for strict tools stays.
func takeOver(r *stages.Request) error {
	switch {
	case r.Backend.Has(stages.ShowsRawText):
		r.Send.Extras |= stages.RawText
		r.AskForTokens() // to check it against
	case !r.Backend.Has(stages.IdleTools) || r.Backend.Has(stages.StructuralTags):
		return stages.Refuse("parser is proxy, but this backend cannot give the model's own text beside its tool parser")
	case slices.ContainsFunc(r.Tools, isStrict):
		return stages.Refuse("parser is proxy, but this backend holds strict tools to their schemas only with its own parser")
	default:
		r.Send.ToolChoice = stages.ToolChoice{None: true}
	}
	return stopstring.Take(r) // raw text has the stop string in it
}

type formatPair struct {
	reasoning *format.Format
	calls     *toolformat.Format
}

// withOpeners returns a format of reasoning that knows how a call begins, so that the
// splitter holds one that is written in an open block, and leaves its special tokens in.
func (s *stage) withOpeners(reasoning *format.Format, calls *toolformat.Format) *format.Format {
	missing := slices.DeleteFunc(slices.Clone(calls.Openers()), func(opener string) bool {
		return slices.Contains(reasoning.Tools, opener) || !strings.ContainsAny(opener, "<[") // a plain word may be just that
	})
	if !reasoning.Paired() || len(missing) == 0 || reasoning.Aside[0] != "" {
		return reasoning
	}
	extended := *reasoning
	extended.Tools = slices.Concat(reasoning.Tools, missing)
	shared, _ := s.formats.LoadOrStore(formatPair{reasoning, calls}, &extended) // the splitter compiles each format once
	return shared.(*format.Format)
}

func (s *stage) Filter(r *stages.Request) stages.Filter {
	if !mayCall(r) {
		return nil
	}
	calls := &reply{
		trace: r.Trace, streams: s.StreamArguments, single: r.Asked.ToolChoice.Single || r.Asked.ToolChoice.Name != "", limit: r.Send.MaxTokens,
	}
	support := r.Backend.Calls()
	calls.format = cmp.Or(s.fixed, support.Format, toolformat.Common())
	if r.Asked.ToolChoice.Required && (!r.Send.ToolChoice.Required || support.Unparsed && !r.Inflexible) {
		calls.format = callList
	}
	tools := make([]toolformat.Tool, len(r.Tools))
	for i, tool := range r.Tools {
		tools[i] = toolformat.Tool{Name: tool.Name, Parameters: tool.Parameters}
	}
	calls.reader = calls.format.NewReader(tools, toolformat.Options{Nesting: r.Nesting, StreamArguments: s.StreamArguments})
	stop := stopstring.Filter(r)
	if stop == nil {
		return calls.filter
	}
	return func(c *stages.Chunk) {
		calls.filter(c)
		stop(c)
	}
}
