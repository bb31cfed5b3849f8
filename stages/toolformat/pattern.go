package toolformat

import (
	"strconv"
	"strings"
)

// A pattern is a short stretch of markup, such as a tag. One template says both
// how to read it and how to write it:
//
//	{name} {key}   the tool's name, an argument's key; quotes around them may be single or missing
//	{type}         a JSON type, by name
//	{string}       true if the value is a string
//	{index}        any word; the call's position is written, from 0
//	{ordinal}      the same, from 1
//	{=word}        any word; this one is written
//	{=one|other}   one of these words; the first is written
//	{suffix}       nothing, or a colon and a word
//	{/}            nothing, or the slash of a tag that closes itself
//	(text)         optional, and written
//	(?text)        optional, and not written
//
// Whitespace is written as it stands. In reading it is optional, there and
// around every tag and field.
type pattern struct {
	parts []part
	trail string // whitespace that is written last
}

type part struct {
	kind    partKind
	space   string   // whitespace that is written before it
	text    string   // of a literal, or what is written for a word
	choices []string // that a word is limited to, if any
	quoted  bool     // a field is written in quotes
	stop    byte     // ends a field, as it begins what comes next
	group   pattern  // of an optional part
}

type partKind uint8

const (
	literalPart partKind = iota
	writtenOption
	unwrittenOption
	nameField
	keyField
	typeField
	stringField
	indexField
	ordinalField
	wordField
	suffixField
	slashField
)

var fieldKinds = map[string]partKind{
	"name": nameField, "key": keyField, "type": typeField, "string": stringField,
	"index": indexField, "ordinal": ordinalField, "suffix": suffixField, "/": slashField,
}

const whitespace = " \t\n\v\f\r"

// compilePattern trusts its template, which comes from the table.
func compilePattern(template string) pattern {
	var p pattern
	for {
		rest := strings.TrimLeft(template, whitespace)
		space := template[:len(template)-len(rest)]
		if rest == "" {
			p.trail = space
			break
		}
		var next part
		next, template = cutPart(rest)
		next.space = space
		p.parts = append(p.parts, next)
	}
	for i := 1; i < len(p.parts); i++ {
		if next := (pattern{parts: p.parts[i:]}).lead(); next != "" && !isAlphanumeric(next[0]) {
			p.parts[i-1].stop = next[0]
		}
	}
	return p
}

func cutPart(template string) (first part, rest string) {
	switch template[0] {
	case '(':
		inner, rest, _ := strings.Cut(template[1:], ")")
		if inner, unwritten := strings.CutPrefix(inner, "?"); unwritten {
			return part{kind: unwrittenOption, group: compilePattern(inner)}, rest
		}
		return part{kind: writtenOption, group: compilePattern(inner)}, rest
	case '"':
		first, rest = cutPart(template[1:])
		first.quoted = true
		return first, rest[1:]
	case '{':
		inner, rest, _ := strings.Cut(template[1:], "}")
		if word, ok := strings.CutPrefix(inner, "="); ok {
			if words := strings.Split(word, "|"); len(words) > 1 {
				return part{kind: wordField, text: words[0], choices: words}, rest
			}
			return part{kind: wordField, text: word}, rest
		}
		return part{kind: fieldKinds[inner]}, rest
	}
	end := 1
	for end < len(template) && template[end-1] != '>' && strings.IndexByte(whitespace+`({"<`, template[end]) < 0 {
		if template[end:] == "[" { // opens an array, and is no part of the marker
			break
		}
		end++
	}
	return part{text: template[:end]}, template[end:]
}

func (p pattern) isEmpty() bool { return len(p.parts) == 0 }

// lead returns the literal that p begins with, if any.
func (p pattern) lead() string {
	switch {
	case p.isEmpty():
		return ""
	case p.parts[0].kind == literalPart:
		return p.parts[0].text
	}
	return p.parts[0].group.lead()
}

// opener returns the beginning of p that is the same for every call.
func (p pattern) opener() pattern {
	var parts []part
	for _, part := range p.parts {
		if part.kind != literalPart && part.kind != suffixField || len(parts) > 0 && strings.Contains(part.space, "\n") ||
			part.text == "[" && len(parts) == len(p.parts)-1 {
			break
		}
		parts = append(parts, part)
	}
	return pattern{parts: parts}
}

// then returns p followed by next.
func (p pattern) then(next pattern) pattern {
	return pattern{parts: append(p.parts[:len(p.parts):len(p.parts)], next.parts...)}
}

// optional returns a pattern that reads p or nothing.
func (p pattern) optional() pattern {
	if p.isEmpty() {
		return p
	}
	return pattern{parts: []part{{kind: writtenOption, group: p}}}
}

// fields are what a pattern is filled in with.
type fields struct {
	name, key, valueType, suffix string
	index                        int
}

func (p pattern) write(f fields) string {
	var b strings.Builder
	for _, part := range p.parts {
		b.WriteString(part.space)
		if part.quoted {
			b.WriteString(`"` + part.write(f) + `"`)
		} else {
			b.WriteString(part.write(f))
		}
	}
	return b.String() + p.trail
}

func (p part) write(f fields) string {
	switch p.kind {
	case literalPart, wordField:
		return p.text
	case writtenOption:
		return p.group.write(f)
	case nameField:
		return f.name
	case keyField:
		return f.key
	case typeField:
		return f.valueType
	case stringField:
		return strconv.FormatBool(f.valueType == "string")
	case indexField:
		return strconv.Itoa(f.index)
	case ordinalField:
		return strconv.Itoa(f.index + 1)
	case suffixField:
		return f.suffix
	}
	return ""
}
