package reasoningsplit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/internal/perchoice"
	"thinkwire/stages"
)

// A reply holds what the choices of one reply share.
type reply struct {
	choices     []*choice
	bestConfig  *splitConfig // by the best evidence that there is for all of them
	firstConfig splitConfig

	wholeParsers []wholeParser // by choice

	findStart func(promptTail []int32) stages.Start
	sighting  stages.Sighting
	verified  bool

	spareTokens []stages.Token

	stage   *stage
	backend stages.Backend
	trace   *stages.Trace

	trim, tools   bool
	specials      specials
	stops         bool   // the request has stop strings
	unnamedStops  bool   // what looks like a natural end may be a stop of the client's
	limit         int    // of tokens; 0 for none
	lag           int    // the most characters by which text can trail its tokens
	forced        string // the bytes that constrained output can begin with
	proven        bool   // the backend is known to apply the constraint
	parser        bool   // the backend is known to split
	hiding        bool
	leavesEarly   bool // while hiding, the backend's parser may leave the block before its closer
	folded        bool // it is streamed from the backend only for the proxy's sake, and no stage waits for its tokens
	whole         bool // the client gets nothing before the end
	detokenizes   bool
	eosWithFinish bool
}

// specials says what becomes of special tokens.
type specials uint8

const (
	removed specials = iota // or so they may be
	shownToProxy
	shownToClient
)

func (r *reply) filter(chunk *stages.Chunk) {
	if chunk.Choice == stages.Totals {
		return
	}
	if len(r.choices) == 0 || chunk.FollowsTool {
		r.begin(chunk)
	}
	slot := perchoice.At(&r.choices, chunk.Choice)
	if *slot == nil {
		*slot = new(choice)
		(*slot).restart(r.bestConfig)
		if r.bestConfig.needsDetection() {
			(*slot).detector = new(detector)
		}
	}
	c := *slot
	isSplit := c.presplit != nil || len(chunk.Spans) > 0 && chunk.Spans[0].Kind == stages.Reasoning
	if (r.folded || isSplit && !r.hiding) && c.markers.Paired() { // while hiding, the answer's guard drops a repeated closer
		perchoice.At(&r.wholeParsers, chunk.Choice).filter(chunk, c)
	}
	// The choices of a whole reply come one after the other, so one queue's memory serves them all.
	isWhole := chunk.Finish != stages.Open && chunk.Finish != stages.Pause && c.queue.tokens == nil
	if isWhole {
		c.queue.tokens = slices.Grow(r.spareTokens, len(chunk.Tokens))
	}
	if c.detector != nil && !c.opensAtOnce(chunk) {
		c.detect(chunk)
	} else {
		c.filter(chunk)
	}
	if isWhole {
		r.spareTokens = c.queue.handOver()
	}
}

// begin takes in what a first chunk shows of its prompt.
func (r *reply) begin(chunk *stages.Chunk) {
	r.sighting = stages.Sighting{PromptTail: slices.Clone(chunk.PromptTail), PromptText: string(chunk.PromptText)}
	b := r.firstConfig.belief
	b.Start, r.bestConfig, r.verified = r.findStart(chunk.PromptTail), &r.firstConfig, false
	if prompt := r.sighting.PromptText; prompt != "" && b.Start.Evidence != stages.Declared {
		b.Start = stages.Start{From: stages.StartFromPromptText, Evidence: stages.Confirmed}
		if f := openedBy(prompt, b); f != nil {
			b.Start.Inside = true
			b = confirmedByMarkers(b, f, true)
		}
	}
	if b.Start.Evidence == stages.Confirmed && (b.Start.Inside || b.Start.From == stages.StartFromPromptIDs) {
		b = confirmedByMarkers(b, b.Format, b.Start.Inside) // the prompt ends with one of the format's markers
	}
	if r.leavesEarly && !b.Start.Inside { // the parser may have taken the opener out, and nothing else
		b.Start, r.verified = stages.Start{From: stages.StartFromGuess}, true
	}
	r.firstConfig.belief.Start = b.Start
	r.firstConfig = *r.firstConfig.withBelief(b)
	if r.hiding && !r.verified && len(chunk.PromptTail) > 0 && !b.Evidence().Proves() {
		b = r.checkVocabulary(b)
	}
	r.trace.Format, r.trace.FormatFrom, r.trace.Start = b.Format.Name, b.FormatFrom, b.Start
}

// checkVocabulary keeps hiding from going by the ids that another model has for the
// markers. It proves no more than that: the first text may still show other markers.
func (r *reply) checkVocabulary(b stages.Belief) stages.Belief {
	now := r.backend.Verify(b, r.sighting)
	current := now.Start.Evidence.Proves() && now.FormatEvidence != stages.LookedUp
	now.FormatEvidence, now.Start.Evidence = min(now.FormatEvidence, max(b.FormatEvidence, stages.LookedUp)), min(now.Start.Evidence, b.Start.Evidence)
	if r.firstConfig = r.newSplitConfig(now); !current {
		r.firstConfig.vocabulary = vocabulary{}
	}
	return now
}

// verify asks the backend, once, to prove what is believed of the reply.
func (r *reply) verify() stages.Belief {
	if !r.verified {
		r.bestConfig, r.verified = r.bestConfig.withBelief(r.backend.Verify(r.bestConfig.belief, r.sighting)), true
	}
	return r.bestConfig.belief
}

// lagOf returns how far a stream's text can trail its tokens. Some servers hold back
// a stop string's characters and some its bytes, which are never fewer.
func lagOf(r *stages.Request) (characters int) {
	if !r.Backend.Has(stages.TextLags) || r.Send.KeepStop || !r.Send.Extras.Has(stages.Stream) {
		return 0
	}
	for _, stop := range r.Send.Stop {
		characters = max(characters, len(stop)-1)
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
