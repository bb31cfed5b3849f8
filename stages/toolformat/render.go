package toolformat

import (
	"cmp"
	"html"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Example returns one short call as the model writes it.
func (f *Format) Example() string {
	return f.Render(Call{Name: "get_weather", Arguments: []byte(`{"city": "Paris"}`)})
}

// Render returns calls as the model writes them.
func (f *Format) Render(calls ...Call) string {
	if len(calls) == 0 {
		return ""
	}
	s := f.usual()
	written := make([]string, len(calls))
	for i, call := range calls {
		at := fields{name: call.Name, index: i, suffix: f.suffix}
		begin, end := s.around(at)
		written[i] = begin + s.renderArguments(gjson.ParseBytes(call.Arguments), at) + end
	}
	opener, closer := s.section(fields{suffix: f.suffix})
	return opener + strings.Join(written, s.separator.write(fields{})) + closer
}

// section returns what stands around all calls.
func (s *syntax) section(at fields) (opener, closer string) {
	if s.perCall {
		return "", ""
	}
	return s.open.write(at), s.close.write(at)
}

// around returns what stands around the arguments of one call.
func (s *syntax) around(at fields) (begin, end string) {
	begin, end = s.head.write(at), s.tail.write(at)
	if s.perCall {
		begin, end = s.open.write(at)+begin, end+s.close.write(at)
	}
	if s.body != envelopeBody {
		return begin, end
	}
	begin += "{"
	if s.numbered {
		begin += `"tool_call_id": "` + strconv.Itoa(at.index) + `", `
	}
	if s.nameIsKey {
		return begin + quote(at.name) + ": ", "}" + end
	}
	return begin + quote(cmp.Or(s.nameMember, "name")) + ": " + quote(at.name) + ", " +
		quote(cmp.Or(s.argumentsMember, "arguments")) + ": ", "}" + end
}

func (s *syntax) renderArguments(arguments gjson.Result, at fields) string {
	switch s.body {
	case keyedBody:
		return s.renderKeyed(arguments, at)
	case gemmaBody:
		return s.renderGemma(arguments)
	case pythonBody:
		return "(" + join(arguments, ", ", func(key string, v gjson.Result) string { return key + "=" + renderPython(v) }) + ")"
	}
	return arguments.Raw
}

func (s *syntax) renderKeyed(container gjson.Result, at fields) string {
	return join(container, "", func(key string, v gjson.Result) string {
		at.key, at.valueType = key, typeName(v)
		switch {
		case container.IsArray():
			at.key = arrayItem
		case s.escapedKeys:
			at.key = html.EscapeString(key)
		}
		text := v.Raw
		if v.Type == gjson.String {
			text = v.Str
		}
		switch {
		case s.values == paddedValues:
			text = "\n" + text + "\n"
		case s.values == xmlValues && strings.ContainsAny(text, "<&\n"):
			text = cdataOpen + text + cdataClose
		case s.values == elementValues && v.Type == gjson.JSON:
			text = s.renderKeyed(v, at)
		}
		return s.key.write(at) + text + s.closer.write(at) + s.gap
	})
}

func (s *syntax) renderGemma(value gjson.Result) string {
	switch {
	case value.IsObject():
		return "{" + join(value, ",", func(key string, v gjson.Result) string { return key + ":" + s.renderGemma(v) }) + "}"
	case value.IsArray():
		return "[" + join(value, ",", func(_ string, v gjson.Result) string { return s.renderGemma(v) }) + "]"
	case value.Type == gjson.String:
		return s.quote + value.Str + s.quote
	}
	return value.Raw
}

func renderPython(value gjson.Result) string {
	switch typeOfExample(value) {
	case objectType:
		return "{" + join(value, ", ", func(key string, v gjson.Result) string { return quote(key) + ": " + renderPython(v) }) + "}"
	case arrayType:
		return "[" + join(value, ", ", func(_ string, v gjson.Result) string { return renderPython(v) }) + "]"
	case stringType:
		return quote(value.Str)
	case booleanType:
		return value.Type.String()
	case nullType:
		return "None"
	}
	return value.Raw
}

func typeName(value gjson.Result) string {
	switch typeOfExample(value) {
	case stringType:
		return "string"
	case booleanType:
		return "boolean"
	case nullType:
		return "null"
	case objectType:
		return "object"
	case arrayType:
		return "array"
	}
	return "number"
}

// join renders each member of an object, or each element of an array.
func join(container gjson.Result, separator string, render func(key string, value gjson.Result) string) string {
	var items []string
	for key, value := range container.ForEach {
		items = append(items, render(key.Str, value))
	}
	return strings.Join(items, separator)
}

func quote(text string) string { return string(appendString(nil, []byte(text))) }
