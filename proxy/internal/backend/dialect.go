package backend

import (
	"fmt"
	"slices"

	"thinkwire/stages"
)

// A Dialect says what to ask one kind of server for, and where its answer is.
type Dialect struct {
	Name      string
	Release   int // of vLLM: 1000 × major + minor, or 0 if that is not known
	features  stages.Feature
	HasParser bool // the server has said that it runs a reasoning parser

	// Asks turn extras on in a chat request. An extra that has none is never
	// sent: unknown fields are an error on some servers.
	Asks []Ask
	// Constraints are the request fields that the server honours, beyond response_format.
	Constraints []ConstraintField

	UsagePerChoice     bool // with n above 1, each choice ends with a usage chunk of its own
	Echoes             bool // an unsplit whole reply starts with [Session.Echo]
	PrefillWithoutFlag bool // a trailing assistant message is continued

	BudgetField  string       // takes the engine's own thinking budget
	LeastBudget  int          // the smallest that it keeps
	HistoryField stages.Field // carries an earlier turn's reasoning to the template, if any does
	Prefill      PrefillForm

	tokenize, detokenize, render, template route

	// Whether a reasoning parser runs is a flag of the server. Either the route
	// parser names it, or it shows in a trial generation.
	parser route
	trial  trialKind
}

func (d *Dialect) has(feature stages.Feature) bool { return d.features&feature == feature }

// A PrefillForm is a last assistant message from which a server continues.
type PrefillForm struct {
	Field string   // of the message, for the text; empty if the server cannot continue
	Flags []Member // of the request
	// FollowsPrompt is set if the text is appended to the usual prompt, which may
	// have the opener already. Otherwise the template renders the message.
	FollowsPrompt bool
}

// A Member is a key and its JSON value.
type Member struct{ Key, Value string }

// An Ask is one field of a request.
type Ask struct {
	Extra stages.Extras
	Path  string // for sjson; a final -1 appends to a list
	Value string // JSON
	when  mode
}

// A mode limits an [Ask] to streamed or to whole replies.
type mode uint8

const (
	always mode = iota
	ifStreamed
	ifWhole
)

// Applies reports whether a is understood in a request with those extras.
func (a Ask) Applies(extras stages.Extras) bool {
	return a.when == always || (a.when == ifStreamed) == extras.Has(stages.Stream)
}

// A ConstraintField is a request field that holds a constraint.
type ConstraintField struct {
	Kind stages.ConstraintKind
	Path string
}

// A route is one look-up. The zero route is one that the server lacks.
type route struct {
	path   string
	body   string // JSON to start from; empty for a GET
	input  string // the field that takes the text or ids
	output string // the reply's field
	off    string // for rendering: the field that is false when reasoning_effort is none
}

var (
	askUsage   = Ask{stages.FinalUsage, "stream_options.include_usage", "true", ifStreamed}
	askRunning = Ask{stages.RunningUsage, "stream_options.continuous_usage_stats", "true", ifStreamed}
	askSpecial = Ask{stages.Special, "skip_special_tokens", "false", always}

	askUnsplit = Ask{stages.Unsplit, "reasoning_format", `"none"`, always}
	// Python's detokenizer would put spaces into a marker that is made of several special tokens.
	askUnspaced = Ask{stages.Special, "spaces_between_special_tokens", "false", always}

	vllmAsks = []Ask{askUsage, askRunning, askSpecial, {stages.IDs, "return_token_ids", "true", always}}

	continueFlags = []Member{{"continue_final_message", "true"}, {"add_generation_prompt", "false"}}

	guided = []ConstraintField{
		{stages.JSONSchema, "guided_json"}, {stages.Regex, "guided_regex"},
		{stages.Choice, "guided_choice"}, {stages.Grammar, "guided_grammar"},
	}
	structured = []ConstraintField{
		{stages.JSONSchema, "structured_outputs.json"}, {stages.JSONObject, "structured_outputs.json_object"},
		{stages.Regex, "structured_outputs.regex"}, {stages.Choice, "structured_outputs.choice"},
		{stages.Grammar, "structured_outputs.grammar"}, {stages.StructuralTag, "structured_outputs.structural_tag"},
	}
)

// vllm returns the dialect of a release of vLLM's Python frontend.
func vllm(version string) *Dialect {
	d := &Dialect{
		Name: "vllm",
		features: stages.TextLags | stages.EOSWithFinish | stages.ExactCount | stages.Tokenizer | stages.StructuralTags | stages.IdleTools |
			stages.GateReadsPrompt,
		Asks:         append(slices.Clone(vllmAsks), askUnspaced),
		Constraints:  structured,
		HistoryField: stages.FieldReasoning,
		Prefill:      PrefillForm{Field: "content", Flags: continueFlags},
		trial:        byTextOrCount,
		tokenize:     route{path: "/tokenize", body: `{"add_special_tokens":false}`, input: "prompt", output: "tokens"},
		detokenize:   route{path: "/detokenize", body: `{}`, input: "tokens", output: "prompt"},
		render:       route{path: "/tokenize", body: `{}`, output: "tokens"},
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 0 && minor <= 1 {
		return d // a build from source, of unknown age
	}
	d.Release = major*1000 + minor
	switch release := d.Release; {
	case release < 11:
		d.Constraints, d.HistoryField = guided, 0
		d.features &^= stages.StructuralTags
	case release == 11:
		d.Constraints, d.HistoryField = slices.Concat(structured, guided), stages.FieldReasoning|stages.FieldReasoningContent
		d.features &^= stages.StructuralTags
	case release >= 26: // an earlier release may ignore the budget
		d.BudgetField = "thinking_token_budget"
		fallthrough
	case release >= 13:
		d.features |= stages.CompleteIDs
	}
	return d
}

func vllmRust() *Dialect {
	d := vllm("")
	d.features = d.features&^stages.EOSWithFinish | stages.CompleteIDs
	d.Asks, d.BudgetField, d.trial = vllmAsks, "thinking_token_budget", byText
	return d
}

// dialects holds those that do not depend on a version.
var dialects = map[string]*Dialect{
	"sglang": {
		Name:     "sglang",
		features: stages.Tokenizer | stages.StructuralTags,
		// Asking for ids is a 400 on a stream.
		Asks: []Ask{
			askUsage, askRunning, askSpecial,
			{stages.IDs, "return_token_ids", "true", ifWhole}, {stages.IDs, "return_prompt_token_ids", "true", ifWhole},
		},
		Constraints:  []ConstraintField{{stages.Regex, "regex"}, {stages.Grammar, "ebnf"}},
		HistoryField: stages.FieldReasoningContent,
		Prefill:      PrefillForm{Field: "content", Flags: []Member{{"continue_final_message", "true"}}, FollowsPrompt: true},
		parser:       route{path: "/model_info", output: "reasoning_parser"},
		tokenize:     route{path: "/v1/tokenize", body: `{"add_special_tokens":false}`, input: "prompt", output: "tokens"},
		detokenize:   route{path: "/v1/detokenize", body: `{"skip_special_tokens":false}`, input: "tokens", output: "text"},
		render:       route{path: "/v1/tokenize", body: `{}`, output: "tokens"},
	},
	"llamacpp": {
		Name:           "llamacpp",
		features:       stages.Tokenizer,
		Asks:           []Ask{askUsage, askUnsplit, {stages.RunningUsage, "timings_per_token", "true", ifStreamed}},
		Constraints:    []ConstraintField{{stages.JSONSchema, "json_schema"}, {stages.Grammar, "grammar"}},
		UsagePerChoice: true, Echoes: true, PrefillWithoutFlag: true,
		BudgetField:  "thinking_budget_tokens",
		LeastBudget:  1, // at 0 it takes the line break that ends the prompt for the forced closer
		HistoryField: stages.FieldReasoningContent,
		// A block in the content would be put after an empty one.
		Prefill:    PrefillForm{Field: "reasoning_content"},
		tokenize:   route{path: "/tokenize", body: `{}`, input: "content", output: "tokens"},
		detokenize: route{path: "/detokenize", body: `{}`, input: "tokens", output: "content"},
		render:     route{path: "/apply-template", body: `{}`, output: "prompt"},
		template:   route{path: "/props", output: "chat_template"},
	},
	"ollama": {
		Name: "ollama",
		Asks: []Ask{askUsage},
		render: route{
			path: "/api/chat", body: `{"_debug_render_only":true,"stream":false,"options":{"num_predict":1}}`,
			output: "_debug_info.rendered_template", off: "think",
		},
		template:           route{path: "/api/show", body: `{}`, output: "template"},
		PrefillWithoutFlag: true,
		HistoryField:       stages.FieldReasoning,
	},
	"dynamo": {
		Name:         "dynamo",
		features:     stages.TextLags,
		Asks:         []Ask{askUsage, {stages.IDs, "nvext.extra_fields.-1", `"completion_token_ids"`, always}},
		HistoryField: stages.FieldReasoningContent,
	},
	"openai": {Name: "openai", features: stages.Withholds, Asks: []Ask{askUsage}, HistoryField: stages.FieldReasoningContent},
}
