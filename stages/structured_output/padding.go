package structuredoutput

import (
	"bytes"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// A paddingTrimmer hides the line breaks that the tag allows after the closer, which
// the client's constraint does not allow at the start of the answer.
type paddingTrimmer struct {
	afterCloser []bool // for each choice
	spans       []stages.Span
}

func (t *paddingTrimmer) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	afterCloser := perchoice.At(&t.afterCloser, chunk.Choice)
	clear(t.spans)
	t.spans = t.spans[:0]
	for _, s := range chunk.Spans {
		if s.Kind != stages.Answer {
			*afterCloser = true
		} else if *afterCloser {
			answer := bytes.TrimLeft(s.Text, "\n")
			if padding := s.Text[:len(s.Text)-len(answer)]; len(padding) > 0 {
				t.spans = append(t.spans, stages.Span{Hidden: true, Text: padding})
			}
			if len(answer) == 0 {
				continue
			}
			s.Text, *afterCloser = answer, false
		}
		t.spans = append(t.spans, s)
	}
	chunk.Spans = t.spans
}
