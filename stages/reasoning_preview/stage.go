// Package reasoningpreview sends the start of each choice's reasoning and hides
// the rest. It is also the worked example of a stage.
package reasoningpreview

import (
	"slices"
	"unicode/utf8"

	"thinkwire/stages"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  "reasoning_preview",
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return &stage{MaxBytes: 200} },
}

// A stage is shared by all requests, so it holds only the options.
type stage struct {
	MaxBytes int `yaml:"max_bytes"`
}

func (s *stage) Init(stages.Pipeline) error {
	if s.MaxBytes < 1 {
		return &stages.OptionError{Key: "max_bytes", Problem: "must be at least 1"}
	}
	return nil
}

// Prepare asks for token ids, which show the splitter whose logprob is whose.
func (s *stage) Prepare(r *stages.Request) error {
	r.AskForTokens()
	return nil
}

// Filter hides and never deletes, so later stages still see all that was generated.
func (s *stage) Filter(*stages.Request) stages.Filter {
	used := map[int]int{} // bytes of the preview, by choice
	return func(c *stages.Chunk) {
		for i, token := range c.Tokens {
			// A marker's token can run on into the reasoning, and a guess can be wrong.
			if token.Kind == stages.Reasoning || token.Kind == stages.Marker || token.Guess {
				c.Tokens[i].Hidden = true
			}
		}
		for i := 0; i < len(c.Spans); i++ { // not a range: the loop can add a span
			span := c.Spans[i]
			if span.Kind != stages.Reasoning || span.Hidden {
				continue
			}
			room := s.MaxBytes - used[c.Choice]
			if len(span.Text) <= room {
				used[c.Choice] += len(span.Text)
				continue
			}
			used[c.Choice] = s.MaxBytes // a later, shorter character must not fill the gap
			for room > 0 && !utf8.RuneStart(span.Text[room]) {
				room--
			}
			c.Spans[i].Text, c.Spans[i].Hidden = span.Text[room:], true
			if room > 0 { // at most once for each choice
				span.Text = span.Text[:room]
				c.Spans = slices.Insert(c.Spans, i, span)
			}
		}
	}
}
