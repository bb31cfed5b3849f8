package backend

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"thinkwire/stages"
)

// A Dialect says what to ask one kind of server for, and where its answer is.
type Dialect struct {
	Name            string
	features        stages.Feature
	HasParser       bool // the server has said that it runs a reasoning parser
	hasToolParser   bool // it has said that it runs a tool parser
	LacksToolParser bool // or that it runs none

	// Extensions turn extras on in a chat request. An extra that has none is never
	// sent: unknown fields are an error on some servers.
	Extensions []Extension
	// Constraints are the request fields that the server honours, beyond response_format.
	Constraints []ConstraintField

	Blanks []Blank
	Nulls  []string // members for extras, which it has as null where they were not asked for

	UsagePerChoice       bool // with n above 1, each choice ends with a usage chunk of its own
	Echoes               bool // an unsplit whole reply starts with [Session.Echo]
	PrefillWithoutFlag   bool // a trailing assistant message is continued
	ParsesStreamsApart   bool // its reasoning parser loses text in a stream that it keeps in a whole reply
	StreamsFewerLogprobs bool // it leaves out those of tokens that have no text of their own
	SumsRunningUsage     bool // with n above 1, a running total is that of all choices

	rendersSwitches bool // its look-up renders a chat request as generation does
	rendersNoEffort bool // but for reasoning_effort

	withdrawn []Addition // for one session

	BudgetField  string       // takes the engine's own thinking budget
	LeastBudget  int          // the smallest that it keeps
	HistoryField stages.Field // carries an earlier turn's reasoning to the template, if any does
	Prefill      PrefillForm

	tokenize, detokenize, render, template route

	// Whether a reasoning parser runs is a flag of the server. Either the route
	// parser names it, or it shows in a trial generation.
	parser route
	trial  trialKind
	// parserCounts is set if a parser shows in the usage of every reply, so a trial can rule one out.
	parserCounts bool
}

func (d *Dialect) has(feature stages.Feature) bool {
	features := d.features
	if d.Takes(AddedStream) {
		features |= stages.Streams
	}
	if d.Takes(AddedReasoning) {
		features |= stages.TakesReasoning
	}
	if !d.Takes(AddedTag) {
		features &^= stages.StructuralTags
	}
	if slices.Contains(d.Extensions, requestRawText) && d.Takes(requestRawText.Addition()) {
		features |= stages.ShowsRawText
	}
	return features&feature == feature
}

// MayDropIdleTools reports whether the server can be set to keep tools from the template when the tool choice is none.
func (d *Dialect) MayDropIdleTools() bool { return d.Name == "vllm" || d.Name == "router" }

// IsGateway reports whether the server is of an unknown kind, and may stand for any number of others.
func (d *Dialect) IsGateway() bool { return d.has(stages.Withholds) }

// TakesTemplateArguments reports whether chat_template_kwargs reaches a chat template.
func (d *Dialect) TakesTemplateArguments() bool { return !d.IsGateway() && !d.render.native }

// NeedsStopsMatched reports whether only the proxy can tell which stop string ended
// a reply, and can stop one without losing its usage.
func (d *Dialect) NeedsStopsMatched() bool {
	return !d.has(stages.NamesStop) && slices.ContainsFunc(d.Extensions, func(e Extension) bool { return e.Extra == stages.RunningUsage })
}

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
	text   string // for rendering: the field with the text, if output has ids

	// For the template:
	process string                  // a field that each of the server's processes makes up anew
	parses  func(gjson.Result) bool // whether the reply says that the model's reasoning is split

	// generates is set if it is a request for one token, whose reply shows its
	// prompt: a server without tokenizer routes can be asked in no other way.
	generates bool
	annotated bool // the answer is in the annotations of a stream
	byQuery   bool // the model is named in the query
	native    bool // it takes Ollama's own form of a chat request
}

var (
	vllmExtensions = []Extension{requestUsage, requestRunning, requestSpecial, requestIDs}

	vllmNulls = []string{"token_ids", "prompt_token_ids", "prompt_text"}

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
			stages.GateReadsPrompt | stages.NamesStop | stages.StripsSpecial,
		Extensions:      append(slices.Clone(vllmExtensions), requestUnspaced),
		Constraints:     structured,
		Blanks:          vllmBlanks(nulls(InMessage, "reasoning")...),
		Nulls:           vllmNulls,
		HistoryField:    stages.FieldReasoning,
		Prefill:         PrefillForm{Field: "content", Flags: continueFlags},
		trial:           byTextOrCount,
		rendersSwitches: true, rendersNoEffort: true,
		tokenize:   route{path: "/tokenize", body: `{"add_special_tokens":false}`, input: "prompt", output: "tokens"},
		detokenize: route{path: "/detokenize", body: `{}`, input: "tokens", output: "prompt"},
		render:     route{path: "/tokenize", body: `{}`, output: "tokens"},
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 0 && minor <= 1 {
		return d // a build from source, of unknown age
	}
	release := major*1000 + minor
	// Each cut-off names what shows it in that release's source.
	if release < 11 { // ChatCompletionRequest.structured_outputs
		d.Constraints, d.HistoryField = guided, 0
		d.features &^= stages.StructuralTags
		d.Blanks = vllmBlanks(append(nulls(InMessage, "annotations", "reasoning_content"), Blank{InMessage, Member{"tool_calls", "[]"}})...)
	}
	if release == 11 { // both forms; chat_utils.py reads reasoning from 0.11.1
		d.Constraints, d.HistoryField = slices.Concat(structured, guided), stages.FieldReasoning|stages.FieldReasoningContent
	}
	if release >= 13 { // serving_chat.py sends the ids of a step that a parser holds back
		d.features |= stages.CompleteIDs
	} else { // and is_reasoning_end in reasoning/basic_parsers.py does not yet stop at an opener
		d.features, d.ParsesStreamsApart = d.features|stages.LeavesBlockEarly, true
	}
	if release >= 20 { // config/reasoning.py takes the markers from the parser
		d.BudgetField = "thinking_token_budget"
		d.Extensions = append(d.Extensions, requestRawText) // v1/engine/logprobs.py decodes a part of a character in its context
	}
	d.parserCounts = release >= 34   // chat_completion/serving.py has _include_reasoning_tokens_details; earlier releases may too
	d.rendersNoEffort = release < 35 // TokenizeChatRequest.build_chat_params
	return d
}

func vllmRust() *Dialect {
	d := vllm("")
	d.features = d.features&^stages.EOSWithFinish | stages.CompleteIDs
	d.Extensions, d.BudgetField, d.trial, d.Blanks, d.Nulls = vllmExtensions, "thinking_token_budget", byText, nil, nil
	return d
}

// dialects holds those that do not depend on a version.
var dialects = map[string]*Dialect{
	"sglang": {
		Name:            "sglang",
		Nulls:           []string{"usage"},
		features:        stages.Tokenizer | stages.StructuralTags | stages.NamesStop | stages.StripsSpecial,
		rendersSwitches: true, ParsesStreamsApart: true, StreamsFewerLogprobs: true,
		// Asking for ids is a 400 on a stream.
		Extensions: []Extension{
			requestUsage, requestRunning, requestSpecial, requestRawText,
			{stages.IDs, "return_token_ids", "true", ifWhole}, {stages.IDs, "return_prompt_token_ids", "true", ifWhole},
		},
		Blanks:       append(nulls(InMessage, "reasoning_content"), nulls(InChoice, "matched_stop")...),
		Constraints:  []ConstraintField{{stages.Regex, "regex"}, {stages.Grammar, "ebnf"}},
		HistoryField: stages.FieldReasoningContent,
		// Its reasoning parser would take the continuation for a thought, and delete the markers that it quotes.
		Prefill:    PrefillForm{Field: "content", Flags: []Member{{"continue_final_message", "true"}, {"separate_reasoning", "false"}}, FollowsPrompt: true},
		parser:     route{path: "/model_info", output: "reasoning_parser"},
		tokenize:   route{path: "/v1/tokenize", body: `{"add_special_tokens":false}`, input: "prompt", output: "tokens"},
		detokenize: route{path: "/v1/detokenize", body: `{"skip_special_tokens":false}`, input: "tokens", output: "text"},
		render:     route{path: "/v1/tokenize", body: `{}`, output: "tokens"},
	},
	"llamacpp": {
		Name:           "llamacpp",
		features:       stages.Tokenizer | stages.OptionalParser | stages.IdleTools,
		Extensions:     []Extension{requestUsage, requestUnsplit, {stages.RunningUsage, "timings_per_token", "true", ifStreamed}},
		Constraints:    []ConstraintField{{stages.JSONSchema, "json_schema"}, {stages.Grammar, "grammar"}},
		UsagePerChoice: true, Echoes: true, PrefillWithoutFlag: true, rendersSwitches: true,
		BudgetField:  "thinking_budget_tokens",
		LeastBudget:  1, // at 0 it takes the line break that ends the prompt for the forced closer
		HistoryField: stages.FieldReasoningContent,
		// A block in the content would be put after an empty one.
		Prefill:    PrefillForm{Field: "reasoning_content"},
		tokenize:   route{path: "/tokenize", body: `{}`, input: "content", output: "tokens"},
		detokenize: route{path: "/detokenize", body: `{}`, input: "tokens", output: "content"},
		render:     route{path: "/apply-template", body: `{}`, output: "prompt"},
		template:   route{path: "/props", output: "chat_template", process: "media_marker", byQuery: true},
	},
	"ollama": {
		Name:       "ollama",
		Extensions: []Extension{requestUsage},
		render: route{
			path: "/api/chat", body: `{"_debug_render_only":true,"stream":false,"options":{"num_predict":1}}`,
			output: "_debug_info.rendered_template", native: true,
		},
		template:           route{path: "/api/show", body: `{}`, output: "template", parses: ollamaParses},
		PrefillWithoutFlag: true, rendersSwitches: true,
		HistoryField: stages.FieldReasoning,
	},
	"dynamo": {
		Name: "dynamo",
		features: stages.TextLags | stages.CompleteIDs | stages.PromptSizeLast | stages.EOSWithFinish | stages.NamesStop | stages.NamesLoneStop |
			stages.StripsSpecial,
		Extensions: []Extension{
			requestUsage, requestRunning, requestSpecial,
			{stages.IDs, "nvext.extra_fields.-1", `"completion_token_ids"`, ifOneChoice},
			{stages.IDs, "logprobs", "true", ifSeveralChoices},                            // the only ids that it gives for each choice
			{stages.IDs, "nvext.extra_fields.-1", `"stop_reason"`, ifStops | ifOneChoice}, // with several it is a 400
			// In a stream the prompt's ids come only with the finish.
			{stages.IDs, "nvext.annotations.-1", `"` + PromptAnnotation + `"`, ifStreamed},
			{stages.IDs, "nvext.extra_fields.-1", `"prompt_token_ids"`, ifWhole},
		},
		SumsRunningUsage: true,
		HistoryField:     stages.FieldReasoningContent,
		tokenize: route{
			path: "/v1/completions", body: `{"max_tokens":1,"nvext":{"extra_fields":["prompt_token_ids"]}}`,
			input: "prompt", output: "nvext.prompt_token_ids", generates: true,
		},
		render: route{
			path: chatPath, body: `{"max_tokens":1,"stream":true,"nvext":{"annotations":["formatted_prompt","token_ids"]}}`,
			output: "token_ids", text: "text", generates: true, annotated: true,
		},
	},
	// A router passes a request on to vLLM or another engine, but has no tokenizer routes.
	"router": {
		Name:         "router",
		Nulls:        vllmNulls,
		features:     stages.TextLags | stages.NamesStop | stages.StripsSpecial,
		Extensions:   append(slices.Clone(vllmExtensions), Extension{stages.IDs, "return_prompt_text", "true", always}),
		Constraints:  structured,
		HistoryField: stages.FieldReasoning | stages.FieldReasoningContent,
		tokenize: route{
			path: "/v1/completions", body: `{"max_tokens":1,"add_special_tokens":false,"return_token_ids":true}`,
			input: "prompt", output: "choices.0.prompt_token_ids", generates: true,
		},
		render: route{
			path: chatPath, body: `{"max_tokens":1,"return_token_ids":true,"return_prompt_text":true}`,
			output: "prompt_token_ids", text: "prompt_text", generates: true,
		},
	},
	"openai": {
		Name:         "openai",
		features:     stages.Withholds | stages.TextLags | stages.StripsSpecial,
		Extensions:   []Extension{requestUsage, requestSpecial, {stages.Thoughts, "include_reasoning", "true", always}},
		HistoryField: stages.FieldReasoningContent,
	},
}
