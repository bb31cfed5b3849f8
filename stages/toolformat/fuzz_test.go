package toolformat

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// fuzzGrammar relies on the checks in read: no byte is lost, arguments are JSON,
// and neither cuts nor streaming change the result. The bytes from 1 to 7 stand
// for the format's markers, which a fuzzer would be slow to spell.
func fuzzGrammar(f *testing.F, family string) {
	var formats []*Format
	for _, format := range All() {
		if format.Family() != family {
			continue
		}
		row := uint8(len(formats))
		formats = append(formats, format)
		f.Add(row, "a `b`\n"+format.Render(writeCall(format.Example()), Call{"write", []byte(`{"data": [{"a": 1.5}, null]}`)}), true)
		f.Add(row, "```\n\x01\x03\x05a\x06\x05\x07b\x07\x06\x04\x02", false)
		for _, tc := range spellingCases {
			if Lookup(tc.format) == format {
				f.Add(row, tc.text, true)
			}
		}
	}
	f.Fuzz(func(t *testing.T, row uint8, text string, natural bool) {
		format := formats[int(row)%len(formats)]
		var pairs []string
		for i, marker := range markersOf(format) {
			pairs = append(pairs, string(rune(i+1)), marker)
		}
		read(t, format, testTools, strings.NewReplacer(pairs...).Replace(text), natural)
	})
}

// TestAnyMixOfMarkupPassesTheChecks reaches deeper than a fuzzer does in the same time.
func TestAnyMixOfMarkupPassesTheChecks(t *testing.T) {
	for _, f := range All() {
		call := f.Render(Call{"write", []byte(`{"text": "a", "data": [{"b": "c"}, 1]}`)}, writeCall("d"))
		fragments := append(markersOf(f), "`", "\n```\n", "\n", " ", "x", `"`, "}", ",", strings.Repeat(" ", maxPadding), f.Render(writeCall("x")))
		fragment := rapid.OneOf(rapid.SampledFrom(fragments), rapid.Custom(func(t *rapid.T) string {
			cut := rapid.IntRange(0, len(call)).Draw(t, "cut")
			return rapid.SampledFrom([]string{call[:cut], call[cut:]}).Draw(t, "half")
		}))
		t.Run(f.Name, rapid.MakeCheck(func(t *rapid.T) {
			read(t, f, testTools, strings.Join(rapid.SliceOfN(fragment, 1, 10).Draw(t, "text"), ""), rapid.Bool().Draw(t, "natural"))
		}))
	}
}

func FuzzEnvelope(f *testing.F) { fuzzGrammar(f, "JSON envelope") }
func FuzzHeader(f *testing.F)   { fuzzGrammar(f, "header and JSON") }
func FuzzKeyed(f *testing.F)    { fuzzGrammar(f, "keyed raw values") }
func FuzzGemma(f *testing.F)    { fuzzGrammar(f, "Gemma notation") }
func FuzzPython(f *testing.F)   { fuzzGrammar(f, "Python calls") }
func FuzzElements(f *testing.F) { fuzzGrammar(f, "element tree") }
