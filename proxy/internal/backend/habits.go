package backend

import "thinkwire/stages"

// A Support says what a route is known to do with a member of a request.
type Support uint8

// The zero Support trusts nothing.
const (
	Unproven Support = iota
	Honoured
	Ignored
)

// Habits say how a server turns a Responses or Messages request into a chat
// request. Look-ups render the chat form, so they must get exactly the switches
// that survive that step.
type Habits struct {
	Asks []Ask // in place of the dialect's

	Arguments Support // chat_template_kwargs
	Effort    Support // reasoning.effort, or output_config.effort
	Thinking  Support // the Messages field of that name

	HonoursSchema    bool // a JSON schema is known to constrain the reply
	PassesChatFields bool // chat_template and its kin reach the template
	DropsSpecial     bool // special tokens cannot be kept in the text
	RefusesReasoning bool // a reasoning item in the input is an error, except for gpt-oss

	Continues           bool // a trailing assistant message is continued
	ContinuesIncomplete bool // only if its status says that it is unfinished
	Echoes              bool // an unsplit whole reply starts with [Session.Echo]

	ThinkingNeedsParser bool // without a reasoning parser, thinking is ignored or refused
	BudgetNeedsParser   bool // its budget is refused without one
}

// Responses returns the server's habits on /v1/responses.
func (d *Dialect) Responses() Habits {
	switch d.Name {
	case "vllm":
		h := Habits{
			Asks:      []Ask{askSpecial, askUnspaced},
			Arguments: d.honouredFrom(12), Effort: d.honouredFrom(12),
			HonoursSchema: true, DropsSpecial: true, ContinuesIncomplete: true,
		}
		if d.has(stages.CompleteIDs) { // older releases give ids for gpt-oss alone
			h.Asks = append(h.Asks, Ask{stages.IDs, "enable_response_messages", "true", always})
			h.DropsSpecial = false
		}
		if 0 < d.Release && d.Release < 12 {
			h.Arguments, h.Effort, h.RefusesReasoning, h.ContinuesIncomplete = Ignored, Ignored, true, false
		}
		return h
	case "sglang":
		return Habits{Arguments: Honoured, Effort: Honoured, DropsSpecial: true}
	case "llamacpp":
		return Habits{
			Asks:      []Ask{askUnsplit},
			Arguments: Honoured, Effort: Ignored, PassesChatFields: true, Continues: true, Echoes: true,
		}
	case "ollama":
		return Habits{Arguments: Ignored, Effort: Honoured, Continues: d.PrefillWithoutFlag}
	}
	return Habits{Continues: d.PrefillWithoutFlag}
}

// Messages returns the server's habits on /v1/messages.
func (d *Dialect) Messages() Habits {
	switch d.Name {
	case "vllm":
		return Habits{Arguments: d.honouredFrom(12), Thinking: d.honouredFrom(35), DropsSpecial: true, BudgetNeedsParser: true}
	case "sglang":
		return Habits{Arguments: Ignored, Thinking: Honoured, DropsSpecial: true, ThinkingNeedsParser: true}
	case "llamacpp":
		return Habits{Arguments: Honoured, Thinking: Ignored, Continues: true, Echoes: true}
	case "ollama":
		return Habits{Arguments: Ignored, Thinking: Honoured, Continues: true}
	}
	return Habits{Continues: true} // as the API defines it
}

func (d *Dialect) honouredFrom(release int) Support {
	if d.Release >= release {
		return Honoured
	}
	return Unproven
}
