package structuredoutput

import (
	"bytes"
	"slices"
	"strings"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
	"thinkwire/stages/internal/xgrammar"
)

// A callParser turns the answers of one reply, which are lists of calls, into
// calls. Text that strays from that form stays answer, so none is lost.
type callParser struct {
	first, later []delimiter // sorted by text
	choices      []listState
	spans        []stages.Span
}

// A delimiter is all the text before a call's arguments, or else the list's end.
type delimiter struct {
	text []byte
	tool string
}

// A listState is how far one choice has come.
type listState struct {
	phase phase
	// The delimiter read so far is the first size bytes of each of candidates.
	candidates []delimiter
	size       int

	depth           int // of braces in the arguments
	quoted, escaped bool
}

type phase uint8

const (
	beforeList phase = iota
	inDelimiter
	inArguments
	afterList
	inText
)

func newCallParser(tools []stages.Tool) *callParser {
	r := &callParser{later: []delimiter{{text: []byte(xgrammar.ListEnd)}}}
	for _, tool := range tools {
		name, head := strings.Clone(tool.Name), xgrammar.CallHead(tool.Name)
		r.first = append(r.first, delimiter{[]byte(xgrammar.ListStart + head), name})
		r.later = append(r.later, delimiter{[]byte(xgrammar.ListSeparator + head), name})
	}
	byText := func(a, b delimiter) int { return bytes.Compare(a.text, b.text) }
	slices.SortFunc(r.first, byText)
	slices.SortFunc(r.later, byText)
	return r
}

func (r *callParser) filter(chunk *stages.Chunk) {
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
	if chunk.Finish != stages.Open && l.phase == inDelimiter {
		r.giveUp(l)
	}
	chunk.Spans = r.spans
}

// read takes text as far as the current phase goes, and returns the rest.
func (r *callParser) read(l *listState, text []byte) (rest []byte) {
	switch l.phase {
	case beforeList, afterList:
		return r.readPadding(l, text)
	case inDelimiter:
		return r.readDelimiter(l, text)
	case inArguments:
		return r.readArguments(l, text)
	}
	r.emit(stages.Span{Text: text})
	return nil
}

func (r *callParser) readPadding(l *listState, text []byte) []byte {
	rest := bytes.TrimLeft(text, "\r\n")
	r.emit(stages.Span{Hidden: true, Text: text[:len(text)-len(rest)]})
	switch {
	case len(rest) == 0:
	case l.phase == beforeList:
		*l = listState{phase: inDelimiter, candidates: r.first}
	default:
		l.phase = inText
	}
	return rest
}

func (r *callParser) readDelimiter(l *listState, text []byte) []byte {
	for i, b := range text {
		// No delimiter begins with another, so each candidate has a byte at size.
		order := func(candidate delimiter, b int) int { return int(candidate.text[l.size]) - b }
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

// giveUp hands back what was taken for a delimiter.
func (r *callParser) giveUp(l *listState) {
	r.emit(stages.Span{Text: l.candidates[0].text[:l.size]})
	l.phase = inText
}

func (r *callParser) readArguments(l *listState, text []byte) []byte {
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
		case b == xgrammar.CallEnd && l.depth > 0:
			l.depth--
		case b == xgrammar.CallEnd:
			r.emit(stages.Span{Kind: stages.Call, Text: text[:i]})
			r.emit(stages.Span{Hidden: true, Text: text[i : i+1]})
			*l = listState{phase: inDelimiter, candidates: r.later}
			return text[i+1:]
		}
	}
	r.emit(stages.Span{Kind: stages.Call, Text: text})
	return nil
}

func (r *callParser) emit(s stages.Span) {
	if len(s.Text) > 0 {
		r.spans = append(r.spans, s)
	}
}
