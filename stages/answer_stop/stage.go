// Package answerstop is the stage answer_stop, which lets a request's stop
// strings match in the answer only.
package answerstop

import (
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Spec describes the stage.
var Spec = stages.Spec{
	Name:  "answer_stop",
	Needs: []string{"reasoning_split"},
	New:   func() stages.Stage { return new(stage) },
}

// maxStopBytes bounds all of a request's stop strings together, and with them the
// matcher's size and the text that is held back. A request with more is refused.
const maxStopBytes = 16 << 10

type stage struct{}

func (*stage) Init(stages.Pipeline) error { return nil }

func (*stage) Prepare(r *stages.Request) error {
	taken, left := partition(r)
	if len(taken) == 0 {
		return nil
	}
	size := 0
	for _, stop := range taken {
		size += len(stop)
	}
	if size > maxStopBytes {
		return stages.Refuse("the stop strings have %d bytes in all, and may have at most %d", size, maxStopBytes)
	}
	r.Send.Stop = left
	r.Expect(stages.Halt)
	return nil
}

func (*stage) Filter(r *stages.Request) stages.Filter {
	taken, _ := partition(r)
	if len(taken) == 0 {
		return nil
	}
	return (&watcher{matcher: newMatcher(taken), keepStop: r.Asked.KeepStop}).filter
}

// partition separates the stop strings that the proxy matches from those that are
// left to the backend: markers, which no answer holds, and the empty string.
func partition(r *stages.Request) (taken, left []string) {
	if !r.Steerable || len(r.Asked.Stop) == 0 || !r.Format.Splits() {
		return nil, nil
	}
	markers := markersOf(r.Format)
	for _, stop := range r.Asked.Stop {
		if stop == "" || slices.Contains(markers, strings.TrimSpace(stop)) {
			left = append(left, stop)
		} else {
			taken = append(taken, stop)
		}
	}
	return taken, left
}

// markersOf returns a format's markers without their padding.
func markersOf(f *format.Format) []string {
	markers := slices.Concat(f.Open, f.Close, f.Tools, f.WrapOpen, f.WrapClose)
	if m := f.Messages; m != nil {
		markers = slices.Concat(markers, m.Begin, m.Body, m.End)
	}
	for i, marker := range markers {
		markers[i] = strings.TrimSpace(marker)
	}
	return markers
}
