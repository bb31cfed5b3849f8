package reasoningsplit

import (
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/scan"
)

type stateID uint8

const (
	startOutside stateID = iota
	startInside
	opened // just after an opener, where a label may follow
	thinking
	closed // just after a closer, where a wrapper may open
	answering
	unwrapping // after a wrapper's closer, which is text if more answer follows
	drafting   // after a tool opener in an open block
	aside
	plain // nothing is a marker any more

	between // messages
	header
	answerBody
	callBody
	verbatimBody // a message that is passed on with its framing

	stateCount
)

// A grammar is a format as a table of states.
type grammar struct {
	format *format.Format
	states [stateCount]state
	texts  []string // of all rules, each once
}

type state struct {
	kind      stages.Kind // of the text that is read here
	rules     []rule
	markers   scan.Set  // the texts of the rules, in their order
	toolRules scan.Mask // the rules that need tools

	// In an anchored state the rules apply only at the first byte, after
	// whitespace if spaces is set. Anything else is read in the state otherwise.
	anchored, spaces bool
	otherwise        stateID
}

type rule struct {
	text string
	next stateID
	kind stages.Kind // that the text is given

	tool   bool // applies only if the request offers tools
	closes bool // ends a block of reasoning
	peek   bool // leaves the text for the next state to read
	hold   bool // what the text is depends on what follows
	pad    int  // bytes at its start that are the block's padding
}

func compile(f *format.Format) *grammar {
	g := &grammar{format: f}
	if f.Messages != nil {
		g.compileMessages(f.Messages)
	} else {
		g.compilePair(f)
	}
	return g
}

func (g *grammar) compilePair(f *format.Format) {
	g.states[startOutside] = state{kind: stages.Answer, anchored: true, spaces: f.Splits(), otherwise: answering}
	g.states[startInside] = state{kind: stages.Reasoning, anchored: true, spaces: true, otherwise: thinking}
	g.states[opened] = state{kind: stages.Reasoning, anchored: true, otherwise: thinking}
	g.states[thinking] = state{kind: stages.Reasoning}
	g.states[closed] = state{kind: stages.Answer, anchored: true, spaces: true, otherwise: answering}
	g.states[unwrapping] = state{kind: stages.Answer, anchored: true, spaces: true, otherwise: answering}
	g.states[drafting] = state{kind: stages.Draft}

	opener := rule{next: opened, kind: stages.Marker}
	closer := rule{next: closed, kind: stages.Marker, closes: true}
	g.add(startOutside, opener, f.Open...)
	g.add(startInside, opener, f.Open...)
	g.add(opened, rule{next: thinking, kind: stages.Marker}, f.Label)
	g.add(thinking, closer, f.Close...)
	g.add(thinking, rule{next: drafting, kind: stages.Draft, tool: true}, f.Tools...)
	g.add(drafting, closer, f.Close...)
	g.add(closed, closer, f.Close...) // models repeat it
	if f.StrayCloser {
		g.add(startOutside, closer, f.Close...)
	}
	if f.Padded {
		closer.pad = 1
		g.add(thinking, closer, "\n"+f.Close[0])
		g.add(closed, rule{next: answering, kind: stages.Marker}, "\n")
	}
	if f.Repeats {
		g.add(answering, opener, f.Open...)
		if f.Special {
			g.add(answering, rule{next: answering, kind: stages.Marker}, f.Close...)
		}
	}
	g.add(thinking, rule{next: aside, kind: stages.Answer}, f.Aside[0])
	g.add(aside, rule{next: thinking, kind: stages.Answer}, f.Aside[1])

	if len(f.WrapOpen) > 0 {
		g.compileWrapper(f)
	} else if f.Special {
		// Seeing the call begin ends the removal of special tokens, of which calls are made.
		g.add(answering, rule{next: answering, kind: stages.Answer, tool: true}, f.Tools...)
	}
}

func (g *grammar) compileWrapper(f *format.Format) {
	wrap := rule{next: answering, kind: stages.Marker}
	g.add(startOutside, wrap, f.WrapOpen...)
	g.add(closed, wrap, f.WrapOpen...)
	if f.WrapEndsReasoning {
		wrap.closes = true
		g.add(thinking, wrap, f.WrapOpen...)
	}
	for _, from := range []stateID{answering, unwrapping} {
		g.add(from, rule{next: unwrapping, hold: true}, f.WrapClose...)
		g.add(from, rule{next: plain, kind: stages.Answer, tool: true}, f.Tools...)
	}
}

func (g *grammar) compileMessages(m *format.Messages) {
	g.states[header] = state{kind: stages.Marker}
	g.states[thinking] = state{kind: stages.Reasoning}
	g.states[callBody] = state{kind: stages.Call}
	for _, id := range []stateID{startOutside, startInside, between} {
		g.states[id] = state{kind: stages.Answer, anchored: true, otherwise: answering}
		g.add(id, rule{next: header, peek: true}, m.Lead)
		g.add(id, rule{next: header, peek: true}, m.Begin...)
	}
	g.add(answering, rule{next: header, peek: true}, m.Begin...)
	g.add(header, rule{next: answerBody, kind: stages.Marker}, m.Body...)

	end := rule{next: between, kind: stages.Marker}
	for _, from := range []stateID{answering, header, answerBody, callBody} {
		g.add(from, end, m.End...)
	}
	g.add(verbatimBody, rule{next: between, kind: stages.Answer}, m.End...)
	end.closes = true
	g.add(thinking, end, m.End...)
}

// add gives a state one rule like r for each text that is not empty.
func (g *grammar) add(id stateID, r rule, texts ...string) {
	s := &g.states[id]
	for _, r.text = range texts {
		if r.text == "" {
			continue
		}
		s.rules = append(s.rules, r)
		if i := s.markers.Add(r.text); r.tool {
			s.toolRules |= 1 << i
		}
		if !slices.Contains(g.texts, r.text) {
			g.texts = append(g.texts, r.text)
		}
	}
}

// owns reports whether text is one of the format's markers, or a part of one.
func (g *grammar) owns(text []byte) bool {
	return slices.ContainsFunc(g.texts, func(marker string) bool { return strings.Contains(marker, string(text)) })
}
