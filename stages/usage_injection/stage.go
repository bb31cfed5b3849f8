// Package usageinjection is the stage usage_injection, which writes the
// reasoning count into every usage object of a reply.
package usageinjection

import "thinkwire/stages"

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  "usage_injection",
	Needs: []string{"token_count"},
	Core:  true,
	New:   func() stages.Stage { return new(stage) },
}

type stage struct {
	Always bool `yaml:"always"`
}

func (*stage) Init(stages.Pipeline) error { return nil }

func (*stage) Prepare(*stages.Request) error { return nil }

func (s *stage) Filter(*stages.Request) stages.Filter { return s.filter }

func (s *stage) filter(c *stages.Chunk) {
	if c.Usage == nil {
		return
	}
	c.Usage.Publish = true
	if s.Always && c.Choice == stages.Totals {
		c.Usage.Hidden = false
	}
}
