package chat

import (
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
	"thinkwire/stages"
)

// constraintKeys are the top-level members that hold a constraint in any dialect.
var constraintKeys = []string{
	"response_format", "structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar",
	"regex", "ebnf", "grammar", "json_schema",
}

// readConstraint returns the request's constraint. One whose effect depends on more
// than its own value, such as a second constraint or an option, is a JSON schema with
// no Value: only the backend can apply it.
func readConstraint(body api.Object, dialect *backend.Dialect) stages.Constraint {
	found := fieldConstraints(body, dialect)
	if c := formatConstraint(body); c.Kind != stages.Unconstrained {
		found = append(found, c)
	}
	if len(found) == 0 {
		return stages.Constraint{}
	}
	isJSON := found[0].Kind == stages.JSONSchema || found[0].Kind == stages.JSONObject
	if len(found) > 1 || isJSON && (hasJSONOptions(body) || mayCallStrictTool(body)) {
		return stages.Constraint{Kind: stages.JSONSchema}
	}
	return found[0]
}

// fieldConstraints reads only fields that the backend honours: one that it ignores
// constrains nothing, so it says nothing about where the answer begins.
func fieldConstraints(body api.Object, dialect *backend.Dialect) (found []stages.Constraint) {
	nested := body.Object("structured_outputs", "json", "json_object", "regex", "choice", "grammar", "structural_tag")
	for _, field := range dialect.Constraints {
		var value gjson.Result
		if key, inner, isNested := strings.Cut(field.Path, "."); isNested {
			value = nested.Get(inner)
		} else {
			value = body.Get(key)
		}
		if c, ok := constraintOf(field.Kind, value); ok {
			found = append(found, c)
		}
	}
	return found
}

// hasJSONOptions reports whether structured_outputs sets anything beside a JSON
// constraint, such as whitespace_pattern.
func hasJSONOptions(body api.Object) bool {
	for key, value := range body.Get("structured_outputs").All() {
		if key.Str != "json" && key.Str != "json_object" && value.Type != gjson.Null && value.Type != gjson.False {
			return true
		}
	}
	return false
}

func formatConstraint(body api.Object) stages.Constraint {
	format := body.Object("response_format", "type", "json_schema", "schema")
	switch format.Get("type").Str {
	case "json_object":
		if c, ok := constraintOf(stages.JSONSchema, format.Get("schema")); ok {
			return c
		}
		return stages.Constraint{Kind: stages.JSONObject}
	case "json_schema":
		if c, ok := constraintOf(stages.JSONSchema, format.Object("json_schema", "schema").Get("schema")); ok {
			return c
		}
		return stages.Constraint{Kind: stages.JSONSchema} // one that only the backend can find, or refuse
	case "structural_tag":
		return stages.Constraint{Kind: stages.StructuralTag, Value: body.Get("response_format").Raw}
	}
	return stages.Constraint{}
}

func constraintOf(kind stages.ConstraintKind, value gjson.Result) (c stages.Constraint, ok bool) {
	switch kind {
	case stages.JSONObject:
		return stages.Constraint{Kind: kind}, value.Type == gjson.True
	case stages.Choice:
		return stages.Constraint{Kind: kind, Value: value.Raw}, value.IsArray() && value.Get("0").Exists()
	case stages.Regex, stages.Grammar:
		return stages.Constraint{Kind: kind, Value: value.Raw}, value.Str != ""
	}
	// A schema or a tag may come as JSON inside a string.
	if value.Type == gjson.String && sse.Check([]byte(value.Str), maxEmbeddedDepth) == nil {
		value = gjson.Parse(value.Str)
	}
	return stages.Constraint{Kind: kind, Value: value.Raw}, value.IsObject()
}

const maxEmbeddedDepth = 512

// writeConstraint writes the structural tag or schema that a stage has put in the place of
// the request's constraint or of its forced tool choice.
func (e *codec) writeConstraint(body api.Body, r *stages.Request) api.Body {
	switch choice, asked := r.Send.ToolChoice, r.Asked.ToolChoice; {
	case choice.None && !asked.None:
		if body = body.Set("tool_choice", `"none"`); e.dialect.MayDropIdleTools() {
			body = withTemplateTools(body)
		}
	case asked.Required && !choice.Required:
		body = body.Delete("tool_choice")
	case asked.Single && !choice.Single:
		body = body.Delete("parallel_tool_calls")
	}
	if r.Send.Constraint == r.Asked.Constraint {
		return body
	}
	for _, field := range e.dialect.Constraints {
		key, _, _ := strings.Cut(field.Path, ".") // vLLM refuses options beside no constraint
		body = body.Delete(key)
	}
	if c := r.Send.Constraint; c.Kind == stages.JSONSchema {
		return body.Set("response_format", `{"type":"json_schema","json_schema":{"name":"output","schema":`+c.Value+"}}")
	}
	e.added = append(e.added, backend.AddedTag)
	return body.Set("response_format", r.Send.Constraint.Value)
}
