package reply

import (
	"cmp"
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

func (f Form) forRequest(req *script.Request) Form {
	if f == Split && req.HidesReasoning() {
		return Hidden
	}
	return f
}

// A Verdict describes a reply that is right.
type Verdict struct {
	Form Form
	// Events is the number of events that the mock has for the reply, so that a
	// target which drops or adds some is charged for the same work as any other.
	// For a real model it is the number received.
	Events int
	// Unanswered is true if the reply ended in its reasoning.
	Unanswered bool
	// Unscripted is true if a form was expected of a reply that is not the mock's,
	// so that its text could not be compared.
	Unscripted bool
}

// Check judges r as the reply to req. Expecting Split or Hidden demands an exact
// count as well. A reply from the mock is compared with its script.
func (r *Reply) Check(req *script.Request, expect Form) (Verdict, *Fault) {
	if fault := r.checkComplete(req); fault != nil {
		return Verdict{}, fault
	}
	shape, scripted := script.ParseID(r.ID)
	if expect == Complete || !scripted {
		formal := expect != Auto && expect != Complete
		verdict := Verdict{Form: Complete, Events: r.Events, Unanswered: r.FirstAnswer().IsZero(), Unscripted: formal}
		if formal {
			return verdict, r.checkUnscripted(expect.forRequest(req))
		}
		return verdict, nil
	}

	scripts := make([]script.Script, len(r.Choices))
	for i := range scripts {
		scripts[i] = script.New(shape, req, i)
	}
	form := expect
	if form == Auto {
		form = r.Choices[0].apparentForm(scripts[0], req.HidesReasoning())
	}
	form = form.forRequest(req)
	for i, want := range scripts {
		if fault := r.Choices[i].check(want, form, req.WantsCalls()); fault != nil {
			return Verdict{}, fault
		}
	}
	if fault := r.checkCounts(scripts, form, expect != Auto); fault != nil {
		return Verdict{}, fault
	}
	// After a prompt that opened the block, raw text gives no sign of being unanswered.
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
		if fault := r.Choices[i].checkRunnable(req); fault != nil {
			return fault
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
	case u.Reasoning != nil && (*u.Reasoning < 0 || *u.Reasoning > u.Completion):
		return Faultf(WrongUsage, "%d of %d completion tokens are said to be reasoning", *u.Reasoning, u.Completion)
	}
	return nil
}

// checkUnscripted checks as much of a form as shows without knowing the text.
func (r *Reply) checkUnscripted(form Form) *Fault {
	var thought bool
	for i := range r.Choices {
		c := &r.Choices[i]
		split := len(c.reasoning.bytes) > 0
		switch thought = thought || split; {
		case split && form != Split:
			return Faultf(WrongText, "a %s reply has reasoning in a field of its own: %s", form, Excerpt(c.Reasoning()))
		case form != Raw && (c.openerEnd() > 0 || c.answerStart() > 0):
			return Faultf(WrongText, "a %s reply has reasoning in its content: %s", form, Excerpt(c.Content()))
		}
	}
	switch u := r.Usage; {
	case u == nil || form == Raw:
		return nil
	case u.Reasoning == nil || u.Estimated:
		return inexact(u)
	case thought && *u.Reasoning == 0:
		return Faultf(WrongCount, "the reply has reasoning, but reasoning_tokens is 0")
	}
	return nil
}

func inexact(u *Usage) *Fault {
	return Faultf(WrongCount, "reasoning_tokens is missing or estimated: %s", Excerpt(u.JSON))
}

// apparentForm tells which form the target seems to have aimed for. It only
// selects the comparison; it never passes a reply.
func (c *Choice) apparentForm(want script.Script, hidden bool) Form {
	switch content := c.Content(); {
	case len(c.reasoning.bytes) > 0:
		return Split
	case content == want.Raw():
		return Raw
	case content == want.Answer(), content == "", hidden && !strings.Contains(content, script.Closer):
		return Split
	}
	return Raw
}

func (c *Choice) check(want script.Script, form Form, wantsCalls bool) *Fault {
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
	if wantsCalls && want.Calls() && want.Answer() != "" {
		return c.checkCall(want, strings.TrimSuffix(wantContent, want.Answer()))
	}
	if len(c.Calls) > 0 {
		return Faultf(WrongCall, "the reply calls %s, and its script calls nothing", Excerpt(c.Calls[0].Name))
	}
	return cmp.Or(compareText("content", c.Content(), wantContent), c.checkFinish(want.Finish()))
}

func (c *Choice) checkFinish(want string) *Fault {
	if c.Finish != want {
		return Faultf(WrongFinish, "the finish reason is %s, want %q", Excerpt(c.Finish), want)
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
	exact := r.Usage.Reasoning != nil && !r.Usage.Estimated
	switch {
	case r.Usage.Completion != completion:
		return Faultf(WrongCount, "completion_tokens is %d, want %d", r.Usage.Completion, completion)
	case form == Raw:
		return nil
	case exact && *r.Usage.Reasoning != reasoning:
		return Faultf(WrongCount, "reasoning_tokens is %d, want %d", *r.Usage.Reasoning, reasoning)
	case !exact && mustBeExact:
		return inexact(r.Usage)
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
