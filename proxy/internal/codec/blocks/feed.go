package blocks

import (
	"bytes"
	"iter"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// feed is the state of the text on its way through the filters. Each generation
// is a choice of its own.
type feed struct {
	generation int
	begun      bool // the generation has had text or a call
	over       bool // the next text begins another
	leftOpen   bool
	echo       []byte // of the prompt, which the first text may start with
	joined     []byte

	// Prompt and Cached are the counts known before the reply's end.
	Prompt, Cached int
	// Outline makes [Reply.Runs] yield hidden reasoning as empty text.
	Outline bool
}

// Text filters some of the backend's text, and the logprobs that came with it.
func (r *Reply) Text(reasoning bool, text []byte, logprobs sse.Value) {
	if len(text) == 0 && !logprobs.HasItems() {
		return
	}
	if r.over && len(text) > 0 {
		r.Finish(stages.Stop)
		r.generation, r.over = r.generation+1, false
	}
	d := r.Run.Next(r.generation)
	if reasoning {
		d.Reasoning = text
	} else {
		d.Answer = bytes.TrimPrefix(text, r.echo)
	}
	for entry := range logprobs.Items() {
		d.Logprobs = append(d.Logprobs, reply.Logprob{ID: stages.Unknown, Text: entry.Get("token").Text(), Raw: entry.Raw()})
	}
	r.echo, r.begun = nil, true
	r.filter(d)
}

// Call tells the filters of a tool call that the backend has parsed.
func (r *Reply) Call() {
	d := r.Run.Next(r.generation)
	d.Call, r.begun = true, true
	r.filter(d)
}

// EndGeneration has any further text split and counted from a fresh start.
func (r *Reply) EndGeneration() { r.over = r.begun && r.generation+1 < reply.MaxChoices }

// LeftOpen reports whether the text so far has opened a block and not closed it.
func (r *Reply) LeftOpen() bool { return r.leftOpen }

// Finish ends the generation, which frees the text that the filters hold.
func (r *Reply) Finish(finish stages.Finish) {
	d := r.Run.Next(r.generation)
	d.Finish = finish
	r.filter(d)
}

func (r *Reply) filter(d *reply.Delta) {
	d.Prompt, d.Cached = r.Prompt, r.Cached
	c := r.Run.Filter(d)
	if c == nil {
		return
	}
	for i := range c.Spans {
		switch c.Spans[i].Kind {
		case stages.Reasoning:
			r.leftOpen = true
		case stages.Marker:
			r.leftOpen = !r.Run.Thought(r.generation)
		case stages.Answer:
			r.leftOpen = false
		}
	}
	r.protocol.Write(c)
}

// Runs yields a chunk's visible text, and whether it is reasoning, once for each
// change between reasoning and answer.
func (r *Reply) Runs(c *stages.Chunk) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for spans := c.Spans; len(spans) > 0; {
			var reasoning, found bool
			spans, reasoning, found = r.joinRun(spans)
			if found && !yield(r.joined, reasoning) {
				return
			}
		}
	}
}

// joinRun puts the first run of spans into r.joined.
func (r *Reply) joinRun(spans []stages.Span) (rest []stages.Span, reasoning, found bool) {
	r.joined = bytebuf.Reuse(r.joined)
	for i := range spans {
		s := &spans[i]
		thought := s.Kind == stages.Reasoning
		outlined := r.Outline && thought && len(bytes.TrimSpace(s.Text)) > 0
		switch {
		case s.Kind == stages.Marker, len(s.Text) == 0, s.Hidden && !outlined:
			continue
		case found && thought != reasoning:
			return spans[i:], reasoning, true
		case !s.Hidden:
			r.joined = append(r.joined, s.Text...)
		}
		reasoning, found = thought, true
	}
	return nil, reasoning, found
}
