package reasoningsplit

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A reply holds what the choices of one reply share.
type reply struct {
	choices   []*choice
	findStart func(promptTail []int32) stages.Start // nil once start is known
	start     stages.Start

	grammar    *grammar
	markers    *format.Format // those that the backend's own parser would remove
	vocabulary vocabulary
	backend    stages.Backend
	trace      *stages.Trace

	trim, tools   bool
	strip         bool   // special tokens were asked for by the proxy alone
	stops         bool   // the request has stop strings
	lag           int    // the most characters by which text can trail its tokens
	forced        string // the bytes that constrained output can begin with
	proven        bool   // the backend is known to apply the constraint
	parser        bool   // the backend splits, and is trusted to have found an empty block
	hiding        bool
	stripped      bool // the backend may have removed the markers unseen
	eosWithFinish bool
}

func (r *reply) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	if r.findStart != nil {
		r.start, r.findStart = r.findStart(chunk.PromptTail), nil
		r.trace.Start = r.start
	}
	c := perchoice.At(&r.choices, chunk.Choice)
	if *c == nil {
		*c = r.newChoice()
	}
	(*c).filter(chunk)
}

func (r *reply) newChoice() *choice {
	c := &choice{reply: r, machine: machine{grammar: r.grammar, tools: r.tools}}
	if r.start.Inside && r.grammar.format.Splits() {
		c.machine.state = startInside
	}
	if r.strip {
		c.machine.isSpecial = specialTokens(r.grammar, r.backend)
	}
	return c
}

// lagOf returns how far a stream's text can trail its tokens.
func lagOf(r *stages.Request) (characters int) {
	if !r.Backend.Has(stages.TextLags) || r.Send.KeepStop || !r.Send.Extras.Has(stages.Stream) {
		return 0
	}
	for _, stop := range r.Send.Stop {
		characters = max(characters, utf8.RuneCountInString(stop)-1)
	}
	return characters
}

// forcedBytes returns what output must begin with under a constraint that cannot
// spell the closer. Checking the first byte keeps reasoning from being taken for
// an answer when the backend ignores the constraint, or starts it late.
func forcedBytes(c stages.Constraint) (first string) {
	switch c.Kind {
	case stages.JSONObject:
		return "{"
	case stages.Choice:
		for choice := range gjson.Parse(c.Value).Values() {
			text := strings.TrimSpace(choice.Str)
			first += text[:min(len(text), 1)]
		}
	case stages.JSONSchema:
		starts := map[string]string{
			"object": "{", "array": "[", "string": `"`, "number": "-0123456789", "integer": "-0123456789", "boolean": "tf", "null": "n",
		}
		for _, kind := range gjson.Get(c.Value, "type").Array() {
			first += starts[kind.Str]
		}
		return cmp.Or(first, `{["-0123456789`)
	}
	return first
}
