package xgrammar

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"

	"thinkwire/stages"
)

// Only xgrammar compiles a tag, and it ignores much of what it does not implement.
// Given the bare constraint, vLLM notices that and uses another library. So a
// constraint goes into a tag only if all of it is on the lists in this file.

// IsEnforceable reports whether a tag would enforce all that the request asks for.
func IsEnforceable(r *stages.Request) bool {
	if r.Asked.ToolChoice.Required {
		return !slices.ContainsFunc(Callable(r), func(tool stages.Tool) bool { return !supportsSchema(Decode(argumentsOf(tool))) })
	}
	switch c := r.Asked.Constraint; c.Kind {
	case stages.JSONSchema:
		return supportsSchema(Decode(c.Value))
	case stages.Regex:
		return supportsPattern(Decode(c.Value))
	}
	return true
}

// Decode returns nil for anything but JSON.
// Decode returns the value of JSON, or nil.
func Decode(raw string) (value any) {
	_ = json.Unmarshal([]byte(raw), &value)
	return value
}

// annotations are the keywords that restrict nothing.
var annotations = []string{"$schema", "$comment", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}

var stringFormats = []any{
	"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "json-pointer", "relative-json-pointer",
	"time", "uri", "uri-reference", "uri-template", "uuid",
}

// A subschema is one level of a decoded JSON schema.
type subschema map[string]any

func supportsSchema(value any) bool {
	members, isObject := value.(map[string]any)
	if !isObject {
		return value == true
	}
	s := subschema(members)
	for keyword := range s {
		if restricts(keyword) && !s.supports(keyword) {
			return false
		}
	}
	return allOfObject(s["$defs"], supportsSchema) && allOfObject(s["definitions"], supportsSchema)
}

func restricts(keyword string) bool {
	return keyword != "$defs" && keyword != "definitions" && !strings.HasPrefix(keyword, "x-") && !slices.Contains(annotations, keyword)
}

// supports reports whether xgrammar enforces a keyword together with the others in s.
func (s subschema) supports(keyword string) bool {
	value := s[keyword]
	switch keyword {
	case "type":
		return true
	case "$ref":
		target, _ := value.(string)
		return s.hasOnly(keyword) && checkedTarget.MatchString(target)
	case "anyOf":
		return s.hasOnly(keyword) && allOfList(value, supportsSchema)
	case "allOf":
		branches, _ := value.([]any)
		return s.hasOnly(keyword) && len(branches) == 1 && supportsSchema(branches[0])
	case "const":
		return s.hasOnly(keyword, "type") && s.admits(value)
	case "enum":
		return s.hasOnly(keyword, "type") && allOfList(value, s.admits)

	case "pattern":
		return s.hasType("string") && s.hasOnly(keyword, "type") && supportsPattern(value)
	case "format":
		return s.hasType("string") && s.hasOnly(keyword, "type") && slices.Contains(stringFormats, value)
	case "minLength", "maxLength":
		return s.hasType("string")
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return s.hasType("integer") || s.hasType("number")

	case "items":
		return s.isArray() && (value == false || supportsSchema(value))
	case "prefixItems":
		return s.isArray() && allOfList(value, supportsSchema)
	case "minItems", "maxItems":
		return s.isArray() && s["items"] != nil

	case "properties":
		return s.isObject() && allOfObject(value, supportsSchema)
	case "additionalProperties":
		return s.isObject() && (value == false || supportsSchema(value))
	case "required":
		return s.isObject() && allOfList(value, s.declares)
	}
	return false
}

// checkedTarget matches the references that lead to a schema which supportsSchema visits.
var checkedTarget = regexp.MustCompile(`^#(/(\$defs|definitions|properties)/[^/~%]+|/items|/(anyOf|prefixItems)/\d+)*$`)

// beyondRegular matches look-arounds, word boundaries, back-references and Unicode classes.
var beyondRegular = regexp.MustCompile(`(^|[^\\])(\\\\)*(\(\?<?[=!]|\\[bBkpP1-9])`)

func supportsPattern(value any) bool {
	pattern, isString := value.(string)
	return isString && !beyondRegular.MatchString(pattern)
}

// hasOnly reports whether s restricts by no other keywords than those.
func (s subschema) hasOnly(keywords ...string) bool {
	for keyword := range s {
		if restricts(keyword) && !slices.Contains(keywords, keyword) {
			return false
		}
	}
	return true
}

func (s subschema) hasType(name string) bool {
	names, _ := s["type"].([]any)
	return s["type"] == name || slices.Contains(names, any(name))
}

// Without a type, xgrammar tells an object by its properties and an array by its items.
func (s subschema) isObject() bool {
	return s.hasType("object") || s["type"] == nil && s["properties"] != nil
}

func (s subschema) isArray() bool {
	return s.hasType("array") || s["type"] == nil && s["items"] != nil
}

func (s subschema) declares(property any) bool {
	name, _ := property.(string)
	properties, _ := s["properties"].(map[string]any)
	return properties[name] != nil
}

// admits reports whether a listed value is of the schema's type, which xgrammar does not check.
func (s subschema) admits(value any) bool {
	if s["type"] == nil {
		return true
	}
	switch value := value.(type) {
	case string:
		return s.hasType("string")
	case float64:
		return s.hasType("number") || s.hasType("integer") && value == math.Trunc(value)
	case bool:
		return s.hasType("boolean")
	case []any:
		return s.hasType("array")
	case map[string]any:
		return s.hasType("object")
	}
	return s.hasType("null")
}

func allOfList(value any, ok func(any) bool) bool {
	items, isList := value.([]any)
	return isList && !slices.ContainsFunc(items, func(item any) bool { return !ok(item) })
}

func allOfObject(value any, ok func(any) bool) bool {
	members, _ := value.(map[string]any)
	for _, member := range members {
		if !ok(member) {
			return false
		}
	}
	return true
}
