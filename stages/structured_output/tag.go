package structuredoutput

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// An element is a part of a structural tag, in xgrammar's format. Only kinds that
// its early releases have are used. Schemas stay raw, because the order of their
// properties is the order of the output.
type element struct {
	Type string `json:"type"`

	Begin    *string    `json:"begin,omitempty"`
	Content  *element   `json:"content,omitempty"`
	End      any        `json:"end,omitempty"` // a string, or a list of them
	Elements []*element `json:"elements,omitempty"`
	Excludes []string   `json:"excludes,omitempty"`

	Triggers       json.RawMessage `json:"triggers,omitempty"`
	Tags           []*element      `json:"tags,omitempty"`
	Separator      string          `json:"separator,omitempty"`
	AtLeastOne     bool            `json:"at_least_one,omitempty"`
	StopAfterFirst bool            `json:"stop_after_first,omitempty"`

	Schema  json.RawMessage `json:"json_schema,omitempty"`
	Pattern json.RawMessage `json:"pattern,omitempty"`
	Grammar json.RawMessage `json:"grammar,omitempty"`
	Syntax  string          `json:"syntax,omitempty"`
	Value   *string         `json:"value,omitempty"`

	verbatim string // the client's own JSON, in place of all of the above
}

func (e *element) MarshalJSON() ([]byte, error) {
	if e.verbatim != "" {
		return []byte(e.verbatim), nil
	}
	type fields element
	return encode((*fields)(e)), nil
}

// tag returns the whole structural tag of which e is the format.
func (e *element) tag() string { return `{"type":"structural_tag","format":` + string(encode(e)) + `}` }

// encode writes JSON in which markers can still be read.
func encode(value any) []byte {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the raw parts come from a request that is valid JSON
	return []byte(strings.TrimSpace(out.String()))
}

func sequence(elements ...*element) *element { return &element{Type: "sequence", Elements: elements} }
func oneOf(elements ...*element) *element    { return &element{Type: "or", Elements: elements} }
func literal(text string) *element           { return &element{Type: "const_string", Value: &text} }
func schema(raw string) *element             { return &element{Type: "json_schema", Schema: []byte(raw)} }
func regex(quoted string) *element           { return &element{Type: "regex", Pattern: []byte(quoted)} }

func enclosed(begin string, content *element, end any) *element {
	return &element{Type: "tag", Begin: &begin, Content: content, End: end}
}

// afterReasoning puts a block before answer: the rest of the one that the prompt
// opened, or else a whole one that the model may leave out.
func afterReasoning(f *format.Format, open, tools bool, answer *element) *element {
	thought := &element{Type: "any_text"}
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

// elementOf translates a constraint. It returns nil for a malformed one, which
// the backend is left to refuse in its own words.
func elementOf(c stages.Constraint) *element {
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
		grammar := &element{Type: "grammar", Grammar: []byte(c.Value)}
		if !strings.Contains(value.Str, "::=") { // vLLM tells the two apart by this
			grammar.Syntax = "lark"
		}
		return grammar
	}
	if given := value.Get("format"); given.IsObject() {
		return &element{verbatim: given.Raw}
	}
	return triggeredOf(value)
}

func choiceOf(choices gjson.Result) *element {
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
func triggeredOf(tag gjson.Result) *element {
	structures, triggers := tag.Get("structures"), tag.Get("triggers")
	if !structures.IsArray() || !triggers.IsArray() {
		return nil
	}
	triggered := &element{Type: "triggered_tags", Triggers: []byte(triggers.Raw)}
	for s := range structures.Values() {
		if !s.Get("schema").IsObject() {
			return nil
		}
		triggered.Tags = append(triggered.Tags, enclosed(s.Get("begin").Str, schema(s.Get("schema").Raw), s.Get("end").Str))
	}
	return triggered
}
