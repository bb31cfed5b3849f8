package reasoningsplit

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"thinkwire/stages"
)

// An aligner labels tokens by the text that came with them. Offsets count the
// bytes that the machine has been given.
type aligner struct {
	fed, labelled int
	start         int // of the first group
	groups        []group
	runs          []run // the labelled text from start on
}

// A group is some tokens and the end of their text, which begins where that of
// the group before ends.
type group struct {
	tokens, end int
	first       byte   // of its text
	text        []byte // kept only if it takes tokenizing to find a boundary in it
}

// A run is labelled text that ends at an offset.
type run struct {
	end  int
	kind stages.Kind

	marker     bool
	tokenBytes int // the marker's size, if it is one token
	boundary
}

// feedAligned gives the machine some tokens and their text. Text without tokens
// is taken to belong to the next that come.
func (c *choice) feedAligned(tokens []stages.Token, text []byte) {
	c.machine.feed(text)
	c.addGroup(tokens, text, len(text))
	if len(tokens) > 1 && !c.detokenizes && c.machine.held.Len()+len(c.machine.pieces) > 1 {
		c.aligner.groups[len(c.aligner.groups)-1].text = bytes.Clone(text)
	}
}

// addGroup is for tokens whose text, if it is there, takes size bytes among what the machine has found.
// It is kept out of line for the stack's sake.
//
//go:noinline
func (c *choice) addGroup(tokens []stages.Token, text []byte, size int) {
	if c.aligner.fed += size; len(tokens) == 0 {
		return
	}
	g := group{tokens: len(tokens), end: c.aligner.fed}
	if len(text) > 0 {
		g.first = text[0]
	}
	c.queue.push(tokens...)
	c.aligner.groups = append(c.aligner.groups, g)
}

// labelAligned labels each group whose text has been labelled. At the end of
// the choice that is all of them.
func (c *choice) labelAligned(end bool) {
	a := &c.aligner
	for i := range c.machine.pieces {
		a.addRun(&c.machine.pieces[i], &c.vocabulary)
	}
	groups, runs := a.groups, a.runs
	for ; len(groups) > 0 && c.labelGroup(groups[0], runs, end); groups = groups[1:] {
		a.start = groups[0].end
		for len(runs) > 0 && runs[0].end <= a.start {
			runs = runs[1:]
		}
	}
	if len(groups) == 0 && len(a.groups) > 0 && isOutsized(cap(a.groups), len(a.groups)) {
		a.groups = nil
	}
	a.groups = a.groups[:copy(a.groups, groups)]
	a.runs = a.runs[:copy(a.runs, runs)]
}

func (a *aligner) addRun(p *piece, v *vocabulary) {
	next := run{kind: p.Kind, marker: p.marker != "", boundary: p.boundary}
	switch {
	case next.marker && v.isSingleToken(p.marker):
		next.tokenBytes = len(p.Text)
	case isBackendCall(p.Span):
		a.labelled++ // stands in for the call's text
	case len(p.Text) == 0:
		return
	}
	a.labelled += len(p.Text)
	next.end = a.labelled
	switch last := len(a.runs) - 1; {
	case next.end <= a.start: // the rest of a token that its first byte has labelled
	case last >= 0 && a.runs[last].kind == next.kind && !a.runs[last].marker && !next.marker:
		a.runs[last].end = next.end
	default:
		a.runs = append(a.runs, next)
	}
}

// labelGroup labels g, or reports that it has to wait.
func (c *choice) labelGroup(g group, runs []run, end bool) bool {
	a, q := &c.aligner, &c.queue
	switch {
	case g.end == a.start:
		return c.labelTextless(g, runs, end)
	case len(runs) == 0, g.tokens > 1 && a.labelled < g.end:
		return false
	}
	covering := sort.Search(len(runs)-1, func(i int) bool { return runs[i].end >= g.end })
	runs = runs[:covering+1]
	tokens, visible := q.waiting()[:g.tokens], len(runs)
	if last := runs[visible-1]; g.tokens > 1 && last.end == g.end && last.boundsReasoning() {
		// Tokens that have given no text yet may follow the marker.
		runs = append(runs[:visible:visible], run{end: g.end + 1, kind: last.after})
	}

	if first := runs[0]; c.tools && tokens[0].ID == stages.Unknown && first.tokenBytes > 0 && first.end > g.end && first.boundsReasoning() {
		q.guessed = true // it is spelled out, and a tool parser may have held its start back from the tokens before
	}

	// Without ids, a whole marker of one token is taken to be that token. A marker's
	// own token is that too, whatever text a parser had held back until then.
	mayBeMarker := tokens[0].ID == stages.Unknown || g.tokens == 1 && c.vocabulary.markerOf(&tokens[0]) != ""
	isMarker := func(r run) bool {
		return mayBeMarker && r.tokenBytes > 0 && r.end-r.tokenBytes >= a.start && r.end <= g.end
	}
	switch marker := slices.IndexFunc(runs, isMarker); {
	case g.tokens == 1:
		q.label(1, runs[max(marker, 0)].kind)
	case isUniform(runs):
		q.label(g.tokens, runs[0].kind)
	case marker == 0 && isUniform(runs[1:]):
		q.label(1, runs[0].kind)
		q.label(g.tokens-1, runs[1].kind)
	case marker > 0 && g.tokens == visible:
		for _, r := range runs[:visible] {
			q.label(1, r.kind)
		}
	case (c.detokenizes || tokens[0].Text != nil) && c.labelByDetokenizing(g, runs, end):
	case !slices.ContainsFunc(runs, func(r run) bool { return mayBeReasoning(r.kind) }):
		q.label(g.tokens, stages.Marker) // the count is safe, and no marker is shown as answer
	case c.labelByTokenizing(g, runs):
	default:
		c.labelByShare(g, runs)
	}
	return true
}

// labelTextless labels tokens that gave no text: part of a character, a
// special token, or what a parser swallowed.
func (c *choice) labelTextless(g group, runs []run, end bool) bool {
	switch {
	case len(runs) > 0 && runs[0].tokenBytes > 0:
		c.queue.label(g.tokens, runs[0].before)
	case len(runs) > 0:
		c.queue.label(g.tokens, runs[0].kind)
	case end, c.textlessIsPlain():
		c.queue.label(g.tokens, c.machine.kind())
	default:
		return false
	}
	return true
}

// textlessIsPlain reports whether a token that gave no text can be neither the
// end token nor a part of a marker.
func (c *choice) textlessIsPlain() bool {
	return c.eosWithFinish && c.vocabulary.ascii && !c.machine.undecided() && c.machine.held.Len() == 0
}

// labelByDetokenizing finds each boundary by asking the backend for the text
// of ever closer prefixes of the group.
func (c *choice) labelByDetokenizing(g group, runs []run, end bool) bool {
	tokens := c.queue.waiting()[:g.tokens]
	ok := c.mayLookUp(len(runs))
	var text string
	size := func(n int) int {
		if ok {
			text, ok = detokenize(c.backend, tokens[:n])
		}
		return len(text)
	}
	// The text of a stop string or a parsed call is missing from the last group's end.
	open := end || runs[len(runs)-1].kind == stages.Call
	if excess := size(g.tokens) - (g.end - c.aligner.start); excess < 0 || excess > 0 && (!open || text[0] != g.first) ||
		strings.HasPrefix(text, string(utf8.RuneError)) { // it begins within a character
		return false
	}
	counts := make([]int, len(runs))
	for i, r := range runs[:len(runs)-1] {
		counts[i] = sort.Search(g.tokens, func(n int) bool { return size(n) >= r.end-c.aligner.start })
	}
	counts[len(runs)-1] = g.tokens
	if !ok || !slices.IsSorted(counts) {
		return false
	}
	done := 0
	for i, r := range runs {
		c.queue.label(counts[i]-done, r.kind)
		done = counts[i]
	}
	return true
}

// labelByTokenizing finds the end of the reasoning that a group begins with. No
// marker may be shown as answer, so the rest is all taken for markers.
func (c *choice) labelByTokenizing(g group, runs []run) bool {
	thinks := func(r run) bool { return mayBeReasoning(r.kind) }
	if len(g.text) != g.end-c.aligner.start || slices.ContainsFunc(runs[1:], thinks) {
		return false
	}
	n, known := c.tokensBefore(g.text[:runs[0].end-c.aligner.start], c.queue.waiting()[:g.tokens])
	if known {
		c.queue.label(n, runs[0].kind)
		c.queue.label(g.tokens-n, stages.Marker)
	}
	return known
}

// labelByShare guesses that the group's tokens are all of one size.
func (c *choice) labelByShare(g group, runs []run) {
	size, done := g.end-c.aligner.start, 0
	for _, r := range runs {
		upTo := ((min(r.end, g.end)-c.aligner.start)*g.tokens + size - 1) / size
		c.queue.label(upTo-done, r.kind)
		done = upTo
	}
	c.queue.markGuessed(g.tokens)
}

// isUniform reports whether one label serves all of runs. A call may take the
// label of the answer before it, as neither is counted or hidden.
func isUniform(runs []run) bool {
	for _, r := range runs {
		shown := runs[0].kind == stages.Answer || runs[0].kind == stages.Draft
		if r.kind != runs[0].kind && (r.kind != stages.Call || !shown) {
			return false
		}
	}
	return len(runs) > 0
}

func isBackendCall(s stages.Span) bool {
	return s.Kind == stages.Call && s.Tool == "" && len(s.Text) == 0
}
