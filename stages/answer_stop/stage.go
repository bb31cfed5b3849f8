// Package answerstop is the stage answer_stop, which lets a request's stop
// strings match in the answer only.
package answerstop

import (
	"thinkwire/stages"
	"thinkwire/stages/internal/stopstring"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:    "answer_stop",
	Needs:   []string{"reasoning_split"},
	Standby: true,
	New:     func() stages.Stage { return new(stage) },
}

type stage struct{}

func (*stage) Init(stages.Pipeline) error { return nil }

func (*stage) Prepare(r *stages.Request) error { return stopstring.Take(r) }

func (*stage) Filter(r *stages.Request) stages.Filter { return stopstring.Filter(r) }
