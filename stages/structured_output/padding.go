package structuredoutput

import (
	"bytes"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// An unpadder hides the line breaks that the tag allows after the closer, which
// the client's constraint does not allow at the start of the answer.
type unpadder struct {
	afterCloser []bool // for each choice
	spans       []stages.Span
}

func (u *unpadder) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	afterCloser := perchoice.At(&u.afterCloser, chunk.Choice)
	clear(u.spans)
	u.spans = u.spans[:0]
	for _, s := range chunk.Spans {
		if s.Kind != stages.Answer {
			*afterCloser = true
		} else if *afterCloser {
			answer := bytes.TrimLeft(s.Text, "\n")
			if padding := s.Text[:len(s.Text)-len(answer)]; len(padding) > 0 {
				u.spans = append(u.spans, stages.Span{Hidden: true, Text: padding})
			}
			if len(answer) == 0 {
				continue
			}
			s.Text, *afterCloser = answer, false
		}
		u.spans = append(u.spans, s)
	}
	chunk.Spans = u.spans
}
