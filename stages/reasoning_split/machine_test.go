package reasoningsplit

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// label runs a machine over chunks, and writes what it found as kind«text» for each run.
func label(f *format.Format, inside, strip bool, chunks ...string) (labelled, text string) {
	m := machine{grammar: compile(f), tools: true}
	if inside && f.Splits() {
		m.state = startInside
	}
	if strip {
		m.isSpecial = func(word []byte) bool { return string(word) == "<|pad|>" }
	}
	var out, all strings.Builder
	last := ""
	for i := range len(chunks) + 1 {
		if m.recycle(); i < len(chunks) {
			m.feed([]byte(chunks[i]))
		} else {
			m.flush()
		}
		for _, p := range m.pieces {
			kind := fmt.Sprint("ARMCD"[p.Kind:p.Kind+1], p.Tool)
			if p.Hidden {
				kind = "-"
			}
			if kind != last && (p.Kind != stages.Call || p.Tool != "") {
				out.WriteString("»" + kind + "«")
			}
			out.Write(p.Text)
			all.Write(p.Text)
			last = kind
		}
	}
	return strings.TrimPrefix(out.String()+"»", "»"), all.String()
}

func TestFormats(t *testing.T) {
	for _, tc := range []struct{ format, want string }{
		{"think", "M« \n<think>»R«a<think>»M«</think>»A«b</think><think>»"},
		{"think", "A« x<think>»"},
		{"basic", "A«a»M«<think>»R«b»M«</think>\n</think>»A«c</think>»M«<think>»R«</thi»"},
		{"qwen3", "M«<think>»R«a»D«<tool_call>b»M«</think>»A«c»"},
		{"step3p5", "M«<think>»R«a\n»-«\n»M«</think>\n»A«\nb»"},
		{"minimax_m3", "M«\n</mm:think>»A«a»"},
		{"granite", "M«Here is my thought process:»R« a »M«Here's my response:»A« b»"},
		{"ernie45", "M«<think></think>\n<response>»A«a</response> b»M«</response>\n»"},
		{"hunyuan_a13b", "M«<think>\n»R«a»M«\n</think>\n<answer>\n»A«b»M«\n</answer>»"},
		{"cohere_command4", "M«<|START_THINKING|>»R«a»M«<|START_TEXT|>»A«b»M«<|END_TEXT|> »A«<|START_ACTION|><|END_TEXT|><|pad|>»"},
		{"gemma4", "M«<|channel>»R«thousand»-«<|pad|>»M«<channel|>»A«a»M«<channel|>»A«<|tool_call><|pad|>»"},
		{"apertus2509", "M«<|inner_prefix|>»R«a»A«<|tools_prefix|>[1]<|tools_suffix|>»R«b»"},
		{"gpt_oss", `M« to=functions.f<|channel|>analysis json<|message|>»Cf«{"a":"<|start|>"}»M«<|call|>»`},
		{"gpt_oss", "M«<|channel|>commentary<|message|>»A«a»M«<|end|>»A« b»M«<|channel|>analysis»R« no message»"},
		{"muse", "M« to=self<|message|>»R«a»M«<|eom|>»A«<|start|>assistant to=f<|message|>x<|eot|>»"},
		{"inkling", "M«<|content_thinking|>»R«a<|message_model|>»M«<|end_message|><|content_model_end_sampling|>»"},
		{"none", "A«<think>a</think>»"},
	} {
		var text string
		for _, run := range strings.Split(tc.want, "»") {
			_, piece, _ := strings.Cut(run, "«")
			text += piece
		}
		if got, _ := label(format.Lookup(tc.format), false, true, text); got != tc.want {
			t.Errorf("%s:\ngot  %q\nwant %q", tc.format, got, tc.want)
		}
	}
}

func TestTextIsHeldNoLongerThanItCouldBeAMarker(t *testing.T) {
	for text, held := range map[string]int{"a<b": 0, "a</th": 4, "a\n": 0, "a<": 1, "a</think": 7} {
		m := machine{grammar: compile(format.Lookup("think")), state: thinking}
		if m.feed([]byte(text)); m.held.Len() != held {
			t.Errorf("%q: holds %d bytes, want %d", text, m.held.Len(), held)
		}
	}
}

// anyCutGivesTheSameLabels builds text out of a format's own markers and their halves.
func anyCutGivesTheSameLabels(t *rapid.T) {
	f := rapid.SampledFrom(format.All()).Draw(t, "format")
	words := []string{"a", " ", "\n", "<", "[", "é", "analysis", "final", "self", "functions.f", "<|pad|>"}
	for _, marker := range compile(f).texts {
		words = append(words, marker, marker, marker[:len(marker)/2], marker[len(marker)/2:])
	}
	text := strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(words), rapid.SampledFrom(words), rapid.StringN(0, 2, -1)), 0, 14).Draw(t, "words"), "")
	inside, strip := rapid.Bool().Draw(t, "inside"), rapid.Bool().Draw(t, "strip")

	var chunks []string
	for rest := text; rest != ""; {
		n := rapid.IntRange(0, min(len(rest), 9)).Draw(t, "cut")
		chunks, rest = append(chunks, rest[:n], rest[n:min(n+1, len(rest))]), rest[min(n+1, len(rest)):]
	}
	want, _ := label(f, inside, strip, text)
	if got, all := label(f, inside, strip, chunks...); got != want || all != text {
		t.Fatalf("%s: %q gave %q, and whole %q", f.Name, chunks, got, want)
	}
}

func TestAnyCutGivesTheSameLabels(t *testing.T) {
	for range 30 {
		rapid.Check(t, anyCutGivesTheSameLabels)
	}
}

func FuzzMachine(f *testing.F) { f.Fuzz(rapid.MakeFuzz(anyCutGivesTheSameLabels)) }
