// Package stopstring keeps a request's stop strings from the backend and matches
// them in the answer, for the stages that need that.
package stopstring

import (
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// maxBytes bounds all of a request's stop strings together, and with them the
// matcher's size and the text that is held back. A request with more is refused.
const maxBytes = 16 << 10

// Take moves the stop strings that can match in an answer out of r.Send.Stop. A
// stage calls it in Prepare, and then runs [Filter]. A second call changes nothing.
func Take(r *stages.Request) error {
	taken, left := partition(r)
	if len(taken) == 0 {
		return nil
	}
	size := 0
	for _, stop := range taken {
		size += len(stop)
	}
	if size > maxBytes {
		return stages.Refuse("the stop strings have %d bytes in all, and may have at most %d", size, maxBytes)
	}
	r.Send.Stop = left
	r.Expect(stages.Halt)
	return nil
}

// Filter matches the stop strings that the client asked for and the backend does
// not get. It is nil if there are none. Several stages of a pipeline may run one.
func Filter(r *stages.Request) stages.Filter {
	if len(r.Asked.Stop) == len(r.Send.Stop) {
		return nil
	}
	sent := make(map[string]bool)
	for _, stop := range r.Send.Stop {
		sent[stop] = true
	}
	taken := slices.DeleteFunc(slices.Clone(r.Asked.Stop), func(stop string) bool { return sent[stop] })
	return (&watcher{matcher: newMatcher(taken), keepStop: r.Asked.KeepStop}).filter
}

// partition separates the stop strings that the proxy matches from those that are
// left to the backend: markers, which no answer holds, and the empty string.
func partition(r *stages.Request) (taken, left []string) {
	if !r.Steerable || len(r.Send.Stop) == 0 || !r.Format.Splits() {
		return nil, nil
	}
	markers := markersOf(r.Format)
	for _, stop := range r.Send.Stop {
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
