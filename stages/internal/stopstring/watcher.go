package stopstring

import (
	"bytes"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// A watcher looks for stop strings in the answers of one reply.
type watcher struct {
	matcher  *matcher
	keepStop bool
	choices  []choice
	spans    []stages.Span
}

type choice struct {
	at      state
	padding bool   // line breaks that come now belong to the closer
	stop    []byte // that has matched
}

func (w *watcher) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	c := perchoice.At(&w.choices, chunk.Choice)
	clear(w.spans)
	w.spans = w.spans[:0]
	for _, s := range chunk.Spans {
		switch {
		case c.stop != nil, s.Kind == stages.Answer && s.Hidden:
			if chunk.Finish == stages.Halt {
				w.release(c) // an earlier watcher has matched, and this is what it cut off
			}
			s.Hidden = true
			w.spans = append(w.spans, s)
		case s.Kind == stages.Answer:
			w.read(c, s.Text)
		default:
			w.release(c)
			c.padding = s.Kind == stages.Reasoning || s.Kind == stages.Marker
			w.spans = append(w.spans, s)
		}
	}
	if chunk.Finish != stages.Open {
		w.release(c)
	}
	chunk.Spans = w.spans
	if c.stop != nil && chunk.Finish != stages.Cut {
		chunk.Finish, chunk.Stop = stages.Halt, c.stop
	}
}

// read passes on as much of an answer as cannot be part of a stop string.
func (w *watcher) read(c *choice, text []byte) {
	if c.padding {
		answer := bytes.TrimLeft(text, "\r\n")
		w.emit(text[:len(text)-len(answer)], false)
		text, c.padding = answer, len(answer) == 0
	}
	held := w.matcher.pending(c.at)
	at, read, matched := w.matcher.scan(c.at, text)
	shown := len(held) + read
	switch {
	case matched == 0:
		shown -= len(w.matcher.pending(at))
	case !w.keepStop:
		shown -= matched
	}
	ofHeld := min(shown, len(held))
	w.emit(held[:ofHeld], false)
	w.emit(text[:shown-ofHeld], false)
	c.at = at
	if matched > 0 {
		// The rest was generated too, so the stages that count still see it.
		w.emit(held[ofHeld:], true)
		w.emit(text[shown-ofHeld:], true)
		end := w.matcher.pending(at)
		c.at, c.stop = root, end[len(end)-matched:]
	}
}

// release lets go of the text that was held as a possible stop string.
func (w *watcher) release(c *choice) {
	w.emit(w.matcher.pending(c.at), false)
	c.at = root
}

func (w *watcher) emit(text []byte, hidden bool) {
	if len(text) > 0 {
		w.spans = append(w.spans, stages.Span{Kind: stages.Answer, Hidden: hidden, Text: text})
	}
}
