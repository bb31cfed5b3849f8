package structuredoutput

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/stages"
	"thinkwire/stages/format"
	"thinkwire/stages/internal/xgrammar"
)

// includesCloser reports whether the client has made the reasoning a part of its
// constraint, which then needs no other block before it.
func includesCloser(c stages.Constraint, f *format.Format) bool {
	if c.Kind != stages.Regex && c.Kind != stages.Grammar && c.Kind != stages.StructuralTag {
		return false
	}
	return includesMarker(xgrammar.Decode(c.Value), f.Close)
}

// includesMarker looks for a marker in the text that a decoded constraint generates.
func includesMarker(value any, markers []string) bool {
	switch value := value.(type) {
	case string:
		text := strings.ReplaceAll(value, `\`, "") // as a regex would escape it
		return slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(text, marker) })
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return includesMarker(item, markers) })
	case map[string]any:
		for key, member := range value {
			generated := key != "excludes" && key != "exclude_tokens" && key != "json_schema" && key != "schema"
			if generated && includesMarker(member, markers) {
				return true
			}
		}
	}
	return false
}

// allowsOpener reports whether a constraint is a structural tag that begins with
// free text, in which the model can open a block as it is.
func allowsOpener(c stages.Constraint, f *format.Format) bool {
	if c.Kind != stages.StructuralTag {
		return false
	}
	given := gjson.Get(c.Value, "format")
	kind := given.Get("type").Str
	if !given.Exists() {
		return true // the older form has free text around its structures
	}
	for excluded := range given.Get("excludes").Values() {
		if slices.Contains(f.Open, excluded.Str) || slices.Contains(f.Close, excluded.Str) {
			return false
		}
	}
	return kind == "any_text" || kind == "triggered_tags" && !given.Get("at_least_one").Bool()
}
