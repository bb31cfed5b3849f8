package toolformat

import "testing"

func TestValuesAreTypedByTheSchema(t *testing.T) {
	const definitions = `"$defs": {"count": {"type": "integer"}, "a/b": {"type": "boolean"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}]}}`
	for _, tc := range []struct{ schema, text, want string }{
		{`{"type": "string"}`, `null`, `"null"`},
		{`{"type": "string"}`, ` {"a":1} &lt; `, `" {\"a\":1} &lt; "`},
		{`{"type": "integer"}`, ` 12345678901234567890123 `, `12345678901234567890123`},
		{`{"type": "integer"}`, `007`, `"007"`},
		{`{"type": "integer"}`, ``, `""`},
		{`{"type": "integer"}`, `true`, `"true"`},
		{`{"type": "number"}`, `1.50e+3`, `1.50e+3`},
		{`{"type": "boolean"}`, `True`, `true`},
		{`{"type": "boolean"}`, `yes`, `"yes"`},
		{`{"type": "object"}`, `{"a": "\/"}`, `{"a": "\/"}`},
		{`{"type": "object"}`, `{'a': None}`, `{"a":null}`},
		{`{"type": "array"}`, `[1, 2`, `"[1, 2"`},
		{`{"type": "array"}`, `[1] [2]`, `"[1] [2]"`},
		{`{"type": ["string", "null"]}`, `None`, `null`},
		{`{"type": ["string", "null"]}`, `"quoted"`, `"\"quoted\""`},
		{`{"type": ["string", "number"]}`, `42`, `42`},
		{`{"type": ["string", "number"]}`, `42 `, `"42 "`},
		{`{"type": "integer", "nullable": true}`, `null`, `null`},
		{`{"enum": ["1", "2"]}`, `1`, `"1"`},
		{`{"enum": [1, "all"]}`, `1`, `1`},
		{`{"const": "true"}`, `true`, `"true"`},
		{`{"anyOf": [{"type": "string"}, {"type": "null"}]}`, `3`, `"3"`},
		{`{"oneOf": [{"type": "string"}, {"$ref": "#/$defs/count"}]}`, `3`, `3`},
		{`{"allOf": [{"type": ["string", "integer"]}, {"type": "string"}]}`, `3`, `"3"`},
		{`{"$ref": "#/$defs/a~1b"}`, `3`, `"3"`},
		{`{"$ref": "#/$defs/loop"}`, `3`, `3`},
		{`{"$ref": "other.json"}`, `3`, `3`},
		{`{}`, `[3]`, `[3]`},
	} {
		tools := []Tool{{"f", `{"properties": {"a": ` + tc.schema + `}, ` + definitions + `}`}}
		got := read(t, Lookup("glm47"), tools, "<tool_call>f<arg_key>a</arg_key><arg_value>"+tc.text+"</arg_value></tool_call>", true)
		if want := `f{"a":` + tc.want + "}"; show(got.calls) != want {
			t.Errorf("%s, %q: got %s, want %s", tc.schema, tc.text, show(got.calls), want)
		}
	}
}

func TestWhereAParameterIsDeclared(t *testing.T) {
	for schema, want := range map[string]string{
		``:                 `"1"`,
		`{"properties": {`: `"1"`,
		`{"additionalProperties": {"type": "integer"}}`:                                                      `1`,
		`{"$ref": "#/definitions/x", "definitions": {"x": {"properties": {"a": {"type": "integer"}}}}}`:      `1`,
		`{"anyOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"type": "string"}}}]}`: `1`,
	} {
		f := Lookup("glm47")
		got := read(t, f, []Tool{{"f", schema}}, f.Render(Call{"f", []byte(`{"a": 1}`)}), true)
		if show(got.calls) != `f{"a":`+want+"}" {
			t.Errorf("%s: got %s, want %s", schema, show(got.calls), want)
		}
	}
}
