package load

import (
	"slices"
	"time"

	"thinkwire/bench/internal/reply"
)

// examplesPerKind bounds the faults that are kept in full.
const examplesPerKind = 3

// A Tally adds up replies in fixed memory. Only right replies are timed, so
// that a target cannot look fast by failing. It is not safe for concurrent use.
type Tally struct {
	elapsed  time.Duration
	lost     time.Duration // of elapsed, to requests that an interruption dropped
	peakOpen int
	heldBack int // requests of an open loop that had to wait for room
	strain   strain

	right    map[reply.Form]int
	faults   map[reply.Kind]int
	examples []reply.Fault

	// Of the right replies:
	good, unanswered, unscripted, calls, shortSessions int

	events, tokens int
	reasoning      int // tokens, in the replies that count them
	counted        int // all completion tokens of those replies

	firstToken, firstAnswer, betweenTokens, total, tokenDelay histogram
}

// NewTally returns an empty tally.
func NewTally() *Tally {
	return &Tally{
		right:         make(map[reply.Form]int),
		faults:        make(map[reply.Kind]int),
		firstToken:    newHistogram(),
		firstAnswer:   newHistogram(),
		betweenTokens: newHistogram(),
		total:         newHistogram(),
		tokenDelay:    newHistogram(),
	}
}

func (t *Tally) addReply(r *reply.Reply, verdict reply.Verdict, start time.Time, total time.Duration) {
	t.right[verdict.Form]++
	t.events += verdict.Events
	if r.Usage != nil {
		t.tokens += r.Usage.Completion
		if reasoning := r.Usage.Reasoning; reasoning != nil {
			t.reasoning += *reasoning
			t.counted += r.Usage.Completion
		}
	}
	t.firstToken.addSpan(start, r.FirstToken())
	if verdict.Unscripted {
		t.unscripted++
	}
	for i := range r.Choices {
		t.calls += len(r.Choices[i].Calls)
	}
	if verdict.Unanswered {
		t.unanswered++
	} else {
		t.firstAnswer.addSpan(start, r.FirstAnswer())
	}
	t.betweenTokens.add(r.Gaps...)
	t.tokenDelay.add(r.Delays...)
	t.total.add(total)
}

func (t *Tally) addFault(fault reply.Fault) {
	t.faults[fault.Kind]++
	t.addExample(fault)
}

func (t *Tally) addExample(fault reply.Fault) {
	kept := 0
	for _, example := range t.examples {
		if example.Kind == fault.Kind {
			kept++
		}
	}
	if kept < examplesPerKind && !slices.Contains(t.examples, fault) {
		t.examples = append(t.examples, fault)
	}
}

// MergeFaults adds only the failures of other, as befits a warm-up.
func (t *Tally) MergeFaults(other *Tally) {
	for kind, n := range other.faults {
		t.faults[kind] += n
	}
	for _, example := range other.examples {
		t.addExample(example)
	}
}

// Merge adds a load that ran before or after this one.
func (t *Tally) Merge(other *Tally) {
	t.MergeFaults(other)
	for form, n := range other.right {
		t.right[form] += n
	}
	t.elapsed += other.elapsed
	t.lost += other.lost
	t.peakOpen = max(t.peakOpen, other.peakOpen)
	t.heldBack += other.heldBack
	t.strain.add(other.strain)
	t.good += other.good
	t.unanswered += other.unanswered
	t.unscripted += other.unscripted
	t.calls += other.calls
	t.shortSessions += other.shortSessions
	t.events += other.events
	t.tokens += other.tokens
	t.reasoning += other.reasoning
	t.counted += other.counted
	t.firstToken.merge(other.firstToken)
	t.firstAnswer.merge(other.firstAnswer)
	t.betweenTokens.merge(other.betweenTokens)
	t.total.merge(other.total)
	t.tokenDelay.merge(other.tokenDelay)
}
