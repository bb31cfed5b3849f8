package stages_test

import (
	"testing"

	"thinkwire/stages"
)

type holdingStage struct{ fakeStage }

func (holdingStage) Filter(*stages.Request) stages.Filter {
	return func(c *stages.Chunk) { c.Held, c.Kept = c.Held+10, c.Kept+1 }
}

func TestWhatAnObservingStageHoldsCountsAsKept(t *testing.T) {
	p, r := stages.Pipeline{{Stage: holdingStage{}}, {Stage: holdingStage{}}}, &stages.Request{Trace: new(stages.Trace)}
	p.Observe(r)
	var c stages.Chunk
	if p.Filter(r)(&c); c.Held != 0 || c.Kept != 22 {
		t.Errorf("%d bytes are held and %d kept", c.Held, c.Kept)
	}
}
