package proxy_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

const (
	steeredSchema = `{"type":"object","properties":{"z":{},"a":{}}}`
	steeredFormat = `"response_format":{"type":"json_schema","json_schema":{"name":"s","schema":` + steeredSchema + `}}`
	steeredTools  = `"tools":[{"type":"function","function":{"name":"f"}},{"type":"function","function":{"name":"g","parameters":` + steeredSchema + `}}]`
)

func TestAConstraintFollowsTheReasoning(t *testing.T) {
	const stock = `{"type":"triggered_tags","triggers":["<c>"],"tags":[],"excludes":["</think>"]}`
	e := &proxytest.Engine{Opened: true}
	p := serve(t, e, steering("structured_output: "))
	for members, answer := range map[string]string{
		steeredFormat: `{"type":"json_schema","json_schema":` + steeredSchema + `}`,
		`"response_format":{"type":"json_object"}`:                           `{"type":"json_schema","json_schema":{"type":"object"}}`,
		`"structured_outputs":{"regex":"a\\d"}`:                              `{"type":"regex","pattern":"a\\d"}`,
		`"structured_outputs":{"choice":["a"]}`:                              `{"type":"or","elements":[{"type":"const_string","value":"a"}]}`,
		`"structured_outputs":{"grammar":"root ::= [a]"}`:                    `{"type":"grammar","grammar":"root ::= [a]"}`,
		`"structured_outputs":{"grammar":"start: /a/"}`:                      `{"type":"grammar","grammar":"start: /a/","syntax":"lark"}`,
		`"response_format":{"type":"structural_tag","format":` + stock + `}`: stock,
		`"response_format":{"type":"structural_tag","triggers":["<"],"structures":[{"begin":"<c>","schema":{},"end":"."}]}`: `{"type":"triggered_tags",` +
			`"triggers":["<"],"tags":[{"type":"tag","begin":"<c>","content":{"type":"json_schema","json_schema":{}},"end":"."}]}`,
	} {
		// Reasoning that begins like JSON is still reasoning.
		want{"{hm", `{"a":1}`, 1}.check(t, p.Chat(ask(`{hm|</think>|{"a":1}`, members)))
		checkSent(t, e.LastChat(), map[string]string{
			"structured_outputs": "", "response_format.type": `"structural_tag"`, "response_format.format.type": `"sequence"`,
			"response_format.format.elements.0": `{"type":"tag","begin":"","content":{"type":"any_text"},"end":"</think>"}`,
			"response_format.format.elements.2": answer,
		})
	}
	if trials := len(e.Requests(chatRoute)) - 8; trials != 1 {
		t.Errorf("%d trial generations, want 1", trials)
	}
}

func TestAGrammarFromTheFirstTokenGivesAnAnswer(t *testing.T) {
	p := serve(t, &proxytest.Engine{Opened: true}, steering("structured_output: {reasoning_boundary: backend}"))
	for _, form := range forms {
		want{"", `{"a":1}`, 0}.check(t, p.Chat(ask(`{"a"|:1}`, form, steeredFormat)))
	}
}

func TestTheBoundaryIsPlacedOnce(t *testing.T) {
	const byTag, off = "reasoning_boundary: structural_tag", `,"chat_template_kwargs":{"enable_thinking":false}`
	sglang := func(info string) *proxytest.Engine {
		return &proxytest.Engine{Opened: true, Dialect: "sglang", Handlers: map[string]http.HandlerFunc{"/model_info": proxytest.Reply(200, info)}}
	}
	for _, tc := range []struct {
		name, options, members string
		engine                 *proxytest.Engine
		format, notice         string // of the tag; "" for a request that is left alone
	}{
		{name: "no marker", engine: &proxytest.Engine{}, format: "or"},
		{name: "no marker, thinking off", engine: &proxytest.Engine{}, members: steeredFormat + off},
		{name: "no marker, free text", engine: &proxytest.Engine{}, members: `"response_format":{"type":"structural_tag","format":{"type":"any_text"}}`},
		{name: "a closed prompt", engine: &proxytest.Engine{Opened: true}, members: steeredFormat + off},
		{name: "the client has placed it", engine: &proxytest.Engine{Opened: true}, members: `"structured_outputs":{"regex":".*<\\/think>a"}`},
		{name: "a parser", engine: &proxytest.Engine{Opened: true, Parser: true}},
		{name: "a parser, whatever is configured", engine: &proxytest.Engine{Opened: true, Parser: true}, options: byTag},
		{name: "a parser that only its count shows", engine: &proxytest.Engine{Opened: true, Handlers: proxytest.OnChat(
			proxytest.Events(content("a", stop), totals(1, `"completion_tokens_details":{"reasoning_tokens":0}`), "[DONE]"))}},
		{name: "sglang with a parser", engine: sglang(`{"reasoning_parser":"qwen3"}`)},
		{name: "sglang without", engine: sglang(`{"reasoning_parser":null}`), format: "sequence"},
		{name: "sglang does not tell", engine: sglang(`{}`), notice: "did not tell"},
		{name: "the operator does", engine: sglang(`{}`), options: byTag, format: "sequence"},
		{name: "sglang and a forced call", engine: sglang(`{"reasoning_parser":null}`), members: tools + `,"tool_choice":"required"`, notice: "forced tool choice"},
		{name: "an old vllm", engine: &proxytest.Engine{Opened: true, Version: "0.10.2"}, options: byTag, notice: "no structural tag"},
		{name: "llamacpp", engine: &proxytest.Engine{Opened: true, Dialect: "llamacpp"}, notice: "no structural tag"},
		{name: "a look-ahead", engine: &proxytest.Engine{Opened: true}, members: `"structured_outputs":{"regex":"(?=a)."}`, notice: "would not hold"},
		{name: "an option", engine: &proxytest.Engine{Opened: true}, members: steeredFormat + `,"structured_outputs":{"whitespace_pattern":" "}`, notice: "would not hold"},
		{name: "an option that is off", engine: &proxytest.Engine{Opened: true},
			members: `"structured_outputs":{"json_object":true,"disable_any_whitespace":false}`, format: "sequence"},
		{name: "two constraints", engine: &proxytest.Engine{Opened: true}, members: steeredFormat + `,"structured_outputs":{"json":{}}`, notice: "would not hold"},
		{name: "a schema or a strict tool", engine: &proxytest.Engine{Opened: true},
			members: steeredFormat + `,"tools":[{"type":"function","function":{"name":"f","strict":true}}]`, notice: "would not hold"},
		{name: "an unknown tool", engine: &proxytest.Engine{Opened: true}, members: tools + `,"tool_choice":{"function":{"name":"h"}}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if tc.members == "" {
				tc.members = steeredFormat
			}
			p, request := serve(t, tc.engine, steering("structured_output: {"+tc.options+"}")), ask("a", tc.members)
			for range 2 {
				p.Chat(request)
				sent := tc.engine.LastChat()
				if unchanged := strings.Contains(sent.Raw, tc.members); unchanged != (tc.format == "") ||
					!unchanged && sent.Get("response_format.format.type").Str != tc.format {
					t.Errorf("the backend got %s", sent.Raw)
				}
			}
			if logs := p.Logs(); strings.Count(logs, "structured_output:") != min(len(tc.notice), 1) || !strings.Contains(logs, tc.notice) {
				t.Errorf("the operator was told %q, want %q once", logs, tc.notice)
			}
		})
	}
}

func TestAForcedCallFollowsTheReasoning(t *testing.T) {
	const calls = "response_format.format.elements.2.content"
	const one = `[{"na|me": "g", "arguments": |{"a":"}\"",|"z":{}}|}`
	g := proxytest.Call{Name: "g", Arguments: `{"a":"}\"","z":{}}`}
	for _, tc := range []struct {
		name, answer, members string
		calls                 []proxytest.Call
		content, finish       string
		sent                  map[string]string
	}{
		{name: "required", answer: one + `,| {"name": "f", "arguments": {}}]`, members: `"tool_choice":"required","stop":"a"`,
			calls: []proxytest.Call{g, {Name: "f", Arguments: "{}"}}, finish: "tool_calls",
			sent: map[string]string{calls + ".tags.#": "2", calls + ".stop_after_first": ""}},
		{name: "named", answer: one + "]", members: `"tool_choice":{"type":"function","function":{"name":"g"}}`,
			calls: []proxytest.Call{g}, finish: "tool_calls",
			sent: map[string]string{calls + ".tags.#.content.json_schema": "[" + steeredSchema + "]", calls + ".stop_after_first": "true"}},
		{name: "after a budget", answer: one + "]", members: `"tool_choice":"required","parallel_tool_calls":false,"thinking_token_budget":1`,
			calls: []proxytest.Call{g}, finish: "tool_calls",
			sent: map[string]string{"response_format.format.begin": `"["`, "response_format.format.content.stop_after_first": "true"}},
		{name: "cut short", answer: one, members: `"tool_choice":"required","max_tokens":4`, content: `[{"na`, finish: "length"},
		{name: "the tag was ignored", answer: `[|1]`, members: `"tool_choice":"required"`, content: "[1]", finish: "stop"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := &proxytest.Engine{Opened: true, Script: steeredScript("hm|</think>|\n\n|"+tc.answer, tc.answer)}
			p := serve(t, e, steering("structured_output: , answer_stop: , thinking_budget: "))
			for _, form := range forms {
				got := p.Chat(ask("", form, steeredTools, tc.members))
				if (want{"hm", tc.content, 1}).check(t, got); !slices.Equal(got.Calls, tc.calls) || got.Finish != tc.finish {
					t.Errorf("got %q and %q, want %q and %q", got.Calls, got.Finish, tc.calls, tc.finish)
				}
				checkSent(t, e.LastChat(), tc.sent)
				checkSent(t, e.LastChat(), map[string]string{"tool_choice": `"none"`, "tools.#": "2", "chat_template_kwargs.tools.#": "2"})
			}
		})
	}
}

func TestASchemaGoesIntoATagOnlyIfTheTagHoldsIt(t *testing.T) {
	e := &proxytest.Engine{Opened: true}
	p := serve(t, e, steering("structured_output: "))
	for schema, held := range map[string]bool{
		`true`: true,
		`{"type":"string","pattern":"^a\\\\b+$","title":"t","x-order":1}`:           true,
		`{"type":["string","null"],"minLength":1,"maxLength":3}`:                    true,
		`{"type":"string","format":"date"}`:                                         true,
		`{"type":"integer","minimum":1,"exclusiveMaximum":9}`:                       true,
		`{"type":"integer","enum":[1,2]}`:                                           true,
		`{"anyOf":[{"const":"a"},{"$ref":"#"}],"default":{"allOf":[]}}`:             true,
		`{"allOf":[{"$ref":"#/properties/v"}]}`:                                     true,
		`{"items":{},"prefixItems":[{}],"maxItems":2}`:                              true,
		`{"properties":{"not":{}},"required":["not"],"additionalProperties":false}`: true,

		`{"type":"string","pattern":"^a+$","maxLength":3}`:       false,
		`{"type":"string","format":"email","minLength":9}`:       false,
		`{"type":"string","format":"iri"}`:                       false,
		`{"type":"string","format":["date"]}`:                    false,
		`{"type":"string","pattern":"^(?!b).$"}`:                 false,
		`{"allOf":[{"type":"string"},{"enum":["a"]}]}`:           false,
		`{"oneOf":[{"type":"integer"},{"type":"number"}]}`:       false,
		`{"type":"integer","anyOf":[{"const":1},{"const":"a"}]}`: false,
		`{"type":"string","enum":["a",1]}`:                       false,
		`{"type":"integer","multipleOf":2}`:                      false,
		`{"minimum":3}`:                                          false,
		`{"type":"array","items":{"not":{"const":1}}}`:           false,
		`{"type":"array","items":{},"uniqueItems":true}`:         false,
		`{"type":"object","required":["a"]}`:                     false,
		`{"type":"object","patternProperties":{"a":{}}}`:         false,
		`{"$defs":{"a":{"type":"number","multipleOf":2}}}`:       false,
		`{"$ref":"#/properties/v/default","default":{"not":{}}}`: false,
		`{"$ref":"other.json"}`:                                  false,
	} {
		outer := `{"type":"object","properties":{"v":` + schema + `}}`
		for _, members := range []string{
			`"response_format":{"type":"json_schema","json_schema":{"name":"s","schema":` + outer + `}}`,
			`"tools":[{"type":"function","function":{"name":"f","parameters":` + outer + `}}],"tool_choice":"required"`,
		} {
			p.Chat(ask("a", members))
			sent := e.LastChat()
			if tagged := sent.Get("response_format.type").Str == "structural_tag"; tagged != held || !held && !strings.Contains(sent.Raw, members) {
				t.Errorf("held is %v for %s, and the backend got %s", held, schema, sent.Raw)
			}
		}
	}
	if told := strings.Count(p.Logs(), "would not hold"); told != 1 {
		t.Errorf("the operator was told %d times", told)
	}
}

func TestForcedToolsReachTheTemplateAsTheBackendSpellsThem(t *testing.T) {
	const forced = `"tools":[{"function":{"strict":true,"name":"f"},"type":"function"}],"tool_choice":"required"`
	const spelled = `"tools":[{"type":"function","function":{"name":"f","description":null,"parameters":null,"strict":true}}]`
	e := &proxytest.Engine{Opened: true}
	p := serve(t, e, steering("structured_output: "))
	for given, sent := range map[string]string{`null`: `{` + spelled + `}`, `{"a":1}`: `{"a":1,` + spelled + `}`, `{"tools":[]}`: `{"tools":[]}`} {
		p.Chat(ask("a", forced, `"chat_template_kwargs":`+given))
		checkSent(t, e.LastChat(), map[string]string{"tool_choice": `"none"`, "chat_template_kwargs": sent})
	}
}

func TestTheTagsPaddingIsNoPartOfTheAnswer(t *testing.T) {
	p := serve(t, &proxytest.Engine{Opened: true}, "stages: {reasoning_split: {whitespace: keep}, structured_output: }")
	for _, form := range forms {
		if got := p.Chat(ask("hm|</think>|\n|\nyes|\n", form, `"structured_outputs":{"choice":["yes\n"]}`)); got.Content != "yes\n" {
			t.Errorf("got %s", got.Body)
		}
	}
}
