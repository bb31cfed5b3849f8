package reply

import (
	"fmt"
	"strings"

	"thinkwire/bench/internal/script"
)

// A Form is a way in which a reply can be right.
type Form string

const (
	// Auto is an expectation that accepts whichever form a reply is in.
	Auto Form = "auto"
	// Raw is the mock's text as it was generated, markers and all.
	Raw Form = "raw"
	// Split is the mock's reasoning and answer, each in its own field.
	Split Form = "split"
	// Hidden is the mock's answer alone.
	Hidden Form = "hidden"
	// Complete is any text with a finish reason and usage that adds up, which
	// is all that can be asked of a real model.
	Complete Form = "complete"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Form) UnmarshalText(name []byte) error {
	switch form := Form(name); form {
	case Auto, Raw, Split, Hidden, Complete:
		*f = form
		return nil
	}
	return fmt.Errorf("unknown form %q; the forms are auto, raw, split, hidden and complete", name)
}

// A Verdict describes a reply that is right.
type Verdict struct {
	Form Form
	// Events is the number of events that the mock wrote for the reply, so
	// that a target which drops or adds some is charged for the same work as
	// any other. For a real model it is the number received.
	Events int
	// Unanswered is true if the script ended in its reasoning. After a prompt
	// that opened the block, raw text gives no sign of that.
	Unanswered bool
}

// Check judges r as the reply to req. Expecting Raw, Split or Hidden demands
// a reply from the mock in that form, and the last two an exact count as well.
func (r *Reply) Check(req *script.Request, expect Form) (Verdict, *Fault) {
	if fault := r.checkComplete(req); fault != nil {
		return Verdict{}, fault
	}
	shape, scripted := script.ParseID(r.ID)
	if expect == Complete || expect == Auto && !scripted {
		return Verdict{Form: Complete, Events: r.Events}, nil
	}
	if !scripted {
		return Verdict{}, Faultf(WrongText, "a %s reply from the mock was expected, but the id is %s", expect, Excerpt(r.ID))
	}

	scripts := make([]script.Script, len(r.Choices))
	for i := range scripts {
		scripts[i] = script.New(shape, req, i)
	}
	form := expect
	if form == Auto {
		form = r.Choices[0].apparentForm(scripts[0], req.HidesReasoning())
	}
	if form == Split && req.HidesReasoning() {
		form = Hidden
	}
	for i, want := range scripts {
		if fault := r.Choices[i].check(want, form); fault != nil {
			return Verdict{}, fault
		}
	}
	if fault := r.checkCounts(scripts, form, expect != Auto); fault != nil {
		return Verdict{}, fault
	}
	return Verdict{Form: form, Events: eventsWritten(req, scripts[0]), Unanswered: scripts[0].EndsInReasoning()}, nil
}

func (r *Reply) checkComplete(req *script.Request) *Fault {
	if len(r.Choices) != req.Choices() {
		return Faultf(Malformed, "got %d choices, want %d", len(r.Choices), req.Choices())
	}
	for i := range r.Choices {
		if r.Choices[i].Finish == "" {
			return Faultf(WrongFinish, "choice %d has no finish reason", i)
		}
	}
	u := r.Usage
	switch {
	case u == nil && req.Stream && !req.StreamOptions.IncludeUsage:
		return nil
	case u == nil:
		return Faultf(WrongUsage, "the reply has no usage")
	case u.Prompt < 1 || u.Completion < 1 || u.Total != u.Prompt+u.Completion:
		return Faultf(WrongUsage, "the counts do not add up: %s", Excerpt(u.JSON))
	case req.Limit() > 0 && u.Completion > req.Limit()*req.Choices():
		return Faultf(WrongUsage, "%d completion tokens exceed the limit of %d", u.Completion, req.Limit())
	case u.Details.Reasoning != nil && (*u.Details.Reasoning < 0 || *u.Details.Reasoning > u.Completion):
		return Faultf(WrongUsage, "%d of %d completion tokens are said to be reasoning", *u.Details.Reasoning, u.Completion)
	}
	return nil
}

// apparentForm tells which form the target seems to have aimed for. It only
// selects the comparison; it never passes a reply.
func (c *Choice) apparentForm(want script.Script, hidden bool) Form {
	switch content := c.Content(); {
	case len(c.reasoning.bytes) > 0:
		return Split
	case content == want.Raw():
		return Raw
	case content == want.Answer(), hidden && !strings.Contains(content, script.Closer):
		return Split
	}
	return Raw
}

func (c *Choice) check(want script.Script, form Form) *Fault {
	reasoning := c.Reasoning()
	wantReasoning, wantContent := "", want.Answer()
	switch form {
	case Raw:
		wantContent = want.Raw()
	case Split:
		wantReasoning = strings.Trim(want.Reasoning(), "\n")
		if want.EndsInReasoning() {
			// With no closer, a last line break may be padding or text.
			reasoning = strings.TrimSuffix(reasoning, "\n")
		}
	}
	if fault := compareText("reasoning", reasoning, wantReasoning); fault != nil {
		return fault
	}
	if fault := compareText("content", c.Content(), wantContent); fault != nil {
		return fault
	}
	if c.Finish != want.Finish() {
		return Faultf(WrongFinish, "the finish reason is %s, want %q", Excerpt(c.Finish), want.Finish())
	}
	return nil
}

func compareText(field, got, want string) *Fault {
	if got == want {
		return nil
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return Faultf(WrongText, "%s differs at byte %d: got %.40q, want %.40q", field, at, got[at:], want[at:])
}

func (r *Reply) checkCounts(scripts []script.Script, form Form, mustBeExact bool) *Fault {
	if r.Usage == nil {
		return nil
	}
	var completion, reasoning int
	for _, s := range scripts {
		completion += s.Len()
		reasoning += s.ReasoningTokens()
	}
	details := r.Usage.Details
	exact := details.Reasoning != nil && !details.Estimated
	switch {
	case r.Usage.Completion != completion:
		return Faultf(WrongCount, "completion_tokens is %d, want %d", r.Usage.Completion, completion)
	case form == Raw:
		return nil
	case exact && *details.Reasoning != reasoning:
		return Faultf(WrongCount, "reasoning_tokens is %d, want %d", *details.Reasoning, reasoning)
	case !exact && mustBeExact:
		return Faultf(WrongCount, "reasoning_tokens is missing or estimated: %s", Excerpt(r.Usage.JSON))
	}
	return nil
}

func eventsWritten(req *script.Request, choice script.Script) int {
	if !req.Stream {
		return 1
	}
	events := req.Choices() * (1 + choice.Chunks()) // the role, then the tokens
	if req.StreamOptions.IncludeUsage {
		events++
	}
	return events
}
