package main

import (
	"regexp"

	"thinkwire/stages"
)

var spec = stages.Spec{
	Name:  "mask_digits",
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return &stage{Mask: "#"} },
}

// A stage replaces each digit of the answer. All requests share it, so it holds
// only the options.
type stage struct {
	Mask string `yaml:"mask"`
}

var digit = regexp.MustCompile(`[0-9]`)

func (s *stage) Init(stages.Pipeline) error {
	if digit.MatchString(s.Mask) {
		return &stages.OptionError{Key: "mask", Problem: "must not hold a digit"}
	}
	return nil
}

func (s *stage) Prepare(*stages.Request) error { return nil }

func (s *stage) Filter(*stages.Request) stages.Filter {
	mask := []byte(s.Mask)
	return func(c *stages.Chunk) {
		for i, span := range c.Spans {
			if span.Kind == stages.Answer || span.Kind == stages.Draft {
				c.Spans[i].Text = digit.ReplaceAllLiteral(span.Text, mask) // a copy: the text is on loan
			}
		}
		for i := range c.Tokens {
			c.Tokens[i].Hidden = true // ids and logprobs would give the digits away
		}
	}
}
