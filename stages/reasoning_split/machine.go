package reasoningsplit

import (
	"slices"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/holdback"
	"thinkwire/stages/internal/scan"
)

// A piece is a span as the machine found it.
type piece struct {
	stages.Span
	marker string // the rule's text, if the piece is a marker
	boundary
	closes bool
}

// A boundary holds the kinds on either side of a marker.
type boundary struct{ before, after stages.Kind }

func (b boundary) boundsReasoning() bool {
	return mayBeReasoning(b.before) || mayBeReasoning(b.after)
}

func mayBeReasoning(k stages.Kind) bool { return k == stages.Reasoning || k == stages.Draft }

// A machine labels one choice's text, left to right. Its result does not depend
// on how the text is cut, and each byte ends up in exactly one piece.
type machine struct {
	grammar *grammar
	tools   bool
	// isSpecial, if set, recognises special tokens that must not be sent.
	isSpecial func([]byte) bool

	state stateID
	held  holdback.Buffer
	// scanned is how much of the held text has been read and waits for a verdict;
	// the first wrapped bytes of it are a wrapper's closers.
	scanned, wrapped int

	pieces []piece // found since the last recycle
}

func (m *machine) recycle() {
	m.held.Recycle()
	clear(m.pieces)
	m.pieces = m.pieces[:0]
}

// kind returns the label of text that would come next and is no marker.
func (m *machine) kind() stages.Kind { return m.grammar.states[m.state].kind }

// undecided reports whether the next text may yet prove to be framing.
func (m *machine) undecided() bool {
	s := &m.grammar.states[m.state]
	return m.state == header || s.anchored && len(s.rules) > 0
}

// inBlock reports whether a block is open.
func (m *machine) inBlock() bool { return mayBeReasoning(m.kind()) }

func (m *machine) atStart() bool { return m.state <= startInside }

// accepts reports whether marker would have an effect if it came next.
func (m *machine) accepts(marker string) bool {
	for s := &m.grammar.states[m.state]; ; s = &m.grammar.states[s.otherwise] {
		if slices.ContainsFunc(s.rules, func(r rule) bool { return r.text == marker && (m.tools || !r.tool) }) {
			return true
		}
		if !s.anchored {
			return false
		}
	}
}

func (m *machine) feed(text []byte) { m.read(text, false) }

// flush labels the held text as if the reply ended here.
func (m *machine) flush() { m.read(nil, true) }

// restore reads a marker that the backend generated but left out of the text.
func (m *machine) restore(marker string) {
	m.feed([]byte(marker))
	if last := len(m.pieces) - 1; last >= 0 && m.pieces[last].marker == marker {
		m.pieces[last].Hidden = true
	}
}

// interrupt ends the block, if one is open, and goes on in state next.
func (m *machine) interrupt(next stateID) {
	m.flush()
	if m.kind() == stages.Reasoning {
		m.state = next
	}
}

func (m *machine) read(text []byte, end bool) {
	input := m.held.Join(text)
	for more := true; more && len(input) > 0; {
		if s := &m.grammar.states[m.state]; s.anchored {
			input, more = m.readAnchored(s, input, end)
		} else {
			input, more = m.readBody(s, input, end)
		}
	}
	m.held.Hold(input)
}

// readAnchored and readBody take one step. They return the rest of the input,
// and whether another step can be taken without more of it.
func (m *machine) readAnchored(s *state, input []byte, end bool) (rest []byte, more bool) {
	for ; m.scanned < len(input); m.scanned++ {
		r, partial := m.match(s, input[m.scanned:], end)
		switch {
		case partial:
			return input, false
		case r != nil && r.hold:
			return m.apply(r, input, m.scanned, stages.Marker), true
		case r != nil:
			m.emit(stages.Marker, input[:m.scanned])
			return m.apply(r, input[m.scanned:], 0, stages.Marker), true
		case !s.spaces || !scan.IsSpace(input[m.scanned]):
			return m.fallThrough(s, input), true
		}
	}
	switch {
	case !end:
		return input, false
	case m.state == unwrapping:
		m.emit(stages.Marker, input)
		m.scanned, m.wrapped = 0, 0
		return nil, false
	}
	return m.fallThrough(s, input), true
}

func (m *machine) fallThrough(s *state, input []byte) []byte {
	m.emit(s.kind, input[:m.wrapped])
	input = input[m.wrapped:]
	m.state, m.scanned, m.wrapped = s.otherwise, 0, 0
	return input
}

func (m *machine) readBody(s *state, input []byte, end bool) (rest []byte, more bool) {
	strip := m.isSpecial != nil && (m.state == thinking || m.state == answering || m.state == answerBody)
	for i := m.scanned; i < len(input); i++ {
		if !s.markers.Begins(input[i]) && (!strip || input[i] != '<' && input[i] != '[') {
			continue
		}
		r, partial := m.match(s, input[i:], end)
		if r == nil && !partial && strip {
			var size int
			size, partial = specialShape(input[i:], end)
			if size > 0 && m.isSpecial(input[i:i+size]) {
				m.emit(s.kind, input[:i])
				m.pieces = append(m.pieces, piece{Span: stages.Span{Kind: s.kind, Hidden: true, Text: input[i : i+size]}})
				return input[i+size:], true
			}
		}
		switch {
		case m.state == header && partial:
			m.scanned = i
			return input, false
		case m.state == header && r != nil:
			return m.route(input, i, r), true
		case partial:
			m.emit(s.kind, input[:i])
			return input[i:], false
		case r != nil:
			m.emit(s.kind, input[:i])
			return m.apply(r, input[i:], 0, s.kind), true
		}
	}
	switch {
	case m.state != header:
		m.emit(s.kind, input)
		return nil, false
	case end:
		return m.route(input, len(input), &rule{next: between}), false
	}
	m.scanned = len(input)
	return input, false
}

// match returns the rule that input starts with, or reports that more input
// could complete one.
func (m *machine) match(s *state, input []byte, end bool) (found *rule, partial bool) {
	ignored := s.toolRules
	if m.tools {
		ignored = 0
	}
	i, partial := s.markers.Match(input, end, ignored)
	if i == scan.None {
		return nil, partial
	}
	return &s.rules[i], false
}

// apply applies r, whose text is at input[at:], and returns what is left to read.
func (m *machine) apply(r *rule, input []byte, at int, before stages.Kind) []byte {
	m.state, m.scanned, m.wrapped = r.next, 0, 0
	switch {
	case r.peek, r.text == "":
		return input
	case r.hold:
		m.wrapped = at + len(r.text)
		m.scanned = m.wrapped
		return input
	case r.tool:
		m.isSpecial = nil
	}
	if r.pad > 0 {
		m.pieces = append(m.pieces, piece{Span: stages.Span{Kind: before, Hidden: true, Text: input[:r.pad]}})
	}
	m.pieces = append(m.pieces, piece{
		Span:   stages.Span{Kind: r.kind, Text: input[r.pad:len(r.text)]},
		marker: r.text[r.pad:], boundary: boundary{before, m.kind()}, closes: r.closes,
	})
	return input[len(r.text):]
}

// route deals with a header, input[:at], which r ends. If r leads to no body,
// the header may hold the whole message.
func (m *machine) route(input []byte, at int, r *rule) []byte {
	ending := *r
	if r.next == between {
		body, _, rescued := m.grammar.format.Messages.Route(string(input[:at]))
		m.emit(stages.Marker, input[:at-len(rescued)])
		if body == format.Reasoning {
			m.emit(stages.Reasoning, input[at-len(rescued):at])
		} else {
			m.emit(stages.Answer, input[at-len(rescued):at])
		}
		ending.kind = stages.Marker
		return m.apply(&ending, input[at:], 0, stages.Marker)
	}

	body, tool, _ := m.grammar.format.Messages.Route(string(input[:at+len(r.text)]))
	switch body {
	case format.Reasoning:
		ending.next = thinking
	case format.Call:
		ending.next = callBody
	case format.Verbatim:
		ending.next, ending.kind = verbatimBody, stages.Answer
	}
	m.emit(ending.kind, input[:at])
	input = m.apply(&ending, input[at:], 0, ending.kind)
	if body == format.Call {
		m.pieces = append(m.pieces, piece{Span: stages.Span{Kind: stages.Call, Tool: tool}})
	}
	return input
}

// emit is kept out of line, as each piece built in its callers would add to every stream's stack.
//
//go:noinline
func (m *machine) emit(kind stages.Kind, text []byte) {
	if len(text) > 0 {
		m.pieces = append(m.pieces, piece{Span: stages.Span{Kind: kind, Text: text}})
	}
}
