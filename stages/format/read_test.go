package format

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// render makes renderings from what follows the user's turn in each, with THOUGHT
// and ANSWER for the samples. An empty text is a rendering that failed.
func render(prompt, answered string, thought ...string) Renderings {
	samples := strings.NewReplacer("THOUGHT", SampleThought, "ANSWER", SampleAnswer)
	whole := func(text string) string {
		if text == "" {
			return ""
		}
		return "<|user|>" + SampleQuestion + "<|stop|>\n" + samples.Replace(text)
	}
	r := Renderings{Prompt: whole(prompt), Answered: whole(answered)}
	for _, text := range thought {
		r.Thought = append(r.Thought, whole(text))
	}
	return r
}

var unknownFormats = []struct {
	name       string
	renderings Renderings
	want       Format
	opens      bool // the prompt ends with the opener
}{
	{"the model opens the block",
		render("<|bot|>\n", "<|bot|>\nANSWER<|stop|>", "<|bot|>\n<mull>\nTHOUGHT\n</mull>\n\nANSWER<|stop|>"),
		Format{Open: list{"<mull>"}, Close: list{"</mull>"}, Framing: [2]string{"<mull>\n", "\n</mull>\n\n"}}, false},
	{"the prompt opens it, and an answer has an empty one",
		render("<|bot|><mull>", "<|bot|><mull></mull>ANSWER", "<|bot|><mull>THOUGHT</mull>ANSWER"),
		Format{Open: list{"<mull>"}, Close: list{"</mull>"}, Framing: [2]string{"<mull>", "</mull>"}}, true},
	{"the prompt has thinking off",
		render("<|bot|><mull></mull>", "<|bot|></mull>ANSWER", "<|bot|><mull>THOUGHT</mull>ANSWER"),
		Format{Open: list{"<mull>"}, Close: list{"</mull>"}, Framing: [2]string{"<mull>", "</mull>"}}, false},
	{"only a tool loop keeps the thought, and the answer follows the call",
		render("<|bot|>", "<|bot|>ANSWER<|stop|>", "<|bot|>ANSWER<|stop|>", "<|bot|><|mull>plan\nTHOUGHT<mull|><|call>f{}<call|>ANSWER"),
		Format{Open: list{"<|mull>plan"}, Close: list{"<mull|>"}, Framing: [2]string{"<|mull>plan\n", "<mull|>"},
			Tools: list{"<|call>"}, Special: true}, false},
	{"no other rendering",
		render("", "", "<|bot|>[MULL]THOUGHT[/MULL]ANSWER"),
		Format{Open: list{"[MULL]"}, Close: list{"[/MULL]"}, Framing: [2]string{"[MULL]", "[/MULL]"}, Special: true}, false},
	{"markers of several tokens",
		render("<|in|>bot<|;|><|in|>mull<|;|>", "", "<|in|>bot<|;|><|in|>mull<|;|>THOUGHT<|out|>mull<|;|>ANSWER"),
		Format{Open: list{"<|in|>mull<|;|>"}, Close: list{"<|out|>mull<|;|>"},
			Framing: [2]string{"<|in|>mull<|;|>", "<|out|>mull<|;|>"}, Special: true}, true},
	{"a phrase in the prompt stands for the opener",
		render("<|bot|>\nLet me see:\n", "<|bot|>\nANSWER", "<|bot|>\nTHOUGHT\n[MY REPLY]\nANSWER"),
		Format{Open: list{"Let me see:"}, Close: list{"[MY REPLY]"}, Framing: [2]string{"Let me see:\n", "\n[MY REPLY]\n"}}, true},
	{"the header stands for the opener",
		render("<|turn|>bot\n", "<|turn|>bot\nANSWER<|stop|>", "<|turn|>bot\nTHOUGHT<|reply|>ANSWER<|stop|>"),
		Format{Open: list{"<|turn|>bot"}, Close: list{"<|reply|>"}, Framing: [2]string{"", "<|reply|>"}, Special: true, Start: Inside}, true},
	{"prose",
		render("Bot: ", "Bot: ANSWER", "Bot: Hmm: THOUGHT\n\nSo: ANSWER"),
		Format{Open: list{"Hmm:"}, Close: list{"So:"}, Framing: [2]string{"Hmm: ", "\n\nSo: "}}, false},
	{"the answer and a call have headers",
		render("<|go|>bot", "<|go|>bot<|say|>ANSWER<|stop|>",
			"<|go|>bot<|mull|>THOUGHT<|stop|><|go|>bot<|call|>f{}<|stop|>",
			"<|go|>bot<|mull|>THOUGHT<|stop|><|go|>bot<|say|>ANSWER<|stop|>"),
		Format{Open: list{"<|mull|>"}, Close: list{"<|stop|>"}, Framing: [2]string{"<|mull|>", "<|stop|><|go|>bot<|say|>"},
			WrapOpen: list{"<|go|>bot<|say|>", "<|say|>", "<|go|>bot"}, WrapClose: list{"<|stop|>"},
			Tools: list{"<|call|>"}, Special: true}, false},
	{"no thought is kept, but a tag is named for it",
		render("<|bot|><reasoning>\n", "<|bot|><reasoning></reasoning>ANSWER", "<|bot|>ANSWER"),
		Format{Open: list{"<reasoning>"}, Close: list{"</reasoning>"}}, true},
}

func TestMarkersAreReadOffRenderings(t *testing.T) {
	for _, tc := range unknownFormats {
		t.Run(tc.name, func(t *testing.T) {
			// Everything else points to <think>.
			e := Evidence{Renderings: tc.renderings, Template: "<think>", IsToken: func(string) bool { return true }, Names: list{"qwen3"}}
			f, from := Detect(e)
			if tc.want.Name = "custom"; !reflect.DeepEqual(*f, tc.want) || from != FromTemplate {
				t.Fatalf("got %#v from %s", *f, from)
			}
			if f.Opens(tc.renderings.Prompt) != tc.opens {
				t.Errorf("the prompt is open: %v", !tc.opens)
			}
			if again, _ := Detect(e); again != f {
				t.Error("equal markers gave another pointer")
			}
			if tc.renderings.ShowsNoReasoning() {
				t.Error("taken for a model that does not reason")
			}
		})
	}
}

func TestRenderingsOfKnownFormats(t *testing.T) {
	const block = "<|bot|><think>THOUGHT</think>"
	for _, tc := range []struct {
		model      string
		renderings Renderings
		want       string
	}{
		{"", render("<|bot|>", "", block+"ANSWER"), "qwen3"},
		{"glm-4.7", render("<|bot|>", "", block+"ANSWER"), "glm47"},
		{"gpt-oss", render("<|bot|>", "", block+"ANSWER"), "qwen3"},
		{"", render("<|bot|>", "", block+"ANSWER<minimax:tool_call>f"), "minimax_m2"},
		{"", render("<|bot|>", "", block+"\n<response>\nANSWER"), "ernie45"},
		{"", render("<|bot|><think>\n", "<|bot|>ANSWER"), "qwen3"},
		{"", render("<|bot|>", "<|bot|><think></think>ANSWER"), "qwen3"},
		{"", render("<|bot|><thought>\n", ""), "thought"},
		{"hy3", render("", "", "<think:opensource>THOUGHT</think:opensource>ANSWER"), "hy_opensource"},
		{"", render("", "", "<ifm|think_fast>\nTHOUGHT</ifm|think_fast>ANSWER"), "k2_horizon"},
		{"", render("", "", "<|channel>thought\nTHOUGHT\n<channel|>ANSWER"), "gemma4"},
		{"", render("<|bot|>\nHere are my reasoning steps:\n", "<|bot|>\nANSWER", "<|bot|>\nTHOUGHT\n[BEGIN FINAL RESPONSE]\nANSWER"), "apriel"},
		{"", render("", "", "<|start|>assistant to=self<|message|>THOUGHT<|eom|><|start|>assistant to=user<|message|>ANSWER"), "muse"},
	} {
		e := Evidence{Renderings: tc.renderings, Template: "<|channel|>", Names: list{tc.model}}
		if f, from := Detect(e); f != Lookup(tc.want) || from != FromTemplate {
			t.Errorf("%q: got %s from %s, want %s", tc.renderings, f.Name, from, tc.want)
		}
	}
}

func TestNoFormatIsInvented(t *testing.T) {
	const prompt, answered = "<|assistant|>\n", "<|assistant|>\nANSWER<|stop|>"
	for _, tc := range []struct {
		name        string
		renderings  Renderings
		noReasoning bool
	}{
		{"nothing", Renderings{}, false},
		{"plain", render(prompt, answered, answered, prompt+"ANSWER<call>f</call>"), true},
		{"only a prompt", render(prompt, ""), true},
		{"the answer has a longer header", render(prompt, prompt+"to all\nANSWER"), true},
		{"the prompt has other padding", render("\n"+prompt+"\n", answered), true},
		{"the prompt adds a phrase", render(prompt+"Let me see:", answered), false},
		{"a tag with no closing one", render(prompt+"<reasoning>", prompt+"<reasoning>ANSWER"), false},
		{"no closer", render(prompt, answered, prompt+"THOUGHT\n\nANSWER"), false},
		{"the thought is a turn", render(prompt, answered, prompt+"THOUGHT<|stop|>"+answered), false},
		{"the thought follows the answer", render(prompt, answered, prompt+"ANSWER<a>THOUGHT</a>"), false},
		{"JSON", render(prompt, prompt+`{"content": "ANSWER"}`, prompt+`{"reasoning": "THOUGHT", "content": "ANSWER"}`), false},
		{"too long", render(prompt, answered, prompt+"<a>THOUGHT</"+strings.Repeat("a", LongestMarker)+">ANSWER"), false},
	} {
		if f, from := Detect(Evidence{Renderings: tc.renderings}); from != FromDefault {
			t.Errorf("%s: got %#v from %s", tc.name, *f, from)
		}
		if tc.renderings.ShowsNoReasoning() != tc.noReasoning {
			t.Errorf("%s: shows no reasoning: %v", tc.name, !tc.noReasoning)
		}
	}
	if (Renderings{Prompt: "Think between [THINK] and [/THINK]." + SampleQuestion}).ShowsNoReasoning() {
		t.Error("a system prompt that asks for reasoning was overlooked")
	}
}

func TestDerivedFormatsAreBounded(t *testing.T) {
	var in interner
	numbered := func(i int) markers { return markers{opener: fmt.Sprintf("<a%d>", i), closer: "</a>"} }
	first := in.format(numbered(0))
	for i := range maxDerived {
		in.format(numbered(i))
	}
	if in.format(numbered(maxDerived)) != nil || in.format(numbered(0)) != first {
		t.Error("a full table must refuse new markers and keep the old")
	}
}

func FuzzRenderings(f *testing.F) {
	for _, tc := range unknownFormats {
		r := tc.renderings
		f.Add(r.Prompt, r.Answered, r.Thought[0], r.Thought[len(r.Thought)-1])
	}
	f.Fuzz(func(t *testing.T, prompt, answered, last, loop string) {
		derived = interner{}
		r := Renderings{prompt, answered, list{last, loop}}
		found, from := Detect(Evidence{Renderings: r})
		if r.ShowsNoReasoning() && from != FromDefault {
			t.Errorf("both %s and no reasoning", found.Name)
		}
		if found.Name != custom {
			return
		}
		for _, marker := range slices.Concat(found.Open, found.Close, found.Tools, found.WrapOpen, found.WrapClose) {
			if marker == "" || marker != strings.TrimSpace(marker) || len(marker) > LongestMarker || !r.has(marker) {
				t.Errorf("bad marker %q", marker)
			}
		}
	})
}
