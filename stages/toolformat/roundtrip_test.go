package toolformat

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var sourceCode = []string{
	"\n", "\n\n", "  ", "\t", "\r\n", `\`, `\n`, `\u00e9`, `"`, `'`, `"""`, "`", "```", "\n```go\n", "\x00", "\x1b[0m",
	"if a < b && c > d {", "}", "]", "[", ",", ":", `{"a": [1, 2]}`, "<div class=\"x\">", "</div>", "&lt;", "&amp;", "<![CDATA[x]]>",
	"null", "True", "42", "é", "雪", "🌍", "\u2028", "def f(x='y'):\n    return x\n",
}

var numbers = []string{"0", "-0", "7", "-12", "5.0", "1.50", "1e400", "-2.5E-7", "123456789012345678901234567890", "0.1000000000000000055511"}

// markersOf returns each piece of a format's markup, filled in.
func markersOf(f *Format) []string {
	s := f.usual()
	at := fields{name: "quoted", key: "quoted", valueType: "string"}
	var markers []string
	for _, p := range []pattern{s.open, s.close, s.head, s.tail, s.key, s.closer} {
		markers = append(markers, p.write(at))
	}
	return append(markers, s.quote)
}

// A generator draws arguments, with a schema that fits them.
type generator struct {
	*rapid.T
	format *Format
	// quotable is the markup that values may have. Raw values cannot hold every
	// mix: a key left open in one value and a stray closer in the next read as one value.
	quotable []string
}

func (g generator) text() string {
	parts := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(sourceCode), rapid.SampledFrom(g.quotable), rapid.StringN(0, 4, -1)), 0, 6)
	return strings.Join(parts.Draw(g.T, "text"), "")
}

func (g generator) value(depth int) (value, schema string) {
	kinds := []string{"string", "string", "string", "number", "boolean", "null", "array", "object"}
	if depth == 0 {
		kinds = kinds[:6]
	}
	kind := rapid.SampledFrom(kinds).Draw(g.T, "kind")
	switch kind {
	case "string":
		value = quote(g.text())
	case "number":
		value = rapid.SampledFrom(numbers).Draw(g.T, "number")
	case "boolean":
		value = rapid.SampledFrom([]string{"true", "false"}).Draw(g.T, "boolean")
	case "null":
		value = "null"
	case "array":
		value, schema = g.value(depth - 1)
		items := slices.Repeat([]string{value}, rapid.IntRange(0, 2).Draw(g.T, "items"))
		return "[" + strings.Join(items, ", ") + "]", `{"type": "array", "items": ` + schema + "}"
	case "object":
		return g.object(depth - 1)
	}
	return value, `{"type": "` + kind + `"}`
}

func (g generator) object(depth int) (value, schema string) {
	var members, properties []string
	for _, key := range []string{"path", "file_text", "größe"}[:rapid.IntRange(0, 3).Draw(g.T, "members")] {
		value, schema := g.value(depth)
		members, properties = append(members, quote(key)+": "+value), append(properties, quote(key)+": "+schema)
	}
	return "{" + strings.Join(members, ", ") + "}", `{"type": "object", "properties": {` + strings.Join(properties, ", ") + "}}"
}

// quotableIn returns markup that may be mixed freely in the format's values.
func quotableIn(f *Format) []string {
	s := f.usual()
	whole := f.Render(Call{"quoted", []byte(`{"quoted": "x", "n": 1}`)})
	if s.body != keyedBody && s.body != gemmaBody {
		return append(markersOf(f), whole)
	}
	quotable := []string{whole}
	for _, marker := range []string{s.closer.write(fields{key: "quoted"}), s.quote, s.tail.write(fields{}), s.close.write(fields{})} {
		quotable = append(quotable, marker+" (quoted)")
	}
	return quotable
}

func TestRenderedCallsComeBackUnchanged(t *testing.T) {
	for _, f := range All() {
		t.Run(f.Name, rapid.MakeCheck(func(t *rapid.T) {
			g := generator{t, f, quotableIn(f)}
			var tools []Tool
			var calls []Call
			for _, name := range []string{"write_file", "mcp.git-log", "f"}[:rapid.IntRange(1, 3).Draw(t, "calls")] {
				arguments, schema := g.object(2)
				tools, calls = append(tools, Tool{name, schema}), append(calls, Call{name, []byte(arguments)})
			}
			answer := rapid.SampledFrom([]string{"", "Let me see.", "A `span`, and\n```\na fence\n```"}).Draw(t, "answer")
			text := answer + "\n" + f.Render(calls...)
			if got := read(t, f, tools, text, true); got.answer != answer || !sameCalls(got.calls, calls) {
				t.Fatalf("%q:\ngot  %s\nwant %s", text, got, show(calls))
			}
		}))
	}
}
