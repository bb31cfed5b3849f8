package structuredoutput

import (
	"bytes"
	"slices"
	"strings"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// A callReader turns the answers of one reply, which are lists of calls, into
// calls. Text that strays from that form stays answer, so none is lost.
type callReader struct {
	first, later []lead // sorted by text
	choices      []list
	spans        []stages.Span
}

// A lead is all the text before a call's arguments, or else the list's end.
type lead struct {
	text []byte
	tool string
}

// A list is how far one choice has come.
type list struct {
	phase phase
	// The lead read so far is the first size bytes of each of candidates.
	candidates []lead
	size       int

	depth           int // of braces in the arguments
	quoted, escaped bool
}

type phase uint8

const (
	beforeList phase = iota
	inLead
	inArguments
	afterList
	inText
)

func newCallReader(tools []stages.Tool) *callReader {
	r := &callReader{later: []lead{{text: []byte(listEnd)}}}
	for _, tool := range tools {
		name, head := strings.Clone(tool.Name), headOf(tool.Name)
		r.first = append(r.first, lead{[]byte(listStart + head), name})
		r.later = append(r.later, lead{[]byte(listSeparator + head), name})
	}
	byText := func(a, b lead) int { return bytes.Compare(a.text, b.text) }
	slices.SortFunc(r.first, byText)
	slices.SortFunc(r.later, byText)
	return r
}

func (r *callReader) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	l := perchoice.At(&r.choices, chunk.Choice)
	clear(r.spans)
	r.spans = r.spans[:0]
	for _, s := range chunk.Spans {
		if s.Kind != stages.Answer || s.Hidden {
			r.spans = append(r.spans, s)
			continue
		}
		for text := s.Text; len(text) > 0; {
			text = r.read(l, text)
		}
	}
	if chunk.Finish != stages.Open && l.phase == inLead {
		r.giveUp(l)
	}
	chunk.Spans = r.spans
}

// read takes text as far as the current phase goes, and returns the rest.
func (r *callReader) read(l *list, text []byte) (rest []byte) {
	switch l.phase {
	case beforeList, afterList:
		return r.readPadding(l, text)
	case inLead:
		return r.readLead(l, text)
	case inArguments:
		return r.readArguments(l, text)
	}
	r.emit(stages.Span{Text: text})
	return nil
}

func (r *callReader) readPadding(l *list, text []byte) []byte {
	rest := bytes.TrimLeft(text, "\r\n")
	r.emit(stages.Span{Hidden: true, Text: text[:len(text)-len(rest)]})
	switch {
	case len(rest) == 0:
	case l.phase == beforeList:
		*l = list{phase: inLead, candidates: r.first}
	default:
		l.phase = inText
	}
	return rest
}

func (r *callReader) readLead(l *list, text []byte) []byte {
	for i, b := range text {
		// No lead begins with another, so each candidate has a byte at size.
		order := func(candidate lead, b int) int { return int(candidate.text[l.size]) - b }
		from, found := slices.BinarySearchFunc(l.candidates, int(b), order)
		if !found {
			r.giveUp(l)
			return text[i:]
		}
		to, _ := slices.BinarySearchFunc(l.candidates, int(b)+1, order)
		l.candidates, l.size = l.candidates[from:to], l.size+1
		if whole := l.candidates[0]; l.size == len(whole.text) {
			r.emit(stages.Span{Hidden: true, Text: whole.text})
			l.phase = afterList
			if whole.tool != "" {
				l.phase = inArguments
				r.spans = append(r.spans, stages.Span{Kind: stages.Call, Tool: whole.tool})
			}
			return text[i+1:]
		}
	}
	return nil
}

// giveUp hands back what was taken for a lead.
func (r *callReader) giveUp(l *list) {
	r.emit(stages.Span{Text: l.candidates[0].text[:l.size]})
	l.phase = inText
}

func (r *callReader) readArguments(l *list, text []byte) []byte {
	for i, b := range text {
		switch {
		case l.escaped:
			l.escaped = false
		case l.quoted:
			l.escaped, l.quoted = b == '\\', b != '"'
		case b == '"':
			l.quoted = true
		case b == '{':
			l.depth++
		case b == callEnd && l.depth > 0:
			l.depth--
		case b == callEnd:
			r.emit(stages.Span{Kind: stages.Call, Text: text[:i]})
			r.emit(stages.Span{Hidden: true, Text: text[i : i+1]})
			*l = list{phase: inLead, candidates: r.later}
			return text[i+1:]
		}
	}
	r.emit(stages.Span{Kind: stages.Call, Text: text})
	return nil
}

func (r *callReader) emit(s stages.Span) {
	if len(s.Text) > 0 {
		r.spans = append(r.spans, s)
	}
}
