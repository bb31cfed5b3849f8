package backend

import (
	"slices"
	"strings"

	"thinkwire/stages"
)

// An Extension is a member of a request that turns on one of the extras.
type Extension struct {
	Extra stages.Extras
	Path  string // for sjson; a final -1 appends to a list
	Value string // JSON
	when  Case
}

// A Case is a set of facts about a request, on which an [Extension] can depend.
type Case uint8

const (
	ifStreamed Case = 1 << iota
	ifWhole
	ifOneChoice
	ifSeveralChoices
	ifStops

	always Case = 0
)

// CaseOf returns the case of a request.
func CaseOf(streamed bool, choices int, stops bool) Case {
	c := ifWhole | ifOneChoice
	if streamed {
		c ^= ifWhole | ifStreamed
	}
	if choices > 1 {
		c ^= ifOneChoice | ifSeveralChoices
	}
	if stops {
		c |= ifStops
	}
	return c
}

// Applies reports whether a is of use, and understood, in that case.
func (a Extension) Applies(c Case) bool { return c&a.when == a.when }

// IsStreamOption reports whether a is one of stream_options, which the route for completions has too.
func (a Extension) IsStreamOption() bool { return strings.HasPrefix(a.Path, "stream_options.") }

// Offers reports whether the server can give an extra in a reply of one choice that has those extras.
func (d *Dialect) Offers(extra, with stages.Extras) bool {
	return slices.ContainsFunc(d.Extensions, func(e Extension) bool {
		return e.Extra == extra && e.Applies(CaseOf(with.Has(stages.Stream), 1, false))
	})
}

// Addition returns the extension's path, with its value in place of an index.
func (a Extension) Addition() Addition {
	if list, isElement := strings.CutSuffix(a.Path, "-1"); isElement {
		return Addition(list + strings.Trim(a.Value, `"`))
	}
	return Addition(a.Path)
}

var (
	requestUsage   = Extension{stages.FinalUsage, string(AddedUsage), "true", ifStreamed}
	requestRunning = Extension{stages.RunningUsage, string(AddedRunningUsage), "true", ifStreamed}
	requestIDs     = Extension{stages.IDs, "return_token_ids", "true", always}
	requestSpecial = Extension{stages.Special, string(AddedSpecial), "false", always}
	requestRawText = Extension{stages.RawText, "logprobs", "true", always} // whose tokens add up to it
	requestUnsplit = Extension{stages.Unsplit, "reasoning_format", `"none"`, always}
	// Python's detokenizer would put spaces into a marker that is made of several special tokens.
	requestUnspaced = Extension{stages.Special, string(AddedUnspaced), "false", always}
)
