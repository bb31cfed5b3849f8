package history

import (
	"strings"
	"testing"

	"thinkwire/stages/format"
)

func TestCutBlock(t *testing.T) {
	for _, tc := range []struct {
		format, content   string
		opened            bool
		reasoning, answer string
	}{
		{"qwen3", " <think>\na\n</think>\n\n  b</think>", false, "a", "  b</think>"},
		{"qwen3", "<think>cut short", false, "cut short", ""},
		{"qwen3", "a</think>b", true, "a", "b"},
		{"qwen3", "a</think>b", false, "", "a</think>b"},
		{"qwen3", "use <think>a</think>", true, "", "use <think>a</think>"},
		{"qwen3", "\nplain", true, "", "\nplain"},
		{"gemma4", "<|channel>thought\na<channel|>b", false, "a", "b"},
		{"granite", "Here's my thought process:aHere's my response:b", false, "a", "b"},
		{"none", "<think>a</think>b", true, "", "<think>a</think>b"},
	} {
		reasoning, answer := cutBlock(format.Lookup(tc.format), tc.content, func() bool { return tc.opened })
		if reasoning != tc.reasoning || answer != tc.answer {
			t.Errorf("%s %q: got %q and %q, want %q and %q", tc.format, tc.content, reasoning, answer, tc.reasoning, tc.answer)
		}
	}
}

func FuzzCutBlockUndoesFrame(f *testing.F) {
	f.Add("a\nb", "c</think>", uint8(1))
	f.Add("<think>", "", uint8(35))
	f.Fuzz(func(t *testing.T, reasoning, answer string, pick uint8) {
		formats := format.All()
		markers := formats[int(pick)%len(formats)]
		if _, _, closes := cutFirst(reasoning, markers.Close); closes || !markers.Paired() {
			t.Skip("there is no such block")
		}
		before, after := markers.Frame()
		gotReasoning, gotAnswer := cutBlock(markers, before+reasoning+after+answer, func() bool { return false })
		if gotReasoning != strings.Trim(reasoning, lineBreaks) || gotAnswer != strings.TrimLeft(answer, lineBreaks) {
			t.Errorf("%s: got %q and %q", markers.Name, gotReasoning, gotAnswer)
		}
	})
}
