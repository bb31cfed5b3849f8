package toolformat

import (
	"bytes"

	"thinkwire/stages/internal/scan"
)

// A typeSet is the JSON types that a value may have.
type typeSet uint8

const (
	stringType typeSet = 1 << iota
	numberType         // integers too: a client that wants one will refuse 1.5 either way
	booleanType
	nullType
	objectType
	arrayType
	quotedType // a string that is written as JSON, with quotes and escapes

	containerTypes = objectType | arrayType
	anyType        = stringType | numberType | booleanType | nullType | containerTypes
	encodedTypes   = anyType&^stringType | quotedType // of a value that the markup says is JSON
)

var typesByName = map[string]typeSet{
	"string": stringType, "number": numberType, "integer": numberType, "boolean": booleanType,
	"null": nullType, "object": objectType, "array": arrayType,
	// Schemas that were derived from Python's annotations have these.
	"str": stringType, "float": numberType, "int": numberType, "bool": booleanType, "dict": objectType, "list": arrayType,
}

// typeOf returns the type of the JSON value that begins with first.
func typeOf(first byte) typeSet {
	switch first {
	case '"':
		return stringType
	case 't', 'f':
		return booleanType
	case 'n':
		return nullType
	case '{':
		return objectType
	case '[':
		return arrayType
	}
	return numberType
}

// appendTyped appends raw text as a value of one of the types, and failing that
// as a string, which the client can refuse.
func appendTyped(dst, text []byte, types typeSet, nesting int) ([]byte, outcome) {
	// Where a string will do, whitespace around a word shows that one is meant.
	spaced := len(text) > 0 && (scan.IsSpace(text[0]) || scan.IsSpace(text[len(text)-1]))
	if spaced && types&stringType != 0 {
		types &= stringType | containerTypes
	}
	trimmed := bytes.TrimLeft(text, whitespace)
	if types == stringType || len(trimmed) == 0 || types&containerTypes == 0 && typeOf(trimmed[0])&containerTypes != 0 {
		return appendString(dst, text), matched
	}
	for _, notation := range [...]bodyKind{jsonBody, pythonBody} {
		extended, o := appendLiteral(dst, trimmed, notation, nesting)
		if o == tooDeep && types&containerTypes != 0 {
			return dst, o
		}
		if o != matched {
			continue
		}
		got := typeOf(extended[len(dst)])
		if got == stringType {
			got = quotedType
		}
		if types&got != 0 {
			return extended, matched
		}
	}
	return appendString(dst, text), matched
}
