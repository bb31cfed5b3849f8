package toolformat

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A schema is what a JSON schema says about the type of one value. It is read
// when a call first needs it. A nil schema is that of an undeclared value.
type schema struct {
	document string   // that references point into
	sources  []string // alternatives, any of which the value may follow
	isRead   bool

	types        typeSet
	properties   map[string]*schema
	other, items *schema // of additional properties, and of an array's elements
}

// maxSchemaDepth bounds the alternatives and references within each other that are followed.
const maxSchemaDepth = 32

func newSchema(document string) *schema {
	return &schema{document: document, sources: []string{document}}
}

// allowedTypes takes an undeclared value for a string, as the engines do.
func (s *schema) allowedTypes() typeSet {
	if !s.read() {
		return stringType
	}
	return s.types
}

func (s *schema) declaredProperty(key []byte) *schema {
	if !s.read() {
		return nil
	}
	return s.properties[string(key)]
}

func (s *schema) property(key []byte) *schema {
	if p := s.declaredProperty(key); p != nil || s == nil {
		return p
	}
	return s.other
}

func (s *schema) item() *schema {
	if !s.read() {
		return nil
	}
	return s.items
}

// read reports whether there is a schema.
func (s *schema) read() bool {
	if s != nil && !s.isRead {
		s.isRead, s.properties = true, map[string]*schema{}
		followed := map[string]typeSet{}
		for _, source := range s.sources {
			s.types |= s.collect(gjson.Parse(source), followed, maxSchemaDepth)
		}
	}
	return s != nil
}

// collect notes the properties and items of node, and returns the types that it
// allows. followed has the types of the references so far.
func (s *schema) collect(node gjson.Result, followed map[string]typeSet, depth int) typeSet {
	types := anyType
	if depth == 0 || !node.IsObject() {
		return types
	}
	nullable := typeSet(0)
	for keyword, value := range node.ForEach {
		switch keyword.Str {
		case "type":
			types &= union(value, func(name gjson.Result) typeSet { return typesByName[name.Str] })
		case "enum":
			types &= union(value, typeOfExample)
		case "const":
			types &= typeOfExample(value)
		case "nullable":
			if value.Bool() {
				nullable = nullType
			}
		case "anyOf", "oneOf":
			types &= union(value, func(v gjson.Result) typeSet { return s.collect(v, followed, depth-1) })
		case "allOf":
			for _, v := range value.Array() {
				types &= s.collect(v, followed, depth-1)
			}
		case "$ref":
			if _, ok := followed[value.Str]; !ok {
				followed[value.Str] = anyType // in case it leads back here
				followed[value.Str] = s.collect(s.resolve(value.Str), followed, depth-1)
			}
			types &= followed[value.Str]
		case "properties":
			for key, v := range value.ForEach {
				s.properties[key.Str] = s.either(s.properties[key.Str], v)
			}
		case "additionalProperties":
			if value.Type != gjson.False {
				s.other = s.either(s.other, value)
			}
		case "items":
			s.items = s.either(s.items, value)
		}
	}
	return types | nullable
}

// either returns the schema of a value that node describes, and perhaps known,
// which comes from another alternative.
func (s *schema) either(known *schema, node gjson.Result) *schema {
	if known == nil {
		known = &schema{document: s.document}
	}
	known.sources = append(known.sources, node.Raw)
	return known
}

// union joins the types of a list's elements, or of one value. What it cannot
// make sense of allows anything.
func union(list gjson.Result, typesOf func(gjson.Result) typeSet) typeSet {
	var types typeSet
	for _, v := range list.Array() {
		types |= typesOf(v)
	}
	if types == 0 {
		return anyType
	}
	return types
}

func typeOfExample(value gjson.Result) typeSet {
	if value.Raw == "" {
		return anyType
	}
	return typeOf(value.Raw[0])
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a reference within the document.
func (s *schema) resolve(ref string) gjson.Result {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return gjson.Result{}
	}
	node := gjson.Parse(s.document)
	for _, step := range steps[1:] {
		node = node.Get(gjson.Escape(pointerEscapes.Replace(step)))
	}
	return node
}
