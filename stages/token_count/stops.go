package tokencount

import (
	"slices"
	"strings"

	"thinkwire/stages"
)

// A stopKind says what the token is that completes a stop string in an open block.
// A backend counts that token, but without ids it does not show it.
type stopKind uint8

const (
	stopsInText     stopKind = iota // reasoning
	stopsAtCloser                   // the closer
	stopsNearMarker                 // either
)

func stopKindOf(r *stages.Request) stopKind {
	if len(r.Send.Stop) == 0 || !r.Format.Splits() {
		return stopsInText
	}
	touchesMarker := func(stop string) bool {
		touches := func(marker string) bool { return strings.Contains(marker, stop) || strings.Contains(stop, marker) }
		return slices.ContainsFunc(slices.Concat(r.Format.Open, r.Format.Close, r.Format.Tools), touches)
	}
	if !slices.ContainsFunc(r.Send.Stop, touchesMarker) {
		return stopsInText
	}
	if closer := r.Format.Close[0]; slices.Equal(r.Send.Stop, []string{closer}) {
		if ids, _ := r.Backend.Vocabulary(closer); len(ids) == 1 {
			return stopsAtCloser
		}
	}
	return stopsNearMarker
}
