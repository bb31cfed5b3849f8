// Package xgrammar builds structural tags, the grammars with which vLLM and SGLang
// can constrain one part of a reply and leave its reasoning free.
package xgrammar

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// An Element is a part of a structural tag, in xgrammar's format. Only kinds that
// its early releases have are used. Schemas stay raw, because the order of their
// properties is the order of the output.
type Element struct {
	Type string `json:"type"`

	Begin    *string    `json:"begin,omitempty"`
	Content  *Element   `json:"content,omitempty"`
	End      any        `json:"end,omitempty"` // a string, or a list of them
	Elements []*Element `json:"elements,omitempty"`
	Excludes []string   `json:"excludes,omitempty"`

	Triggers       json.RawMessage `json:"triggers,omitempty"`
	Tags           []*Element      `json:"tags,omitempty"`
	Separator      *string         `json:"separator,omitempty"`
	AtLeastOne     bool            `json:"at_least_one,omitempty"`
	StopAfterFirst bool            `json:"stop_after_first,omitempty"`

	Schema  json.RawMessage `json:"json_schema,omitempty"`
	Pattern json.RawMessage `json:"pattern,omitempty"`
	Grammar json.RawMessage `json:"grammar,omitempty"`
	Style   string          `json:"style,omitempty"`
	Syntax  string          `json:"syntax,omitempty"`
	Value   *string         `json:"value,omitempty"`

	verbatim string // the client's own JSON, in place of all of the above
}

// MarshalJSON implements [json.Marshaler].
func (e *Element) MarshalJSON() ([]byte, error) {
	if e.verbatim != "" {
		return []byte(e.verbatim), nil
	}
	type fields Element
	return encode((*fields)(e)), nil
}

// Constraint returns the whole structural tag of which e is the format.
func (e *Element) Constraint() stages.Constraint {
	return stages.Constraint{Kind: stages.StructuralTag, Value: `{"type":"structural_tag","format":` + string(encode(e)) + `}`}
}

// encode writes JSON in which markers can still be read.
func encode(value any) []byte {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the raw parts come from a request that is valid JSON
	return []byte(strings.TrimSpace(out.String()))
}

func sequence(elements ...*Element) *Element { return &Element{Type: "sequence", Elements: elements} }
func oneOf(elements ...*Element) *Element    { return &Element{Type: "or", Elements: elements} }
func literal(text string) *Element           { return &Element{Type: "const_string", Value: &text} }
func schema(raw string) *Element             { return &Element{Type: "json_schema", Schema: []byte(raw)} }
func regex(quoted string) *Element           { return &Element{Type: "regex", Pattern: []byte(quoted)} }

func enclosed(begin string, content *Element, end any) *Element {
	return &Element{Type: "tag", Begin: &begin, Content: content, End: end}
}

// AfterReasoning puts a block before answer: the rest of the one that the prompt
// opened, or else a whole one that the model may leave out.
func AfterReasoning(f *format.Format, open, tools bool, answer *Element) *Element {
	thought := &Element{Type: "any_text"}
	if tools {
		thought.Excludes = f.Tools // a call that began in the block would escape the constraint
	}
	var closer any = f.Close
	if len(f.Close) == 1 {
		closer = f.Close[0]
	}
	padding := regex(`"\\n{0,2}"`) // models differ in what they put after the closer
	if open {
		return sequence(enclosed("", thought, closer), padding, answer)
	}
	return oneOf(sequence(enclosed(f.Open[0], thought, closer), padding, answer), answer)
}

// ElementOf translates a constraint. It returns nil for a malformed one, which
// the backend is left to refuse in its own words.
func ElementOf(c stages.Constraint) *Element {
	value := gjson.Parse(c.Value)
	switch c.Kind {
	case stages.JSONObject:
		return schema(`{"type":"object"}`)
	case stages.JSONSchema:
		return schema(c.Value)
	case stages.Regex:
		return regex(c.Value)
	case stages.Choice:
		return choiceOf(value)
	case stages.Grammar:
		grammar := &Element{Type: "grammar", Grammar: []byte(c.Value)}
		if !strings.Contains(value.Str, "::=") { // vLLM tells the two apart by this
			grammar.Syntax = "lark"
		}
		return grammar
	}
	if given := value.Get("format"); given.IsObject() {
		return &Element{verbatim: given.Raw}
	}
	return triggeredOf(value)
}

func choiceOf(choices gjson.Result) *Element {
	either := oneOf()
	for choice := range choices.Values() {
		if choice.Type != gjson.String {
			return nil
		}
		either.Elements = append(either.Elements, literal(choice.Str))
	}
	return either
}

// triggeredOf translates a structural tag of the older form.
func triggeredOf(tag gjson.Result) *Element {
	structures, triggers := tag.Get("structures"), tag.Get("triggers")
	if !structures.IsArray() || !triggers.IsArray() {
		return nil
	}
	triggered := &Element{Type: "triggered_tags", Triggers: []byte(triggers.Raw)}
	for s := range structures.Values() {
		if !s.Get("schema").IsObject() {
			return nil
		}
		triggered.Tags = append(triggered.Tags, enclosed(s.Get("begin").Str, schema(s.Get("schema").Raw), s.Get("end").Str))
	}
	return triggered
}
